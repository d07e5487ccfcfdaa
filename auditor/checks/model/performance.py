from collections.abc import Iterator

import numpy as np

from auditor import words
from auditor.config import Config
from auditor.evidence.copies import Copies
from auditor.evidence.predictions import Predictions
from auditor.evidence.statistics import wilson
from auditor.evidence.trained import Trained
from auditor.exhibits import Bars, Exhibit, Table
from auditor.inputs.samples import Samples
from auditor.results import Finding, Outcome, Status


def check(
    samples: Samples,
    trained: Trained,
    baselines: dict[str, Predictions],
    copies: Copies,
    config: Config,
    *,
    weak_recall: float = 0.5,
) -> Outcome:
    """How well does the trained model do, per class and against both baselines?

    Why it matters: one accuracy hides a class that is mostly missed, and means little without the
    score of guessing and of a frozen probe beside it.

    How it is measured: on val and test, with 95% intervals, and again without the images that are
    also in train. Outputs in another order than the classes are found, said, and put right before
    scoring. A model that does not beat the commonest label fails, as does one under `min_accuracy`
    or `min_recall`. A class whose recall is surely under `weak_recall` warns.

    When it is wrong: without a val or test split, the figures include training images.

    How to fix it: see model/fit for what to try first, and model/confusions for where.
    """
    scored, name = trained.held_out, trained.scores.name
    low, high = scored.interval
    metrics = {
        "accuracy": scored.accuracy,
        "balanced_accuracy": scored.balanced_accuracy,
        "macro_f1": scored.macro_f1,
        "lowest_recall": float(np.nanmin(scored.recall)),
    }
    for split in ("val", "test"):
        metrics[f"accuracy_{split}"] = scored.only(samples.splits[scored.rows] == split).accuracy
    compared = {name: scored}
    summary = f"Accuracy is {scored.accuracy:.1%} {scored.where} ({low:.0%} to {high:.0%})"
    leaked = np.isin(copies.picture[scored.rows], copies.picture[samples.splits == "train"])
    if trained.is_held_out and leaked.any() and not leaked.all():
        clean = compared[f"{name}, without leaked images"] = scored.only(~leaked)
        metrics["accuracy_without_leaks"] = clean.accuracy
        summary += f", and {clean.accuracy:.1%} without the {leaked.sum():,} that are also in train"
    for key, baseline in baselines.items():
        title = {"probe": "frozen probe", "majority": "commonest label"}[key]
        if len((same := baseline.only(np.isin(baseline.rows, scored.rows))).rows):
            compared[title], metrics[f"{key}_accuracy"] = same, same.accuracy
            summary += f"; the {title} scores {same.accuracy:.1%}"

    findings = [*_doubts(samples, trained), *_gates(scored, config)]
    if len(scored.rows) >= 30 and not scored.beats_chance():
        message = f"{name} scores {scored.accuracy:.1%} {scored.where}, no better than guessing."
        fix = "Check that this is the trained checkpoint, and that its preprocessing is right."
        findings.append(Finding(Status.FAILED, "chance", message, fix))
    elif not any(finding.kind == "min-recall" for finding in findings):
        findings += _weak_classes(scored, weak_recall)
    scores = {"accuracy": [one.accuracy for one in compared.values()]}
    intervals = [one.interval for one in compared.values()]
    exhibits = [Bars("Accuracy", list(compared), scores, "", True, intervals), *_per_class(scored)]
    column = scored.column()
    if trained.train:
        column[trained.train.rows] = trained.train.column()[trained.train.rows]
    return Outcome(
        f"{summary}. {trained.scores.how}", metrics, findings, exhibits, {"prediction": column}
    )


def _doubts(samples: Samples, trained: Trained) -> Iterator[Finding]:
    scores, target = trained.scores, trained.held_out.target
    order = scores.order[target.name]
    if (order != np.arange(len(order))).any():
        names = [target.classes[k] for k in np.argsort(order)]
        yield Finding(
            Status.WARNED,
            "class-order",
            f"The model's outputs are in another order than the classes: they run "
            f"{words.listing(names, 8)}. The figures here use that order; code that assumes the "
            "other would get these classes wrong.",
            "Use this order when you serve the model, and state it with --classes.",
            f"classes = {names!r}",
        )
    if len(scores.missing) and target is samples.targets[0]:
        message = (
            f"The predictions are missing {words.count(len(scores.missing), 'held-out image')}, "
            "such "
            f"as {samples.paths[scores.missing[0]]}. The figures leave them out."
        )
        yield Finding(
            Status.WARNED, "missing-rows", message, "Add their rows.", rows=scores.missing
        )
    if not trained.is_held_out:
        message = "No held-out image has a prediction, so these scores may be of training images."
        yield Finding(Status.WARNED, "not-held-out", message, "Audit a dataset with a val split.")


def _gates(scored: Predictions, config: Config) -> Iterator[Finding]:
    fix = "See model/fit for what to try first."
    if config.min_accuracy is not None and scored.accuracy < config.min_accuracy:
        message = (
            f"Accuracy is {scored.accuracy:.1%}, under the minimum of {config.min_accuracy:.1%}."
        )
        cost = config.min_accuracy - scored.accuracy
        yield Finding(Status.FAILED, "min-accuracy", message, fix, cost=cost)
    if config.min_recall is not None and (low := scored.recall < config.min_recall).any():
        message = (
            f"Recall is under the minimum of {config.min_recall:.1%} for {_recalls(scored, low)}."
        )
        yield Finding(Status.FAILED, "min-recall", message, fix, cost=_missed(scored, low))


def _weak_classes(scored: Predictions, limit: float) -> Iterator[Finding]:
    found, labelled, _ = scored.tallies
    weak = np.array([wilson(a, b, 1.645)[1] < limit for a, b in zip(found, labelled, strict=True)])
    if weak.any():
        message = f"The model misses most of {_recalls(scored, weak)}."
        fix = "Weight the loss toward those classes, or collect more of them."
        yield Finding(Status.WARNED, "weak-classes", message, fix, cost=_missed(scored, weak))


def _recalls(scored: Predictions, which: np.ndarray) -> str:
    found, labelled, _ = scored.tallies
    worst = sorted(np.flatnonzero(which), key=lambda k: scored.recall[k])
    return words.listing(
        f"{scored.target.classes[k]} ({found[k]} of {labelled[k]} found)" for k in worst
    )


def _missed(scored: Predictions, which: np.ndarray) -> float:
    found, labelled, _ = scored.tallies
    return min(1.0, float((labelled - found)[which].sum()) / len(scored.rows))


def _per_class(scored: Predictions) -> list[Exhibit]:
    found, labelled, predicted = scored.tallies

    def share(hit: int, total: int) -> str:
        low, high = wilson(hit, total)
        return f"{hit / total:.0%} ({low:.0%} to {high:.0%})" if total else ""

    worst = sorted(np.flatnonzero(labelled), key=lambda k: scored.recall[k])
    lines = [
        (
            scored.target.classes[k],
            int(labelled[k]),
            share(found[k], labelled[k]),
            share(found[k], predicted[k]),
        )
        for k in worst
    ]
    return [Table("Per class, weakest first", ("Class", "Images", "Recall", "Precision"), lines)]
