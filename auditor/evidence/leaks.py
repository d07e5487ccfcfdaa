"""Which held-out images have a copy, a scene or a group in an earlier split."""

from dataclasses import dataclass

import numpy as np

from auditor.errors import Unavailable
from auditor.evidence.copies import Copies
from auditor.evidence.kin import group_partition
from auditor.evidence.scan import Scan
from auditor.inputs.samples import Samples


@dataclass(frozen=True)
class Leak:
    rows: np.ndarray  # The held-out images.
    partners: np.ndarray  # For each, one of its images in the earlier split.
    sources: np.ndarray  # All of their images in the earlier split.


@dataclass(frozen=True)
class Leaks:
    """An image counts under the first of these that applies."""

    pictures: Leak
    groups: Leak
    scenes: Leak
    val_to_test: Leak

    def from_train(self) -> np.ndarray:
        return np.concatenate([self.pictures.rows, self.groups.rows, self.scenes.rows])


def measure(samples: Samples, scan: Scan, copies: Copies) -> Leaks:
    train, val, test = (scan.readable & (samples.splits == s) for s in ("train", "val", "test"))
    if not (val | test).any():
        raise Unavailable("There is no val or test split; data/duplicates lists what would leak.")
    remaining = val | test

    def leak(earlier: np.ndarray, later: np.ndarray, *partitions: np.ndarray) -> Leak:
        """The partitions run from the narrowest, which gives the closest partner, to the widest."""
        partner, candidates = np.full(len(samples), -1), np.flatnonzero(earlier)[::-1]
        for partition in partitions:
            first = np.full(len(samples), -1)
            first[partition[candidates]] = candidates
            partner = np.where(partner < 0, first[partition], partner)
        rows = np.flatnonzero(later & remaining & (partner >= 0))
        remaining[rows] = False
        sources = np.flatnonzero(earlier & np.isin(partition, partition[rows]))
        return Leak(rows, partner[rows], sources)

    return Leaks(
        pictures=leak(train, val | test, copies.identical, copies.picture),
        groups=leak(train, val | test, group_partition(samples)),
        scenes=leak(train, val | test, copies.scene),
        val_to_test=leak(val, test, copies.identical, copies.picture),
    )
