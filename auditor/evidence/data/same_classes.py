"""Pairs of classes that seem to be one, by their names and by their images."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, product

import numpy as np
from scipy.stats import mannwhitneyu

from auditor.config import Config
from auditor.evidence.data.label_noise import LabelNoise
from auditor.evidence.providers import provider
from auditor.inputs.class_names import near_words, same_words
from auditor.inputs.samples import Samples, Target

LEAST_COMPARED, LEAST_MIXED = 5, 15  # Images of each class, with and without a hint in the names.
DISTINCT, SLIP = 0.95, 0.75  # The AUCs under which the same word, and a near one, name one class.
CLEAR = 0.9  # Two classes that are one must both stand out this well from the rest.


@dataclass(frozen=True)
class SameClasses:
    spelled: list[tuple[int, int]] = field(
        default_factory=list
    )  # Their names or splits hint at it.
    mixed: list[tuple[int, int]] = field(default_factory=list)


@provider
def same_classes(
    samples: Samples, target: Target, config: Config, label_noise: LabelNoise | None = None
) -> SameClasses:
    names, pairs = target.classes, _Pairs(label_noise if target.task.exclusive else None)
    spelled = [pair for pair in same_words(names) if (pairs.auc(*pair) or 0) < DISTINCT]
    hinted = dict.fromkeys([*near_words(names), *_split_apart(samples, target)])
    spelled += [pair for pair in hinted if pair not in spelled and (pairs.auc(*pair) or 1) < SLIP]
    confused = pairs.confused(config.threshold("data/class-names", "mixed"))
    return SameClasses(spelled, [pair for pair in confused if pair not in spelled])


def _split_apart(samples: Samples, target: Target) -> list[tuple[int, int]]:
    """A class that only train has, with one that train lacks."""
    train, held_out = (
        target.counts((samples.splits == "train") == side) > 0 for side in (True, False)
    )
    pairs = product(
        np.flatnonzero(train & ~held_out).tolist(), np.flatnonzero(held_out & ~train).tolist()
    )
    return [(min(pair), max(pair)) for pair in islice(pairs, 400)]


class _Pairs:
    """How well the out-of-fold opinions tell two classes apart."""

    def __init__(self, noise: LabelNoise | None) -> None:
        self.opinion = noise.opinion if noise else None

    def auc(self, a: int, b: int, least: int = LEAST_COMPARED) -> float | None:
        if self.opinion is None:
            return None
        sides = [
            np.log(self.opinion.probabilities[self.opinion.labels == k][:, [a, b]] + 1e-9)
            for k in (a, b)
        ]
        if min(map(len, sides)) < least:
            return None
        return _auc(*(side[:, 0] - side[:, 1] for side in sides))

    def confused(self, most: float) -> Iterator[tuple[int, int]]:
        if (opinion := self.opinion) is None:
            return
        mistakes = np.sort(np.column_stack([opinion.labels, opinion.predicted])[~opinion.right], 1)
        pairs, counts = np.unique(mistakes, axis=0, return_counts=True)
        for a, b in pairs[counts >= LEAST_MIXED / 2].tolist():
            inside, either = (
                np.isin(opinion.labels, (a, b)),
                opinion.probabilities[:, [a, b]].sum(1),
            )
            is_clear = not inside.all() and all(
                (opinion.labels == k).any()
                and _auc(either[opinion.labels == k], either[~inside]) >= CLEAR
                for k in (a, b)
            )
            if is_clear and (self.auc(a, b, LEAST_MIXED) or 1) <= most:
                yield a, b


def _auc(higher: np.ndarray, lower: np.ndarray) -> float:
    return float(
        mannwhitneyu(higher, lower, method="asymptotic").statistic / (len(higher) * len(lower))
    )
