"""One way in which the images fall into groups."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Grouping:
    source: str  # "column", "names", "folders", "times" or "pictures".
    name: str  # The column's, or a phrase for the part of the file name.
    ids: np.ndarray  # A partition.
    # The held-out images whose group is in train; without splits, all that are in a group.
    rows: np.ndarray
    partners: np.ndarray
    confirmed: tuple[int, int] = (0, 0)  # By local features, and of how many pairs.
