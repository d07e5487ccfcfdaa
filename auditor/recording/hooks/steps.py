"""Follows the backward passes and the optimizer's steps."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from auditor.evidence.setup.experiments import gradient_norms, weight_layers

CLOSELY, THEN_EVERY = 8, 50


def rates_of(optimizer: torch.optim.Optimizer) -> list[float]:
    return [float(group.get("lr") or 0) * bool(group["params"]) for group in optimizer.param_groups]


@dataclass(eq=False)
class Steps:
    """The first few are measured, then one in fifty, which keeps a whole training cheap."""

    layers: dict[str, nn.Parameter] = field(default_factory=dict)
    backward_passes: int = 0
    count: int = 0
    since_step: int = 0  # Backward passes.
    accumulations: list[int] = field(default_factory=list)
    norms: list[np.ndarray] = field(default_factory=list)
    ratios: list[np.ndarray] = field(default_factory=list)
    rates: list[float] = field(default_factory=list)
    backbone_rate: float = 0.0
    loss_scales: list[float] = field(default_factory=list)
    scaler_factor: float = 1.0
    compared: int = 0  # First backward passes after a step, which could have met old gradients.
    stale: int = 0
    discarded: int = 0  # Gradients that were cleared with no step taken.
    wasted_batches: int = 0  # Those of them that were a whole batch's.
    empty_steps: int = 0
    in_batches: int = 0  # Steps that were taken inside the loop over a loader.
    clips: list[float] = field(default_factory=list)  # The first few thresholds.
    clipped_in_time: bool = False  # Between a backward pass and its step.
    # For each scheduler, the epoch and its own count at the first steps of the first epochs.
    advances: dict[Any, list[tuple[int, int]]] = field(default_factory=dict)
    stepped: list[torch.optim.Optimizer] = field(default_factory=list)
    _witness: nn.Parameter | None = None
    _had_gradient: bool = False
    _met_old: bool | None = None  # Whether this step's first backward pass met old gradients.
    _aside: int = 0  # Backward passes of this step that were not for the weights.
    _before: list[Tensor] = field(default_factory=list)

    @property
    def measuring(self) -> bool:
        return self.count < CLOSELY or self.count % THEN_EVERY == 0

    def _has_gradient(self) -> bool:
        gradient = None if self._witness is None else self._witness.grad
        return gradient is not None and bool(gradient.any())

    def before_backward(
        self, model: nn.Module, sent: Tensor, loss: Tensor | None, is_new_batch: bool
    ) -> None:
        if not self.layers:
            self.layers = weight_layers(model, frozen_too=True)
        if self.measuring and self._witness is not None:
            if self.since_step == 0:
                self._met_old = self._has_gradient()
            elif self.scaler_factor == 1 or self.since_step > 12:  # A scaler skips its first steps.
                is_lost = self._had_gradient and not self._has_gradient()
                self.discarded += is_lost
                self.wasted_batches += is_lost and is_new_batch
                if is_lost and not is_new_batch:  # As after the passes of an adversarial attack.
                    self._met_old, self._aside = False, self.since_step
        if self.measuring and loss is not None and sent.numel() == 1 and float(loss):
            self.loss_scales.append(float(sent.detach()) / self.scaler_factor / float(loss))

    def after_backward(self) -> None:
        self.backward_passes, self.since_step = self.backward_passes + 1, self.since_step + 1
        if self.measuring and self.since_step <= 2 and self.layers:
            norms = gradient_norms(list(self.layers.values()))
            self.norms.append(np.where(norms > 0, norms / self.scaler_factor, norms))
            if self._witness is None and (norms > 0).any():
                self._witness = list(self.layers.values())[np.flatnonzero(norms > 0)[-1]]
            self._had_gradient = self._has_gradient()

    def clip(self, limit: Any) -> None:
        self.clipped_in_time |= self.since_step > 0
        if len(self.clips) < CLOSELY:
            self.clips.append(float(limit))

    def note_schedulers(self, schedulers: Iterable[Any], epoch: int) -> None:
        for scheduler in schedulers:
            self.advances.setdefault(scheduler, []).append(
                (epoch, getattr(scheduler, "last_epoch", 0))
            )

    def before_step(self, optimizer: Any) -> None:
        if optimizer not in self.stepped:
            self.stepped.append(optimizer)
        if self.measuring and self.layers and not self._before:
            self._before = [layer.detach().clone() for layer in self.layers.values()]

    def after_step(self, optimizer: Any, head: nn.Module | None) -> bool:
        """Whether this was the step of a batch, and not that of its second optimizer."""
        if not self.since_step:
            self._before = []
            return False
        own = (
            {
                id(p): rate
                for g, rate in zip(optimizer.param_groups, rates_of(optimizer), strict=True)
                for p in g["params"]
            }
            if self.measuring
            else {}
        )
        if self.measuring and self._before:
            if id(self._witness) in own:
                self.empty_steps += self._had_gradient and not self._has_gradient()
            else:  # Only a layer that the optimizer has is cleared by it.
                covered = [p for p in self.layers.values() if id(p) in own and p.grad is not None]
                self._witness = covered[-1] if covered else None
            self.ratios.append(self._ratios())
        if self.count == 0:
            top = {id(p) for p in head.parameters()} if head else set()
            body = [
                own[id(p)]
                for p in self.layers.values()
                if id(p) in own and id(p) not in top and p.grad is not None
            ]
            self.backbone_rate = float(np.median(body)) if body else 0.0
        self.rates.append(max(rates_of(optimizer)))
        self.accumulations.append(self.since_step - self._aside)
        if self._met_old is not None:
            self.compared, self.stale = self.compared + 1, self.stale + self._met_old
        self._met_old, self._aside = None, 0
        self.count, self.since_step, self._before = self.count + 1, 0, []
        return True

    def _ratios(self) -> np.ndarray:
        """Against at least a usual initial size, since a layer may start at zero."""
        ratios = [
            (layer.detach() - before).norm() / before.norm().clamp_min(0.3 * len(layer) ** 0.5)
            for layer, before in zip(self.layers.values(), self._before, strict=True)
        ]
        return np.asarray(torch.stack(ratios).float().cpu().numpy())
