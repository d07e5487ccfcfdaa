"""Approximate search: the vectors are divided into cells, and a query visits the nearest few.

FAISS is not used, since it brings a second OpenMP runtime, which aborts on macOS.
"""

import math

import numpy as np
from scipy.sparse import coo_array

from auditor.compute.nearest import Found, nearest
from auditor.compute.threads import blocks, one_blas_thread, threaded

TRAINED_PER_CELL, ROUNDS = 24, 5
LARGEST = 20  # Times the usual cell, which bounds the work where most vectors are alike.
MOST_PRODUCTS = 2**22


class IVFIndex:
    def __init__(self, vectors: np.ndarray, rows: np.ndarray, visited: int) -> None:
        count, rng = 4 * math.isqrt(len(rows)), np.random.default_rng(0)
        self.vectors, self.rows, self.visited = vectors, rows, visited
        self.centres = _centres(vectors[rng.permutation(rows)[: TRAINED_PER_CELL * count]], count)
        parts = (vectors[rows[block]] for block in blocks(len(rows), 32_768))
        cells = np.concatenate([nearest(part, self.centres, 1)[0][:, 0] for part in parts])
        self.members, self.starts = _by_cell(cells, len(self.centres))

    def others(self, queries: np.ndarray, own: np.ndarray, count: int, visited: int = 0) -> Found:
        visited = min(visited or self.visited, len(self.centres))
        cells = nearest(queries, self.centres, visited)[0]
        visits, starts = _by_cell(cells.ravel(), len(self.centres))
        places: np.ndarray = np.full((cells.size, count), -1, np.int32)
        scores: np.ndarray = np.full(places.shape, -np.inf, np.float32)
        largest = max(LARGEST * len(self.rows) // len(self.centres), count + 1)

        def scan(some: slice) -> None:
            """Cell by cell, so that all of a cell's visitors make one matrix product."""
            for cell in np.flatnonzero(np.diff(starts[some.start : some.stop + 1])) + some.start:
                members = self.members[self.starts[cell] : self.starts[cell + 1]][:largest]
                base, here = (
                    self.vectors[self.rows[members]],
                    visits[starts[cell] : starts[cell + 1]],
                )
                for block in blocks(len(here) if len(members) else 0, MOST_PRODUCTS // largest + 1):
                    asking = here[block] // visited
                    found = queries[asking] @ base.T
                    found[members == own[asking, None]] = -np.inf
                    best = _best(found, count)
                    places[here[block], : best.shape[1]] = members[best]
                    scores[here[block], : best.shape[1]] = np.take_along_axis(found, best, 1)

        with one_blas_thread():
            list(threaded(scan, blocks(len(self.centres), 64)))
        places, scores = (one.reshape(len(queries), -1) for one in (places, scores))
        best = _best(scores, count)
        order = np.argsort(-np.take_along_axis(scores, best, 1), axis=1, kind="stable")
        best = np.take_along_axis(best, order, 1)
        places, scores = (np.take_along_axis(one, best, 1) for one in (places, scores))
        short = np.flatnonzero(np.isinf(scores[:, -1]) & (visited < len(self.centres)))
        for some in (short[block] for block in blocks(len(short), 1024)):  # Too few were there.
            places[some], scores[some] = self.others(queries[some], own[some], count, 8 * visited)
        return places, scores


def _by_cell(cells: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The places in order of their cells, and where each cell starts among them."""
    order = np.argsort(cells, kind="stable").astype(np.int32)
    return order, np.searchsorted(cells[order], np.arange(count + 1))


def _best(scores: np.ndarray, count: int) -> np.ndarray:
    """The columns of each row's highest, in no order."""
    if scores.shape[1] <= count:
        return np.broadcast_to(np.arange(scores.shape[1]), scores.shape)
    return np.argpartition(scores, -count, axis=1)[:, -count:]


def _centres(vectors: np.ndarray, count: int) -> np.ndarray:
    """K-means on the unit sphere, of vectors that are in random order."""
    centres, places = vectors[:count].copy(), np.arange(len(vectors))
    for _ in range(ROUNDS):
        cells = nearest(vectors, centres, 1)[0][:, 0]
        members = coo_array((np.ones(len(cells), np.float32), (cells, places)))
        sums = members.tocsr() @ vectors
        lengths = np.linalg.norm(sums, axis=1)
        filled = np.flatnonzero(lengths > 0)
        centres[filled] = sums[filled] / lengths[filled, None]
    return centres
