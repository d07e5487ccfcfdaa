"""Sees what each loss function is given, and what it returns."""

from collections.abc import Callable
from functools import partial
from typing import Any

from torch import Tensor
from torch.nn import functional

from auditor.recording.hooks.isolation import Hook, Hooks
from auditor.recording.hooks.passes import Pass, Taken
from auditor.recording.hooks.patches import users_line
from auditor.recording.hooks.steps import Steps
from auditor.recording.tensors import nature

LOSSES = ("cross_entropy", "nll_loss", "binary_cross_entropy", "binary_cross_entropy_with_logits")


class LossWatch:
    def __init__(self, latest: Callable[[], Pass | None], steps: Steps) -> None:
        """`latest` gives the forward pass to which a loss belongs now."""
        self._latest, self._steps, self._is_inside = latest, steps, False
        self.options: dict[str, Any] = {}
        self.class_weights: tuple[Tensor, str] | None = None

    def observe(self, hooks: Hooks) -> None:
        for name in LOSSES:
            hooks.observe(functional, name, partial(self._loss, name))

    def _loss(
        self, function: str, /, input: Tensor, target: Tensor, *more: Any, **options: Any
    ) -> Hook:
        # For a subclass of Tensor, the function calls itself.
        if self._is_inside or (current := self._latest()) is None:
            return
        if input.ndim in (1, 2) and len(input) and len(current.taken) < 8:
            kind = nature(input) if self._steps.measuring else ""
            # An ignored label stands as 0, which any head has.
            labels = target.detach().masked_fill(target == options.get("ignore_index", -100), 0)
            values = input.detach().reshape(len(input), -1)
            current.taken.append(
                Taken(function, values, kind, labels, users_line(), input.requires_grad)
            )
        if input.requires_grad and not current.is_late:
            self.options = {key: options.get(key) for key in ("label_smoothing", "ignore_index")}
            weight = more[0] if more else options.get("weight")
            if weight is not None and not function.startswith("binary"):
                self.class_weights = self.class_weights or (weight.detach().clone(), users_line())
        self._is_inside = True
        try:
            loss = yield
        finally:
            self._is_inside = False
        if loss.ndim == 0 and current.mean_loss is None and len(input):
            is_sum = options.get("reduction") == "sum"
            current.mean_loss = loss.detach() / (len(input) if is_sum else 1)
        if loss.ndim == 0 and loss.requires_grad:
            current.loss = loss.detach() + (0 if current.loss is None else current.loss)
