"""How likely each label is to be wrong, from probes that never saw the image or its kin."""

from dataclasses import dataclass

import numpy as np

from auditor.errors import Unavailable
from auditor.evidence import linear
from auditor.evidence.features import Features
from auditor.evidence.kin import Kin
from auditor.evidence.noise_model import true_class_posterior
from auditor.evidence.predictions import Predictions
from auditor.evidence.scan import Scan
from auditor.inputs.samples import Target

LEAST_PER_CLASS = 5


@dataclass(frozen=True)
class LabelAudit:
    opinion: Predictions  # Out of fold, for the rows that could be assessed.
    wrong: np.ndarray  # The probability that each of those rows has a wrong label.
    suggested: np.ndarray  # The likeliest other label.
    disputed: np.ndarray  # Whether confident learning picks the row out.
    unassessed: list[str]  # Classes with too few images.


def _fit_twice(features: np.ndarray, labels: np.ndarray, classes: int) -> linear.Linear:
    """Again without the rows that a first, stiff fit disputes."""
    agreed = linear.fit(features, labels, classes, 1.0)(features).argmax(1) == labels
    return linear.fit(features[agreed], labels[agreed], classes)


def measure(target: Target, scan: Scan, features: Features, kin: Kin) -> LabelAudit:
    usable = scan.readable & target.labelled
    enough = target.counts(kin.one_each(usable, kin.family)) >= LEAST_PER_CLASS
    if enough.sum() < (1 if target.multilabel else 2):
        raise Unavailable(
            f"Judging labels needs two classes with {LEAST_PER_CLASS} or more unrelated images."
        )
    rows = np.flatnonzero(usable if target.multilabel else usable & enough[target.labels])
    vectors, labels = features.vectors[rows], target.labels[rows]
    folds = kin.folds(rows, labels)
    if target.multilabel:
        probabilities, right = labels.astype(np.float32), np.ones(labels.shape)
        disputed = np.zeros(len(rows), bool)
        for k in np.flatnonzero(enough & ((~labels).sum(0) >= LEAST_PER_CLASS)):
            present = labels[:, k].astype(int)
            seen, posterior, picked = _judge(vectors, present, 2, folds)
            probabilities[:, k], right[:, k] = seen[:, 1], posterior[np.arange(len(rows)), present]
            disputed |= picked
        wrong = 1 - right.min(1)
        suggested = labels ^ ((right < 0.5) | (right == right.min(1, keepdims=True)))
    else:
        probabilities, posterior, disputed = _judge(vectors, labels, len(target.classes), folds)
        wrong = 1 - posterior[np.arange(len(rows)), labels]
        posterior[np.arange(len(rows)), labels] = -1
        suggested = posterior.argmax(1)
    unassessed = [name for name, ok in zip(target.classes, enough, strict=True) if not ok]
    opinion = Predictions(target, rows, probabilities, "in cross-validation")
    return LabelAudit(opinion, wrong, suggested, disputed, unassessed)


def _judge(
    vectors: np.ndarray, labels: np.ndarray, classes: int, folds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    from cleanlab.filter import find_label_issues

    probabilities = linear.out_of_fold(vectors, labels, classes, folds, _fit_twice)
    disputed = find_label_issues(labels, probabilities, n_jobs=1)
    return probabilities, true_class_posterior(probabilities, labels), disputed
