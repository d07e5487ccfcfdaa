"""Finds the transforms in a loader's dataset, so that findings can cite their lines."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from torch import nn
from torch.utils.data import Dataset
from torchvision import datasets

from auditor import wording
from auditor.evidence.setup.loop import located
from auditor.recording.hooks.built import Built
from auditor.recording.hooks.feeds import Feed
from auditor.recording.loaders import base_dataset

RANDOM = re.compile(r"Rand|ColorJitter|Augment|AugMix|Elastic")
NEEDS_UNIT_RANGE = (
    "^Normalize$|ColorJitter|Sharpness|Autocontrast|Solarize|Invert|Augment|ToPILImage"
)
CHARACTERS = (datasets.MNIST, datasets.SVHN, datasets.USPS, datasets.Omniglot)


def steps_of(feed: Feed) -> list[nn.Module]:
    return [
        step
        for steps in _lists(feed.loader.dataset, 0)
        for step in steps
        if isinstance(step, nn.Module) or _is_albumentation(step)
    ]


def _lists(value: Any, depth: int) -> Iterator[list[Any]]:
    """Each list of steps that a dataset or transform holds; a lone step is a list of one."""
    if depth > 8:
        return
    if isinstance(value, list | tuple):
        parts = list(value[:40])
        yield parts if all(map(callable, parts)) else []
    elif isinstance(value, Dataset) or callable(value):
        held = getattr(value, "__dict__", {}).items()
        parts = [part for name, part in held if re.search("transform|tfm|aug|dataset|subset", name)]
        yield from ([part] for part in parts if isinstance(part, nn.Module))
    else:
        return
    for part in parts:
        yield from _lists(part, depth + 1)


def is_random(step: nn.Module) -> bool:
    chance = getattr(step, "p", 1)
    is_drawn = RANDOM.search(type(step).__name__) or (_is_albumentation(step) and chance < 1)
    return bool(is_drawn) and chance != 0


def _is_albumentation(step: Any) -> bool:
    return type(step).__module__.startswith("albumentations.augmentations")


def called(steps: Iterable[nn.Module], pattern: str) -> list[nn.Module]:
    return [step for step in steps if re.search(pattern, type(step).__name__)]


def named(steps: Iterable[nn.Module], built: Built) -> str:
    """Such as "RandomCrop (train.py:12)"."""
    texts = (f"{type(step).__name__}{located(built.modules.get(step, ''))}" for step in steps)
    return wording.listing(dict.fromkeys(texts), 2)


def after_normalizing(feed: Feed) -> list[nn.Module]:
    """Steps that take values from 0 to 1, and come after Normalize in one list of steps."""
    for steps in _lists(feed.loader.dataset, 0):
        if first := called(steps, "^Normalize$"):
            later = called(steps[steps.index(first[0]) + 1 :], NEEDS_UNIT_RANGE)
            # Two steps may be one normalization, of which the first only rescales.
            if later and np.min(np.asarray(first[0].mean)) > 0:
                return later
    return []


def harmful_flips(feed: Feed, classes: Iterable[str]) -> list[nn.Module]:
    dataset, names = base_dataset(feed.loader.dataset), {name.lower() for name in classes}
    is_script = isinstance(dataset, CHARACTERS) and not isinstance(dataset, datasets.FashionMNIST)
    if is_script:
        return called(filter(is_random, steps_of(feed)), "Flip")
    has_sides = any("left" in name and name.replace("left", "right") in names for name in names)
    return called(filter(is_random, steps_of(feed)), "HorizontalFlip") if has_sides else []


def lost_augmentation(
    built: Built, applied: dict[nn.Module, bool], feeds: Iterable[Feed]
) -> list[nn.Module]:
    """Random transforms that are neither in a loader nor applied in the loop."""
    used = {step for feed in feeds for step in steps_of(feed)}
    random = [step for step in built.transforms if is_random(step) and step in built.by_hand]
    return [] if any(step in used or applied.get(step) for step in random) else random
