"""Temporary wrappers around torch's functions, and where in the user's code a call came from."""

import functools
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from types import FrameType
from typing import Any

from auditor.cache import PACKAGE
from auditor.inputs.user_code import is_users
from auditor.recording.source import place

_ABSENT = object()


class Patches(ExitStack):
    def wrap(self, owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
        """`wrapper` gets the original, then the call's arguments."""
        original = getattr(owner, name)

        @functools.wraps(original)
        def wrapped(*arguments: Any, **options: Any) -> Any:
            return wrapper(original, *arguments, **options)

        # TorchScript compiles what this returns; it could not compile the wrapper.
        vars(wrapped)["__prepare_scriptable__"] = lambda: original
        self.set(owner, name, wrapped)

    def set(self, owner: Any, name: str, value: Any) -> None:
        if vars(owner).get(name, _ABSENT) is _ABSENT:
            self.callback(delattr, owner, name)
        else:
            self.callback(setattr, owner, name, vars(owner)[name])
        setattr(owner, name, value)


def frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def users_frames() -> Iterator[FrameType]:
    return (frame for frame in frames() if is_users(frame.f_code.co_filename))


def line_of(frame: FrameType | None) -> str:
    if frame is None:
        return ""
    return place(frame.f_code.co_filename, frame.f_lineno)


def users_line() -> str:
    return line_of(next(users_frames(), None))


def users_traceback(error: BaseException) -> str:
    """Without our frames, and with paths from the working folder on."""
    described = traceback.TracebackException.from_exception(error)
    ours = (f"{PACKAGE}{os.sep}", "<frozen runpy>")
    described.stack[:] = [frame for frame in described.stack if not frame.filename.startswith(ours)]
    return "".join(described.format()).replace(f"{Path.cwd()}{os.sep}", "")
