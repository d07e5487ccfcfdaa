"""What was seen of the training, validation and test loaders."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from auditor.evidence.setup.loop import Phase
from auditor.evidence.setup.pipeline import Pipeline
from auditor.inputs.images.decoding import encode_jpeg
from auditor.recording import loaders, transforms
from auditor.recording.hooks.feeds import Feed
from auditor.recording.hooks.passes import Pass, Start
from auditor.recording.hooks.recorder import Recorder
from auditor.recording.splits import role_of

UNKNOWN = Pipeline((0.0,) * 3, (1.0,) * 3, affine=False)


def roles(recorder: Recorder, start: Start) -> dict[str, Feed]:
    used = [feed for feed in recorder.feeds.values() if feed.stages]
    train = start.first.feed if start.first.feed in used else None
    # A loader that scores the training set is no validation.
    scored = [feed for feed in used if not feed.trains and feed is not train]
    trained_on = train and train.loader.dataset
    apart = [
        f for f in scored if f.loader.dataset is not trained_on and role_of(f.names) != "train"
    ]
    val = next(iter(apart or [f for f in scored if role_of(f.names) != "train"]), None)
    others = (f for f in apart if val and f.loader.dataset is not val.loader.dataset)
    test = next((feed for feed in others if role_of(feed.names)), None)
    named = {"train": train, "validation": val, "test": test}
    return {name: feed for name, feed in named.items() if feed}


def pictures(images: Tensor, pipeline: Pipeline) -> list[bytes]:
    images = images if images.shape[1] <= 4 else images.permute(0, 3, 1, 2)
    images = images[:, :3] if images.shape[1] >= 3 else images[:, :1]
    pictures = [pipeline.picture(image) for image in images.float().cpu().numpy()]
    for picture in pictures:
        picture.thumbnail((160, 160))
    return list(map(encode_jpeg, pictures))


def phase_of(feed: Feed, survey: loaders.Survey, recorder: Recorder) -> Phase:
    passes, steps = [one for one in recorder.passes if one.feed is feed], transforms.steps_of(feed)
    is_left = feed.epochs > 1 and not feed.ended and bool(feed.longest < (feed.length or 0))
    first = feed.stages[2]
    is_classes = feed.labels and all(one.numel() == len(one) for one in feed.labels)
    classes, whole = loaders.class_map(feed, survey)
    return Phase(
        where=feed.where,
        batch_size=feed.loader.batch_size or len(feed.stages[0]),
        batches=feed.length,
        workers=feed.loader.num_workers,
        shuffles=loaders.shuffles(feed.loader),
        sampled_labels=[item.label for item in survey.items if item.label is not None],
        item_seconds=survey.seconds,
        labels=torch.cat(feed.labels).flatten().float().cpu().numpy()
        if is_classes
        else np.zeros(0),
        classes=classes,
        class_count=len(set(classes.values())) if whole else None,
        shown=pictures(first if first.ndim == 4 else feed.stages[1], survey.pipeline or UNKNOWN),
        value_range=(float(first.min()), float(first.max())),
        wait=float(np.mean(feed.waits or [0])),
        work=float(np.median(feed.works or [0])),
        random=survey.random,
        cut=feed.cut,
        folder=loaders.image_folder(feed),
        filed=[
            (Path(item.file).parent.name, item.label)
            for item in survey.items
            if item.file and item.label is not None
        ],
        stated_classes=loaders.stated_classes(feed),
        repeats=(feed.length or 0) > 1 and _repeats(passes),
        stale=_stale(passes),
        stops_after=feed.longest if is_left else None,
        augmented_at=transforms.named(filter(transforms.is_random, steps), recorder.built),
        mirrors_characters=transforms.named(
            transforms.harmful_flips(feed, classes), recorder.built
        ),
        is_averaged=feed.is_late and feed.epochs > 2,
        ignores_epoch=len(feed.sampler_epochs) > 1 and len(set(feed.sampler_epochs)) == 1,
    )


def _stale(passes: list[Pass]) -> str:
    """What stayed the same while the first epoch's batches changed, as a wrong variable does."""
    first = [one for one in passes if one.epoch == 1 and not one.is_foreign]
    own = list({one.batch: one for one in sorted(first, key=lambda one: bool(one.taken))}.values())
    labels = [one.labels for one in own]
    if len(own) < 2 or any(one is None for one in labels) or _all_equal(labels):
        return ""
    if _all_equal([one.fingerprint for one in own]):
        return "images"
    targets = [one.taken[0].target if one.taken else None for one in own]
    return "labels" if _all_equal(targets) and len(own[0].taken[0].target) >= 4 else ""


def _all_equal(tensors: list[Tensor | None]) -> bool:
    """And not blank, as the edges of two images may be."""
    first = tensors[0]
    is_varied = first is not None and len(first.unique()) > 1
    return is_varied and all(one is not None and torch.equal(one, first) for one in tensors)  # type: ignore[arg-type]


def _repeats(passes: list[Pass]) -> bool:
    first = {one.epoch: one.fingerprint for one in passes if one.trained and one.batch == 1}
    return len(first) > 1 and _all_equal(list(first.values()))
