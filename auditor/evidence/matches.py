"""Pairs of pictures that line up: proposed by two kinds of neighbours, aligned, then compared."""

from collections.abc import Iterator
from dataclasses import astuple, fields

import numpy as np

from auditor.cache import Arrays, Cache
from auditor.evidence import alignment
from auditor.evidence.embeddings import Embeddings
from auditor.evidence.neighbours import Neighbours
from auditor.evidence.parallel import chunks, threaded
from auditor.evidence.scan import Scan
from auditor.evidence.search import nearest
from auditor.progress import Progress

BY_FEATURES, BY_GLANCE = 20, 3
WORTH_ALIGNING = 0.65
MOST_ALIGNED = 6  # Per picture, which keeps the work linear however alike the pictures are.

PAIR = np.dtype(
    [
        ("whole", "i8"),
        ("part", "i8"),
        ("cosine", "f4"),
        ("glance", "f4"),
        *((score.name, "f4") for score in fields(alignment.Match)),
    ]
)


def measure(
    scan: Scan, embeddings: Embeddings, neighbours: Neighbours, cache: Cache, progress: Progress
) -> np.ndarray:
    """One PAIR record for each pair of distinct files that could be aligned."""

    def compute() -> Arrays:
        rows = np.unique(neighbours.original[scan.readable])
        squares = list(threaded(lambda row: alignment.grey_square(scan.picture(row)), rows))
        sketches = np.stack([alignment.sketch(square) for square in squares])
        whole, *tilted = alignment.glances(sketches, 3).swapaxes(0, 1)
        turned = np.stack([alignment.oriented(whole, o) for o in range(alignment.ORIENTATIONS)], 1)
        turned = turned.reshape(len(rows), alignment.ORIENTATIONS, -1)
        poses = np.hstack([turned, np.stack(tilted, 1).reshape(len(rows), len(tilted), -1)])
        proposed = _propose(np.searchsorted(rows, neighbours.rows[rows, :BY_FEATURES]), poses)
        starts = _best_starts(proposed, sketches, turned)

        def align(start: tuple[int, int, float, int, int]) -> tuple:
            a, b, glance, view, orientation = start
            part = alignment.oriented(squares[b], orientation)
            match = alignment.compare(squares[a], part, alignment.VIEWS[view])
            cosine = embeddings.vectors[rows[a]] @ embeddings.vectors[rows[b]]
            return rows[a], rows[b], cosine, glance, *astuple(match)

        found = []
        with progress.track("Comparing look-alikes", len(starts)) as advance:
            for part in threaded(lambda some: list(map(align, some)), chunks(starts, 64)):
                found += part
                advance(len(part))
        pairs = np.array(found, PAIR)
        return {"pairs": pairs[pairs["outline"] > 0]}

    return cache.remember("matches", (embeddings.key, scan.digests), compute)["pairs"]


def _propose(by_features: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """Sorted pairs, each in both orders. The embedder misses turned copies; the glances do not."""
    count, orientations, _ = poses.shape
    own = np.arange(count)
    queries, upright = poses.reshape(count * orientations, -1), poses[:, 0].copy()
    found, scores = nearest(queries, upright, BY_GLANCE, without=own.repeat(orientations))
    best = np.argsort(-scores.reshape(count, -1), axis=1)[:, :BY_GLANCE]
    partners = np.hstack([by_features, np.take_along_axis(found.reshape(count, -1), best, 1)])
    pairs = np.column_stack([own.repeat(partners.shape[1]), partners.ravel()])
    return np.unique(np.vstack([pairs, pairs[:, ::-1]]), axis=0)


def _best_starts(
    proposed: np.ndarray, sketches: np.ndarray, turned: np.ndarray
) -> list[tuple[int, int, float, int, int]]:
    """For each promising pair: whole, part, their likeness, and the view and turn that gave it."""
    ranked = sorted(_glance_at(proposed, sketches, turned), key=lambda start: -start[2])
    seen, aligned, starts = set(), np.zeros(len(sketches), int), []
    for start in ranked:
        pair = sorted(start[:2])
        if tuple(pair) not in seen and aligned[pair].min() < MOST_ALIGNED:
            seen.add(tuple(pair))
            aligned[pair] += 1
            starts.append(start)
    return starts


def _glance_at(
    proposed: np.ndarray, sketches: np.ndarray, turned: np.ndarray
) -> Iterator[tuple[int, int, float, int, int]]:
    bounds = np.searchsorted(proposed[:, 0], np.arange(len(sketches) + 1))
    for block in chunks(range(len(sketches)), 512):
        views = alignment.glances(sketches[block]).reshape(len(block), len(alignment.VIEWS), -1)
        for whole, seen in zip(block, views, strict=True):
            parts = proposed[bounds[whole] : bounds[whole + 1], 1]
            for part, likeness in zip(parts, turned[parts] @ seen.T, strict=True):
                orientation, view = divmod(int(likeness.argmax()), len(alignment.VIEWS))
                if (best := float(likeness[orientation, view])) >= WORTH_ALIGNING:
                    yield whole, int(part), best, view, orientation
