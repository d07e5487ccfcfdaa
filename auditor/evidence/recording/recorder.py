"""The hooks. They only read, so the training that they watch gives the same numbers."""

import threading
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.optim import optimizer as optimizers
from torch.utils.data import DataLoader, Dataset

from auditor.evidence.observed import Load
from auditor.evidence.recording import passes
from auditor.evidence.recording.curves import Curves
from auditor.evidence.recording.feeds import Batches, Feed
from auditor.evidence.recording.passes import Inspection, Pass, Start, Taken
from auditor.evidence.recording.patches import Patches, frames, users_line
from auditor.evidence.recording.steps import Steps
from auditor.evidence.recording.tensors import images_in, nature, tensors_in

LOSSES = ("cross_entropy", "nll_loss", "binary_cross_entropy", "binary_cross_entropy_with_logits")
KEPT_PASSES = 200
_optimizers: Any = optimizers


class Recorder:
    """Subclasses cut epochs short in `enough`, and stop the script in `arrived`."""

    def __init__(self) -> None:
        self.patches, self.steps, self.curves = Patches(), Steps(), Curves()
        self.where: dict[str, str] = {}
        self.feeds: dict[tuple, Feed] = {}
        self.passes: list[Pass] = []  # The first of each loader's first few epochs.
        self.start: Start | None = None
        self.optimizers: list[Any] = []
        self.schedulers: list[tuple[Any, str]] = []
        self.loads: list[Load] = []
        self.replaced: dict[int, str] = {}  # By dataset: where its transform was swapped.
        self.other_backward_passes = 0  # Of models that get no images.
        self.clipping = self.seeded = False
        self.feed: Feed | None = None
        self._made_at: dict[int, str] = {}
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

    def __enter__(self) -> "Recorder":
        wrap = self.patches.wrap
        wrap(nn.Module, "__call__", self._call)
        wrap(nn.Module, "load_state_dict", self._load)
        wrap(torch.autograd, "backward", self._backward)
        wrap(torch.amp.GradScaler, "scale", self._scale)
        wrap(DataLoader, "__init__", self._make_loader)
        wrap(DataLoader, "__iter__", self._iterate)
        wrap(Dataset, "__setattr__", self._set_on_dataset)
        wrap(torch.optim.Optimizer, "__init__", self._make_optimizer)
        wrap(torch.optim.lr_scheduler.LRScheduler, "__init__", self._make_scheduler)
        for name in LOSSES:
            wrap(functional, name, self._loss)
        for name in ("clip_grad_norm_", "clip_grad_value_"):
            wrap(nn.utils, name, self._clip)
        self.patches.enter_context(_optimizers.register_optimizer_step_pre_hook(self._before_step))
        self.patches.enter_context(_optimizers.register_optimizer_step_post_hook(self._after_step))
        return self

    def __exit__(self, *_: object) -> None:
        self.patches.close()
        self.seeded = torch.initial_seed() < 2**32  # Torch's own seeds fill 64 bits.
        self._settle()
        if self.start is None and (tried := [s for s in self._starts if s.first.taken]):
            self.start = tried[-1]  # The script stopped in its first loss, or never went backward.

    @property
    def head(self) -> nn.Module | None:
        """The last layer with weights that ran."""
        return next(reversed(self.start.inspection.spreads), None) if self.start else None

    def _is_elsewhere(self) -> bool:
        return torch.compiler.is_compiling() or threading.get_ident() != self._thread

    def _call(
        self, original: Callable, module: nn.Module, /, *arguments: Any, **options: Any
    ) -> Any:
        if self._is_elsewhere():
            return original(module, *arguments, **options)
        if self._depth:
            if self._inspection:
                return self._inspection.call(original, module, arguments, options)
            return original(module, *arguments, **options)
        if next(module.parameters(), None) is None:
            return original(module, *arguments, **options)
        images = images_in((arguments, options))
        if self._pending and self._continues(module, images):
            return self._carry_on(original, module, arguments, options)
        if images is None or self._wrap_callers_forward():
            return original(module, *arguments, **options)
        return self._pass(original, module, arguments, options, images)

    def _continues(self, module: nn.Module, images: Tensor | None) -> bool:
        """A head that the script calls apart from its backbone."""
        latest = self._pending[-1]
        is_features = images is None or min(images.shape[1], images.shape[3]) > 4
        return is_features and not latest.taken and module is not latest.model

    def _carry_on(
        self, original: Callable, module: nn.Module, arguments: tuple, options: dict
    ) -> Any:
        latest = self._pending[-1]
        start = next((start for start in self._starts if start.first is latest), None)
        if start:
            start.live = nn.Sequential(start.live, nn.Flatten(), module)
            start.copy = passes.duplicate(start.live)
        self._depth, self._inspection = 1, start.inspection if start else None
        try:
            output = self._call(original, module, *arguments, **options)
        finally:
            self._depth, self._inspection = 0, None
        latest.has_gradients |= torch.is_grad_enabled()
        passes.finish(latest, output, self.steps.measuring)
        return output

    def _wrap_callers_forward(self) -> bool:
        """`model.forward(x)` passes the hooks by, and its layers then look like whole models."""
        if self.start is not None:
            return False
        callers = (
            frame.f_locals.get("self") for frame in frames() if frame.f_code.co_name == "forward"
        )
        owners = [type(caller) for caller in callers if isinstance(caller, nn.Module)]
        if owners and not hasattr(owners[-1].forward, "__wrapped__"):
            self.patches.wrap(owners[-1], "forward", self._direct)
        return bool(owners)

    def _direct(
        self, original: Callable, module: nn.Module, /, *arguments: Any, **options: Any
    ) -> Any:
        images = None if self._depth or self._is_elsewhere() else images_in((arguments, options))
        if images is None:
            return original(module, *arguments, **options)
        return self._pass(original, module, arguments, options, images)

    def _pass(
        self, original: Callable, module: nn.Module, arguments: tuple, options: dict, images: Tensor
    ) -> Any:
        current, feed = passes.begin(module, self.feed), self.feed
        self._pending = [*self._pending[-7:], current]
        if self.start is None and len(self._starts) < 4 and (current.has_gradients or feed):
            self._starts.append(Start.of(current, arguments, options))
            self._inspection = self._starts[-1].inspection
        elif feed and not feed.stages:
            self._inspection = Inspection()
        inspection, self._depth = self._inspection, 1
        seen = images[:8].detach().float().cpu().clone() if inspection else None
        try:
            output = original(module, *arguments, **options)
        finally:
            self._depth, self._inspection = 0, None
        passes.finish(current, output, self.steps.measuring)
        if feed:
            feed.passes += 1
            given = images_in(feed.batch)
            if inspection and seen is not None and given is not None and not feed.stages:
                first = seen if inspection.first_input is None else inspection.first_input
                feed.stages = [given[:8].float().cpu().clone(), seen, first]
        return output

    def _loss(self, original: Callable, *arguments: Any, **options: Any) -> Any:
        if self._is_elsewhere() or not self._pending:
            return original(*arguments, **options)
        current, (values, target, *_) = self._pending[-1], tensors_in((arguments, options))
        if values.ndim in (1, 2) and len(current.taken) < 8:
            kind = nature(values) if self.steps.measuring else ""
            kept = values.detach().reshape(len(values), -1), kind, target.detach()
            current.taken.append(Taken(original.__name__, *kept, users_line()))
        loss = original(*arguments, **options)
        if loss.ndim == 0:
            current.loss = (
                loss.detach().clone() if current.loss is None else current.loss + loss.detach()
            )
        return loss

    def _backward(self, original: Callable, tensors: Any, *arguments: Any, **options: Any) -> Any:
        candidates = [one for one in self._pending if one.has_gradients]
        if self._is_elsewhere() or self._depth:
            return original(tensors, *arguments, **options)
        if self.feed:
            self.feed.trains = True
        if not candidates:
            self.other_backward_passes += 1
            self.arrived()
            return original(tensors, *arguments, **options)
        # A teacher runs beside the model that learns.
        learning = [
            one for one in candidates if any(p.requires_grad for p in one.model.parameters())
        ]
        current = (learning or candidates)[-1]
        current.trained = True
        if self.start is None:
            self.start = next((s for s in self._starts if s.first is current), None)
            self._starts = []
        self.where.setdefault("backward", users_line())
        if self.start:
            self.steps.before_backward(self.start.live, next(tensors_in(tensors)), current.loss)
        self._depth = 1  # Checkpointed layers run forward again in here.
        try:
            original(tensors, *arguments, **options)
        finally:
            self._depth = 0
        self.steps.after_backward()
        self._settle()
        self.arrived()
        return None

    def _settle(self) -> None:
        for one in self._pending:
            self.curves.add(one)
            alike = all(other.trained == one.trained for other in self.passes[-4:])
            is_early = one.batch <= 8 if one.feed else len(self.passes) < 8 or not alike
            one.after_start = self.start is not None and one.model is self.start.first.model
            if is_early and len(self.passes) < KEPT_PASSES:
                self.passes.append(one)
        self._pending = []

    def _scale(self, original: Callable, scaler: Any, outputs: Any) -> Any:
        if self.steps.measuring and scaler.is_enabled():
            self.steps.scaler_factor = scaler.get_scale()
        return original(scaler, outputs)

    def _before_step(self, optimizer: Any, *_: Any) -> None:
        if not self._is_elsewhere():
            self.steps.before_step(optimizer)

    def _after_step(self, optimizer: Any, *_: Any) -> None:
        if not self._is_elsewhere() and self.steps.after_step(optimizer, self.head):
            self.where.setdefault("step", users_line())
            if self.feed:
                self.feed.steps += 1

    def _iterate(self, original: Callable, loader: Any) -> Any:
        # A loader that is made anew for each epoch is still the same feed.
        where = self._made_at.get(id(loader), "")
        length = len(loader.batch_sampler) if _is_sized(loader) else None
        key = (id(loader.dataset), where, type(loader.sampler), length)
        feed = self.feeds.setdefault(key, Feed(loader, where, length))
        return Batches(feed, original(self.source(feed, loader)), self.enough, self._batch)

    def _batch(self, feed: Feed | None) -> None:
        """None once a loader has run out."""
        if feed:
            self._settle()
            self._starts = []
        self.feed = feed
        if feed:
            self.arrived()

    def _make_loader(
        self, original: Callable, loader: Any, *arguments: Any, **options: Any
    ) -> None:
        original(loader, *arguments, **options)
        self._made_at[id(loader)] = users_line()

    def _set_on_dataset(self, original: Callable, dataset: Any, name: str, value: Any) -> None:
        if name == "transform" and vars(dataset).get(name, value) not in (None, value):
            self.replaced[id(dataset)] = users_line()
        original(dataset, name, value)

    def _make_optimizer(
        self, original: Callable, made: Any, *arguments: Any, **options: Any
    ) -> None:
        original(made, *arguments, **options)
        self.optimizers.append(made)
        self.where["optimizer"] = users_line()

    def _make_scheduler(
        self, original: Callable, made: Any, *arguments: Any, **options: Any
    ) -> None:
        original(made, *arguments, **options)
        self.schedulers.append((made, users_line()))

    def _clip(self, original: Callable, *arguments: Any, **options: Any) -> Any:
        self.clipping = True
        return original(*arguments, **options)

    def _load(self, original: Callable, model: nn.Module, *arguments: Any, **options: Any) -> Any:
        result = original(model, *arguments, **options)
        if result is not None and result.missing_keys:
            wanted = [key for key in model.state_dict() if "num_batches_tracked" not in key]
            loaded = len(set(wanted) - set(result.missing_keys))
            example = next(iter(result.unexpected_keys), "")
            self.loads.append(Load(loaded, len(wanted), example, users_line()))
        return result


def _is_sized(loader: Any) -> bool:
    is_stream = isinstance(loader.dataset, torch.utils.data.IterableDataset)
    return (
        not is_stream
        and hasattr(loader.batch_sampler, "__len__")
        and hasattr(loader.sampler, "__len__")
    )
