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
    disputed: np.ndarray  # Whether confident learning picks the row out.
    unassessed: list[str]  # Classes with too few images.


def _fit_twice(features: np.ndarray, labels: np.ndarray, classes: int) -> linear.Linear:
    """Again without the rows that a first, stiff fit disputes."""
    agreed = linear.fit(features, labels, classes, 1.0)(features).argmax(1) == labels
    return linear.fit(features[agreed], labels[agreed], classes)


def measure(target: Target, scan: Scan, features: Features, kin: Kin) -> LabelAudit:
    from cleanlab.filter import find_label_issues

    usable = scan.readable & target.labelled
    enough = target.counts(usable) >= LEAST_PER_CLASS
    if enough.sum() < 2:
        raise Unavailable(f"Judging labels needs two classes of {LEAST_PER_CLASS} or more images.")
    rows = np.flatnonzero(usable & enough[target.labels])
    labels = target.labels[rows]
    folds = kin.folds(rows, labels)
    p = linear.out_of_fold(features.vectors[rows], labels, len(target.classes), folds, _fit_twice)
    disputed = find_label_issues(labels, p, n_jobs=1)
    wrong = 1 - true_class_posterior(p, labels)[np.arange(len(rows)), labels]
    unassessed = [name for name, ok in zip(target.classes, enough, strict=True) if not ok]
    return LabelAudit(
        Predictions(target, rows, p, "in cross-validation"), wrong, disputed, unassessed
    )
