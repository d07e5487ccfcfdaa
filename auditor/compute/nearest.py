"""Exact nearest neighbours by inner product. One side must be of bounded size."""

import numpy as np

from auditor.compute.products import placed
from auditor.compute.threads import blocks

BLOCK_CELLS = 4_000_000

Found = tuple[np.ndarray, np.ndarray]


def nearest(
    queries: np.ndarray, base: np.ndarray, count: int, without: np.ndarray | None = None
) -> Found:
    """Indices into `base` and their scores, best first. `without` bars one index per query."""
    count = max(0, min(count, len(base) - (without is not None)))
    indices = np.zeros((len(queries), count), np.int32)
    scores = np.zeros((len(queries), count), np.float32)
    kept = placed(base).T
    for part in blocks(len(queries), max(16, BLOCK_CELLS // max(1, len(base)))):
        block = placed(queries[part]) @ kept
        if without is not None:
            block[np.arange(len(block)), without[part]] = -np.inf
        scores[part], indices[part] = (found.cpu().numpy() for found in block.topk(count))
    return indices, scores
