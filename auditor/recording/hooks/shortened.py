"""Cuts a script's epochs to a few batches, and says when it has shown enough."""

import copy
import sys
import time
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np
import torch
from torch.utils.data import DataLoader, SequentialSampler

from auditor.recording.hooks.feeds import Feed
from auditor.recording.hooks.recorder import Recorder

STEPS, LATER_STEPS, VALIDATION_BATCHES = 4, 2, 2
MOST_BATCHES = 64  # In an epoch without a step, which leaves room for accumulation.
MOST_EPOCHS, MOST_LOOSE_STEPS, PATIENCE = 12, 2000, 40.0
TRAINER_BATCHES, WHOLE_PATIENCE = 6, 180.0


class Shortened(Recorder):
    def __init__(self, stop: Callable[[], NoReturn], whole: str = "") -> None:
        """`whole` is what is not cut short: "validation" or "epochs"."""
        super().__init__()
        self._stop, self._whole_epochs, self._began = stop, whole == "epochs", 0.0
        self._whole_validation = bool(whole)
        self.gave_up = False  # It was stopped before it came back from validation.
        self.skipped = False  # A loop of the script's was ended early.
        self.is_settled = False  # The training has shown enough, and the script goes on.
        self._capped: set[int] = set()  # The datasets whose trainer cuts the epochs itself.

    def __enter__(self) -> "Shortened":
        super().__enter__()
        if not self._whole_epochs:
            self.hooks.wrap(DataLoader, "__len__", self._length_for_trainers)
        # Compiling takes minutes, and hides the layers.
        self.hooks.wrap(
            torch, "compile", lambda _, model=None, **__: model or (lambda later: later)
        )
        return self

    def _epochs_begun(self) -> int:
        return sum(feed.epochs for feed in self.feeds.values() if feed.trains)

    @property
    def _seconds(self) -> float:
        return time.monotonic() - self._began if self._began else 0.0

    def source(self, feed: Feed, loader: Any) -> Any:
        """A cut validation set is spread over the whole, since its first batches hold one class."""
        if self._whole_epochs:
            return loader
        if id(loader.dataset) in self._capped and feed.length:
            feed.cut |= feed.length > TRAINER_BATCHES
            feed.length = min(feed.length, TRAINER_BATCHES)
        validates = self.start is not None and not feed.trains and feed is not self.start.first.feed
        in_order = isinstance(loader.sampler, SequentialSampler) and loader.batch_size
        if self._whole_validation or not (
            validates and in_order and (feed.length or 0) > VALIDATION_BATCHES
        ):
            return loader
        size, wanted = len(loader.dataset), VALIDATION_BATCHES * loader.batch_size
        spread = np.linspace(0, size - 1, wanted).astype(int)
        order = [*spread.tolist(), *np.setdiff1d(np.arange(size), spread).tolist()]
        own = copy.copy(loader)
        batches = torch.utils.data.BatchSampler(order, loader.batch_size, loader.drop_last)
        vars(own).update(batch_sampler=batches, _iterator=None, persistent_workers=False)
        return own

    def enough(self, feed: Feed) -> bool:
        if self._whole_epochs:
            return False
        if not feed.learns:
            # A loader that feeds no model may be computing the mean or the class weights.
            is_cut = bool(feed.passes) and not self._whole_validation
            return is_cut and feed.served >= VALIDATION_BATCHES
        if id(feed.loader.dataset) in self._capped:
            return False
        if self.is_late:
            return feed.served >= LATER_STEPS
        wanted = STEPS if feed.epochs == 1 or self.steps.count < STEPS else LATER_STEPS
        never_steps = self.steps.discarded >= 3 and feed.served >= STEPS
        return feed.steps >= wanted or feed.served >= MOST_BATCHES or never_steps

    def arrived(self) -> None:
        if self.start is None:
            if self.other_backward_passes >= MOST_BATCHES:
                self._stop()
            return
        self._began = self._began or time.monotonic()
        train = [feed for feed in self.feeds.values() if feed.trains]
        epochs, passes = self._epochs_begun(), self.steps.backward_passes
        order = "".join("v" if one.validates else "t" * one.trained for one in self.passes)
        came_back = "vtt" in order.lstrip("v") and passes > STEPS
        # Without a DataLoader there are no epochs to cut, so only time runs out.
        patience = PATIENCE if train else PATIENCE / 3
        is_slow = (
            epochs != 1
            and passes > STEPS
            and self._seconds > patience + WHOLE_PATIENCE * self._whole_validation
        )
        is_endless = epochs > MOST_EPOCHS or passes >= MOST_LOOSE_STEPS
        if is_endless or ((came_back or is_slow) and not self._can_skip()):
            self.gave_up = not came_back
            self._stop()

    def _can_skip(self) -> bool:
        """Whether the rest of the training can be left out, without stopping the script."""
        return False

    def failed(self) -> None:
        self._stop()  # Nothing would cut its epochs any more.

    def _length_for_trainers(self, original: Callable, loader: Any) -> int:
        """Lightning validates after the batch that it takes for the last, so it must know the
        cut."""
        if (
            not sys._getframe(2)
            .f_globals.get("__name__", "")
            .startswith(("lightning", "pytorch_lightning"))
        ):
            return int(original(loader))
        self._capped.add(id(loader.dataset))
        return min(int(original(loader)), TRAINER_BATCHES)
