"""Follows each forward pass of the user's model, and the losses that are taken of it."""

import copy
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from auditor.recording.hooks.feeds import Feed
from auditor.recording.hooks.patches import users_line
from auditor.recording.hooks.wiring import Wiring
from auditor.recording.tensors import (
    images_in,
    labels_in,
    logits_in,
    mapped,
    nature,
    tensors_in,
    unwrapped,
)

NORMS_AND_DROPOUT = (nn.modules.batchnorm._BatchNorm, nn.modules.dropout._DropoutNd)


@dataclass(frozen=True)
class Taken:
    """One call of a loss function."""

    function: str
    values: Tensor
    kind: str
    target: Tensor
    where: str
    learns: bool  # False for a loss that is only logged.

    @property
    def binary(self) -> bool:
        return self.function.startswith("binary")


@dataclass(eq=False)
class Pass:
    model: nn.Module
    feed: Feed | None
    where: str
    has_gradients: bool
    in_train_mode: bool
    # The feed has moved on by the time that a pass is looked at.
    labels: Tensor | None
    epoch: int
    batch: int
    size: int = 0
    fingerprint: Tensor | None = None  # Of its images.
    extremes: Tensor | None = None  # Of its images, if no loader gave them.
    is_foreign: bool = False  # They are not those of the batch that a loader gave last.
    is_late: bool = False  # After the training.
    is_like_training: bool = False  # In its size, where training had no loader either.
    is_before: bool = False  # The training, as a check of shapes is.
    is_aside: bool = False  # A backward pass came before the next batch.
    mean_loss: Tensor | None = None  # The first that was taken of it.
    heads: list[Tensor] = field(default_factory=list)
    kinds: list[str] = field(default_factory=list)
    taken: list[Taken] = field(default_factory=list)
    loss: Tensor | None = None
    trained: bool = False
    after_start: bool = False  # Of the model that has been trained.

    @property
    def validates(self) -> bool:
        if self.trained:
            return False
        if self.feed and not self.is_foreign:
            return not self.feed.trains
        if self.feed and self.is_aside:  # Such as unlabelled images, for the same loss.
            return False
        is_many = self.size > 2 and bool(self.is_late or self.feed)  # Model summaries pass two.
        is_many |= self.is_late and self.is_like_training
        return self.after_start and (is_many or not self.has_gradients)


@dataclass(eq=False)
class Inspection:
    """A closer look at one pass: which layers ran, and what went through them."""

    ran: list[nn.Module] = field(default_factory=list)  # With gradients enabled, in order.
    spreads: dict[nn.Module, float] = field(default_factory=dict)
    first_input: Tensor | None = None  # Of the first layer that has weights.
    dropped_out: bool = False  # Just before the last linear layer.
    called: set[nn.Module] = field(default_factory=set)
    wiring: Wiring = field(default_factory=Wiring)
    _latest_dropout: bool = False

    def call(self, module: nn.Module, arguments: tuple) -> Generator[None, Any, Any]:
        is_layer = isinstance(module, nn.Linear | nn.Conv2d)
        if is_layer and self.first_input is None and (given := [*tensors_in(arguments)]):
            self.first_input = given[0][:8].detach().float().cpu().clone()
        output = yield
        self.called.add(module)
        if is_layer and isinstance(output, Tensor):
            self.wiring.layer(module, next(tensors_in(arguments), None), output)
            self.dropped_out, self._latest_dropout = (
                self._latest_dropout or self.wiring.after_dropout,
                False,
            )
            self.spreads[module] = float(output.detach().float().std())
        elif isinstance(module, nn.Dropout) and module.p > 0:
            self._latest_dropout = True
        if torch.is_grad_enabled():
            self.ran.append(module)
        return output


@dataclass(eq=False)
class Start:
    """The model as it was before its first update, with the call that it first got."""

    live: nn.Module
    copy: nn.Module | None  # None if it cannot be copied.
    arguments: tuple
    options: dict[str, Any]
    inspection: Inspection
    first: Pass

    @classmethod
    def of(cls, first: Pass, arguments: tuple, options: dict[str, Any]) -> "Start":
        arguments, options = mapped((arguments, options), lambda tensor: tensor.detach().clone())
        return cls(first.model, duplicate(first.model), arguments, options, Inspection(), first)

    @property
    def images(self) -> Tensor:
        images = images_in((self.arguments, self.options))
        assert images is not None
        return images


def duplicate(model: nn.Module) -> nn.Module | None:
    """Without the trainer that a Lightning module points to, or tensors kept from a forward
    pass."""
    held = (value for module in model.modules() for value in vars(module).items())
    memo: dict[int, Any] = {
        id(value): value.detach() if isinstance(value, Tensor) else None
        for name, value in held
        if (name == "_trainer" and value is not None)
        or (isinstance(value, Tensor) and not value.is_leaf)
    }
    try:
        return copy.deepcopy(model, memo)
    except Exception:
        return None


def modal_layers(model: nn.Module) -> list[nn.Module]:
    """Those that act differently in train mode."""
    layers = (module for module in model.modules() if isinstance(module, NORMS_AND_DROPOUT))
    return [layer for layer in layers if getattr(layer, "p", 1) > 0]


def begin(model: nn.Module, feed: Feed | None, images: Tensor, is_late: bool) -> Pass:
    model = unwrapped(model)
    # BatchNorm that is kept in eval mode inside a training model is a choice.
    mode = any(layer.training for layer in modal_layers(model) or [model]) or (
        model.training and torch.is_grad_enabled()
    )
    place = (labels_in(feed.batch), feed.epochs, feed.served) if feed else (None, 0, 0)
    current = Pass(model, feed, users_line(), torch.is_grad_enabled(), mode, *place, len(images))
    current.is_late = is_late
    if feed and (given := images_in(feed.batch)) is not None:
        # A trainer may fetch a batch ahead, and several crops of each image may be scored.
        sizes = {len(given), feed.loader.batch_size or len(given)}
        is_fed = len(images) in sizes or (not feed.trains and len(images) % len(given) == 0)
        current.is_foreign = not is_fed and (feed.trains or is_late)
    if feed and feed.epochs <= 2 and feed.served <= 8:
        current.fingerprint = images.detach().flatten()[::97][:256].clone()
    return current


def finish(current: Pass, output: Any, closely: bool) -> None:
    heads = logits_in(output)
    current.heads = [head.detach() for head in heads]
    current.kinds = [nature(head) for head in heads] if closely else []
