"""Holds what a custom check returns to what the report relies on. No mistake may pass."""

import zlib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from auditor import wording
from auditor.errors import Unavailable
from auditor.exhibits import Exhibit
from auditor.registry import Check
from auditor.results import Finding, Outcome, Status

FINDING_STATUSES = (Status.FAILED, Status.WARNED, Status.NOTED)


def as_outcome(returned: Any, check: Check, size: int) -> Outcome:
    outcome = _gathered(returned, check)
    kinds = zip(
        (outcome.summary, outcome.metrics, outcome.findings),
        (str, Mapping, list | tuple),
        strict=True,
    )
    if not all(isinstance(value, kind) for value, kind in kinds):
        raise TypeError("An Outcome takes a sentence, a dict of metrics and a list of findings.")
    if odd := [k for k, value in outcome.metrics.items() if not isinstance(value, Real | np.bool_)]:
        raise TypeError(f"The metric {odd[0]!r} is no number.")
    findings = _told_apart([_finding(finding, size) for finding in outcome.findings])
    columns = {f"{check.id}:{name}": np.asarray(one) for name, one in outcome.columns.items()}
    if any(column.shape != (size,) for column in columns.values()):
        raise ValueError(f"A column needs one value for each of the {size:,} samples.")
    exhibits = [*outcome.exhibits, *(one for finding in findings for one in finding.exhibits)]
    if not all(isinstance(one, Exhibit) for one in exhibits):
        raise TypeError("An exhibit must be one of the shapes in auditor.exhibits.")
    metrics = {str(name): value for name, value in outcome.metrics.items()}
    summary = outcome.summary or f"{wording.count(len(findings), 'finding')}."
    return replace(outcome, summary=summary, metrics=metrics, findings=findings, columns=columns)


def _gathered(returned: Any, check: Check) -> Outcome:
    if isinstance(returned, Outcome):
        return returned
    if isinstance(returned, Finding):
        return Outcome("", findings=[returned])
    if isinstance(returned, list | tuple):
        return Outcome("", findings=list(returned))
    if not isinstance(returned, Iterator):
        kind = type(returned).__name__
        raise TypeError(f"A check returns an Outcome, or yields Findings; this returned a {kind}.")
    yielded = []
    try:
        while True:
            yielded.append(next(returned))
    except StopIteration as end:  # A generator may also return something.
        last = _gathered([] if end.value is None else end.value, check)
    except Unavailable as reason:
        if not yielded:
            raise
        last = Outcome(str(reason), unchecked=f"the rest of {check.subject}")
    return replace(last, findings=[*yielded, *last.findings])


def _finding(finding: Any, size: int) -> Finding:
    if not isinstance(finding, Finding) or finding.status not in FINDING_STATUSES:
        raise TypeError(f"{finding!r} is no Finding that is failed, warned or noted.")
    return replace(
        finding,
        status=Status(finding.status),
        kind=str(finding.kind),
        message=str(finding.message),
        fix=str(finding.fix),
        code=str(finding.code),
        rows=_rows(finding.rows, size),
        samples=list(map(str, finding.samples)),
        subjects=list(map(str, finding.subjects)),
        groups=[_rows(group, size) for group in finding.groups],
        reasons={int(row): str(reason) for row, reason in finding.reasons.items()},
        cost=None if finding.cost is None else float(finding.cost),
        size=None if finding.size is None else float(finding.size),
    )


def _rows(given: Any, size: int) -> list[int]:
    if isinstance(given, pd.Series) and given.dtype == bool:  # It may be sorted or filtered.
        given = given.index[given]
    rows = np.asarray(given)
    if rows.shape[:-1] == (1,):  # As from np.where.
        rows = rows[0]
    if rows.dtype == bool and rows.shape == (size,):
        rows = np.flatnonzero(rows)
    is_valid = rows.ndim == 1 and rows.dtype.kind in "iu" and ((rows >= 0) & (rows < size)).all()
    if rows.size and not (is_valid and len(np.unique(rows)) == len(rows)):
        raise ValueError(
            f"A finding's rows are distinct numbers from 0 to {size - 1}, or {size} booleans."
        )
    return rows.ravel().tolist()


def _told_apart(findings: list[Finding]) -> list[Finding]:
    """A baseline knows a finding by its kind, so those that share one go by what they say."""
    shared = Counter(finding.kind for finding in findings)
    for finding in (finding for finding in findings if shared[finding.kind] > 1):
        said = ascii((finding.message, finding.samples, finding.rows)).encode()
        finding.kind += f"#{zlib.crc32(said):08x}"
    return findings
