"""The same probe on the frozen features of the user's backbone, on a bounded sample."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from auditor.cache import Cache
from auditor.compute import linear_probe
from auditor.compute.metrics import Predictions
from auditor.compute.networks.device import Device
from auditor.config import Config
from auditor.evidence.duplicates.groups import Groups
from auditor.evidence.images.embeddings import Embeddings, unit
from auditor.evidence.images.encoder import Encoder
from auditor.evidence.images.facts import SHORT_SIDE
from auditor.evidence.images.features import Features
from auditor.evidence.images.scan import Scan
from auditor.evidence.providers import provider
from auditor.inputs.samples import Target
from auditor.progress import Progress

if TYPE_CHECKING:
    from auditor.inputs.models.pretrained import Weights

CPU_SAMPLE, GPU_SAMPLE = 200, 5000
LEAST_PER_CLASS = 5


@dataclass(frozen=True)
class BackboneProbe:
    """Both are cross-validated on the same sample, so that they can be compared."""

    backbone: Predictions
    embedder: Predictions


@provider
def backbone_probe(
    target: Target,
    scan: Scan,
    backbone: "Weights | None",
    embeddings: Embeddings,
    features: Features,
    groups: Groups,
    device: Device,
    config: Config,
    cache: Cache,
    progress: Progress,
) -> BackboneProbe | None:
    """None where none was named, the sample is too small, or the two models are one."""
    if backbone is None or config.backbone is None:
        return None
    # Drawn without regard to labels or splits, so that relabelling recomputes nothing.
    rows = scan.sample(scan.readable, CPU_SAMPLE if device.is_cpu else GPU_SAMPLE, config.seed)
    rows, classes = rows[target.labelled[rows]], len(target.classes)
    is_embedder = backbone.sha256 == embeddings.encoder.weights.sha256
    if is_embedder or len(rows) < LEAST_PER_CLASS * classes or len(np.unique(groups.ids[rows])) < 2:
        return None
    encoder = Encoder(backbone, backbone.preprocessing_at(SHORT_SIDE), device, cache)
    seen = unit(encoder.rows(scan, rows, f"Probing {backbone.name}", progress))
    labels = target.labels[rows]
    folds, where = groups.folds(rows, labels), f"on a cross-validated sample of {len(rows):,}"
    theirs, ours = (
        Predictions(target, rows, linear_probe.out_of_fold(x, labels, classes, folds), where)
        for x in (linear_probe.Projection.of(seen)(seen), features.vectors[rows])
    )
    return BackboneProbe(theirs, ours)
