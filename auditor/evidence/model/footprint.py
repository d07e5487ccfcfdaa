"""How large the trained model is, and how long it takes for one image."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from auditor.errors import NotApplicable
from auditor.evidence.images.scan import Scan
from auditor.evidence.model.inference import Classifier
from auditor.evidence.model.predictions import NEEDS_WEIGHTS
from auditor.evidence.providers import provider

if TYPE_CHECKING:
    from auditor.inputs.models.checkpoints import Checkpoint

RUNS, LEAST_RUNS, SECONDS = 12, 4, 0.5


@dataclass(frozen=True)
class Footprint:
    parameters: int | None
    file_bytes: int | None
    seconds: float  # The median, without decoding and preprocessing.
    device: str


@provider
def footprint(
    scan: Scan, classifier: Classifier | None, checkpoint: "Checkpoint | None"
) -> Footprint:
    if classifier is None:
        raise NotApplicable(NEEDS_WEIGHTS)
    return footprint_of(classifier, checkpoint, scan)


def footprint_of(classifier: Classifier, checkpoint: "Checkpoint | None", scan: Scan) -> Footprint:
    network, times = classifier.network, list[float]()
    batch = scan.original(scan.readable.argmax(), classifier.transform)[None]
    while len(times) < LEAST_RUNS or (len(times) < RUNS and sum(times) < SECONDS):
        start = time.perf_counter()
        network(batch)
        times.append(time.perf_counter() - start)
    size = sum(file.stat().st_size for file in checkpoint.files) if checkpoint else None
    return Footprint(network.parameters, size, float(np.median(times[1:])), network.device.name)
