"""Ends the process without taking torch's modules apart, which costs two seconds."""

import atexit
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

_status: list[int] = []


def exit_after(main: Callable[[], int]) -> NoReturn:
    # The first handler runs last: after all threads have ended, and the libraries have cleaned up.
    atexit.register(_leave)
    _status.append(main())
    sys.exit(_status[0])


def exit_in_full() -> None:
    """For when the user's code has run, whose open files only Python's own exit would flush."""
    atexit.unregister(_leave)


def _leave() -> None:
    if _status:
        with suppress(OSError):
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(_status[0])
