"""Which rows show the same picture, and which merely the same scene."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from auditor.evidence.neighbours import COUNT as NEIGHBOUR_COUNT
from auditor.evidence.neighbours import Neighbours
from auditor.evidence.scan import Scan
from auditor.evidence.search import is_exact
from auditor.evidence.survey import pixel_hash
from auditor.inputs.pixels import decode
from auditor.inputs.samples import Samples

CROWD = 20


@dataclass(frozen=True)
class Copies:
    """Three ever wider partitions. Each gives, for every row, the first row of its group."""

    identical: np.ndarray  # Equal bytes or equal pixels.
    picture: np.ndarray  # Also resized, recompressed, recoloured, cropped, flipped or turned.
    scene: np.ndarray  # Also other shots of the same scene or object.
    exhaustive: bool  # Whether each image's nearest were sought among all the others.

    @property
    def search_note(self) -> str:
        return "" if self.exhaustive else " Altered copies were sought by an approximate search."


def members(partition: np.ndarray, among: np.ndarray | None = None) -> list[np.ndarray]:
    """The rows of each group that has more than one, optionally within a mask."""
    rows = np.arange(len(partition)) if among is None else np.flatnonzero(among)
    rows = rows[np.bincount(partition[rows], minlength=len(partition))[partition[rows]] > 1]
    return [rows[places] for places in pd.Series(rows).groupby(partition[rows]).indices.values()]


def joined(partition: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    size = len(partition)
    edges = np.vstack([np.column_stack([np.arange(size), partition]), pairs.reshape(-1, 2)])
    graph = coo_array((np.ones(len(edges), bool), edges.T), shape=(size, size))
    component = connected_components(graph, directed=False)[1]
    return np.unique(component, return_index=True)[1][component]


def measure(samples: Samples, scan: Scan, neighbours: Neighbours, matches: np.ndarray) -> Copies:
    pairs = np.column_stack([matches["whole"], matches["part"]])
    is_picture, is_scene = _verdicts(scan, pairs, matches)
    unaltered = pairs[(matches["detail"] > 0.98) & (matches["cosine"] > 0.9)]
    identical = joined(neighbours.original, _equal_in_full(scan, unaltered))
    picture = joined(identical, pairs[is_picture])
    scene = joined(picture, np.vstack([pairs[is_scene], _isolated_pairs(samples, neighbours)]))
    return Copies(
        identical, picture, scene, is_exact(len(np.unique(neighbours.original[scan.readable])))
    )


def _verdicts(scan: Scan, pairs: np.ndarray, matches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The less a picture holds, and the more others it lines up with, the more proof it takes."""
    detail, texture = matches["detail"], matches["texture"]
    outline, fine = matches["outline"], matches["side"] >= 64
    rich = texture >= np.where(fine, 0.55, 0.8)
    plain = (matches["shading"] < 0.35) & ~rich
    near = detail >= 0.78
    crowd = joined(np.arange(len(scan.readable)), pairs[near])[pairs[:, 0]]
    sizes = pd.Series(pairs[near].ravel()).groupby(crowd[near].repeat(2)).nunique()
    crowded = sizes.reindex(crowd, fill_value=0).to_numpy() > np.where(rich, 2 * CROWD, CROWD)
    usual_gap = pd.Series(1 - detail[near]).groupby(crowd[near]).median().reindex(crowd).to_numpy()

    needed = np.interp(texture, (0.45, 0.8), (0.92, 0.87)) + 0.05 * (matches["distortion"] > 1.7)
    needed -= 0.03 * (fine & (outline >= 0.96) & (matches["cosine"] >= 0.9))
    # Frames of a video, or parts on one rig, all agree. A copy agrees far better than they do.
    needed = np.where(crowded, np.clip(1 - usual_gap / 4, needed, 0.995), needed)
    # Plain shapes and digits fit each other under some warp, so there only an unmoved one counts.
    first, second = (np.sort(scan.facts["tiny"][side].reshape(-1, 64, 3), 1) for side in pairs.T)
    same_colours = np.abs(first.astype(int) - second).max(axis=(1, 2), initial=0) <= 12
    telling = rich | ~(crowded | plain)
    # Hard compression invents detail in smooth places, but leaves the outline and its position.
    exact = np.where(telling & ~crowded, outline >= 0.975, detail >= np.maximum(needed, 0.99))
    unmoved = exact & (matches["movement"] < 0.02) & same_colours
    is_picture = unmoved | (telling & (detail >= needed) & (outline >= 0.9))
    alike = (detail >= 0.82) & (matches["cosine"] >= 0.8)
    alike |= (detail >= 0.7) & rich & fine
    return is_picture, telling & alike & (matches["distortion"] < 1.5)


def _isolated_pairs(samples: Samples, neighbours: Neighbours) -> np.ndarray:
    """Pairs far closer to each other than to the rest of their class: one object, other angles."""
    target, (size, count) = samples.targets[0], neighbours.rows.shape
    if count < NEIGHBOUR_COUNT:
        return np.zeros((0, 2), int)
    distinct = neighbours.original == np.arange(size)
    kind = target.kinds
    # In a small class, the farthest neighbour is of another class and proves nothing.
    judged = distinct & (np.bincount(kind, distinct)[kind] > count + 1)
    distance = 1 - neighbours.similarity
    usual = np.minimum(distance[:, -1:], distance[neighbours.rows, -1])
    close = (distance < np.minimum(0.22 * usual, 0.12)) & judged[:, None] & judged[neighbours.rows]
    rows, places = np.nonzero(close)
    return np.column_stack([rows, neighbours.rows[rows, places]])


def _equal_in_full(scan: Scan, pairs: np.ndarray) -> np.ndarray:
    """Large JPEGs were decoded as drafts, whose pixels prove nothing. These few are read again."""
    a, b = scan.facts[pairs[:, 0]], scan.facts[pairs[:, 1]]
    same_size = (a["width"] == b["width"]) & (a["height"] == b["height"])
    comparable = (a["copy_hash"] == b["copy_hash"]) | (a["format"] != b["format"])
    pairs = pairs[same_size & comparable & ((a["pixel_hash"] == b"") | (b["pixel_hash"] == b""))]
    hashes = {row: pixel_hash(decode(scan.samples.read(row)).image) for row in np.unique(pairs)}
    return pairs[np.array([hashes[first] == hashes[second] for first, second in pairs], bool)]
