"""The table columns that the user wants scores by."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from auditor import wording
from auditor.config import Config
from auditor.errors import AuditError
from auditor.evidence.providers import provider
from auditor.inputs.samples import Samples

MOST_NUMBERS, RANGES = 12, 5


@provider
def table_columns(samples: Samples, config: Config) -> dict[str, np.ndarray]:
    known = {**samples.columns, **({samples.group_name: samples.groups} if samples.groups else {})}
    return chosen_columns(known, config.score_by)


def chosen_columns(
    known: Mapping[str, Sequence[str]], names: Sequence[str]
) -> dict[str, np.ndarray]:
    """Each row's value, or for a measure such as age, its range."""
    if unknown := [name for name in names if name not in known]:
        others = (
            f"it has {wording.listing(known, 8)}" if known else "it needs a label table with one"
        )
        raise AuditError(f"The data has no column {unknown[0]!r} for --score-by; {others}.")
    return {name: _values(pd.Series(list(known[name]), dtype=object)) for name in names}


def _values(cells: pd.Series) -> np.ndarray:
    numbers = pd.to_numeric(cells, errors="coerce")
    if numbers.nunique() > MOST_NUMBERS and numbers.notna().sum() == (cells != "").sum():
        ranges = numbers.groupby(pd.qcut(numbers, RANGES, labels=False, duplicates="drop"))
        low, high = (ranges.transform(end).map("{:g}".format) for end in ("min", "max"))
        cells = (low + " to " + high).where(numbers.notna(), "")
    return np.asarray(cells.replace("", "(blank)"), object)
