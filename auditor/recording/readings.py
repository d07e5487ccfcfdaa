"""Every value that a script could show for an epoch's accuracy or loss, rightly or by a slip."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

MISCOUNTS = ("top-2", "top-3", "top-5", "broadcast", "threshold", "one-column")
USUAL_BATCH_SIZES = (8, 16, 32, 64, 100, 128, 256)
RIGHT, HARMLESS, LAST_BATCH = "right", "harmless", "last-batch"


@dataclass(frozen=True)
class Tally:
    """One epoch of one loader, by batch."""

    sizes: np.ndarray
    losses: np.ndarray  # Means, as the script's own loss function gave them.
    right: np.ndarray
    miscounts: dict[str, np.ndarray]

    def means(self, metric: str) -> np.ndarray:
        return self.losses if metric == "loss" else self.right / self.sizes


@dataclass(frozen=True)
class Scored:
    """A loader that the model has run on."""

    trains: bool
    epochs: list[Tally]
    length: int | None
    sizes: set[int]  # Of its dataset and sampler.


def readings(metric: str, own: Scored, others: list[Scored]) -> Iterator[tuple[str, float]]:
    """Each with its cause, the likeliest first. A shortened epoch may be divided by a whole one."""
    *earlier, tally = own.epochs
    means, sizes = tally.means(metric), tally.sizes
    batch, batches = int(sizes.max()), {len(sizes), own.length or len(sizes)}
    images = {int(sizes.sum()), *own.sizes, *(count * batch for count in batches)}

    def averaged(cause: str, means: np.ndarray, sizes: np.ndarray) -> Iterator[tuple[str, float]]:
        yield from ((cause, means @ sizes / n) for n in {*images, sizes.sum()})
        yield from ((cause, means.sum() * batch / n) for n in images)
        yield from ((cause, means.sum() / n) for n in {*batches, len(means)})

    def added_to(cause: str, before: list[Tally]) -> Iterator[tuple[str, float]]:
        parts = [(one.means(metric), one.sizes) for one in (*before, tally)]
        return averaged(cause, *map(np.concatenate, zip(*parts, strict=True)))

    yield from averaged(RIGHT, means, sizes)
    yield from ((HARMLESS, total) for total in (means.sum(), means @ sizes))
    yield from ((HARMLESS, means.sum() / (n - 1)) for n in batches - {1})  # By the last index.
    if own.trains:
        yield HARMLESS, means[-1]
    if batch >= 4:
        yield from (("divided-twice", means.sum() / n) for n in images)
        yield from (("per-batch", means @ sizes / n) for n in batches)
    for other in others:
        yield from (("denominator", means @ sizes / n) for n in other.sizes - {0})
        yield from (("denominator", means.sum() / n) for n in [other.length] if n)
    for n in {*own.sizes, own.length or 0} - {0} if len(means) > 1 else ():
        shrinking = float(n) ** -np.arange(len(means), 0, -1.0)
        yield from (("divided-in-loop", added @ shrinking) for added in (means, means * sizes))
    yield from added_to("not-reset", earlier)
    if not own.trains:
        for other in others:
            yield from added_to("carried-over", other.epochs[-1:] if other.trains else [])
    if len(means) > 1:
        yield LAST_BATCH, means[-1]
        yield from (("not-summed", means[-1] * sizes[-1] / n) for n in images)
        yield from (("not-summed", means[-1] / n) for n in batches)
    if metric == "accuracy":
        for cause, right in tally.miscounts.items():
            yield from averaged(cause, right / sizes, sizes)
        yield from (
            ("batch-size", means @ sizes / (n * size))
            for n in batches
            for size in USUAL_BATCH_SIZES
        )
