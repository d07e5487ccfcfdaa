import numpy as np

from auditor import wording
from auditor.compute.metrics import Predictions
from auditor.compute.stats import wilson
from auditor.errors import Unavailable
from auditor.evidence.model.predictions import Trained
from auditor.exhibits import Exhibit, Lines, Table
from auditor.inputs.samples import Samples
from auditor.results import Outcome, Share

LEAST, LEAST_ANSWERED, POINTS = 20, 5, 40


def check(samples: Samples, trained: Trained, *, precision: Share = 0.95) -> Outcome:
    """At which confidence should the model answer, and how many images does it then cover?

    Why it matters: a model that hands its doubtful images to a person can be far more precise on
    the rest, and for a yes or no, 50% is seldom the best threshold.

    How it is measured: the lowest confidence threshold at which the answers reach `precision` is
    chosen on val and measured on test. With one held-out split, both use that one. For two classes
    and for multi-label data, each class also gets its AUROC and average precision, the threshold of
    its best F1, and the one that reaches `precision`. Images with the threshold or more count.

    When it is wrong: a threshold that was chosen and measured on the same images looks better than
    it is, and none holds once production differs from the held-out images.

    How to fix it: there is nothing to fix; set `precision` to what you need.
    """
    scored = trained.held_out
    if not trained.is_held_out or len(scored.rows) < LEAST:
        raise Unavailable(f"Choosing a threshold needs {LEAST} held-out images.")
    val, test = (scored.only(samples.splits[scored.rows] == s, f"on {s}") for s in ("val", "test"))
    if min(len(val.rows), len(test.rows)) < LEAST:
        val = test = scored
    metrics: dict[str, float] = {}
    summary = f"No confidence threshold reaches a precision of {precision:.0%} {val.where}"
    if (threshold := _reaching(val.confidence, val.right, precision)) is not None:
        right = test.right[test.confidence >= threshold]
        metrics = {"threshold": threshold, "coverage": len(right) / len(test.rows)}
        metrics["precision"] = right.mean() if len(right) else np.nan
        low, high = wilson(right.sum(), len(right))
        summary = (
            f"From a confidence of {threshold:g}, chosen {val.where} for a precision of "
            f"{precision:.0%}, it answers {len(right):,} of {len(test.rows):,} images {test.where} "
            f"and gets {right.sum():,} right (95% CI {low:.0%} to {high:.0%})"
        )
    exhibits: list[Exhibit] = [_coverage(scored)]
    target = samples.target(scored.target.name)
    if len(target.classes) == 2 or not target.task.exclusive:
        exhibits.append(_by_class(scored, val, test, precision, metrics))
    facts = {"Threshold": summary[0].lower() + summary[1:]}
    if "auroc" in metrics:
        summary += (
            f". Its AUROC is {metrics['auroc']:.3f} and its average precision "
            f"{metrics['average_precision']:.3f}, as means over the classes"
        )
    return Outcome(f"{summary}.", metrics, exhibits=exhibits, facts=facts)


def _cuts(scores: np.ndarray, hits: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each threshold from the highest, with the images that reach it and the hits among them.

    Thresholds are rounded down to the digits that are printed, so that they work when pasted.
    """
    values, place = np.unique(-np.floor(scores.astype(float) * 1e4) / 1e4, return_inverse=True)
    return -values, np.bincount(place).cumsum(), np.bincount(place, hits).cumsum()


def _reaching(scores: np.ndarray, hits: np.ndarray, precision: float) -> float | None:
    thresholds, taken, right = _cuts(scores, hits)
    fitting = thresholds[(right >= precision * taken) & (taken >= LEAST_ANSWERED)]
    return float(fitting[-1]) if len(fitting) else None


def _coverage(scored: Predictions) -> Lines:
    _, taken, right = _cuts(scored.confidence, scored.right)
    at = np.unique(np.searchsorted(taken, np.linspace(taken[-1] / 20, taken[-1], POINTS)))
    series = {"accuracy": (right / taken)[at].tolist()}
    title = f"Accuracy against coverage {scored.where}"
    return Lines(
        title,
        (taken[at] / taken[-1]).tolist(),
        series,
        "share answered, surest first",
        percent=True,
    )


def _by_class(
    scored: Predictions,
    val: Predictions,
    test: Predictions,
    precision: float,
    metrics: dict[str, float],
) -> Table:
    from sklearn.metrics import average_precision_score, roc_auc_score

    def column(one: Predictions, k: int) -> tuple[np.ndarray, np.ndarray]:
        return one.probabilities[:, k], one.target.task.has(one.labels, k)

    def described(threshold: float | None, k: int) -> str:
        if threshold is None:
            return "none"
        scores, truth = column(test, k)
        said = scores >= threshold
        shares = ((said & truth).sum() / max(whole.sum(), 1) for whole in (said, truth))
        return "{:g}: precision {:.0%}, recall {:.0%}".format(threshold, *shares)

    lines, areas = [], []
    for k, name in enumerate(scored.target.classes):
        scores, truth = column(scored, k)
        if truth.any() and not truth.all():
            areas.append((roc_auc_score(truth, scores), average_precision_score(truth, scores)))
            thresholds, taken, right = _cuts(*column(val, k))
            best = float(thresholds[np.argmax(right / (taken + right[-1]))]) if right[-1] else None
            chosen = (best, _reaching(*column(val, k), precision))
            lines.append(
                [name, *(f"{x:.3f}" for x in areas[-1]), *(described(x, k) for x in chosen)]
            )
    if areas:
        metrics["auroc"], metrics["average_precision"] = np.mean(areas, axis=0).tolist()
    columns = (
        "Class",
        "AUROC",
        "Average precision",
        "Best F1",
        f"For a precision of {wording.percent(precision)}",
    )
    return Table(
        f"Thresholds by class, chosen {val.where} and measured {test.where}", columns, lines
    )
