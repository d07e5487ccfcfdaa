"""A report as it was saved. Its pictures are only in its page."""

from contextlib import suppress
from dataclasses import dataclass, fields
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from auditor import results, wording
from auditor.constants import JSON, MANIFEST, OUTPUTS, PAGE, PRODUCTION
from auditor.errors import AuditError
from auditor.report import Report
from auditor.report.files.manifest import read_manifest
from auditor.report.files.samples_csv import read_table
from auditor.report.files.shown import restore_shown
from auditor.report.read import read_report, report_folder
from auditor.results import CheckResult, Finding, Remedy, Run, Status

T = TypeVar("T")


@dataclass(repr=False, eq=False)
class SavedReport(Report):
    def save(self, folder: str | PathLike[str]) -> Path:
        """Copies the saved files, as rendering them again would lose the pictures."""
        from auditor.report.save import write_outputs

        names = [*OUTPUTS, *[PRODUCTION] * (self.production is not None)]
        return write_outputs(self, Path(folder), {name: self._file(name) for name in names})

    def _page(self) -> bytes:
        return self._file(PAGE)

    def _file(self, name: str) -> bytes:
        assert self.saved_to
        try:
            return (path := self.saved_to.with_name(name)).read_bytes()
        except OSError as error:
            raise AuditError(
                f"Cannot read {path} ({wording.first_line(error)}); run the audit again."
            ) from None


def load(report: Path) -> SavedReport:
    content, folder = read_report(report), report_folder(report)
    manifest = read_manifest(folder / MANIFEST)
    rows = {path: row for row, path in enumerate(manifest.samples["path"])}
    try:
        loaded = SavedReport(
            name=content["name"],
            checks=[_check(check, rows) for check in content["checks"]],
            dataset=_record(
                results.DatasetSummary,
                content["dataset"],
                targets=manifest.targets,
                account=[
                    results.FilesSummary(**one) for one in content["dataset"].get("account", ())
                ],
            ),
            samples=manifest.samples,
            thumbnails={},
            location=manifest.location,
            run=_run(content),
            fail_on=content["fail_on"],
            resolved=content["resolved"],
            unread=content.get("unchecked", []),
            outside_tables=manifest.outside_tables,
            production=_production(folder / PRODUCTION) if manifest.production_location else None,
            production_location=manifest.production_location,
            sketch=manifest.sketch,
            saved_to=(folder / PAGE).absolute(),
        )
        restore_shown(loaded, manifest.shown)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise AuditError(
            f"{folder / JSON} is malformed ({wording.first_line(error)}); run the audit again."
        ) from None
    return loaded


def _production(path: Path) -> pd.DataFrame | None:
    """The user may have moved it, or filled it in with a program that changed its form."""
    with suppress(OSError, ValueError, KeyError):
        return read_table(path, ["path", "prediction", "label", "note"]).astype(
            {"label_next": "Int64"}
        )
    return None


def _record(kind: type[T], stored: dict[str, Any], **parsed: Any) -> T:
    """Format 1 has gained fields over time; those that a file lacks keep their defaults."""
    names = {field.name for field in fields(kind)}  # type: ignore[arg-type]
    return kind(**{name: stored[name] for name in names & stored.keys()} | parsed)


def _check(stored: dict[str, Any], rows: dict[str, int]) -> CheckResult:
    findings = [
        _record(
            Finding,
            one,
            status=Status(one["status"]),
            remedy=Remedy(one.get("remedy", Remedy.MANUAL)),
            rows=[rows[path] for path in one["samples"] if path in rows],
        )
        for one in stored["findings"]
    ]
    status, question = Status(stored["status"]), stored.get("question", "")
    return _record(
        CheckResult,
        stored,
        status=status,
        question=question,
        findings=findings,
        criteria=[results.Criterion(**one) for one in stored.get("criteria", ())],
    )


def _run(stored: dict[str, Any]) -> Run:
    records = {
        "source": results.SourceState,
        "sample": results.SampleSize,
        "plan": results.Plan,
        "compared": results.Comparison,
    }
    parsed = {name: kind(**stored[name]) for name, kind in records.items() if stored.get(name)}
    weights = {role: results.ModelUsed(**one) for role, one in stored["weights"].items()}
    return _record(Run, stored, weights=weights, **parsed)
