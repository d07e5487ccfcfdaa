"""Tests a trained model against `--min-accuracy` and `--min-recall`."""

from collections.abc import Iterator

import numpy as np

from auditor import wording
from auditor.compute.metrics import Predictions
from auditor.config import Config
from auditor.errors import AuditError
from auditor.inputs.samples import Samples
from auditor.results import Criterion, Finding, Status

FIX = "See model/fit for what to try first."


def judge(
    samples: Samples, scored: Predictions, readable: np.ndarray, leaked: np.ndarray, config: Config
) -> tuple[list[Finding], list[Criterion]]:
    """On the whole test split, or on val if there is none. `leaked` marks rows also in train."""
    if not (config.min_accuracy or config.min_recall):
        return [], []
    whole = _gated(samples, scored, readable)
    if leaked[whole.rows].all():
        message = (
            f"The minimum score cannot be measured {whole.where}: all of its images are also in "
            "train."
        )
        finding = Finding(
            Status.FAILED, "all-leaked", message, "Hold out images that are not in train."
        )
        return [finding], [Criterion("Minimum score", "unseen images", "not measured", False)]
    unseen = whole.only(
        ~leaked[whole.rows], f"{whole.where} without the images that are also in train"
    )
    findings, criteria = [], []
    if config.min_accuracy:
        worst = min(whole, unseen, key=lambda one: one.accuracy)
        if (cost := config.min_accuracy - worst.accuracy) > 0:
            message = (
                f"Accuracy is {worst.accuracy:.1%} {worst.where}, under the minimum of "
                f"{config.min_accuracy:.1%}."
            )
            headline = f"its accuracy is under {config.min_accuracy:.1%}"
            findings.append(
                Finding(Status.FAILED, "min-accuracy", message, FIX, cost=cost, headline=headline)
            )
        measured = f"{worst.accuracy:.1%} {worst.where}"
        criteria.append(
            Criterion(
                "Accuracy",
                f"at least {config.min_accuracy:.1%}",
                measured,
                cost <= 0,
                "min-accuracy",
            )
        )
    if config.min_recall:
        classes = len(samples.target(scored.target.name).classes)
        findings += (missed := list(_recall(whole, unseen, config.min_recall, classes)))
        worst = min(whole, unseen, key=lambda one: np.nanmin(one.recall))
        name = worst.target.classes[np.nanargmin(worst.recall)]
        measured = f"{np.nanmin(worst.recall):.1%} for {name} {worst.where}"
        measured += "; not measured for some" * bool(np.isnan(unseen.recall[:classes]).any())
        criteria.append(
            Criterion(
                "Recall of each class",
                f"at least {config.min_recall:.1%}",
                measured,
                not missed,
                "min-recall",
            )
        )
    return findings, criteria


def _gated(samples: Samples, scored: Predictions, readable: np.ndarray) -> Predictions:
    usable = scored.target.labelled | ~readable  # A table's row without a file has no label.
    split = next((s for s in ("test", "val") if _has_labels(samples, s, scored, readable)), None)
    if split is None:
        raise AuditError(
            "A minimum score is never measured on training images, and the data has no labelled "
            "val or test split; add one."
        )
    wanted = np.flatnonzero(usable & (samples.splits == split))
    if len(unread := wanted[~readable[wanted]]):
        raise AuditError(
            f"A minimum score is measured on all of {split}, and {len(unread):,} of its "
            f"{len(wanted):,} images cannot be read, such as {samples.paths[unread[0]]}; fetch "
            "them again, or remove them."
        )
    if len(missing := np.setdiff1d(wanted, scored.rows)):
        raise AuditError(
            f"A minimum score is measured on all of {split}, and the predictions are missing "
            f"{len(missing):,} of its {len(wanted):,} images, such as {samples.paths[missing[0]]}; "
            "add their rows."
        )
    return scored.only(samples.splits[scored.rows] == split, f"on {split}")


def _has_labels(samples: Samples, split: str, scored: Predictions, readable: np.ndarray) -> bool:
    """True too if none of it is readable, so that the gate never falls back to another split."""
    rows = samples.splits == split
    return bool(rows.any() and (scored.target.labelled[rows].any() or not readable[rows].any()))


def _recall(
    whole: Predictions, unseen: Predictions, minimum: float, in_data: int
) -> Iterator[Finding]:
    """The model may have more classes than the first `in_data`."""
    classes = np.array(whole.target.classes)
    is_known = np.arange(len(classes)) < in_data
    worst = max(whole, unseen, key=lambda one: (one.recall < minimum).sum())
    if (low := worst.recall < minimum).any():
        message = (
            f"Recall {worst.where} is under the minimum of {minimum:.1%} for {recalls(worst, low)}."
        )
        cost, names = missed(worst, low), classes[low].tolist()
        yield Finding(
            Status.FAILED,
            "min-recall",
            message,
            FIX,
            cost=cost,
            subjects=names,
            headline=f"its recall is under {minimum:.1%} for {wording.listing(names, 2)}",
        )
    if (unmeasured := np.isnan(unseen.recall) & is_known).any():
        absent, causes = np.isnan(whole.recall) & is_known, []
        if absent.any():
            causes.append(f"there is no image of {wording.listing(classes[absent])}")
        if (leaked := unmeasured & ~absent).any():
            causes.append(f"every image of {wording.listing(classes[leaked])} is also in train")
        message = f"The minimum recall cannot be measured {whole.where}: {', and '.join(causes)}."
        fix, names = "Hold out some images of every class.", classes[unmeasured].tolist()
        yield Finding(Status.FAILED, "recall-unmeasured", message, fix, subjects=names)


def recalls(scored: Predictions, which: np.ndarray) -> str:
    found, labelled, _ = scored.tallies
    worst = sorted(np.flatnonzero(which), key=lambda k: scored.recall[k])
    return wording.listing(
        f"{scored.target.classes[k]} ({found[k]} of {labelled[k]} correct)" for k in worst
    )


def missed(scored: Predictions, which: np.ndarray) -> float:
    found, labelled, _ = scored.tallies
    return min(1.0, float((labelled - found)[which].sum()) / len(scored.rows))
