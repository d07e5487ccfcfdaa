"""How alike two images are beyond being of one class."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditor.cache import Cache
from auditor.compute.linear_probe import Projection
from auditor.compute.threads import blocks
from auditor.errors import NotApplicable
from auditor.evidence.duplicates.groups import Groups
from auditor.evidence.images.embeddings import Embeddings
from auditor.evidence.images.scan import Scan
from auditor.evidence.providers import provider
from auditor.inputs.samples import Samples

LEAST, MOST_FITTED, WIDTH, WHITENING = 40, 5000, 200, 0.75


@dataclass(frozen=True)
class Likeness:
    vectors: np.ndarray
    kinds: np.ndarray  # The class of each row; unlabelled rows are one more.
    rows: np.ndarray  # The readable ones, in random order.

    def of(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.asarray((self.vectors[first] * self.vectors[second]).sum(-1))


@provider
def likeness(
    samples: Samples, scan: Scan, embeddings: Embeddings, groups: Groups, cache: Cache
) -> Likeness:
    """Whitened, since the strongest directions are pose and lighting, and not identity."""
    target, rows = samples.targets[0], np.flatnonzero(scan.readable)
    if len(np.unique(groups.scene[rows])) < LEAST:
        raise NotApplicable(f"Finding hidden groups needs {LEAST} distinct images.")
    kinds = pd.factorize(np.where(target.labelled, target.kinds, -1))[0]
    rows = rows[np.argsort(groups.order[rows])]
    some, given = rows[:MOST_FITTED], embeddings.vectors
    # A small class's mean would be its few images themselves, so it leans on that of all.
    means = np.tile(given[some].mean(0), (kinds.max() + 1, 1))
    np.add.at(means, kinds[some], given[some])
    means /= np.bincount(kinds[some], minlength=len(means))[:, None] + 1
    width = min(WIDTH, len(some) // 3)
    project = Projection.of(given[some] - means[kinds[some]], width, WHITENING)
    vectors = cache.zeros((len(kinds), project.axes.shape[1]))
    for block in blocks(len(kinds)):
        vectors[block] = project(given[block] - means[kinds[block]])
    return Likeness(vectors, kinds, rows)
