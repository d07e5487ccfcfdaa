"""What the loop does beside training: how it splits, weighs, scores and selects."""

from dataclasses import replace

import numpy as np
import torch

from auditor.evidence.setup.habits import Habits, Unread
from auditor.recording.best_so_far import best_so_far
from auditor.recording.census import Served, census
from auditor.recording.hooks.feeds import Feed
from auditor.recording.hooks.passes import Start
from auditor.recording.hooks.recorder import Recorder
from auditor.recording.seeding import seeding
from auditor.recording.splits import role_of, survey_splits, train_scorings


def habits_of(recorder: Recorder, start: Start, is_guarded: bool) -> Habits:
    train = start.first.feed
    trained = census(train.loader, is_guarded) if train else None
    held_out, class_sizes, trains_on = survey_splits(recorder, trained, is_guarded)
    weights, weights_at = recorder.losses.class_weights or (torch.zeros(0), "")
    sampler_weights, sampler_reach = _sampling(train, trained)
    half_weights = any(
        p.dtype == torch.float16 and p.requires_grad for p in start.live.parameters()
    )
    return Habits(
        precision=replace(recorder.precision.seen, half_weights=half_weights),
        held_out=held_out,
        trains_on=trains_on,
        selections=recorder.selection.places,
        by_reference=recorder.selection.by_reference,
        class_weights=weights.float().flatten().tolist(),
        weights_at=weights_at,
        class_sizes=class_sizes,
        misreports=recorder.reported.misreports,
        accuracy_seen=any(
            metric == "accuracy" and not feed.trains for feed, metric in recorder.reported.right
        ),
        learned_from=_learned_from(recorder, train),
        unread=_unread(recorder),
        scores_train=any(not one.is_late for one in train_scorings(recorder)),
        rescored=next(
            (
                "training" if one.feed.trains else "validation"
                for one in recorder.passes
                if one.is_late
                and one.feed
                and not one.feed.is_late
                and not one.is_foreign
                and one.batch == min(2, one.feed.length or 2)
            ),
            "",
        ),
        best=best_so_far(recorder.files),
        restored=recorder.built.restores > 0,
        sampler_weights=sampler_weights,
        sampler_reach=sampler_reach,
        seeding=seeding(train.loader) if train and train.loader.num_workers else None,
    )


def _unread(recorder: Recorder) -> list[Unread]:
    read = {id(feed.loader.dataset) for feed in recorder.feeds.values()}
    names = {name for feed in recorder.feeds.values() for name in feed.names}
    return [
        Unread(one.name, role, one.where)
        for one in recorder.built.named_loaders
        if (role := role_of([one.name])) in ("val", "test")
        if id(one.loader.dataset) not in read and one.name not in names
    ]


def _learned_from(recorder: Recorder, train: Feed | None) -> str:
    for feed in recorder.feeds.values():
        is_other = train and feed.loader.dataset is not train.loader.dataset
        is_trained = feed.steps and not feed.is_late
        if is_other and is_trained and role_of(feed.names) in ("val", "test"):
            return feed.where
    return ""


def _sampling(
    train: Feed | None, trained: list[Served] | None
) -> tuple[list[float], tuple[int, int] | None]:
    sampler = train and train.loader.sampler
    if not train or not isinstance(sampler, torch.utils.data.WeightedRandomSampler):
        return [], None
    weights, size = sampler.weights.cpu().numpy(), len(train.loader.dataset)
    if len(weights) < size:
        return [], (len(weights), size)
    labels = [one.label for one in trained or ()]
    if not labels or None in labels:
        return [], None
    known = np.array(labels, int)
    return (np.bincount(known, weights[weights > 0]) / np.bincount(known).clip(1)).tolist(), None
