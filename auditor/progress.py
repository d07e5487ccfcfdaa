"""How a running audit tells a front end where it is."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from auditor.results import CheckResult


class Progress:
    """Says nothing; front ends override what they show."""

    def say(self, line: str) -> None:
        """One line of plain text, such as the layout that was understood."""

    @contextmanager
    def track(self, title: str, total: int) -> Iterator[Callable[[int], None]]:
        """A long stage. The caller reports each amount of work done to the yielded function."""
        yield lambda done: None

    def early(self, result: CheckResult) -> None:
        """A check that needs no model has ended, and the model pass has not yet begun."""
