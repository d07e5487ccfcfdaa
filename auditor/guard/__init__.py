"""Sends a process's writes to a scratch folder, while it goes on seeing them in place."""

import os
import sys
from pathlib import Path

from auditor.guard import calls, commands, landlock, native, places, trackers
from auditor.guard.overlay import Overlay

__all__ = ["Guard", "install"]


class Guard:
    """The installed guard. `backstop` says whether the kernel refuses the writes that it misses."""

    def __init__(self, overlay: Overlay, backstop: bool) -> None:
        self._overlay = overlay
        self.backstop = backstop

    @property
    def redirected(self) -> list[str]:
        """The real paths whose writes or removals were diverted, in forked workers too."""
        return self._overlay.redirected()


def install(scratch: Path) -> Guard:
    """Guard this process for good. Call it once, before any thread starts or torch is imported.

    `scratch` itself stays writable, so that is where results for a parent process belong.
    """
    scratch = scratch.resolve()
    scratch.mkdir(parents=True, exist_ok=True)
    sys.dont_write_bytecode = True
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    temporary, alias = places.move_temporary_files(scratch)
    exempt = [str(scratch), temporary, *places.download_caches()]
    overlay = Overlay(str(scratch), exempt, {alias: temporary})
    backstop = landlock.restrict(exempt)
    if not backstop:
        commands.refuse_destructive()
    calls.patch(overlay)
    native.patch(overlay)
    trackers.keep_local(scratch / "trackers")
    return Guard(overlay, backstop)
