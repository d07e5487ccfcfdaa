"""Reads the JSON files that users keep: reports, baselines and decisions."""

import json
from pathlib import Path
from typing import Any

from auditor import wording
from auditor.constants import JSON, REPORT_SCHEMA
from auditor.errors import AuditError
from auditor.system.remote import Location


def read_versioned(
    path: Location, what: str, field: str, version: int, needs: str
) -> dict[str, Any]:
    """`needs` is a key that tells this kind of file from the others."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise AuditError(
            f"Cannot read {path} ({wording.first_line(error)}); give {what}."
        ) from None
    if not isinstance(content, dict) or needs not in content or field not in content:
        raise AuditError(f"{path} is another kind of file; give {what}.")
    if content[field] != version:
        raise AuditError(
            f"{path} has format {content[field]} and this release reads {version}; upgrade "
            "vision-auditor."
        )
    return content


def report_folder(report: Path) -> Path:
    return report if report.is_dir() else report.parent


def is_about_data(folder: Path) -> bool:
    """Whether the folder holds the report on a dataset, as against one on training code."""
    try:
        return bool(json.loads((folder / JSON).read_bytes())["dataset"]["targets"])
    except (OSError, ValueError, KeyError, TypeError):
        return False


def read_report(report: Path) -> dict[str, Any]:
    """From an audit's output folder, or any file in it."""
    is_file = report.suffix == ".json" or not report.exists()
    path = report if is_file else report_folder(report) / JSON
    return read_versioned(path, "an audit's output folder", "schema", REPORT_SCHEMA, "checks")


def refuse_sample(sample: object) -> None:
    if sample:
        raise AuditError("That report covers only a sample; audit again without --sample.")
