"""Turns a finished recording into the plain evidence that the setup checks read."""

import traceback
from functools import partial
from pathlib import Path
from typing import Any

import torch

from auditor.errors import AuditError, Unavailable
from auditor.evidence.model.fit import Fit
from auditor.evidence.setup.loop import Loop, LossCall, Modes
from auditor.inputs.models.rng import seeded
from auditor.recording import loaders, transforms
from auditor.recording.first_steps import trace_of
from auditor.recording.habits import habits_of
from auditor.recording.hooks.feeds import Feed
from auditor.recording.hooks.passes import Start, modal_layers
from auditor.recording.hooks.recorder import Recorder
from auditor.recording.phases import UNKNOWN, phase_of, roles
from auditor.recording.preprocessing import compare_preprocessing
from auditor.recording.splits import role_of
from auditor.recording.trials import Trials, attempt
from auditor.recording.updates import summarise_updates
from auditor.recording.weights import architecture_of, weights_of

NO_IMAGES = (
    "The model that trains is never called with a batch of images, in four dimensions or "
    "flattened from a DataLoader's; give it whole images."
)
ONE_STEP = (
    "The code ended after one training step, and a model that is called as `.forward(x)` is seen "
    "only from the second; let it take more steps, as with fast_dev_run=2."
)
NEVER_TRAINED = (
    "No model was trained: no batch of images went through a torch.nn.Module and on to a loss; "
    "check that the training really starts."
)


def conclude(
    recorder: Recorder,
    crash: str = "",
    doubt: str = "",
    is_users: bool = True,
    complete: bool = False,
    is_guarded: bool = False,
) -> dict[str, Any]:
    """The evidence by name. Call it once the hooks are off.

    After a bug of ours, an error stands for each piece, so that its checks count as crashed.
    """
    if not (failure := recorder.hooks.failure):
        try:
            return _evidence(recorder, crash, doubt, is_users, complete, is_guarded)
        except AuditError:
            raise
        except Exception as error:
            failure = error
    frames = traceback.extract_tb(failure.__traceback__)
    places = "".join(f"\n  {Path(one.filename).name}:{one.lineno} in {one.name}" for one in frames)
    bug = RuntimeError(f"The recording failed with {type(failure).__name__}: {failure}{places}")
    return dict.fromkeys(["loop", "trace", "preprocessing_comparison", *["fit"] * complete], bug)


def _evidence(
    recorder: Recorder, crash: str, doubt: str, is_users: bool, complete: bool, is_guarded: bool
) -> dict[str, Any]:
    start = recorder.start
    if start is None or not (start.first.has_gradients or crash):
        if recorder.calls_forward and recorder.other_backward_passes == 1:
            raise AuditError(ONE_STEP)
        raise AuditError(NO_IMAGES if recorder.other_backward_passes else NEVER_TRAINED)
    with (
        seeded(0),
        torch.inference_mode(False),
        torch.autocast(start.images.device.type, enabled=False),
    ):
        names = {module: name for name, module in start.live.named_modules()}
        head_name = names.get(recorder.head) if recorder.head else None
        trials = Trials(start, head_name) if start.copy else None
        weights, preprocessing = weights_of(start, names, head_name, recorder.built)
        feeds = roles(recorder, start)
        surveys = {name: loaders.survey(feed) for name, feed in feeds.items()}
        pipelines = {name: survey.pipeline for name, survey in surveys.items()}
        phases = {name: phase_of(feed, surveys[name], recorder) for name, feed in feeds.items()}
        datasets = [id(loaders.base_dataset(feed.loader.dataset)) for feed in feeds.values()]
        shared = datasets[0] if datasets and datasets[0] in datasets[1:] else 0
        lost = transforms.lost_augmentation(
            recorder.built, recorder.applied, recorder.feeds.values()
        )
        loop = Loop(
            is_users=is_users,
            where=_places(recorder, start),
            weights=weights,
            loads=recorder.built.loads,
            losses=_losses(recorder),
            output_widths=[head.shape[1] for head in start.first.heads],
            phases=phases,
            epochs=recorder.epochs,
            updates=summarise_updates(recorder, start),
            modes=_modes(recorder, start, trials),
            mixing=attempt(trials.mixing) if trials else None,
            transform_replaced=recorder.built.replaced.get(shared, ""),
            seeded=recorder.seeded,
            on_cpu=start.images.device.type == "cpu",
            crash=crash,
            doubt=doubt,
            caught=recorder.caught,
            other_models=recorder.other_models,
            habits=habits_of(recorder, start, is_guarded),
            adapted=sorted(recorder.adapted),
            architecture=architecture_of(start, recorder.built, list(recorder.built.optimizers)),
            planned_epochs=recorder.planned_epochs,
            lost_augmentation=transforms.named(lost, recorder.built),
            augmented_once=any(step in recorder.applied for step in lost),
        )
        trace = trace_of(recorder, start, trials, loop, pipelines.get("train") or UNKNOWN)
        preprocessing_comparison = compare_preprocessing(
            trials, loop, preprocessing, feeds, surveys, recorder
        )
    evidence = {"loop": loop, "trace": trace, "preprocessing_comparison": preprocessing_comparison}
    curves = {name: recorder.curves.of(feed) for name, feed in feeds.items() if name != "test"}
    if complete and len(curves) == 2 and all(curves.values()):
        evidence["fit"] = Fit.of_curves(curves, loop.output_widths[0])
    elif complete:
        evidence["fit"] = Unavailable(
            "This needs a training and a validation DataLoader with labels that fit the outputs."
        )
    return evidence


