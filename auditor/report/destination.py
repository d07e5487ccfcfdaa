"""Where a report goes, so that it replaces only an earlier one of its own kind."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

from auditor.config import Config
from auditor.errors import AuditError
from auditor.system.remote import URL

ARCHIVE_OR_TABLE = re.compile(r"\.(zip|tar|t?gz|bz2|xz|parquet|npz|[ct]sv|jsonl?|xlsx)$")


def with_default_out(config: Config, data: str | Path | None) -> Config:
    """Unlike `auditor.audit`, the command and the plugin always leave a report."""
    if config.out:
        return apart(config, has_data=data is not None)
    # Not `resolve`: a linked dataset goes by the name that the user gave it.
    path = Path(os.path.normpath(Path(data or "setup").absolute()))
    is_folder = not ARCHIVE_OR_TABLE.search(path.name) if URL.match(str(data)) else path.is_dir()
    name = (path.name if is_folder else re.sub(r"\.tar$", "", path.stem)) or "dataset"
    home = Path(os.path.relpath(path.parent)) if data and _is_among_classes(path) else Path()
    return replace(config, out=home / "reports" / (name + "-sample" * bool(config.sample)))


def with_script_out(config: Config, script: str) -> Config:
    from auditor.report.read import is_about_data

    if config.out:
        return apart(config, has_data=False)
    out = Path("reports", Path(script).stem)  # A folder train/ may lie beside train.py.
    return replace(config, out=out.with_name(f"{out.name}-code") if is_about_data(out) else out)


def apart(config: Config, has_data: bool) -> Config:
    """The `out` of [tool.auditor] is for the audit of all the data."""
    part = "code" if not has_data else "sample" if config.sample else ""
    if not (part and config.out and "out" in config.configured):
        return config
    out = Path(f"{os.path.normpath(config.out)}-{part}")
    return replace(config, out=out, configured=config.configured - {"out"})


def _is_among_classes(data: Path) -> bool:
    """Whether a new folder in the working folder would be, or be in, a class."""
    here = Path.cwd()
    if not data.is_dir() or not here.is_relative_to(data.resolve()):
        return False
    from auditor.inputs.files import open_tree
    from auditor.inputs.layout.placement import place

    with suppress(AuditError):  # The audit will say so.
        placement = place(open_tree(data))
        roots = placement.roots.values() if placement.has_classes else ()
        return any(here.is_relative_to(data.resolve() / root) for root in roots)
    return False


def free_folder(wanted: Path) -> Path:
    names = (wanted.with_name(f"{wanted.name}-{n}") if n > 1 else wanted for n in count(1))
    return next(path for path in names if not os.path.lexists(path))
