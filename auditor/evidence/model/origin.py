"""Which pretrained weights a model's training began from, by how its own still follow them."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from auditor.errors import AuditError, NotApplicable, Unavailable
from auditor.evidence.model.network import Network
from auditor.evidence.model.predictions import NEEDS_WEIGHTS
from auditor.evidence.providers import provider

if TYPE_CHECKING:
    from auditor.inputs.models.pretrained import Weights

TORCHVISION_TAGS = ("tv2_in1k", "tv_in1k")  # timm has torchvision's weights under these.
LAYERS, UNITS, INPUTS = 12, 256, 512
RELATED, SURELY = 0.015, 0.3  # Correlations. Networks that were trained apart stay under 0.005.


@provider
def origin(network: Network | None, backbone: "Weights | None") -> "Weights":
    if network is None:
        raise NotApplicable(NEEDS_WEIGHTS)
    if not network.has_features:
        raise NotApplicable("This looks inside the model; give its PyTorch checkpoint.")
    if backbone is None:
        raise NotApplicable("This needs the weights that training began with; give --backbone.")
    import timm

    from auditor.inputs.models.pretrained import resolve

    trained, tried = _matrices(vars(network)["model"]), [backbone]
    likeness = [_likeness(trained, backbone)]
    for name in (f"{backbone.architecture}.{tag}" for tag in TORCHVISION_TAGS):
        if max(likeness) < SURELY and name != backbone.name and name in timm.list_pretrained():
            with suppress(AuditError):  # It cannot be downloaded.
                tried.append(resolve(name, "--backbone"))
                likeness.append(_likeness(trained, tried[-1]))
    if max(likeness) < RELATED:
        raise Unavailable(
            f"The model's weights do not stem from {' or '.join(one.name for one in tried)}; give "
            "--backbone the pretrained weights that its training began with, if any."
        )
    return tried[int(np.argmax(likeness))]


def _matrices(model: Any) -> list[tuple[tuple[int, ...], np.ndarray]]:
    """Each layer's shape, and a standardised part of its weights."""
    found = []
    for weight in (one for one in model.parameters() if one.ndim > 1 and len(one) > 1):
        part = weight.detach().flatten(1)[:UNITS, :INPUTS].float().cpu().numpy()
        part = (part - part.mean(0)).ravel()  # What all units share, any network has.
        found.append((tuple(weight.shape), part / max(float(np.linalg.norm(part)), 1e-12)))
    return found


def _likeness(trained: list[tuple[tuple[int, ...], np.ndarray]], weights: "Weights") -> float:
    """Layers are paired by shape, since each library has its own names for them."""
    own = _matrices(weights.build(0, weights.preprocessing.size))
    largest = sorted(own, key=lambda layer: -len(layer[1]))[:LAYERS]
    matches = [[part @ x for form, x in trained if form == shape] for shape, part in largest]
    return float(np.median([max(found) for found in matches if found] or [0]))
