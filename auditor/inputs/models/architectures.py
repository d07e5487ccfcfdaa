"""Recognises a checkpoint's architecture from the names and shapes of its weights."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import timm
import torchvision

from auditor.errors import AuditError
from auditor.inputs.models.checkpoints import Checkpoint
from auditor.inputs.models.pretrained import COMMON_ARCHITECTURES
from auditor.inputs.models.trained_model import fits

NEAREST_IN_SIZE, MOST_OF_TIMM = 12, 120


def recognise(checkpoint: Checkpoint) -> str:
    """Of several with the same layout, such as efficientnet_b0 and its tf_ port, the plainest."""
    names = [*_of_timm(checkpoint, COMMON_ARCHITECTURES), *_of_torchvision(checkpoint)]
    others = sorted(timm.list_models(pretrained=True), key=lambda name: len(name.partition(".")[0]))
    names += islice(_of_timm(checkpoint, [name.partition(".")[0] for name in others]), MOST_OF_TIMM)
    for name in dict.fromkeys(names):
        if fits(name, checkpoint):
            return name
    raise AuditError(
        f"{checkpoint.name} fits no architecture that was tried; name it with --backbone, or "
        "build it with --model module:factory."
    )


def _of_timm(checkpoint: Checkpoint, names: Any) -> Iterator[str]:
    """Those whose first layer it has, which timm knows without building them."""
    endings = {key.split(".", n)[-1] for key in checkpoint.state for n in range(4)}
    for name in dict.fromkeys(names):
        config: Any = timm.models.get_pretrained_cfg(name)
        first = (
            config.first_conv
            if isinstance(config.first_conv, str)
            else (config.first_conv or [""])[0]
        )
        if f"{first}.weight" in endings:
            yield name


def _of_torchvision(checkpoint: Checkpoint) -> list[str]:
    """Those nearest to the size that it would have with 1,000 outputs."""
    tensors = checkpoint.state.values()
    size, head = sum(one.numel() for one in tensors), [one for one in tensors if one.ndim > 1][-1:]
    stock = size + sum(1000 * one[0].numel() - one.numel() for one in head)

    def gap(name: str) -> int:
        return abs(torchvision.models.get_model_weights(name).DEFAULT.meta["num_params"] - stock)

    nearest = sorted(torchvision.models.list_models(torchvision.models), key=gap)[:NEAREST_IN_SIZE]
    return [*nearest, "googlenet", "inception_v3"]  # Their side heads may or may not be saved.
