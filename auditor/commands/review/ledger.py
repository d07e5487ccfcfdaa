"""The review's file, which several tabs and servers may change at once."""

import threading
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from auditor import wording
from auditor.errors import AuditError
from auditor.report.decisions import Decision, dump_decisions, read_decisions
from auditor.results import Results
from auditor.system.atomic import replace_file
from auditor.system.permissions import denied_bits
from auditor.system.remote import locate

Change = tuple[Decision | None, Decision | None]  # What a page saw, and what is to replace it.


class Overtaken(Exception):
    """Someone else has decided on that image since the page last looked."""


class Ledger:
    def __init__(self, file: Path, report: Results) -> None:
        self.file, self._name = file, report.name
        self._denied = denied_bits(locate(report.location), file.parent) if report.location else 0
        self._turn, self._lock = threading.Lock(), FileLock(file.with_name(f".{file.name}.lock"))
        self._version, self._known = "", dict[tuple[str, str], Decision]()
        self.change([])  # A damaged file or a closed folder is refused before anyone works.

    def read(self) -> tuple[str, list[Decision]]:
        """With a version that changes when they do."""
        with self._turn:
            self._refresh()
            return self._version, list(self._known.values())

    def change(self, changes: Sequence[Change]) -> tuple[str, str]:
        """All or none, and on disk when it returns. Gives the versions before and after."""
        try:
            with self._turn, self._lock:
                self._refresh()
                before, known = self._version, dict(self._known)
                for old, new in changes:
                    for key in {_key(one) for one in (old, new) if one}:
                        if known.pop(key, None) not in (None, old, new):
                            raise Overtaken(key[1])
                    known |= {_key(new): new} if new else {}
                if changes:
                    replace_file(
                        self.file, dump_decisions(self._name, known.values()), self._denied
                    )
                    self._version, self._known = self._on_disk(), known
                return before, self._version
        except OSError as error:
            raise AuditError(
                f"Cannot write {self.file} ({wording.first_line(error)}); make room, or copy the "
                "report's folder to where you may write."
            ) from None

    def _on_disk(self) -> str:
        found = self.file.stat() if self.file.exists() else None
        return f"{found.st_ino} {found.st_mtime_ns} {found.st_size}" if found else "none"

    def _refresh(self) -> None:
        if (version := self._on_disk()) != self._version:
            found = read_decisions(self.file) if self.file.exists() else []
            self._version, self._known = version, {_key(one): one for one in found}


def _key(decision: Decision) -> tuple[str, str]:
    return decision.content_hash, decision.path
