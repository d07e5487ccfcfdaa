"""Nearest neighbours by inner product: exact among few vectors, by FAISS among many."""

import math
from typing import Any

import numpy as np

from auditor.evidence.parallel import blocks, threaded

MOST_EXACT = 20_000
BLOCK_CELLS = 4_000_000
CELLS_VISITED = 12  # Of the about 4 * sqrt(n) into which FAISS divides the vectors.
TRAINED_PER_CELL = 24

Found = tuple[np.ndarray, np.ndarray]


def nearest(
    queries: np.ndarray, base: np.ndarray, count: int, without: np.ndarray | None = None
) -> Found:
    """Indices into `base` and their scores, best first. `without` bars one index per query.

    Exact, so one side must be of bounded size.
    """
    import torch

    count = max(0, min(count, len(base) - (without is not None)))
    indices = np.zeros((len(queries), count), np.int32)
    scores = np.zeros((len(queries), count), np.float32)
    for part in blocks(len(queries), max(16, BLOCK_CELLS // max(1, len(base)))):
        block = torch.from_numpy(queries[part]) @ torch.from_numpy(base).T
        if without is not None:
            block[np.arange(len(block)), without[part]] = -np.inf
        scores[part], indices[part] = (found.numpy() for found in block.topk(count))
    return indices, scores


def is_exact(size: int) -> bool:
    return size <= MOST_EXACT


class Index:
    """Over these rows of `vectors`. What it finds are places in `rows`."""

    def __init__(self, vectors: np.ndarray, rows: np.ndarray, visited: int = CELLS_VISITED) -> None:
        self.vectors, self.rows = vectors, rows
        self._base = vectors[rows] if is_exact(len(rows)) else None
        self._cells = _divided(vectors, rows, visited) if self._base is None else None

    def others(self, queries: np.ndarray, own: np.ndarray, count: int) -> Found:
        """The nearest to each query, but for the place that is its `own`."""
        if self._base is not None:
            return nearest(queries, self._base, count, without=own)
        parts = threaded(
            lambda part: self._in_cells(queries[part], own[part], count), blocks(len(own), 2048)
        )
        places, scores = zip(*parts, strict=True)
        return np.concatenate(places), np.concatenate(scores)

    def neighbours(self, count: int) -> Found:
        """Of each of its own rows."""
        parts = (
            self.others(self.vectors[self.rows[part]], np.arange(part.start, part.stop), count)
            for part in blocks(len(self.rows), 32_768)
        )
        places, scores = zip(*parts, strict=True)
        return np.concatenate(places), np.concatenate(scores)

    def _in_cells(self, queries: np.ndarray, own: np.ndarray, count: int) -> Found:
        import faiss

        faiss.omp_set_num_threads(1)  # For this thread; the others have their own queries.
        cells: Any = self._cells
        scores, places = cells.search(queries, count + 1)
        visited = cells.nprobe
        while (short := places[:, -1] < 0).any() and visited < cells.nlist:
            visited *= 8
            wider = faiss.SearchParametersIVF()
            wider.nprobe = min(visited, cells.nlist)
            scores[short], places[short] = cells.search(queries[short], count + 1, params=wider)
        kept = np.argsort(places == own[:, None], axis=1, kind="stable")[:, :count]
        return (
            np.take_along_axis(places, kept, 1).astype(np.int32),
            np.take_along_axis(scores, kept, 1),
        )


def _divided(vectors: np.ndarray, rows: np.ndarray, visited: int) -> Any:
    import faiss

    count = 4 * math.isqrt(len(rows))
    cells: Any = faiss.index_factory(
        vectors.shape[1], f"IVF{count},SQfp16", faiss.METRIC_INNER_PRODUCT
    )
    cells.by_residual, cells.nprobe = False, visited
    cells.cp.niter, cells.cp.min_points_per_centroid = 6, 1
    some = np.random.default_rng(0).permutation(rows)[: TRAINED_PER_CELL * count]
    cells.train(vectors[np.sort(some)])
    for part in blocks(len(rows), 32_768):
        cells.add(vectors[rows[part]])
    return cells
