"""Finds what is wrong with an image classifier's data, training and deployment."""

import time
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from auditor.constants import __version__
from auditor.errors import AuditError, Unavailable
from auditor.inputs.setup import Setup
from auditor.report import Report
from auditor.results import Finding, Outcome, Status

if TYPE_CHECKING:
    from auditor.commands.fix.writing import Fixed
    from auditor.commands.watch import Watch
    from auditor.progress import Progress

__all__ = [
    "AuditError",
    "Finding",
    "Outcome",
    "Report",
    "Setup",
    "Status",
    "Unavailable",
    "__version__",
    "audit",
    "compare",
    "fix",
    "load",
    "plan",
    "watch",
]
Location = str | PathLike[str]


def audit(data: Any = None, *, progress: "Progress | None" = None, **options: Any) -> Report:
    """Audit `data`, a `setup`, or both. The options are those of the command, with underscores.

    The report is written only where `out` is given. Raises `AuditError` on unusable input.
    """
    from auditor.config import Config
    from auditor.runner import run

    return run(data, Config.load(options), progress)


def load(report: Location, *, data: Location | None = None) -> Report:
    """A saved report, from its folder or any file in it. `data` is for data that has moved."""
    from auditor.report.load import load
    from auditor.system.remote import locate

    loaded = load(Path(report).expanduser())
    loaded.moved_to = locate(data) if data else None
    return loaded


def fix(
    report: Report | Location,
    out: Location | None = None,
    *,
    decisions: Location | Sequence[Location] | None = None,
    resplit: bool = False,
    relabel_above: float | None = None,
    data: Location | None = None,
) -> "Fixed":
    """Write a cleaned copy of the audited dataset to `out`, as `audit fix` does."""
    from auditor.commands.fix import fix

    folder, moved = (Path(path).expanduser() if path else None for path in (out, data))
    files = [decisions] if isinstance(decisions, str | PathLike) else decisions or ()
    report = report if isinstance(report, Report) else load(report)
    return fix(
        report, folder, [Path(file).expanduser() for file in files], moved, resplit, relabel_above
    )


def compare(
    old: Report | Location,
    new: Report | Location,
    *,
    out: Location | None = None,
    data: Location | None = None,
    **options: Any,
) -> Report:
    """What changed between two reports, as `audit compare`. `old` may be a baseline's file."""
    from auditor.commands.compare import compare
    from auditor.config import COMPARE_OPTIONS, Config

    if unknown := sorted(options.keys() - set(COMPARE_OPTIONS)):
        raise AuditError(f"A comparison has no option {unknown[0]!r}; see `audit compare --help`.")
    folder, moved = (Path(path).expanduser() if path else None for path in (out, data))
    reports = (one if isinstance(one, Report) else Path(one).expanduser() for one in (old, new))
    return compare(next(reports), next(reports), Config.load(options), folder, moved)


def plan(
    data: Any,
    *,
    budget: float = 5.0,
    backbones: str | Sequence[str] = (),
    batch_size: int = 32,
    progress: "Progress | None" = None,
    **options: Any,
) -> Report:
    """Compare backbones within `budget` minutes, and write a training script, as `audit plan`."""
    began = time.monotonic()
    from auditor.commands.plan import plan
    from auditor.config import PLAN_OPTIONS, Config
    from auditor.progress import Progress

    if unknown := sorted(options.keys() - set(PLAN_OPTIONS)):
        raise AuditError(f"A plan has no option {unknown[0]!r}; `audit plan --help` lists them.")
    names = backbones.split(",") if isinstance(backbones, str) else backbones
    names = [name.strip() for name in names if name.strip()]
    config = Config.load(options)
    return plan(data, config, budget, names, batch_size, progress or Progress(), began)


def watch(**options: Any) -> "Watch":
    """`with auditor.watch() as run:` around a training; afterwards, `run.report`."""
    from auditor.commands.watch import Watch

    return Watch(options)
