"""Runs our code inside the user's training, where it must be neither seen nor able to do harm."""

import threading
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any, TypeVar

import torch

from auditor.guard import imports
from auditor.recording.hooks.patches import Patches

Result = TypeVar("Result")
# Gets a call's arguments. The call happens at its `yield`, which gives it the result.
Hook = Generator[None, Any, None]


class Hooks(Patches):
    """The first error in a hook is kept as `failure`, and switches all of them off."""

    def __init__(self, failed: Callable[[], None]) -> None:
        super().__init__()
        self.failure: Exception | None = None
        self._failed, self._local = failed, threading.local()

    def run(self, work: Callable[..., Result], *arguments: Any) -> Result | None:
        """What `work` itself calls, such as a loss function, is not observed."""
        if torch.compiler.is_compiling() or self.failure or getattr(self._local, "busy", False):
            return None
        self._local.busy = True
        try:
            return work(*arguments)
        except Exception as error:
            self.failure = error
        finally:
            self._local.busy = False
        self._failed()
        return None

    def observe(self, owner: Any, name: str, hook: Callable[..., Hook]) -> None:
        def observed(original: Callable, /, *arguments: Any, **options: Any) -> Any:
            if torch.compiler.is_compiling():
                return original(*arguments, **options)
            steps = self.run(_begin, hook, arguments, options)
            if steps is None:
                return original(*arguments, **options)
            try:
                result = original(*arguments, **options)
            except BaseException:
                steps.close()
                raise
            self.run(_resume, steps, result)
            return result

        self.wrap(owner, name, observed)

    def on_import(self, module: str, hook: Callable[[Any], None]) -> None:
        """Now if it is imported already, or when it is, unless the hooks are off by then."""
        self.callback(imports.when_imported(module, hook))

    def close(self) -> None:
        """May be called from inside a hook."""
        super().close()
        self._local.busy = False


def _begin(hook: Callable[..., Hook], arguments: tuple, options: dict[str, Any]) -> Hook | None:
    steps = hook(*arguments, **options)
    for _ in steps:
        return steps
    return None  # It has no interest in this call.


def _resume(steps: Hook, result: Any) -> None:
    with suppress(StopIteration):
        steps.send(result)
