"""How likely each label is to be wrong, from probes that never saw the image or its kin."""

from dataclasses import dataclass

import numpy as np

from auditor.errors import Unavailable
from auditor.evidence import linear
from auditor.evidence.class_shifts import ClassShift
from auditor.evidence.copies import Copies
from auditor.evidence.features import Features
from auditor.evidence.kin import Kin
from auditor.evidence.noise_model import Noise, fit_noise
from auditor.evidence.predictions import Predictions
from auditor.evidence.scan import Scan
from auditor.evidence.search import nearest
from auditor.inputs.samples import Target

LEAST_PER_CLASS = 5
NEIGHBOURS, NEIGHBOURS_SHARE = 10, 0.3


@dataclass(frozen=True)
class LabelAudit:
    opinion: Predictions  # Out of fold, for the rows that could be assessed.
    wrong: np.ndarray  # The probability that each of those rows has a wrong label.
    suggested: np.ndarray  # The likeliest other label.
    disputed: np.ndarray  # Whether cleanlab's confident learning picks the row out.
    strength: float  # The accuracy that the probe would have on true labels.
    too_small: list[str]  # Classes with too few pictures to judge.


def measure(
    target: Target,
    scan: Scan,
    features: Features,
    copies: Copies,
    kin: Kin,
    class_shifts: dict[str, list[ClassShift]],
) -> LabelAudit:
    usable = scan.readable & target.labelled
    for shift in class_shifts[target.name]:
        usable[shift.rows] = False
    enough = target.counts(kin.one_each(usable, copies.scene)) >= LEAST_PER_CLASS
    rows = np.flatnonzero(usable if target.multilabel else usable & enough[target.labels])
    if enough.sum() < (1 if target.multilabel else 2) or len(np.unique(kin.family[rows])) < 3:
        raise Unavailable(
            f"Judging labels needs two classes with {LEAST_PER_CLASS} or more unrelated pictures."
        )
    vectors, labels, places = features.vectors[rows], target.labels[rows], np.arange(len(rows))
    judge = _Judge(vectors, kin.folds(rows, labels))
    if target.multilabel:
        probabilities, right = labels.astype(np.float32), np.ones(labels.shape)
        disputed, strengths = np.zeros(len(rows), bool), []
        for k in np.flatnonzero(enough & ((~labels).sum(0) >= LEAST_PER_CLASS)):
            present = labels[:, k].astype(int)
            seen, noise, picked = judge(present, 2)
            probabilities[:, k] = seen[:, 1]
            # A label that the probe mostly misses is hard, not wrong.
            if (seen[labels[:, k], 1] > 0.5).mean() > 0.5:
                right[:, k] = noise.posterior[places, present]
                disputed |= picked
                strengths.append(noise.strength)
        wrong, strength = 1 - right.min(1), max(strengths, default=0.0)
        suggested = labels ^ ((right < 0.5) | (right == right.min(1, keepdims=True)))
    else:
        probabilities, noise, disputed = judge(labels, len(target.classes))
        wrong, strength = 1 - noise.posterior[places, labels], noise.strength
        others = np.where(np.arange(len(target.classes)) == labels[:, None], -1, noise.posterior)
        suggested = others.argmax(1)
    too_small = [name for name, ok in zip(target.classes, enough, strict=True) if not ok]
    opinion = Predictions(target, rows, probabilities, "in cross-validation")
    return LabelAudit(opinion, wrong, suggested, disputed, strength, too_small)


class _Judge:
    def __init__(self, vectors: np.ndarray, folds: np.ndarray) -> None:
        self.vectors, self.folds = vectors, folds
        # In a small class, ten neighbours would reach into the next one.
        count = int(np.clip(len(vectors) // 30, 1, NEIGHBOURS))
        self.neighbours = nearest(vectors, vectors, count, without=np.arange(len(vectors)))[0]

    def __call__(self, labels: np.ndarray, classes: int) -> tuple[np.ndarray, Noise, np.ndarray]:
        from cleanlab.filter import find_label_issues

        own = linear.out_of_fold(self.vectors, labels, classes, self.folds, _fit_twice)
        around = sum(own[column] for column in self.neighbours.T) / self.neighbours.shape[1]
        probabilities = (1 - NEIGHBOURS_SHARE) * own + NEIGHBOURS_SHARE * around
        disputed = find_label_issues(labels, probabilities, n_jobs=1)
        return probabilities, fit_noise(probabilities, labels), disputed


def _fit_twice(features: np.ndarray, labels: np.ndarray, classes: int) -> linear.Linear:
    """Again without the rows that a first, stiff fit disputes even when rarity is allowed for."""
    first = linear.fit(features, labels, classes, 2.0)(features)
    evened = first / (np.bincount(labels, minlength=classes) + 1)
    agreed = (first.argmax(1) == labels) | (evened.argmax(1) == labels)
    return linear.fit(features[agreed], labels[agreed], classes)
