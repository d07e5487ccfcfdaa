"""Which rows show the same picture, and which merely the same scene."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from auditor.evidence.neighbours import Neighbours
from auditor.evidence.scan import Scan
from auditor.evidence.survey import pixel_hash
from auditor.inputs.pixels import decode


@dataclass(frozen=True)
class Copies:
    """Three ever wider partitions. Each gives, for every row, the first row of its group."""

    identical: np.ndarray  # Equal bytes or equal pixels.
    picture: np.ndarray  # Also resized, recompressed, recoloured, cropped, flipped or turned.
    scene: np.ndarray  # Also other shots of the same scene or object.
    scene_pairs: np.ndarray  # The pairs of rows that joined pictures into scenes.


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


def measure(scan: Scan, neighbours: Neighbours, matches: np.ndarray) -> Copies:
    pairs = np.column_stack([matches["whole"], matches["part"]])
    is_picture = (matches["outline"] >= 0.93) & (matches["detail"] >= 0.9)
    is_scene = ~is_picture & (matches["detail"] >= 0.8)
    unaltered = pairs[(matches["detail"] > 0.98) & (matches["cosine"] > 0.97)]
    identical = joined(neighbours.original, _equal_in_full(scan, unaltered))
    picture = joined(identical, pairs[is_picture])
    return Copies(identical, picture, joined(picture, pairs[is_scene]), pairs[is_scene])


def _equal_in_full(scan: Scan, pairs: np.ndarray) -> np.ndarray:
    """Large JPEGs were decoded as drafts, whose pixels prove nothing. These few are read again."""
    a, b = scan.facts[pairs[:, 0]], scan.facts[pairs[:, 1]]
    same_size = (a["width"] == b["width"]) & (a["height"] == b["height"])
    comparable = (a["copy_hash"] == b["copy_hash"]) | (a["format"] != b["format"])
    pairs = pairs[same_size & comparable & ((a["pixel_hash"] == b"") | (b["pixel_hash"] == b""))]
    hashes = {row: pixel_hash(decode(scan.samples.read(row)).image) for row in np.unique(pairs)}
    return pairs[np.array([hashes[first] == hashes[second] for first, second in pairs], bool)]
