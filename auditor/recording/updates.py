"""What the recorded steps say of the optimizer and its schedule."""

import ast
import itertools
import re
from typing import Any

import numpy as np
from torch.optim import SGD, Adam, Optimizer, RMSprop, lr_scheduler

from auditor.evidence.setup.loop import Schedule, Updates
from auditor.recording import source
from auditor.recording.hooks.passes import Start
from auditor.recording.hooks.recorder import Recorder

COUPLED = (SGD, Adam, RMSprop)  # They add weight decay to the gradient.
DECAYS = (lr_scheduler.StepLR, lr_scheduler.ExponentialLR, lr_scheduler.MultiStepLR)


def summarise_updates(recorder: Recorder, start: Start) -> Updates:
    steps, head = recorder.steps, recorder.head
    optimizers = steps.stepped or list(recorder.built.optimizers)[-1:]
    groups = [group for optimizer in optimizers for group in optimizer.param_groups]
    covered = {id(parameter) for group in groups for parameter in group["params"]}
    in_model = {id(parameter) for parameter in start.live.parameters()}
    norms = np.array(steps.norms).reshape(len(steps.norms), len(steps.layers))
    learning = np.asarray((norms >= 0).any(0))
    top = list(head.parameters()) if head else []
    # Accelerate wraps an optimizer, and shares its groups.
    stepped = set(map(id, groups))
    attached = [one for one in steps.advances if id(one.optimizer.param_groups[0]) in stepped]
    rebuilt, rebuilt_at = _rebuilt(recorder, attached)
    planned = [float(group.get(key) or 0) for group in groups for key in ("initial_lr", "max_lr")]
    return Updates(
        optimizer=type(optimizers[0]).__name__ if optimizers else "",
        adaptive=not any(map(_is_sgd, optimizers)),
        steps=steps.count,
        backward_passes=steps.backward_passes,
        layers=list(steps.layers),
        ratios=np.array(steps.ratios).reshape(len(steps.ratios), len(steps.layers)),
        rates=steps.rates,
        peak_rate=max([*planned, *steps.rates], default=0.0),
        backbone_rate=steps.backbone_rate,
        losses=[float(one.loss) for one in recorder.passes if one.trained and one.loss is not None],
        uncovered=[
            name
            for (name, layer), has_gradient in zip(steps.layers.items(), learning, strict=True)
            if has_gradient and id(layer) not in covered
        ],
        head_covered=all(id(parameter) in covered for parameter in top),
        head_trainable=not top or any(parameter.requires_grad for parameter in top),
        orphans=len(covered - in_model),
        stale=steps.stale >= 2 if steps.compared >= 2 else None,
        discarded=steps.discarded,
        cleared_before_step=steps.empty_steps >= 2,
        accumulation=max(steps.accumulations[1:] or [1])
        if steps.scaler_factor == 1
        else min(steps.accumulations or [1]),
        loss_scale=float(np.median(steps.loss_scales)) if steps.loss_scales else None,
        weight_decay=any(group.get("weight_decay") or group.get("wd") for group in groups),
        clipping=bool(steps.clips),
        schedules=[_schedule(one, recorder) for one in attached],
        wasted_batches=steps.wasted_batches,
        outside_batches=bool(start.first.feed and steps.count > 1 and not steps.in_batches),
        rebuilt=rebuilt,
        rebuilt_at=rebuilt_at,
        stray_scheduler=""
        if attached
        else next(map(recorder.built.schedulers.__getitem__, steps.advances), ""),
        decay=max((float(group.get("weight_decay") or 0) for group in groups), default=0.0),
        decoupled=not all(
            type(one) in COUPLED and not one.defaults.get("decoupled_weight_decay")
            for one in optimizers
        ),
        momentum=max((float(group.get("momentum") or 0) for group in groups), default=0.0),
        clip_limit=max(steps.clips, default=None),
        clipped_in_time=steps.clipped_in_time or not steps.clips,
    )


def _is_sgd(optimizer: Any) -> bool:
    """fastai's optimizers are lists of functions."""
    return isinstance(optimizer, SGD) or any(
        getattr(step, "__name__", "") in ("sgd_step", "momentum_step")
        for step in getattr(optimizer, "cbs", ())
    )


def _rebuilt(recorder: Recorder, schedulers: list[Any]) -> tuple[str, str]:
    """One line that has built two of them for the same weights, in the first two epochs."""
    stateful = [one for one in recorder.steps.stepped if one.state and isinstance(one, Optimizer)]
    for kind, made, places in (
        ("optimizer", stateful, recorder.built.optimizers),
        ("scheduler", schedulers, recorder.built.schedulers),
    ):
        seen: dict[tuple, int] = {}
        for one in made:
            groups = getattr(one, "optimizer", one).param_groups
            weights = frozenset(
                id(p) for group in groups for p in group["params"] if p.requires_grad
            )
            began = recorder.steps.advances[one][0][0] if kind == "scheduler" else id(one)
            if seen.setdefault((type(one), places.get(one), weights), began) != began:
                return kind, places.get(one, "")
    return "", ""


def _schedule(scheduler: Any, recorder: Recorder) -> Schedule:
    horizons = (
        getattr(scheduler, name, None) for name in ("total_steps", "T_max", "step_size", "T_0")
    )
    horizon = next((int(value) for value in horizons if value), None)
    if isinstance(scheduler, lr_scheduler.MultiStepLR):
        horizon = max(scheduler.milestones, default=None)
    per_batch = isinstance(scheduler, lr_scheduler.OneCycleLR)
    mode = scheduler.mode if isinstance(scheduler, lr_scheduler.ReduceLROnPlateau) else ""
    seen = recorder.steps.advances[scheduler]
    moves = [(b[0] > a[0], b[1] - a[1]) for a, b in itertools.pairwise(seen)]
    return Schedule(
        name=type(scheduler).__name__,
        horizon=horizon,
        per_batch=per_batch,
        advances=seen[-1][1],
        where=recorder.built.schedulers[scheduler],
        each_batch=any(moved and not is_new for is_new, moved in moves),
        each_epoch=next((moved for is_new, moved in moves if is_new), 0),
        gamma=getattr(scheduler, "gamma", None) if type(scheduler) in DECAYS else None,
        mode=mode,
        is_called=any(_steps_a_scheduler(file) for file in recorder.files),
        threshold=scheduler.threshold if mode and scheduler.threshold_mode == "rel" else 0.0,
        watches=recorder.selection.plateau_argument,
    )


def _steps_a_scheduler(file: str) -> bool:
    calls = (node.func for node in source.nodes_of(file) if isinstance(node, ast.Call))
    return any(re.search(r"(?i)sched\w*\.step$", ast.unparse(function)) for function in calls)
