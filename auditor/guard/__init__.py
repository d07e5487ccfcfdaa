"""Sends a process's writes to a scratch folder, and refuses what cannot be sent there."""

import os
import sys
from collections.abc import Collection
from pathlib import Path

from auditor.guard import commands, keeper, network, trackers, workers
from auditor.guard.files import calls, native
from auditor.guard.files.overlay import Overlay
from auditor.guard.files.places import Places
from auditor.guard.files.view import AS_IS
from auditor.guard.kernel import landlock
from auditor.guard.refusals import Refusals

__all__ = ["Guard", "install"]


class Guard:
    """The guard's Python half. `backstop` says whether the kernel refuses what that half misses."""

    def __init__(self, places: Places, allow: Collection[str], backstop: bool) -> None:
        self.backstop, self.refusals = backstop, Refusals(places.scratch)
        self._overlay = Overlay(places)
        calls.patch(self._overlay)
        native.patch(self._overlay, None if "network" in allow else self.refusals)
        trackers.overrule(places.scratch)
        if "network" not in allow:
            network.allow_only_downloads(places, self.refusals)
        if "writes" not in allow and not backstop:
            commands.refuse_unknown(places.scratch, self.refusals)
            native.refuse_unknown(self.refusals)

    @property
    def redirected(self) -> list[str]:
        """The real paths whose writes or removals were diverted, in workers too."""
        return self._overlay.redirected()

    def as_users(self, text: str) -> str:
        """With the paths that the script knows, where native code has named those in scratch."""
        top = self._overlay.top
        return text.replace(f"{top}.missing/", "").replace(top, "").replace(AS_IS, "")

    def effects(self) -> set[str]:
        """All that would have happened without the guard."""
        return {*self.redirected, *(one.act for one in self.refusals.read()), *trackers.in_use()}


def install(scratch: Path, allow: Collection[str] = (), parent: int | None = None) -> Guard:
    """Guard this process for good. Call it once, before any thread starts or torch is imported.

    It returns in a fork, which the original process looks after; see `keeper`. `scratch` itself
    stays writable, and is removed if `parent` dies.
    """
    sys.dont_write_bytecode = True
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    places = Places.prepare(scratch)
    Overlay.prepare(places.scratch)
    trackers.keep_local(places.scratch)
    is_supervised = keeper.fork(places, allow, parent or os.getppid())
    is_restricted = "writes" in allow or landlock.restrict([places.scratch, *places.shared])
    settings = places, allow, is_supervised and is_restricted
    workers.pass_on(places.scratch, Guard, settings)
    return Guard(*settings)
