"""Stands between a DataLoader and the loop that reads it."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from torch import Tensor

from auditor.recording.hooks.patches import users_frames
from auditor.recording.tensors import images_in, labels_in

KEPT_IMAGES = 96


@dataclass(eq=False)
class Feed:
    """One DataLoader, and what came out of it."""

    loader: Any
    where: str
    length: int | None
    names: set[str] = field(default_factory=set)  # Of the user's variables that hold it.
    sampler_epochs: list[int] = field(default_factory=list)  # Of a DistributedSampler.
    trains: bool = False
    cut: bool = False
    epochs: int = 0
    served: int = 0  # Batches in this epoch.
    steps: int = 0  # Optimizer steps in this epoch.
    passes: int = 0
    longest: int = 0  # The most batches in an epoch.
    learns: bool = False  # A backward pass has followed a batch of this epoch.
    is_open: bool = False  # In the middle of an epoch.
    ended: int = 0  # Epochs that were read to their end, or to our cut.
    is_late: bool = False  # It was first read after the training.
    continues: bool = False  # It trained, late, the weights that the first training left.
    labels: list[Tensor] = field(default_factory=list)  # Of the first epoch.
    waits: list[float] = field(default_factory=list)
    works: list[float] = field(default_factory=list)
    batch: Any = None  # The latest.
    # From the first pass: the batch's images, the model's input and the first layer's.
    stages: list[Tensor] = field(default_factory=list)
    examples: list[tuple[Tensor, Tensor]] = field(default_factory=list)  # Images with labels.

    def note(self, batch: Any) -> None:
        self.batch, self.served = batch, self.served + 1
        self.longest = max(self.longest, self.served)
        images, labels = images_in(batch), labels_in(batch)
        if self.epochs > 1 or labels is None or images is None or len(self.labels) >= 64:
            return
        self.labels.append(labels.clone())
        if sum(len(kept) for kept, _ in self.examples) < KEPT_IMAGES:
            self.examples.append((images[:KEPT_IMAGES].clone(), labels[:KEPT_IMAGES].clone()))


class Batches:
    """A DataLoader's iterator that reports each batch, and can end its epoch early."""

    def __init__(
        self,
        feed: Feed,
        source: Iterator[Any],
        enough: Callable[[Feed], bool | None],
        arrived: Callable[[Feed | None, Any], None],
    ) -> None:
        self._feed, self._source, self._enough, self._arrived = feed, source, enough, arrived
        self._left_at: float | None = None
        feed.epochs, feed.served, feed.steps = feed.epochs + 1, 0, 0
        feed.learns, feed.is_open = False, True

    def __iter__(self) -> "Batches":
        return self

    def __len__(self) -> int:
        return len(self._source)  # type: ignore[arg-type]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)

    def __next__(self) -> Any:
        feed, asked = self._feed, time.perf_counter()
        try:
            if self._enough(feed):
                feed.cut = True
                raise StopIteration
            batch = next(self._source)
        except StopIteration:
            feed.ended, feed.is_open = feed.ended + feed.is_open, False
            self._arrived(None, None)
            raise
        # An epoch's first batch also waits for the workers to start.
        if self._left_at is not None and len(feed.waits) < 500:
            feed.works.append(asked - self._left_at)
            feed.waits.append(time.perf_counter() - asked)
        self._arrived(feed, batch)
        self._left_at = time.perf_counter()
        return batch


def length_of(loader: Any) -> int | None:
    with suppress(TypeError, NotImplementedError):  # A stream's sampler has none.
        return len(loader.batch_sampler)
    return None


def sizes_of(loader: Any) -> set[int]:
    with suppress(TypeError, NotImplementedError):
        return {len(loader.dataset), len(loader.sampler)}
    return set()


def names_of(loader: Any) -> set[str]:
    names = set()
    for frame in users_frames():
        for name, value in (*frame.f_locals.items(), *frame.f_globals.items()):
            if value is loader:
                names.add(name)
            elif type(value) is dict and len(value) < 10:
                names |= {str(key) for key, held in value.items() if held is loader}
    return names