def _places(recorder: Recorder, start: Start) -> dict[str, str]:
    places = {**recorder.where, "forward": start.first.where}
    places["model"] = next(filter(None, map(recorder.built.modules.get, start.live.modules())), "")
    if recorder.head:
        places["head"] = recorder.built.modules.get(recorder.head, "")
    for one in recorder.passes:
        if one.validates and one.in_train_mode and not one.is_before:
            places.setdefault("validation", one.where)
    return places


def _modes(recorder: Recorder, start: Start, trials: Trials | None) -> Modes:
    def differs(training: bool) -> bool | None:
        return attempt(partial(trials.differs_from_eval, training)) if trials else None

    passes = [
        one
        for one in recorder.passes
        if (one.trained and one.model is start.first.model and not _is_held_out(one.feed, start))
        or (
            one.validates
            and not one.is_before
            and (one.is_foreign or not one.feed or one.feed is not start.first.feed)
        )
    ]
    is_random = bool(differs(training=False))
    return Modes(
        matter=bool(modal_layers(start.live)) or differs(training=True),
        random_in_eval=is_random,
        random_at=(attempt(trials.random_line) or "") if trials and is_random else "",
        training=[one.in_train_mode for one in passes if one.trained],
        validation=[one.in_train_mode for one in passes if not one.trained],
        ends_in_validation=recorder.epochs > 1
        and not recorder.may_validate_later
        and {one.is_late for one in passes if not one.trained} == {True},
        came_back="vt" in "".join("vt"[one.trained] for one in passes).lstrip("v"),
    )


def _losses(recorder: Recorder) -> list[LossCall]:
    """One for each place in a training pass at which a loss is taken."""
    assert recorder.start
    trained = [one for one in recorder.passes if one.trained]
    taken = [[call for call in one.taken if call.learns] for one in trained]
    taken = taken or [recorder.start.first.taken]
    calls = []
    for n, first in enumerate(taken[0]):
        same = [own[n] for own in taken if len(own) == len(taken[0])]
        targets = torch.cat([one.target.flatten() for one in same])
        highest = -1 if targets.is_floating_point() else int(targets.max())
        kind = first.kind
        if kind == "logits" and first.function == "nll_loss" and bool((first.values <= 0).all()):
            kind = "log-probabilities"  # Reweighted ones, as in a focal loss.
        calls.append(
            LossCall(
                first.function,
                kind,
                first.values.shape[1],
                highest,
                len(targets),
                first.where,
                smoothing=recorder.losses.options.get("label_smoothing") or 0.0,
                ignored=recorder.losses.options.get("ignore_index"),
            )
        )
    return calls


def _is_held_out(feed: Feed | None, start: Start) -> bool:
    return bool(feed and feed is not start.first.feed and role_of(feed.names) in ("val", "test"))
