"""What is made from private data is as private."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from auditor.system.remote import Location

GROUP, OTHERS = stat.S_IRWXG, stat.S_IRWXO


def denied_bits(source: Location, copy: Path, inside: Iterable[str] = ()) -> int:
    """The permission bits of those who cannot read all of `source` and the paths `inside` it."""
    if not isinstance(source, Path):  # Who may read a bucket is not known here.
        return GROUP | OTHERS
    source, copy, denied = source.resolve(), copy.resolve(), 0
    # A closed folder that is above both keeps the copy private too.
    above = [folder for folder in source.parents if not copy.is_relative_to(folder)]
    for path in (*above, source, *(source / path for path in inside)):
        with suppress(OSError):
            status = path.stat()
            needed = 0o111 if stat.S_ISDIR(status.st_mode) else 0o444
            if not status.st_mode & needed & OTHERS:
                is_shared = status.st_mode & needed & GROUP and status.st_gid == _new_group(copy)
                denied |= OTHERS if is_shared else OTHERS | GROUP
    return denied


def _new_group(path: Path) -> int:
    """That of a file which is made there."""
    status = next(folder for folder in (path, *path.parents) if folder.exists()).stat()
    return status.st_gid if status.st_mode & stat.S_ISGID else os.getegid()
