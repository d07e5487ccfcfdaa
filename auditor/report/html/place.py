"""Where a page is, for the commands that it shows. A shared page must not name this machine."""

import os
import shlex
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from auditor.constants import PAGE

MOST_LEVELS_UP = 2


@dataclass(frozen=True)
class Served:
    token: str
    offers: dict[str, Any]  # What there is to browse by.


def folder_word(folder: Path | None, is_served: bool) -> str:
    """For a shell in the folder where the audit ran."""
    if folder is None:
        return "<report folder>"
    if is_served:
        return shlex.quote(str(folder.absolute()))
    relative = Path(os.path.relpath(folder))
    is_near = (
        relative.parts.count("..") <= min(MOST_LEVELS_UP, len(Path.cwd().parts) - 4)
        or ".." not in relative.parts
    )
    return (
        shlex.quote(f"./{relative}" if str(relative).startswith("-") else str(relative))
        if is_near
        else "<report folder>"
    )


def home_check(folder: Path | None) -> int | None:
    """By which the page can tell that it is still where it was saved."""
    return (
        zlib.adler32((folder.resolve() / PAGE).as_posix().lstrip("/").encode(errors="replace"))
        if folder
        else None
    )
