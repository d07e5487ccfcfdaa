"""The pairs of pictures worth aligning: proposed by two kinds of neighbours, then glanced at."""

import numpy as np
from scipy.sparse import csr_array

from auditor.cache import Cache
from auditor.evidence import alignment
from auditor.evidence.alignment import GLANCE, ORIENTATIONS, VIEWS
from auditor.evidence.neighbours import Neighbours
from auditor.evidence.parallel import blocks, one_blas_thread, threaded
from auditor.evidence.scan import Scan
from auditor.evidence.search import Index
from auditor.evidence.survey import SKETCH
from auditor.progress import Progress

BY_GLANCE = 3
CELLS_VISITED = 3  # Few, since a copy's glance is nearly its original's.
WORTH_ALIGNING = 0.65
MOST_ALIGNED = 6  # Per picture, which keeps the work linear however alike the pictures are.

# `view` of the whole is like `part` in that `orientation`.
START = np.dtype(
    [("whole", "i4"), ("part", "i4"), ("likeness", "f4"), ("view", "u1"), ("orientation", "u1")]
)
# Indexing a flat glance with these gives its flips and quarter turns.
_CELLS = np.arange(GLANCE**2).reshape(GLANCE, GLANCE)
TURNS = np.stack([alignment.oriented(_CELLS, o).ravel() for o in range(ORIENTATIONS)])


def find(scan: Scan, neighbours: Neighbours, cache: Cache, progress: Progress) -> np.ndarray:
    """START records, between distinct files."""
    rows = np.unique(neighbours.original[scan.readable])
    starts = _best(_glance_at_all(scan, rows, neighbours, cache, progress), len(rows))
    starts["whole"], starts["part"] = rows[starts["whole"]], rows[starts["part"]]
    return starts


def _glance_at_all(
    scan: Scan, rows: np.ndarray, neighbours: Neighbours, cache: Cache, progress: Progress
) -> np.ndarray:
    sketches = cache.zeros((len(rows), SKETCH, SKETCH), np.uint8)
    upright = cache.zeros((len(rows), GLANCE**2))
    for block in blocks(len(rows)):
        sketches[block] = [scan.copy(row).sketch() for row in rows[block].tolist()]
        upright[block] = _flat_glances(sketches[block], 1)[:, 0]
    by_features = np.searchsorted(rows, neighbours.rows[rows]).astype(np.int32)
    with progress.track("Searching for copies", 2 * len(rows)) as advance:
        index, by_glance = Index(upright, np.arange(len(rows)), CELLS_VISITED), []
        for block in blocks(len(rows), 2048):
            by_glance.append(_by_glance(index, sketches, block))
            advance(len(by_glance[-1]))
        partners = np.hstack([by_features, np.vstack(by_glance)])
        del index, by_features, by_glance  # This is where a large audit's memory peaks.
        parts, bounds = _both_ways(partners)

        def glance_at(block: slice) -> tuple[int, np.ndarray]:
            return block.stop - block.start, _promising(block, parts, bounds, sketches, upright)

        found = []
        with one_blas_thread():
            for done, some in threaded(glance_at, blocks(len(rows), 256)):
                found.append(some)
                advance(done)
    return np.concatenate(found)


def _flat_glances(sketches: np.ndarray, views: int = len(VIEWS)) -> np.ndarray:
    return alignment.glances(sketches, views).reshape(len(sketches), views, -1)


def _by_glance(index: Index, sketches: np.ndarray, block: slice) -> np.ndarray:
    """The embedder misses turned copies; a search with every pose of the glance does not."""
    seen, own = _flat_glances(sketches[block], 3), np.arange(block.start, block.stop)
    poses = np.hstack([seen[:, 0][:, TURNS], seen[:, 1:]])
    found, scores = index.others(
        poses.reshape(-1, GLANCE**2), own.repeat(poses.shape[1]), BY_GLANCE
    )
    best = np.argsort(-scores.reshape(len(own), -1), axis=1)[:, :BY_GLANCE]
    return np.take_along_axis(found.reshape(len(own), -1), best, 1)


def _both_ways(partners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each picture's partners and those whose partner it is, in one array, and where each's lie."""
    count, each = partners.shape
    starts = np.arange(count + 1, dtype=np.int32 if partners.size < 2**30 else np.int64) * each
    links = csr_array((np.ones(partners.size, bool), partners.ravel(), starts), (count, count))
    links.sum_duplicates()
    links = links + links.T
    return links.indices, links.indptr


def _promising(
    block: slice, parts: np.ndarray, bounds: np.ndarray, sketches: np.ndarray, upright: np.ndarray
) -> np.ndarray:
    first, edges = bounds[block.start], bounds[block.start : block.stop + 1]
    found = np.zeros(edges[-1] - first, START)
    found["whole"] = np.arange(block.start, block.stop).repeat(np.diff(edges))
    found["part"] = parts[first : edges[-1]]
    likeness = np.zeros((len(found) * ORIENTATIONS, len(VIEWS)), np.float32)
    turned = upright[found["part"]].take(TURNS.ravel(), axis=1).reshape(-1, GLANCE**2)
    spans = ((edges - first) * ORIENTATIONS).tolist()
    for views, start, stop in zip(_flat_glances(sketches[block]), spans, spans[1:], strict=False):
        np.matmul(turned[start:stop], views.T, out=likeness[start:stop])
    likeness = likeness.reshape(len(found), ORIENTATIONS * len(VIEWS))
    best = likeness.argmax(1)
    found["likeness"] = likeness[np.arange(len(found)), best]
    found["orientation"], found["view"] = np.divmod(best, len(VIEWS))
    return found[found["likeness"] >= WORTH_ALIGNING]


def _best(starts: np.ndarray, count: int) -> np.ndarray:
    """Each pair in its likelier order, and the likeliest pairs of each picture."""
    starts = starts[np.argsort(-starts["likeness"], kind="stable")]
    low, high = np.sort([starts["whole"], starts["part"]], axis=0).astype(np.int64)
    starts = starts[np.sort(np.unique(low * count + high, return_index=True)[1])]
    aligned, kept = [0] * count, np.zeros(len(starts), bool)
    for block in blocks(len(starts)):
        for n, (a, b) in enumerate(starts[block][["whole", "part"]].tolist(), block.start):
            if min(aligned[a], aligned[b]) < MOST_ALIGNED:
                aligned[a], aligned[b], kept[n] = aligned[a] + 1, aligned[b] + 1, True
    return starts[kept]
