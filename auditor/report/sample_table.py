"""Joins the samples, the scan and the checks' columns into the table behind the outputs.

Columns: `path`, `split`, `label`, `flags`, `duplicate_group` (nullable integer),
`label_error_probability`, `suggested_label`, `prediction`, `group`, `content_hash`, `readable`,
`problem` (why not), and for each target `target:<name>`, the list of the row's classes
(None if it has no label). The columns of every target but the first end in `:<name>`, as in
`label:kids`. A label table's other columns follow as `column:<name>`. Where copies were looked
for, `identical_group`, `picture_group` and `scene_group` give the first row of each, and
`later_copy` the row of a certain copy in a later split, or -1. `hidden_group` is the first row of a
group that data/hidden-groups found. `confidence` goes with a trained model's `prediction`.
"""

import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from auditor.evidence.images.scan import Scan
from auditor.inputs.layout.account import Role
from auditor.inputs.samples import SPLITS, Samples
from auditor.report.accepted import image_keys
from auditor.results import CheckResult, DatasetSummary, FilesSummary, TargetSummary

if TYPE_CHECKING:
    from auditor.evidence.duplicates.copies import Copies

MOST_PATHS = 1000  # Of each kind of file that is no sample, in report.json.
NO_DATASET = DatasetSummary("training code alone", 0, [], {}, {}, [], [])


def empty_table() -> pd.DataFrame:
    names = (
        "path split label flags duplicate_group label_error_probability suggested_label prediction"
    )
    return pd.DataFrame(columns=names.split())


def build_table(
    samples: Samples,
    scan: Scan,
    checks: Sequence[CheckResult],
    columns: Mapping[str, np.ndarray],
    groups: Mapping[str, np.ndarray],
) -> pd.DataFrame:
    size = len(samples)
    flags: list[list[str]] = [[] for _ in range(size)]
    for check in checks:
        for row in {int(row) for finding in check.findings for row in finding.rows}:
            flags[row].append(check.id)
    others = samples.targets[1:]
    table: dict[str, object] = {
        "path": samples.paths,
        "split": samples.splits.tolist(),
        "label": samples.labels,
        "flags": [" ".join(ids) for ids in flags],
        "duplicate_group": np.full(size, np.nan),
        "label_error_probability": np.full(size, np.nan),
        "suggested_label": [""] * size,
        "prediction": [""] * size,
        **{f"label:{t.name}": [t.text(row) for row in range(size)] for t in others},
        **columns,
        "group": samples.groups or [""] * size,
        "content_hash": scan.digests,
        "readable": scan.readable,
        "problem": [scan.errors.get(row, "") for row in range(size)],
        **{f"column:{name}": cells for name, cells in samples.columns.items()},
        **{f"target:{t.name}": [t.names(row) for row in range(size)] for t in samples.targets},
    }
    table |= groups
    # Object columns, as pandas' own string type refuses file names that are not UTF-8.
    series = {name: pd.Series(values, dtype=_dtype(values)) for name, values in table.items()}
    return pd.DataFrame(series).astype({"duplicate_group": "Int64"})


def copy_columns(samples: Samples, copies: "Copies", scene: np.ndarray) -> dict[str, np.ndarray]:
    splits = samples.splits
    in_val, in_test = (copies.copy_among(splits == split) for split in ("val", "test"))
    later = np.where((in_test < 0) & (splits == "train"), in_val, in_test)
    return {
        "later_copy": np.where(splits == "test", -1, later),
        "identical_group": copies.identical,
        "picture_group": copies.picture,
        "scene_group": scene,
    }


def _dtype(values: object) -> object:
    return values.dtype if isinstance(values, np.ndarray) and values.dtype.kind in "bif" else object


def summarise(samples: Samples, scan: Scan) -> DatasetSummary:
    target = samples.targets[0]
    rows = {split: np.flatnonzero(scan.readable & (samples.splits == split)) for split in SPLITS}
    rows = {split: members for split, members in rows.items() if len(members)}
    counts = {
        split: Counter(name for row in members for name in target.names(row) or ())
        for split, members in rows.items()
    }
    return DatasetSummary(
        layout=samples.layout,
        images=int(scan.readable.sum()),
        classes=list(target.classes),
        splits={split: len(members) for split, members in rows.items()},
        counts={split: dict(sorted(tally.items())) for split, tally in counts.items()},
        unreadable=sorted(samples.paths[row] for row in np.flatnonzero(~scan.readable)),
        targets=[
            TargetSummary(t.name, list(t.classes), not t.task.exclusive) for t in samples.targets
        ],
        account=account_of(samples),
    )


def account_of(samples: Samples) -> list[FilesSummary]:
    return [
        FilesSummary(
            one.role,
            one.why,
            len(one.paths),
            one.paths[: 3 if one.role == Role.SAMPLE else MOST_PATHS],
        )
        for one in samples.account
    ]


def data_hash(table: pd.DataFrame) -> str:
    """The same wherever the same images have the same labels and splits, under any names."""
    return hashlib.sha256(b"".join(sorted(image_keys(table)))).hexdigest()
