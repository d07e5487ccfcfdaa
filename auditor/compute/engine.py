"""What drives the passes over all images: this process's threads, unless Ray is asked for."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Protocol, TypeVar

from auditor.compute.networks.device import Device

Item = TypeVar("Item", contravariant=True)
Result = TypeVar("Result", covariant=True)


class Job(Protocol[Item, Result]):
    """Paths in, cache shards out. It can be pickled, and running it twice does no harm."""

    @property
    def files(self) -> list[Path]:
        """What it reads beside the dataset and the cache."""

    def __call__(self, items: Iterable[Item]) -> Iterator[Result]:
        """One result for each item, in order."""


class Engine:
    """A job spreads its work over threads by itself, so here it is simply called."""

    is_local = True

    def device(self, own: Device) -> Device:
        """Where networks run, given where they do in this process."""
        return own

    def run(
        self, job: Job[Item, Result], items: Iterable[Item], device: Device | None = None
    ) -> Iterator[Result]:
        return job(items)

    def map(self, function: Callable[[Item], Result], parts: Iterable[Item]) -> Iterator[Result]:
        """For work on arrays alone. The function can be pickled, and changes nothing."""
        return map(function, parts)
