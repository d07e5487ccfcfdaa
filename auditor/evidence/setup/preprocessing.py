"""What the weights expect as input, what the user gives them, and what the data looks like."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from auditor.config import Config
from auditor.errors import NotApplicable, Unavailable
from auditor.evidence.images.scan import Scan
from auditor.evidence.providers import provider
from auditor.evidence.setup.pipeline import Pipeline, describe
from auditor.inputs.models.preprocessing import Channels, Preprocessing

if TYPE_CHECKING:
    from auditor.inputs.models.pretrained import Weights
    from auditor.inputs.models.transforms import Transform

SAMPLE = 256


@dataclass(frozen=True)
class PreprocessingComparison:
    weights: str
    preprocessing: Preprocessing | None  # None where it is not known.
    phases: dict[str, Pipeline]  # By a phrase such as "your transform".
    pixels: tuple[Channels, Channels] | None  # The dataset's mean and std, from 0 to 1.
    # The rest is known only of the user's own code, whose phases are "train" and "validation".
    places: dict[str, str] = field(default_factory=dict)
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)  # Of real batches.
    accuracy_costs: dict[str, tuple[float, float]] = field(
        default_factory=dict
    )  # A probe, right and as is.
    pretrained: bool = True
    scrambled: str = ""  # The phase whose channels were moved by a reshape.
    out_of_order: str = ""  # Steps that need values from 0 to 1, and come after Normalize.
    zoomed: str = ""  # The place of a crop that only validation takes from unresized images.
    size_alone: bool = False  # The user stated nothing else, so the normalization is the weights'.


@provider
def preprocessing_comparison(
    scan: Scan, backbone: "Weights | None", user_transform: "Transform | None", config: Config
) -> PreprocessingComparison:
    if backbone is None:
        reason = Unavailable if user_transform or config.mean or config.std else NotApplicable
        raise reason("This needs the pretrained weights; give --backbone a timm name.")
    preprocessing, phases = backbone.preprocessing, {}
    if user_transform:
        phases["your transform"] = describe(user_transform)
    elif config.mean or config.std or config.size:
        mean, std = config.mean or preprocessing.mean, config.std or preprocessing.std
        size = config.size or preprocessing.size
        phases["your preprocessing"] = Pipeline(mean, std, size=(size, size))
    small = replace(
        preprocessing, size=64, interpolation="nearest"
    )  # Smoothing would lower the std.
    rows = scan.sample(scan.readable, SAMPLE, config.seed)
    pixels = np.stack([small.fit(scan.picture(row)) for row in rows]).reshape(-1, 3) / 255
    mean, std = tuple(pixels.mean(0).tolist()), tuple(pixels.std(0).tolist())
    return PreprocessingComparison(
        backbone.name,
        preprocessing if backbone.preprocessing_known else None,
        phases,
        (mean, std),
        size_alone=bool(config.size and not (config.mean or config.std)),
    )
