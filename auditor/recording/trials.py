"""Experiments on a copy of the user's model as it was before its first update."""

import functools
import sys
from collections.abc import Callable
from dataclasses import replace
from itertools import takewhile
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

from auditor.compute import linear_probe
from auditor.compute.splitting import deal_folds
from auditor.evidence.images.embeddings import unit
from auditor.evidence.setup import experiments
from auditor.evidence.setup.experiments import Trainable
from auditor.evidence.setup.pipeline import Pipeline
from auditor.evidence.setup.trace import BATCH, OVERFIT_SIZE, FirstLoss
from auditor.inputs.tasks import task_of
from auditor.inputs.user_code import is_users
from auditor.recording.hooks.passes import Start, duplicate
from auditor.recording.hooks.patches import frames, line_of
from auditor.recording.tensors import as_logits, logits_in, mapped

LEAST_FOR_COST = 24
Result = TypeVar("Result")


class Trials:
    def __init__(self, start: Start, head_name: str | None) -> None:
        assert start.copy is not None
        self.start, self.model, self.head_name = start, start.copy, head_name

    def run(self, model: nn.Module, images: Tensor) -> list[Tensor]:
        """The first call again with other images. Labels among its arguments are cut to fit."""
        original = self.start.images

        def fitted(tensor: Tensor) -> Tensor:
            if tensor is original:
                return images.to(original.device, original.dtype)
            is_per_image = tensor.ndim and len(tensor) == len(original)
            return tensor[torch.arange(len(images)) % len(tensor)] if is_per_image else tensor

        arguments, options = mapped((self.start.arguments, self.start.options), fitted)
        heads = logits_in(model(*arguments, **options))
        return [as_logits(*pair) for pair in zip(heads, self.start.first.kinds, strict=False)]

    def _copy(self) -> tuple[nn.Module, nn.Module]:
        model = duplicate(self.model) or self.model
        return model, model.get_submodule(self.head_name) if self.head_name is not None else model

    @torch.no_grad()
    def first_losses(self, labels: list[Tensor]) -> list[FirstLoss]:
        (model, head), first = self._copy(), self.start.first
        experiments.without_dropout(model)
        logits = [as_logits(*pair) for pair in zip(first.heads, first.kinds, strict=False)]
        tasks = {f"head {number}": task_of(own) for number, own in enumerate(labels, 1)}
        forward = functools.partial(self.run, model, self.start.images[:BATCH])
        found = experiments.first_losses(head, forward, tasks, logits)
        # A head that is trained, or whose bias is the class shares, is far from even and yet good.
        return [
            replace(one, loss=min(one.loss, float(experiments.label_loss(x, own))))
            for one, x, own in zip(found, logits, labels, strict=False)
        ]

    @torch.no_grad()
    def mixing(self) -> float | None:
        model, images = self._copy()[0].eval(), self.start.images[:4]
        norms = (m for m in model.modules() if isinstance(m, nn.modules.batchnorm._BatchNorm))
        if len(images) < 2 or not all(norm.track_running_stats for norm in norms):
            return None
        changed = torch.cat([images[:1], images[1:].flip(-1, -2).roll(1, 0)])
        alone, again, beside = (self.run(model, x)[0] for x in (images, images, changed))
        effect = float((beside[1:] - alone[1:]).abs().max())
        moved, noise = (float((x[0] - alone[0]).abs().max()) for x in (beside, again))
        return max(0.0, moved - 10 * noise - 1e-6) / effect if effect > 0 else None

    @torch.no_grad()
    def differs_from_eval(self, training: bool) -> bool:
        """Whether a pass in that mode gives other outputs than one in eval mode."""
        model, images = self._copy()[0], self.start.images[:BATCH]
        first, second = (self.run(model.train(mode), images)[0] for mode in (False, training))
        return bool((first - second).abs().max() > 1e-3 * first.abs().max())

    @torch.no_grad()
    def random_line(self) -> str:
        """Where the user's model first draws random numbers in eval mode."""
        model, here, lines = self._copy()[0].eval(), sys._getframe(), list[str]()

        class Draws(TorchDispatchMode):
            def __torch_dispatch__(
                self, func: Any, _: Any, args: Any = (), kwargs: Any = None
            ) -> Any:
                # Attention has the tag for a dropout that is mostly off.
                if torch.Tag.nondeterministic_seeded in func.tags and "attention" not in str(func):
                    inside = takewhile(lambda frame: frame is not here, frames())
                    lines.extend(line_of(one) for one in inside if is_users(one.f_code.co_filename))
                return func(*args, **(kwargs or {}))

        with Draws():
            self.run(model, self.start.images[:2])
        return next(iter(lines), "")

    def overfit(self, labels: list[Tensor], pretrained: bool) -> tuple[np.ndarray, np.ndarray]:
        """At a reduced size if the model takes one."""
        images, labels = self.start.images[:BATCH], [own[:BATCH] for own in labels]
        if (
            images.shape[1] <= 4
            and min(images.shape[2:]) > OVERFIT_SIZE
            and images.is_floating_point()
        ):
            # MPS averages areas only where the sizes divide.
            small = functional.interpolate(images.cpu().float(), OVERFIT_SIZE, mode="area").to(
                images
            )
            try:
                with torch.no_grad():
                    images = (
                        small
                        if len(self.run(self._copy()[0].eval(), small)[0]) == len(small)
                        else images
                    )
            except (RuntimeError, AssertionError, ValueError):
                pass  # The model takes only its own size.

        def fresh() -> Trainable:
            model, head = self._copy()
            return Trainable(model, head, lambda: self.run(model, images)[: len(labels)])

        return experiments.overfit(fresh, labels, pretrained)[:2]

    @torch.no_grad()
    def accuracy_cost(
        self,
        examples: list[tuple[Tensor, Tensor]],
        given: Pipeline,
        ways: list[tuple[Pipeline, Pipeline]],
    ) -> list[float] | None:
        """A probe's accuracy on real training images, for each way to train and then to
        validate."""
        images, labels = (torch.cat(parts) for parts in zip(*examples, strict=True))
        if (
            not task_of(labels).exclusive
            or len(labels) < LEAST_FOR_COST
            or len(labels.unique()) > len(labels) / 4
        ):
            return None
        model, head = self._copy()
        seen: list[Tensor] = []
        head.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].flatten(1)))
        model.eval()
        pixels, features = given.undo(images.float().numpy()), {}
        for pipeline in {pipeline for way in ways for pipeline in way}:
            seen.clear()
            for batch in torch.from_numpy(pipeline.redo(pixels)).split(BATCH):
                self.run(model, batch)
            features[pipeline] = unit(torch.cat(seen).float().cpu().nan_to_num().numpy())
        classes, y = np.unique(labels.numpy(), return_inverse=True)
        folds = deal_folds(y, np.arange(len(y)), np.arange(len(y)))
        scores = []
        for train, validate in ways:
            project, right = linear_probe.Projection.of(features[train]), 0
            for fold in np.unique(folds):
                probe = linear_probe.fit(
                    project(features[train][folds != fold]), y[folds != fold], len(classes)
                )
                right += (
                    probe(project(features[validate][folds == fold])).argmax(1) == y[folds == fold]
                ).sum()
            scores.append(right / len(y))
        return scores


def attempt(experiment: Callable[[], Result]) -> Result | None:
    """The user's model may refuse to run outside its script; the checks then say so."""
    try:
        return experiment()
    except (RuntimeError, ValueError, IndexError, TypeError, AttributeError, AssertionError):
        return None
