"""samples.csv: the sample table for spreadsheets. The manifest is its lossless twin."""

import re
from pathlib import Path

import pandas as pd

from auditor.report.text import printable

_FIRST_COLUMNS = [
    "path",
    "split",
    "label",
    "flags",
    "duplicate_group",
    "label_error_probability",
    "suggested_label",
    "prediction",
]
# A label table's own columns and groups may name people, so only the manifest has them.
_INTERNAL = re.compile(
    r"target:|column:|(identical_|picture_|scene_)?group\Z|(problem|later_copy)\Z"
)
# A signed number, such as the label -1, is no formula.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)\s*[=+\-@]")


def render_csv(samples: pd.DataFrame) -> bytes:
    others = [c for c in samples if c not in _FIRST_COLUMNS and not _INTERNAL.match(c)]
    others.sort(key=lambda name: ":" not in name)  # The other targets' columns come next.
    return render_table(samples[_FIRST_COLUMNS + others])


def render_table(table: pd.DataFrame) -> bytes:
    columns = {
        _inert(name): cells
        if pd.api.types.is_numeric_dtype(cells)
        else cells.map(_inert, na_action="ignore")
        for name, cells in table.items()
    }
    return pd.DataFrame(columns).to_csv(index=False, float_format="%.6g").encode()


def read_table(path: Path, texts: list[str]) -> pd.DataFrame:
    """What `render_table` wrote. `texts` are the columns that are no numbers."""
    return pd.read_csv(path, converters=dict.fromkeys(texts, _as_it_was))


def _as_it_was(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def _inert(cell: object) -> str:
    """A leading apostrophe makes a spreadsheet show a formula instead of running it."""
    text = printable(cell)
    return f"'{text}" if _FORMULA.match(text) else text
