"""The hooks. They only read, so the training that they watch gives the same numbers."""

import sys
import threading
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import optimizer as optimizers
from torch.utils.data import DataLoader, DistributedSampler

from auditor.inputs.user_code import is_users
from auditor.recording.hooks import fastai, passes
from auditor.recording.hooks.built import Built
from auditor.recording.hooks.curves import TALLIED_EPOCHS, Curves
from auditor.recording.hooks.feeds import Batches, Feed, length_of, names_of, sizes_of
from auditor.recording.hooks.isolation import Hook, Hooks
from auditor.recording.hooks.losses import LossWatch
from auditor.recording.hooks.passes import Inspection, Pass, Start
from auditor.recording.hooks.patches import frames, users_frames, users_line, users_traceback
from auditor.recording.hooks.precision import PrecisionWatch
from auditor.recording.hooks.reported import ReportWatch
from auditor.recording.hooks.selection import SelectionWatch
from auditor.recording.hooks.steps import Steps
from auditor.recording.readings import Scored
from auditor.recording.tensors import images_in, logits_in, tensors_in

KEPT_PASSES = 200
_optimizers: Any = optimizers


class Recorder:
    """Subclasses cut epochs short in `enough`, and stop the script in `arrived` or `failed`."""

    def __init__(self) -> None:
        self.hooks, self.steps, self.curves = Hooks(self.failed), Steps(), Curves()
        self.where: dict[str, str] = {}
        self.feeds: dict[tuple, Feed] = {}
        self.passes: list[Pass] = []  # The first of each loader's first few epochs.
        self.start: Start | None = None
        self.built = Built()
        self.is_late = False  # The first training is over, and its steps are no longer measured.
        self.planned_epochs: int | None = None
        self.may_validate_later = False  # In an epoch that was skipped.
        self._epochs: set[int] = set()  # Of its loader, those in which it learned.
        self.backward_passes = 0  # Late ones too.
        self.files: dict[str, None] = {}  # Of the user's code that led to the training.
        self.applied: dict[nn.Module, bool] = {}  # Transforms, and whether to a loader's batches.
        self.other_backward_passes = 0  # Of models that get no images.
        self.seeded = self.other_models = self.calls_forward = False
        self.caught = ""
        self.trained_last: nn.Module | None = None
        self.precision, self.selection = PrecisionWatch(), SelectionWatch()
        self.reported = ReportWatch(self._scored)
        self.adapted: set[str] = set()  # How the code was run otherwise than it asks.
        self.losses = LossWatch(self._latest, self.steps)
        self.feed: Feed | None = None
        self._is_new_batch = False  # No backward pass has followed it yet.
        self._pending: list[Pass] = []  # Since the last backward pass or batch.
        self._starts: list[Start] = []
        self._inspection: Inspection | None = None
        self._depth, self._thread = 0, threading.get_ident()

    def enough(self, feed: Feed) -> bool:
        return False

    def source(self, feed: Feed, loader: Any) -> Any:
        """The loader that an epoch's batches really come from."""
        return loader

    def arrived(self) -> None:
        """Called with each batch, and after each backward pass."""

    def stepped_late(self) -> None:
        """Called after an optimizer's step that is not of the first training."""

    def failed(self) -> None:
        """Called when one of our hooks has raised."""

    def __enter__(self) -> "Recorder":
        observe = self.hooks.observe
        observe(nn.Module, "__call__", self._call)
        for watch in (self.built, self.precision, self.selection, self.reported, self.losses):
            watch.observe(self.hooks)
        observe(torch.autograd, "backward", self._backward)
        observe(torch.amp.GradScaler, "scale", self._scale)
        for name in ("clip_grad_norm_", "clip_grad_value_"):
            observe(nn.utils, name, self._clip)
        observe(traceback, "print_exception", self._print_error)  # Logging calls it too.
        self.hooks.wrap(DataLoader, "__iter__", self._iterate)
        for register, hook in (
            (_optimizers.register_optimizer_step_pre_hook, self._before_step),
            (_optimizers.register_optimizer_step_post_hook, self._after_step),
        ):
            self.hooks.enter_context(register(partial(self.hooks.run, hook)))
        fastai.observe_loaders(self.hooks, self._iterate)
        fastai.observe_optimizers(self.hooks, self.built.optimizer, self._step)
        return self

    def __exit__(self, *_: object) -> None:
        self.hooks.close()
        self.seeded = torch.initial_seed() < 2**32  # Torch's own seeds fill 64 bits.
        self.hooks.run(self._settle)
        if self.start is None and (tried := [s for s in self._starts if s.first.taken]):
            self.start = tried[-1]  # The script stopped in its first loss, or never went backward.

    @property
    def epochs(self) -> int:
        """Of the first training."""
        return len(self._epochs)

    @property
    def head(self) -> nn.Module | None:
        """The last layer with weights that ran."""
        return next(reversed(self.start.inspection.spreads), None) if self.start else None

    def _is_elsewhere(self) -> bool:
        return threading.get_ident() != self._thread or torch.jit.is_tracing()

    def _call(self, module: nn.Module, /, *arguments: Any, **options: Any) -> Hook:
        if self._is_elsewhere():
            return
        if self._depth:
            if self._inspection:
                yield from self._inspection.call(module, arguments)
        elif next(module.parameters(), None) is not None:
            images = images_in((arguments, options))
            if self._pending and self._continues(module, images):
                yield from self._carry_on(module, arguments)
            elif images is not None and not self._hook_callers_forward():
                yield from self._pass(module, arguments, options, images)
            elif images is None and (images := self._unflattened(arguments, options)) is not None:
                yield from self._pass(module, (images,), options, images, is_flat=True)
        elif module in self.built.modules and not self.applied.get(module):
            self.applied[module] = (
                self.feed is not None and not self.is_late and self.start is not None
            )

    def _unflattened(self, arguments: tuple, options: dict) -> Tensor | None:
        """The batch's images, if the loop has made a row of each."""
        batch = images_in(self.feed.batch) if self.feed else None
        if batch is None or options or len(arguments) != 1 or not isinstance(arguments[0], Tensor):
            return None
        is_flat = arguments[0].shape == batch.flatten(1).shape
        return arguments[0].reshape(batch.shape) if is_flat else None

    def _continues(self, module: nn.Module, images: Tensor | None) -> bool:
        """A head that the script calls apart from its backbone."""
        latest = self._pending[-1]
        is_features = images is None or min(images.shape[1], images.shape[3]) > 4
        return is_features and not latest.taken and module is not latest.model

    def _carry_on(self, module: nn.Module, arguments: tuple) -> Hook:
        latest = self._pending[-1]
        start = next((start for start in self._starts if start.first is latest), None)
        if start:
            start.live = nn.Sequential(start.live, nn.Flatten(), module)
            start.copy = passes.duplicate(start.live)
        self._depth, self._inspection = 1, start.inspection if start else None
        try:
            output = (yield from start.inspection.call(module, arguments)) if start else (yield)
        finally:
            self._depth, self._inspection = 0, None
        latest.has_gradients |= torch.is_grad_enabled()
        passes.finish(latest, output, self.steps.measuring)
        if start and (heads := logits_in(output)):
            start.inspection.wiring.finish(heads[0])

    def _hook_callers_forward(self) -> bool:
        """`model.forward(x)` passes the hooks by, and its layers then look like whole models."""
        if self.start is not None:
            return False
        callers = (
            frame.f_locals.get("self") for frame in frames() if frame.f_code.co_name == "forward"
        )
        owners = [type(caller) for caller in callers if isinstance(caller, nn.Module)]
        if owners and not hasattr(owners[-1].forward, "__wrapped__"):
            self.hooks.observe(owners[-1], "forward", self._direct)
            self.calls_forward = True
        return bool(owners)

    def _direct(self, module: nn.Module, /, *arguments: Any, **options: Any) -> Hook:
        images = None if self._depth or self._is_elsewhere() else images_in((arguments, options))
        if images is not None:
            yield from self._pass(module, arguments, options, images)

    def _pass(
        self,
        module: nn.Module,
        arguments: tuple,
        options: dict,
        images: Tensor,
        is_flat: bool = False,
    ) -> Hook:
        current = passes.begin(module, self.feed, images, self.is_late)
        if self.start and (current.is_foreign or not current.feed) and images.numel():
            current.extremes = torch.stack(images.detach().aminmax())
        feed = None if current.is_foreign else self.feed
        self.precision.forward()
        self._pending = [*self._pending[-7:], current]
        if self.start is None and len(self._starts) < 4 and (current.has_gradients or feed):
            self._starts.append(Start.of(current, arguments, options))
            self._inspection = (start := self._starts[-1]).inspection
            if is_flat:
                start.live = nn.Sequential(nn.Flatten(), start.live)
                start.copy = passes.duplicate(start.live)
        elif feed and not feed.stages:
            self._inspection = Inspection()
        inspection, self._depth = self._inspection, 1
        seen = images[:8].detach().float().cpu().clone() if inspection else None
        try:
            output = yield
        finally:
            self._depth, self._inspection = 0, None
        passes.finish(current, output, self.steps.measuring)
        if inspection and (heads := logits_in(output)):
            inspection.wiring.finish(heads[0])
        if feed:
            feed.passes += 1
            given = images_in(feed.batch)
            if inspection and seen is not None and given is not None and not feed.stages:
                first = seen if inspection.first_input is None else inspection.first_input
                feed.stages = [given[:8].float().cpu().clone(), seen, first]

    def _latest(self) -> Pass | None:
        return self._pending[-1] if self._pending and not self._is_elsewhere() else None

    def _backward(self, tensors: Any, *_: Any, **__: Any) -> Hook:
        candidates = [one for one in self._pending if one.has_gradients]
        if self._is_elsewhere() or self._depth:
            return
        self.backward_passes += 1
        # After the training, a backward pass on scored images is an explanation such as Grad-CAM.
        if (feed := self.feed or (candidates and candidates[-1].feed)) and not (
            self.is_late and feed.ended
        ):
            feed.trains = feed.learns = True
        if not candidates:
            self.other_backward_passes += 1
            self.arrived()
            return
        # A teacher runs beside the model that learns.
        learning = [
            one for one in candidates if any(p.requires_grad for p in one.model.parameters())
        ]
        current = (learning or candidates)[-1]
        current.trained, self.caught = True, ""
        for one in self._pending:
            one.is_aside = True
        self.precision.backward()
        if self.start is None:
            self.start = next((s for s in self._starts if s.first is current), None)
            self._starts = []
            self.files |= {frame.f_code.co_filename: None for frame in users_frames()}
        self.where.setdefault("backward", users_line())
        self.trained_last = current.model
        if self.start and not self.is_late:
            self.other_models |= current.model is not self.start.first.model
            self.steps.before_backward(
                self.start.live, next(tensors_in(tensors)), current.loss, self._is_new_batch
            )
            if feed and feed is self.start.first.feed:
                self._epochs.add(feed.epochs)
        self._is_new_batch = False
        self._depth = 1  # Checkpointed layers run forward again in here.
        try:
            yield
        finally:
            self._depth = 0
        if not self.is_late:
            self.steps.after_backward()
        self._settle()
        self.arrived()

    def _settle(self) -> None:
        for one in self._pending:
            self.curves.add(one)
            trained = self.start.first.model if self.start else None
            # The best weights may be loaded into a new model for the test.
            one.after_start = one.model is trained or (
                one.is_late and type(one.model) is type(trained)
            )
            if self.start and not self.start.first.feed:
                one.is_like_training = one.size == self.start.first.size
            one.is_before = trained is None
            alike = all(
                (other.trained, other.is_late) == (one.trained, one.is_late)
                for other in self.passes[-4:]
            )
            is_early = (
                one.batch <= 8
                if one.feed and not one.is_foreign
                else len(self.passes) < 8 or not alike
            )
            is_wanted = not one.is_late or (one.after_start and not one.trained)
            if is_early and is_wanted and len(self.passes) < KEPT_PASSES * (1 + one.is_late):
                self.passes.append(one)
        self._pending = []

    def _scale(self, scaler: Any, *_: Any, **__: Any) -> Hook:
        if self.steps.measuring and scaler.is_enabled():
            self.steps.scaler_factor = scaler.get_scale()
        yield

    def _before_step(self, optimizer: Any, *_: Any) -> None:
        if not (self._is_elsewhere() or _is_skipped(optimizer) or self.is_late):
            self.precision.step()
            self.steps.before_step(optimizer)

    def _after_step(self, optimizer: Any, *_: Any) -> None:
        if self._is_elsewhere() or _is_skipped(optimizer):
            return
        if self.is_late:
            self.stepped_late()
        elif self.steps.after_step(optimizer, self.head):
            self.where.setdefault("step", users_line())
            self.where.setdefault("optimizer", self.built.optimizers.get(optimizer, ""))
            if self.feed:
                self.feed.steps += 1
                self.steps.in_batches += 1
            is_own = self.start and self.feed in (None, self.start.first.feed)
            is_early = (
                self.epochs <= 3 and (self.feed.steps if self.feed else self.steps.count) <= 3
            )
            if is_own and is_early:
                self.steps.note_schedulers(self.built.schedulers, self.epochs)

    def _step(self, optimizer: Any, /, *_: Any, **__: Any) -> Hook:
        self._before_step(optimizer)
        yield
        self._after_step(optimizer)

    def _iterate(self, original: Callable, loader: Any) -> Any:
        if (found := self.hooks.run(self._feed_of, loader)) is None:
            return original(loader)
        enough, arrived = partial(self.hooks.run, self.enough), partial(self.hooks.run, self._batch)
        return Batches(found[0], original(found[1]), enough, arrived)

    def _feed_of(self, loader: Any) -> tuple[Feed, Any]:
        # A loader that is made anew for each epoch is still the same feed.
        where, length = self.built.loaders.get(id(loader), ""), length_of(loader)
        key = (id(loader.dataset), where, type(loader.sampler), length)
        feed = self.feeds.setdefault(key, Feed(loader, where, length, is_late=self.is_late))
        if feed.epochs < 3:
            feed.names |= names_of(loader)
            if isinstance(loader.sampler, DistributedSampler) and loader.sampler.shuffle:
                feed.sampler_epochs.append(loader.sampler.epoch)
        return feed, self.source(feed, loader)

    def _batch(self, feed: Feed | None, batch: Any) -> None:
        """None once a loader has run out."""
        self.feed = feed
        if feed:
            feed.note(batch)
            self._settle()
            self._starts, self._is_new_batch = [], True
            self.arrived()

    def _scored(self) -> dict[Feed, Scored]:
        """Between two loaders, and only in the first epochs."""
        if self.feed or not self.start or self._is_elsewhere() or self.epochs > TALLIED_EPOCHS:
            return {}
        self._settle()
        return {
            feed: Scored(feed.trains, self.curves.tallies(feed), feed.length, sizes_of(feed.loader))
            for feed in self.feeds.values()
            if feed.passes
        }

    def _print_error(self, *_: Any, **__: Any) -> Hook:
        error = sys.exception()
        if self.start and isinstance(error, Exception) and error.__traceback__:
            catcher = error.__traceback__.tb_frame.f_code.co_filename
            self.caught = users_traceback(error) if is_users(catcher) else self.caught
        yield

    def _clip(self, _: Any = None, *limits: Any, **options: Any) -> Hook:
        if not self.is_late:
            self.steps.clip([*limits, options.get("max_norm", options.get("clip_value", 1))][0])
            self.where.setdefault("clip", users_line())
        self.precision.clip()
        yield


def _is_skipped(optimizer: Any) -> bool:
    """A scaler always calls a fused optimizer, and tells it of an overflow."""
    overflow = getattr(optimizer, "found_inf", None)
    return overflow is not None and bool(overflow)
