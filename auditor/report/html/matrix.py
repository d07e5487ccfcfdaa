"""A Matrix cut down to what a person can read."""

from collections import Counter
from dataclasses import dataclass, field

from auditor.exhibits import Matrix, Strip

MOST_LABELS = 20


@dataclass
class Grid:
    columns: list[str]
    rows: list[tuple[str, list[tuple[int, float]]]]  # A label; each count and its share of the row.
    note: str = ""
    examples: dict[tuple[int, int], Strip] = field(default_factory=dict)  # By place in the grid.
    members: dict[tuple[int, int], list[int]] = field(default_factory=dict)  # Likewise.


def matrix_grid(matrix: Matrix) -> Grid:
    shown = _labels_to_show(matrix)
    counts = {(row, column): count for row, column, count in matrix.cells}
    totals: Counter[int] = Counter()
    for row, _, count in matrix.cells:
        totals[row] += count
    grid = Grid([matrix.labels[index] for index in shown], [])
    is_cut = len(shown) < len(matrix.labels)
    if is_cut:
        grid.columns.append("(all others)")
        grid.note = f"Showing {len(shown)} of {len(matrix.labels):,}: those most often confused."
    for row in shown:
        cells = [counts.get((row, column), 0) for column in shown]
        if is_cut:
            cells.append(totals[row] - sum(cells))
        grid.rows.append((matrix.labels[row], [(n, n / max(totals[row], 1)) for n in cells]))
    places = {index: place for place, index in enumerate(shown)}
    for (row, column), tiles in matrix.examples.items():
        if tiles and row in places and column in places and (total := counts.get((row, column))):
            caption = (
                f"{matrix.row_axis} {matrix.labels[row]} → "
                f"{matrix.column_axis} {matrix.labels[column]}: showing {len(tiles):,} of {total:,}"
            )
            grid.examples[places[row], places[column]] = Strip(tiles, caption)
    for (row, column), rows in matrix.members.items():
        if row in places:
            grid.members.setdefault((places[row], places.get(column, len(shown))), []).extend(rows)
    return grid


def _labels_to_show(matrix: Matrix) -> list[int]:
    """Labels that are confused with each other end up side by side."""
    everything = list(range(len(matrix.labels)))
    if len(everything) <= MOST_LABELS:
        return everything
    worst_first = sorted(matrix.cells, key=lambda cell: -cell[2])
    confused = [i for row, column, _ in worst_first if row != column for i in (row, column)]
    return list(dict.fromkeys(confused + everything))[:MOST_LABELS]
