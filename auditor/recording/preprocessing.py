"""Sets each loader's preprocessing beside that of the weights, and measures what it costs."""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from auditor.evidence.setup.loop import Loop
from auditor.evidence.setup.preprocessing import PreprocessingComparison
from auditor.inputs.models.preprocessing import Preprocessing
from auditor.recording import loaders, transforms
from auditor.recording.hooks.built import Built
from auditor.recording.hooks.feeds import Feed
from auditor.recording.hooks.recorder import Recorder
from auditor.recording.trials import Trials, attempt


def compare_preprocessing(
    trials: Trials | None,
    loop: Loop,
    preprocessing: Preprocessing | None,
    feeds: dict[str, Feed],
    surveys: dict[str, loaders.Survey],
    recorder: Recorder,
) -> PreprocessingComparison:
    built, start = recorder.built, recorder.start
    assert start
    known = {name: one.pipeline for name, one in surveys.items() if one.pipeline}
    train, val, accuracy_costs = known.get("train"), known.get("validation"), {}
    # The recorded images can be redone only if nothing came between the loader and the first layer.
    if trials and loop.weights.trained and train and train.affine and feeds["train"].examples:
        batch, _, first = feeds["train"].stages
        other = (
            replace(train, mean=preprocessing.mean, std=preprocessing.std, order="RGB")
            if preprocessing
            else None
        )
        ways = (
            {"phases": [(train, train), (train, val)]}
            if val and val.affine and val.differs(train)
            else {}
        )
        if not ways and other and other.differs(train):
            ways = {"pretrained": [(other, other), (train, train)]}
        for kind, pairs in (
            ways.items() if batch.shape == first.shape and torch.allclose(batch, first) else ()
        ):
            if scores := attempt(
                partial(trials.accuracy_cost, feeds["train"].examples, train, pairs)
            ):
                accuracy_costs[kind] = (scores[0], scores[1])
    name = loop.weights.origin or (
        "the pretrained weights" if loop.weights.trained else "a model trained from scratch"
    )
    places = {}
    for phase, feed in feeds.items():
        steps = transforms.steps_of(feed)
        ends = transforms.called(steps, "Normalize")[::-1] + steps[::-1]
        places[phase] = next(filter(None, map(built.modules.get, ends)), feed.where)
    ranges = {phase: found.value_range for phase, found in loop.phases.items()}
    inputs = {name: feed.stages[2] for name, feed in feeds.items()}
    # Without a loader, only what the model is called with is known.
    loose = next((p for p in recorder.passes if p.validates and p.extremes is not None), None)
    if "train" not in feeds:
        inputs["train"], places["train"] = start.images.float().cpu(), start.first.where
    if loose and loose.extremes is not None and "validation" not in feeds:
        ranges["train"] = (float(start.images.min()), float(start.images.max()))
        ranges["validation"], places["validation"] = (
            (float(loose.extremes[0]), float(loose.extremes[1])),
            loose.where,
        )
    return PreprocessingComparison(
        name,
        preprocessing,
        known,
        None,
        places,
        ranges,
        accuracy_costs,
        loop.weights.trained,
        scrambled=next((name for name, images in inputs.items() if _is_scrambled(images)), ""),
        out_of_order=next(
            filter(
                None,
                (
                    transforms.named(transforms.after_normalizing(feed), built)
                    for feed in feeds.values()
                ),
            ),
            "",
        ),
        zoomed=_zoomed(feeds, surveys, built),
    )


def _is_scrambled(images: Tensor) -> bool:
    """After a reshape from channels-last, a value is most like its third neighbour."""
    if images.ndim != 4 or images.shape[1] != 3 or images.shape[3] < 16:
        return False
    near, far = ((images[..., k:] - images[..., :-k]).abs().mean() for k in (1, 3))
    return bool(far < 0.8 * near)


def _zoomed(feeds: dict[str, Feed], surveys: dict[str, loaders.Survey], built: Built) -> str:
    if "train" not in feeds or "validation" not in feeds:
        return ""
    train, val = (transforms.steps_of(feeds[name]) for name in ("train", "validation"))
    crops, items = transforms.called(val, "CenterCrop"), surveys["validation"].items
    shares = [min(i.output.size) / min(i.stages[0].size) for i in items if i.output and i.stages]
    is_resized = transforms.called(train, "Resize") and not transforms.called(val, "Resize")
    is_small = shares and np.median(shares) < 2 / 3
    return transforms.named(crops, built) if is_resized and is_small else ""
