"""Compares the accuracy and loss that a script shows with what its outputs and labels give."""

import logging
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from types import FrameType
from typing import Any

import numpy as np
from torch import Tensor

from auditor.evidence.setup.habits import Misreport
from auditor.recording import source
from auditor.recording.hooks.isolation import Hook, Hooks
from auditor.recording.hooks.patches import line_of, users_frames
from auditor.recording.readings import HARMLESS, LAST_BATCH, RIGHT, Scored, readings

NUMBER = re.compile(r"\d+\.\d+(?![\de])|\d+(?=\s*%)")
METRIC = re.compile(r"(acc(?!um)|loss|cost)(?!.*(acc|loss|cost))[^,;|]*$")
OTHER_METRIC = re.compile(r"best|max|min|top|@|acc[2-9]|bal|macro|class|ema|reg|aux")
DIVISIONS = ("divided-twice", "denominator")  # So far from the truth that few digits tell them.
ROUGH, FINE = 0.05, 0.002  # The most rounding, as a share of the value, for those and for others.
MOST_LINES = 400
LOGGERS = (
    ("lightning.pytorch.core.module", "LightningModule", "log"),
    ("pytorch_lightning.core.module", "LightningModule", "log"),
    ("torch.utils.tensorboard.writer", "SummaryWriter", "add_scalar"),
)


@dataclass(frozen=True)
class Shown:
    label: str  # The words before it, or its variable's name.
    value: float
    slack: float
    site: object  # The same from one epoch to the next.
    is_printed: bool = True
    variable: str = ""

    @property
    def metric(self) -> str:
        found = METRIC.search(self.label)
        is_known = found and not OTHER_METRIC.search(
            self.label.replace("top1", "").replace("@1", "")
        )
        return ("accuracy" if found[1] == "acc" else "loss") if found and is_known else ""

    @property
    def is_held_out(self) -> bool:
        return bool(re.search("val|test", self.label)) and "train" not in self.label

    def fits(self, reading: float) -> bool:
        scales = (1, 100) if self.metric == "accuracy" else (1,)
        return any(abs(self.value - scale * reading) <= self.slack for scale in scales)


class ReportWatch:
    """A slip counts only if it explains a number each time that it is shown."""

    def __init__(self, scored: Callable[[], dict[Any, Scored]]) -> None:
        self._scored, self._line, self._lines = scored, "", 0
        self._sites: dict[object, dict[tuple[Any, str], Misreport]] = {}
        self._printed: set[object] = set()

    def observe(self, hooks: Hooks) -> None:
        # Not `print` itself, which compilers such as Numba know by its identity.
        if hasattr(sys.stdout, "__dict__"):
            hooks.observe(sys.stdout, "write", self._write)
        hooks.observe(logging.Logger, "makeRecord", self._log)
        for module, owner, method in LOGGERS:
            hooks.on_import(module, partial(self._observe_logger, hooks, owner, method))

    def _observe_logger(self, hooks: Hooks, owner: str, method: str, module: Any) -> None:
        hooks.observe(getattr(module, owner), method, self._scalar)

    def _scalar(self, _: Any, name: Any = "", value: Any = None, /, *__: Any, **___: Any) -> Hook:
        is_number = isinstance(value, float) or (isinstance(value, Tensor) and value.ndim == 0)
        if is_number and self._scored():
            number = value.detach() if isinstance(value, Tensor) else value
            self._compare(f"{name} {float(number):.7f}")
        yield

    @property
    def right(self) -> set[tuple[Any, str]]:
        """The loaders and metrics whose true value was printed."""
        return {
            (feed, one.metric)
            for site in self._printed
            for (feed, cause), one in self._sites[site].items()
            if cause == RIGHT
        }

    @property
    def misreports(self) -> list[Misreport]:
        found = []
        for causes in self._sites.values():
            if causes and not any(cause in (RIGHT, HARMLESS) for _, cause in causes):
                (feed, _), first = next(iter(causes.items()))
                # Beside the true accuracy, another is some other measure that fits by chance.
                found += [first] * ((feed, "accuracy") not in self.right or first.metric == "loss")
        return found

    def _write(self, text: Any, /) -> Hook:
        self._line = self._line[-1000:] + str(text)
        if "\n" in self._line:
            line, self._line = self._line, ""
            self._compare(line.rstrip().rpartition("\r")[2])
        yield

    def _log(self, *_: Any, **__: Any) -> Hook:
        record = yield
        if isinstance(record.msg, str) and re.search("acc|loss", record.msg.lower()):
            with suppress(TypeError, ValueError):  # Logging reports a bad format by itself.
                self._compare(record.getMessage())

    def _compare(self, text: str) -> None:
        frame = next(users_frames(), None)
        if frame is None or self._lines > MOST_LINES or not (scored := self._scored()):
            return
        self._lines += 1
        for shown in _shown(text.lower(), frame):
            if not (shown.metric and shown.value):
                continue
            causes = dict(_explain(shown, scored, frame))
            if causes or shown.is_printed:  # A variable may hold an old value.
                known = self._sites.get(shown.site, causes)
                self._sites[shown.site] = {key: one for key, one in causes.items() if key in known}
                self._printed |= {shown.site} if shown.is_printed else set()


