"""After a quick look at every image, closer ones at those whose labels are in doubt."""

from dataclasses import dataclass

import numpy as np

from auditor.cache import Cache
from auditor.evidence import linear
from auditor.evidence.embeddings import Embeddings, unit
from auditor.evidence.encoder import Encoder
from auditor.evidence.engine import Engine
from auditor.evidence.features import Features
from auditor.evidence.parallel import blocks
from auditor.evidence.scan import Scan
from auditor.progress import Progress

# A label's lead is its probability less that of the likeliest other class.
SAFE_LEAD = 0.2
UNDECIDED_LEAD, UNDECIDED_WITHIN = -0.5, 0.3  # Around the lead at which a label gets its flag.
CLOSER_SHARE, CLOSEST_SHARE = 0.3, 0.06  # At most.
LEAST_IMAGES = 32  # It takes some to measure what the size alone does to the features.


@dataclass(frozen=True)
class SecondLook:
    scan: Scan
    embeddings: Embeddings
    features: Features
    engine: Engine
    cache: Cache
    progress: Progress

    def __call__(
        self,
        rows: np.ndarray,
        labels: np.ndarray,
        classes: int,
        folds: np.ndarray,
        fitter: linear.Fitter,
    ) -> tuple[np.ndarray, int]:
        """The features of all images, with better ones for some of these rows, and for how many."""
        if not self.embeddings.closer:
            return self.features.vectors, 0
        vectors = self.cache.zeros(self.features.vectors.shape)
        vectors[:] = self.features.vectors
        models = linear.fold_models(vectors, rows, labels, classes, folds, fitter)

        def leads(places: np.ndarray) -> np.ndarray:
            parts = (places[block] for block in blocks(len(places)))
            return np.concatenate(
                [
                    _leads(linear.predict_folds(models, vectors, rows[n], folds[n]), labels[n])
                    for n in parts
                ]
            )

        close, closest = self.embeddings.closer
        lead = leads(np.arange(len(rows)))
        # With too many in doubt, the plainly wrong need it least.
        doubtful = _pick(np.abs(lead - SAFE_LEAD), lead < SAFE_LEAD, CLOSER_SHARE * len(rows))
        better = self._look(close, rows[doubtful], "Looking closer at doubtful images")
        vectors[rows[doubtful]] = self.features.project(better)

        distance = np.abs(leads(doubtful) - UNDECIDED_LEAD)
        undecided = _pick(distance, distance < UNDECIDED_WITHIN, CLOSEST_SHARE * len(rows))
        best = self._look(closest, rows[doubtful[undecided]], "Looking closest at undecided images")
        vectors[rows[doubtful[undecided]]] = self.features.project(unit(better[undecided] + best))
        return vectors, len(doubtful)

    def _look(self, encoder: Encoder, rows: np.ndarray, title: str) -> np.ndarray:
        """Less the shift that all images get at that size, so that they compare with the rest."""
        seen = unit(encoder.rows(self.scan, rows, title, self.progress, self.engine))
        return unit(seen - (seen - self.embeddings.vectors[rows]).mean(0))


def _leads(probabilities: np.ndarray, labels: np.ndarray) -> np.ndarray:
    if labels.ndim == 2:
        return np.asarray((2 * np.where(labels, probabilities, 1 - probabilities) - 1).min(1))
    is_own = np.arange(probabilities.shape[1]) == labels[:, None]
    return np.asarray(probabilities[is_own] - np.where(is_own, 0, probabilities).max(1))


def _pick(distance: np.ndarray, wanted: np.ndarray, most: float) -> np.ndarray:
    """The places of the wanted, the nearest first if they are too many."""
    count = max(LEAST_IMAGES, min(int(wanted.sum()), int(most)))
    return np.sort(np.lexsort((distance, ~wanted))[:count])


def measure(
    scan: Scan,
    embeddings: Embeddings,
    features: Features,
    engine: Engine,
    cache: Cache,
    progress: Progress,
) -> SecondLook:
    return SecondLook(scan, embeddings, features, engine, cache, progress)
