"""The embeddings, centred and reduced for the probes."""

from dataclasses import dataclass

import numpy as np

from auditor.evidence.embeddings import Embeddings
from auditor.evidence.linear import WIDTH, Projection
from auditor.evidence.scan import Scan
from auditor.inputs.samples import Samples


@dataclass(frozen=True)
class Features:
    vectors: np.ndarray
    project: Projection


def measure(samples: Samples, scan: Scan, embeddings: Embeddings) -> Features:
    width = max(WIDTH, *(2 * len(target.classes) for target in samples.targets))
    project = Projection.of(embeddings.vectors[scan.readable], width)
    return Features(project(embeddings.vectors), project)
