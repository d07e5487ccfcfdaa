"""report.json: the audit for programs."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from auditor.constants import REPORT_SCHEMA
from auditor.report import shipping
from auditor.report.files.location import without_location
from auditor.report.text import verdict
from auditor.results import CheckResult, Results

_FINDING_KEYS = (
    "status",
    "kind",
    "message",
    "fix",
    "remedy",
    "code",
    "cost",
    "samples",
    "headline",
    "is_slight",
    "partners",
    "subjects",
    "drifts",
    "resplits",
    "needs_review",
)
_BASELINE_KEYS = ("accepted", "note", "size", "keys", "near_keys")


def render_json(results: Results) -> bytes:
    text = json.dumps(to_dict(results), indent=1, ensure_ascii=False, allow_nan=False)
    # A lone surrogate becomes its JSON escape, so a name that is not UTF-8 reads back exactly.
    return (text + "\n").encode(errors="backslashreplace")


def to_dict(results: Results) -> dict[str, Any]:
    report = {
        "schema": REPORT_SCHEMA,
        "name": results.name,
        "verdict": verdict(results),
        "ship": shipping.decision(results),
        "fail_on": results.fail_on,
        "exit_status": results.exit_status,
        "unchecked": results.unchecked,
        "resolved": results.resolved,
        "dataset": asdict(results.dataset),
        "checks": [_check(check) for check in results.checks],
        **asdict(results.run),
    }
    return _plain(report, results.location)


def _check(check: CheckResult) -> dict[str, Any]:
    return {
        "id": check.id,
        "status": check.status,
        "summary": check.summary,
        "risk": check.risk,
        "unchecked": check.unchecked,
        "metrics": check.metrics,
        "score": check.score,
        "criteria": list(map(asdict, check.criteria)),
        "facts": check.facts,
        "is_aside": check.is_aside,
        "question": check.question,
        "custom_file": check.custom_file,
        "findings": [
            {key: getattr(finding, key) for key in _FINDING_KEYS + _BASELINE_KEYS}
            for finding in check.findings
        ],
        **({"traceback": check.traceback} if check.traceback else {}),
    }


def _plain(value: Any, location: str | None) -> Any:
    """Only what strict JSON can hold: a number that is not finite becomes null."""
    match value:
        case np.generic() | np.ndarray():
            return _plain(value.tolist(), location)
        case Mapping():
            return {str(key): _plain(item, location) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item, location) for item in value]
        case float():
            return value if math.isfinite(value) else None
        case int() | None:
            return value
    return without_location(str(value), location)
