"""The shapes in which a check shows its evidence. Renderers know these, never check ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str | int]]


@dataclass(frozen=True)
class Tile:
    image: int | bytes  # A row of the sample table, or a JPEG that the audit made.
    caption: str = ""
    suspect: bool = False  # The image to act on, rather than one shown for comparison.


@dataclass(frozen=True)
class Strip:
    """Images that belong side by side, such as the copies of one picture."""

    tiles: Sequence[Tile]
    caption: str = ""


@dataclass(frozen=True)
class Gallery:
    title: str
    strips: Sequence[Strip]
    total: int = 0  # How many strips there would be without the cap.


@dataclass(frozen=True)
class Bars:
    title: str
    labels: Sequence[str]
    series: Mapping[str, Sequence[float]]
    axis: str = ""
    percent: bool = False  # Values run from 0 to 1 and are shown as percentages.
    intervals: Sequence[tuple[float, float]] = ()  # One per label, for the first series.


@dataclass(frozen=True)
class Lines:
    title: str
    x: Sequence[float]
    series: Mapping[str, Sequence[float]]
    x_axis: str = ""
    y_axis: str = ""
    log_y: bool = False
    percent: bool = False


@dataclass(frozen=True)
class Scatter:
    """A map with one point per image; class, split and flags come from the sample table."""

    title: str
    rows: Sequence[int]
    x: Sequence[float]
    y: Sequence[float]


@dataclass(frozen=True)
class Matrix:
    title: str
    labels: Sequence[str]
    cells: Sequence[tuple[int, int, int]]  # (row, column, count); empty cells are left out.
    row_axis: str = "label"
    column_axis: str = "prediction"
    examples: Mapping[tuple[int, int], Sequence[Tile]] = field(default_factory=dict)  # By cell.
    members: Mapping[tuple[int, int], Sequence[int]] = field(default_factory=dict)  # All its rows.


Exhibit = Table | Gallery | Bars | Lines | Scatter | Matrix
