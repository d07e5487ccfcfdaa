"""Nearest neighbours within a whole dataset: exact in a small one, approximate in a large one."""

from functools import partial

import numpy as np

from auditor.compute.engine import Engine
from auditor.compute.ivf_index import IVFIndex
from auditor.compute.nearest import Found, nearest
from auditor.compute.threads import blocks

MOST_EXACT = 20_000
CELLS_VISITED = 12
QUERIES = 32_768  # At once.


def is_exact(size: int) -> bool:
    return size <= MOST_EXACT


class Index:
    """Over these rows of `vectors`. What it finds are places in `rows`."""

    def __init__(self, vectors: np.ndarray, rows: np.ndarray, visited: int = CELLS_VISITED) -> None:
        self.vectors, self.rows = vectors, rows
        self._base = vectors[rows] if is_exact(len(rows)) else IVFIndex(vectors, rows, visited)

    def others(self, queries: np.ndarray, own: np.ndarray | None, count: int) -> Found:
        """The nearest to each query, but for the place that is its `own`, if it has one."""
        if isinstance(self._base, IVFIndex):
            return self._base.others(
                queries, np.full(len(queries), -1) if own is None else own, count
            )
        return nearest(queries, self._base, count, without=own)

    def neighbours(self, count: int, engine: Engine | None = None) -> Found:
        """Of each of its own rows."""
        parts = blocks(len(self.rows), QUERIES)
        places, scores = zip(
            *(engine or Engine()).map(partial(self._own, count), parts), strict=True
        )
        return np.concatenate(places), np.concatenate(scores)

    def _own(self, count: int, part: slice) -> Found:
        return self.others(self.vectors[self.rows[part]], np.arange(part.start, part.stop), count)
