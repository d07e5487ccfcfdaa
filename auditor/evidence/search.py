"""Nearest-neighbour search by inner product."""

import numpy as np

BLOCK_CELLS = 20_000_000


def nearest(
    queries: np.ndarray, base: np.ndarray, count: int, without: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Indices into `base` and their scores, best first. `without` bars one index per query."""
    import torch

    count = max(0, min(count, len(base) - (without is not None)))
    indices = np.zeros((len(queries), count), int)
    scores = np.zeros((len(queries), count), np.float32)
    step = max(1, BLOCK_CELLS // max(1, len(base)))
    for start in range(0, len(queries), step):
        part = slice(start, start + step)
        block = torch.from_numpy(queries[part]) @ torch.from_numpy(base).T
        if without is not None:
            block[np.arange(len(block)), without[part]] = -np.inf
        scores[part], indices[part] = (found.numpy() for found in block.topk(count))
    return indices, scores
