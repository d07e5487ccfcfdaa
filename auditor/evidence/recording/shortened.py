"""Cuts a script's epochs to a few batches, and says when it has shown enough."""

import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch.utils.data import DataLoader

from auditor.evidence.recording.feeds import Feed
from auditor.evidence.recording.recorder import Recorder

STEPS, LATER_STEPS, VALIDATION_BATCHES = 4, 2, 2
MOST_BATCHES = 64  # In an epoch without a step, which leaves room for accumulation.
MOST_EPOCHS, MOST_LOOSE_STEPS, PATIENCE = 12, 20, 40.0
TRAINER_BATCHES = 6


class Shortened(Recorder):
    def __init__(self, stop: Callable[[], NoReturn]) -> None:
        super().__init__()
        self._stop, self._began = stop, 0.0

    def __enter__(self) -> "Shortened":
        super().__enter__()
        self.patches.wrap(DataLoader, "__len__", _length_for_trainers)
        # Compiling takes minutes, and hides the layers.
        self.patches.wrap(
            torch, "compile", lambda _, model=None, **__: model or (lambda later: later)
        )
        return self

    def enough(self, feed: Feed) -> bool:
        if not feed.trains:
            # A loader that feeds no model may be computing the mean or the class weights.
            return bool(feed.passes) and feed.served >= VALIDATION_BATCHES
        wanted = STEPS if feed.epochs == 1 or self.steps.count < STEPS else LATER_STEPS
        never_steps = self.steps.discarded >= 3 and feed.served >= STEPS
        return feed.steps >= wanted or feed.served >= MOST_BATCHES or never_steps

    def arrived(self) -> None:
        if self.start is None:
            return
        self._began = self._began or time.monotonic()
        train = [feed for feed in self.feeds.values() if feed.trains]
        epochs = sum(feed.epochs for feed in train)
        order = [
            "v" if one.feed and not one.feed.trains else "t" * one.trained for one in self.passes
        ]
        came_back = "vtt" in "".join(order).lstrip("v") and self.steps.backward_passes > STEPS
        is_late = epochs > MOST_EPOCHS or (epochs > 1 and time.monotonic() - self._began > PATIENCE)
        if came_back or is_late or (not train and self.steps.backward_passes >= MOST_LOOSE_STEPS):
            self._stop()


def _length_for_trainers(original: Callable, loader: Any) -> int:
    """Lightning validates after the batch that it takes for the last, so it must know the cut."""
    caller = sys._getframe(2).f_globals.get("__name__", "")
    length = int(original(loader))
    return (
        min(length, TRAINER_BATCHES)
        if caller.startswith(("lightning", "pytorch_lightning"))
        else length
    )
