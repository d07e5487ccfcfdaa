"""Ends a shortened training after two epochs, so that the script goes on to its final test."""

import operator
import runpy
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from typing import Any, NoReturn

import torch
from torch import Tensor

from auditor.inputs.user_code import is_users
from auditor.recording.hooks import loops
from auditor.recording.hooks.patches import frames
from auditor.recording.hooks.shortened import MOST_EPOCHS, PATIENCE, STEPS, Shortened

LOOSE_SECONDS = 5.0  # For a training that has neither loaders nor epochs.


class Skipping(Shortened):
    def __init__(
        self,
        stop: Callable[[], NoReturn],
        whole: str = "",
        settled: Callable[[], None] = lambda: None,
    ) -> None:
        """`settled` is called once the training has shown enough."""
        super().__init__(stop, whole)
        self._settled = settled
        self._loops: list[list[int]] = []  # For each that is running, the epochs that it has held.
        self._left: Tensor | None = None  # The head's weights as the training left them.

    def __enter__(self) -> "Skipping":
        super().__enter__()
        self._watch_loops()
        return self

    def arrived(self) -> None:
        feed = self.feed
        if self.is_late:
            is_same = self.start and self.trained_last is self.start.first.model
            if feed and feed.learns and is_same and self._left is not None:
                feed.continues = torch.equal(self._left, self._head_weights())
        elif self.epochs >= 2 and feed and feed.steps and feed.learns and _stop_trainer():
            self.skipped = True
            self._end_training()
        else:
            super().arrived()

    def _can_skip(self) -> bool:
        if any(self._loops):
            self._settle_for_good()
        return any(self._loops)

    def _watch_loops(self) -> None:
        def get_code(original: Callable, loader: Any, name: str) -> Any:
            file = loader.get_filename(name)
            if not is_users(file):
                return original(loader, name)
            return loops.compile_watched(loader.get_data(file), file)

        self.hooks.wrap(SourceFileLoader, "get_code", get_code)
        self.hooks.set(runpy, "compile", loops.compile_watched)
        self.hooks.set(loops, "watchers", [self._loop])
        self.hooks.on_import("matplotlib.axes", self._forgive_plots)

    def _forgive_plots(self, module: Any) -> None:
        """A curve that is plotted against all the planned epochs has too few points."""

        def plot(original: Callable, axes: Any, *arguments: Any, **options: Any) -> Any:
            with suppress(*[ValueError] * self.skipped):
                return original(axes, *arguments, **options)
            return original(axes, [])

        self.hooks.wrap(module.Axes, "plot", plot)

    def _loop(self, items: Iterable[Any], is_periodic: bool) -> Iterator[Any]:
        """Ends a loop over epochs early, and one over batches that come from no DataLoader."""
        if self._is_elsewhere():
            yield from items
            return
        self._loops.append(epochs := [])
        first_step, is_outermost = self.steps.count, len(self._loops) == 1
        try:
            for item in items:
                passes, begun = self.backward_passes, self._epochs_begun()
                yield item
                if not (passes := self.backward_passes - passes):
                    continue
                feeds = [feed for feed in self.feeds.values() if feed.trains]
                is_whole = passes > 1 or (feeds and not any(feed.is_open for feed in feeds))
                if is_whole and (self._epochs_begun() > begun or not feeds):
                    epochs.append(passes)
                    is_over = self._is_over(len(epochs), is_periodic)
                    self.may_validate_later |= is_periodic
                else:
                    is_long = self.is_late or self.steps.count - first_step >= 2 * STEPS
                    is_inner = not is_outermost and not self._whole_epochs
                    is_over = not feeds and is_long and (is_inner or self._seconds > LOOSE_SECONDS)
                if is_over:
                    self.skipped = True
                    break
            has_trained = self.steps.count > first_step and (epochs or not self.feeds)
            if len(epochs) > 1 or (has_trained and is_outermost and isinstance(items, range)):
                self._end_training(operator.length_hint(items) if epochs else 0)
        finally:
            self._loops[:] = [other for other in self._loops if other is not epochs]

    def _is_over(self, epochs: int, is_periodic: bool) -> bool:
        """A validation may come only every few epochs."""
        is_awaited = is_periodic and not self.is_settled and epochs < MOST_EPOCHS - 1
        return epochs >= 2 and not (is_awaited and self._seconds < PATIENCE / 2)

    def _end_training(self, planned: int = 0) -> None:
        if not self.is_late and self.start:
            self._settle()
            self.is_late, self.planned_epochs = True, planned or None
            self.built.restores, self._left = 0, self._head_weights()
            self._settle_for_good()

    def _settle_for_good(self) -> None:
        if not self.is_settled:
            self.is_settled = True
            self._settled()

    def _head_weights(self) -> Tensor:
        head: Any = self.head
        return head.weight.detach().clone() if head else torch.zeros(0)

    def stepped_late(self) -> None:
        if self.start and self.trained_last is not self.start.first.model:
            self.other_models = True
            self._stop()
        self._left = None


def _stop_trainer() -> bool:
    """Asks a library's trainer, if one is running, to finish as early stopping would."""
    for frame in frames():
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        if package in ("transformers", "lightning", "pytorch_lightning"):
            owner: Any = frame.f_locals.get("self")
            if any(kind.__name__ == "Trainer" for kind in type(owner).__mro__):
                if package == "transformers":
                    owner.control.should_training_stop = True
                else:
                    owner.should_stop = True
                return True
    return False