def _explain(
    shown: Shown, scored: dict[Any, Scored], frame: FrameType
) -> Iterator[tuple[tuple[Any, str], Misreport]]:
    for feed, own in sorted(scored.items(), key=lambda pair: pair[1].trains):
        others = [other for other in scored.values() if other is not own]
        for cause, reading in readings(shown.metric, own, others) if own.epochs else ():
            if not np.isfinite(reading) or not shown.fits(reading):
                continue
            is_sharp = shown.slack <= (ROUGH if cause in DIVISIONS else FINE) * shown.value
            has_held_out = any(other.epochs and not other.trains for other in others)
            if cause == RIGHT and own.trains and shown.is_held_out and has_held_out:
                cause = "training" if shown.is_printed and is_sharp else HARMLESS
            elif cause not in (RIGHT, HARMLESS) and not (
                is_sharp
                and (shown.is_printed or cause in DIVISIONS)
                and (shown.is_held_out or cause != LAST_BATCH)
                and not (shown.is_held_out if own.trains else "train" in shown.label)
            ):
                continue
            phase = "training" if own.trains and cause != "training" else "held-out"
            where = "" if cause in (RIGHT, HARMLESS) else source.origin(frame, shown.variable)
            yield (feed, cause), Misreport(shown.metric, phase, cause, shown.value, where)


def _shown(text: str, frame: FrameType) -> Iterator[Shown]:
    """A printed number gets its further digits, and failing a label its name, from a variable."""
    held = {
        name: float(value.detach() if isinstance(value, Tensor) else value)
        for name, value in frame.f_locals.items()
        if isinstance(value, float | np.floating) or (isinstance(value, Tensor) and value.ndim == 0)
        if re.search("acc|loss", name.lower())
    }
    unprinted, end = dict(held), 0
    for position, number in enumerate(NUMBER.finditer(text)):
        slack = 0.51 / 10 ** len(number[0].partition(".")[2])
        value, site = float(number[0]), (line_of(frame), position)
        shown = Shown(text[end : number.start()], value, slack + 1e-5 * value, site)
        end = number.end()
        for name, exact in held.items():
            by_name = replace(shown, label=name.lower())
            named = shown if METRIC.search(shown.label) else by_name
            is_alike = named.metric == by_name.metric
            if is_alike and name in unprinted and named.fits(exact):
                del unprinted[name]
                exact *= 1 if abs(value - exact) <= shown.slack else 100
                shown = replace(named, value=exact, slack=1e-5 * exact, variable=name)
                break
        yield shown
    for name, value in unprinted.items():
        yield Shown(name.lower(), value, 1e-5 * value, (frame.f_code.co_name, name), False, name)
