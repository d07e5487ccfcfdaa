"""How well a probe recognises each class in train, and in each held-out split."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from auditor.compute import linear_probe
from auditor.compute.stats import wilson
from auditor.config import Config
from auditor.evidence.duplicates.groups import Groups
from auditor.evidence.images.features import Features
from auditor.evidence.images.scan import Scan
from auditor.evidence.providers import provider
from auditor.inputs.samples import Samples, Target

LEAST, LEAST_IF_SWAPPED, MOSTLY = 8, 4, 0.6
STRICT_Z = 3.5  # Since every class gets this test.


@dataclass(frozen=True)
class ClassRecall:
    split: str
    label: str
    rows: np.ndarray  # The class's images in that split, disputed ones first.
    train: np.ndarray
    recall: float
    train_recall: float
    beyond_chance: bool  # Whether the first is surely the lower.
    taken_for: str = ""  # The class that most of its images there are predicted as, if any.

    def has_dropped(self, most: float, drop: float) -> bool:
        return self.beyond_chance and self.recall <= min(most, self.train_recall - drop)


@provider
def class_recalls(
    samples: Samples, scan: Scan, features: Features, groups: Groups
) -> dict[str, list[ClassRecall]]:
    """By the name of the target."""
    return {
        t.name: list(_recalls(samples, t, scan, features.vectors, groups)) for t in samples.targets
    }


@provider
def class_shifts(
    target: Target, class_recalls: dict[str, list[ClassRecall]], config: Config
) -> list[ClassRecall]:
    """Those that data/split-shift reports, whose labels no other check should blame."""
    limits = [config.threshold("data/split-shift", key) for key in ("class_recall", "class_drop")]
    return dropped(class_recalls[target.name], *limits)


def _recalls(
    samples: Samples, target: Target, scan: Scan, vectors: np.ndarray, groups: Groups
) -> Iterator[ClassRecall]:
    usable, labels = scan.readable & target.labelled, target.labels
    train = np.flatnonzero(usable & (samples.splits == "train"))
    unseen = usable & ~np.isin(groups.ids, groups.ids[train])
    if (
        not target.task.exclusive
        or unseen.sum() < LEAST
        or len(np.unique(groups.ids[train])) < LEAST
    ):
        return
    classes, predicted = len(target.classes), np.full(len(samples), -1)
    folds = groups.folds(train, labels[train])
    models = linear_probe.fold_models(vectors, train, labels[train], classes, folds)
    judged = [(model, train[folds == fold]) for fold, model in models.items()]
    judged.append(
        (linear_probe.fit_rows(vectors, train, labels[train], classes), np.flatnonzero(unseen))
    )
    for model, rows in judged:
        predicted[rows] = model.decide(vectors, rows)
    right = predicted == labels
    for split in ("val", "test"):
        in_split = unseen & (samples.splits == split)
        for k in np.flatnonzero(
            (target.counts(in_split) >= LEAST_IF_SWAPPED) & (target.counts(train) >= LEAST)
        ):
            rows, known = np.flatnonzero(in_split & (labels == k)), train[labels[train] == k]
            recall, usual = right[rows].mean(), right[known].mean()
            # Counted by scene.
            size = len(np.unique(groups.ids[rows]))
            beyond_chance = len(rows) >= LEAST and (
                wilson(recall * size, size, STRICT_Z)[1] < wilson(usual * len(known), len(known))[0]
            )
            rows = rows[np.argsort(right[rows], kind="stable")]
            votes = np.bincount(predicted[rows])
            taken_for = target.classes[votes.argmax()] if votes.max() > MOSTLY * len(rows) else ""
            yield ClassRecall(
                split, target.classes[k], rows, known, recall, usual, beyond_chance, taken_for
            )


def dropped(recalls: list[ClassRecall], most: float, drop: float) -> list[ClassRecall]:
    """Two that are taken for each other, though train tells them apart, are no chance either."""
    exchanged = {
        (one.split, one.label) for one in swapped([r for r in recalls if r.train_recall >= MOSTLY])
    }
    return [
        one for one in recalls if one.has_dropped(most, drop) or (one.split, one.label) in exchanged
    ]


def swapped(shifts: list[ClassRecall]) -> list[ClassRecall]:
    """Those whose images look like another class, and the other's like a third or the first."""
    leads_to = {(one.split, one.label): one.taken_for for one in shifts}

    def returns(one: ClassRecall) -> bool:
        name = one.taken_for
        for _ in shifts:
            if name == one.label:
                return True
            name = leads_to.get((one.split, name), "")
        return False

    return [one for one in shifts if one.taken_for != one.label and returns(one)]
