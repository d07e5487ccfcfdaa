"""Finds what is wrong with an image classifier's data, training and deployment."""

from typing import TYPE_CHECKING, Any

from auditor.errors import AuditError
from auditor.report import Report
from auditor.version import __version__

if TYPE_CHECKING:
    from auditor.progress import Progress

__all__ = ["AuditError", "Report", "__version__", "audit"]


def audit(data: Any, *, progress: "Progress | None" = None, **options: Any) -> Report:
    """Audit `data`. The options are those of the command, with underscores.

    The report is written only where `out` is given. Raises `AuditError` on unusable input.
    """
    from auditor.config import Config
    from auditor.runner import run

    return run(data, Config.load(options), progress)
