"""The trained model's logits for the held-out images and a sample of the training ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment

from auditor import wording
from auditor.config import Config
from auditor.errors import AuditError
from auditor.evidence.images.scan import Scan
from auditor.evidence.model.inference import Classifier
from auditor.evidence.providers import provider
from auditor.inputs.models.preprocessing import Preprocessing
from auditor.inputs.samples import Samples, Target

TRAIN_SAMPLE, WITHOUT_SPLITS = 600, 2000


@dataclass(frozen=True)
class Reordering:
    """The order of a model's outputs that fits the labels best."""

    order: np.ndarray  # For each class, the output that stands for it.
    recall_as_stated: float  # Of the classes that it moves.
    recall: float

    def lifts(self, most_before: float, least_after: float) -> bool:
        return self.recall_as_stated <= most_before and self.recall >= least_after


@dataclass(frozen=True)
class Scores:
    name: str
    how: str
    rows: np.ndarray
    logits: dict[str, np.ndarray]  # By target, as the stated order of the classes has them.
    stated: Sequence[str]  # That order, if the user or the checkpoint gave one.
    reorderings: dict[str, Reordering]  # For the targets where another order fits better.
    misordered: set[str]  # Those of them that model/performance reports.
    features: np.ndarray | None
    missing: np.ndarray  # Held-out rows that a table of predictions lacks.
    extra: tuple[str, ...] = ()  # The model's classes that the data lacks, whose logits come last.
    is_inferred: bool = False  # Its preprocessing is only a best fit.

    def widened(self, target: Target) -> Target:
        return replace(target, classes=(*target.classes, *self.extra)) if self.extra else target


@provider
def scores(
    samples: Samples, scan: Scan, classifier: Classifier | None, config: Config
) -> Scores | None:
    labelled = scan.readable & np.any([target.labelled for target in samples.targets], axis=0)
    held_out = labelled & (samples.splits != "train")
    if classifier:
        size = TRAIN_SAMPLE if held_out.any() else WITHOUT_SPLITS
        rows = np.union1d(
            np.flatnonzero(held_out), scan.sample(labelled & ~held_out, size, config.seed)
        )
        name, how, missing = classifier.network.name, classifier.how, np.zeros(0, int)
        logits, seen = classifier.files(scan, rows, f"Running {name}")
        features = seen if classifier.network.has_features else None
    elif config.predictions is not None:
        from auditor.inputs.models.predictions import read_predictions

        whole = samples.drawn_from or samples
        rows, logits = read_predictions(config.predictions, whole, config.classes)
        if samples.drawn_from:
            drawn = np.isin(rows, samples.drawn_rows)
            rows = np.searchsorted(samples.drawn_rows, rows[drawn])
            logits = [own[drawn] for own in logits]
        rows, logits = rows[labelled[rows]], [own[labelled[rows]] for own in logits]
        if not len(rows):
            raise AuditError("The predictions cover no labelled image; give those for val or test.")
        # A table may rightly cover one held-out split and not the other.
        covered = held_out & np.isin(samples.splits, samples.splits[rows])
        missing = np.setdiff1d(np.flatnonzero(covered), rows)
        name, features = "your model", None
        how = f"Its predictions cover {wording.count(len(rows), 'image')}."
    else:
        return None
    by_target = {target.name: own for target, own in zip(samples.targets, logits, strict=True)}
    orders = {t.name: _reordering(t, rows, by_target[t.name]) for t in samples.targets}
    better = {name: order for name, order in orders.items() if order is not None}
    limits = [
        config.threshold("model/performance", f"recall_{n}") for n in ("as_stated", "reordered")
    ]
    misordered = {name for name, one in better.items() if one.lifts(*limits)}
    stated = classifier.network.classes if classifier else config.classes
    extra = classifier.extra if classifier else ()
    is_inferred = bool(classifier and isinstance(classifier.transform, Preprocessing))
    return Scores(
        name,
        how,
        rows,
        by_target,
        stated,
        better,
        misordered,
        features,
        missing,
        extra,
        is_inferred,
    )


def _reordering(target: Target, rows: np.ndarray, logits: np.ndarray) -> Reordering | None:
    known, order = target.labelled[rows], np.arange(logits.shape[1])
    labels, logits = target.labels[rows][known], logits[known]
    if not target.task.exclusive:
        truth, guess = labels.astype(np.float32), (logits > 0).astype(np.float32)
        agreement = np.maximum(truth.T @ guess - np.outer(truth.sum(0), guess.mean(0)), 0)
        sizes = truth.sum(0) * (1 - truth.mean(0))
    else:
        agreement = np.zeros((len(order), len(order)), np.float32)
        np.add.at(agreement, (labels, logits.argmax(1)), 1)
        sizes = agreement.sum(1)
    best = linear_sum_assignment(-(agreement + 0.5 * np.eye(len(order))))[1]
    moved = order[best != order]
    size, before, after = (
        sizes[moved].sum(),
        agreement[moved, moved].sum(),
        agreement[moved, best[moved]].sum(),
    )
    if size < max(10, 2 * len(moved)):  # Too few images to tell.
        return None
    return Reordering(best, before / size, after / size)
