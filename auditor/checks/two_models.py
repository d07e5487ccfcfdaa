"""Judges a new model against an old one, for model/regression and `audit compare` alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from auditor import wording
from auditor.checks.galleries import gallery
from auditor.compute.paired import Difference, difference, with_guessed
from auditor.constants import KEY_LENGTH
from auditor.exhibits import Exhibit, Strip, Table, Tile
from auditor.results import Criterion, Finding, ModelRecord, Outcome, Status, TargetSummary

# The overall test takes 2.5%, so that equally good models fail under 5% of the time in all.
CLASSES_P_VALUE = SLICES_P_VALUE = 0.02
WIDE = 0.05  # A tie that leaves room for such a drop is inconclusive.
FIX = "Look at what broke. If the change is meant, record the new model with `audit accept`."


@dataclass(frozen=True)
class Answers:
    """The new model's. Each array has all rows of the dataset, and labels are as text."""

    target: TargetSummary
    rows: np.ndarray  # The held-out ones that it scored.
    paths: Sequence[str]
    hashes: Sequence[str]
    labels: np.ndarray
    predictions: np.ndarray
    groups: np.ndarray
    hidden_groups: np.ndarray


def judge(
    old: ModelRecord, new: Answers, slices: Mapping[str, np.ndarray], drop: float, class_drop: float
) -> Outcome:
    """Both are held to today's labels. `slices` are masks over all rows."""
    before, classes = (
        old.predictions.get(new.target.name, {}),
        set(old.classes.get(new.target.name, ())),
    )
    rows = np.array(
        [
            row
            for row in new.rows
            if new.hashes[row][:KEY_LENGTH] in before
            and classes.issuperset(filter(None, new.target.parse(new.labels[row])))
        ],
        int,
    )
    name, required = "Against the old model", "no real drop, overall or in a class"
    if not len(rows):
        message = "The two models cannot be compared: no held-out image was scored by both."
        fix = "Audit the old model on today's data, and accept or compare that report."
        criterion = Criterion(name, required, "not measured", False)
        return Outcome(
            message,
            findings=[Finding(Status.FAILED, "unmeasured", message, fix)],
            criteria=[criterion],
        )
    labels, now = new.labels[rows], new.predictions[rows]
    then = np.array([before[new.hashes[row][:KEY_LENGTH]] for row in rows], object)
    groups, was_right, is_right = (
        with_guessed(new.groups, new.hidden_groups, rows),
        then == labels,
        now == labels,
    )
    whole = difference(was_right, is_right, groups)
    by_class = {
        one: difference(hit[own], hits[own], groups[own])
        for one, own, hit, hits in _by_class(new.target, labels, then, now)
    }
    by_slice = {
        one: difference(was_right[own], is_right[own], groups[own])
        for one, mask in slices.items()
        if (own := mask[rows]).any()
    }

    def shown(title: str, among: np.ndarray) -> list[Exhibit]:
        strips = (
            Strip(
                [
                    Tile(
                        int(rows[n]),
                        f"{labels[n] or 'none'}: was {then[n] or 'none'}, now {now[n] or 'none'}",
                    )
                ]
            )
            for n in np.flatnonzero(among)
        )
        return [gallery(title, strips, int(among.sum()))] if among.any() else []

    summary, findings = _summary(whole), []
    broken = was_right & ~is_right
    if is_worse := whole.high < 0 and -whole.change >= drop:
        findings.append(
            Finding(
                Status.FAILED,
                "worse",
                summary,
                FIX,
                cost=-whole.change,
                headline="it is worse than the old model",
            )
        )
    elif whole.high >= 0 and whole.low <= -WIDE:
        message = (
            f"These images are too few to rule out a drop of {-100 * whole.low:.0f} points. "
            f"{summary}"
        )
        status = Status.WARNED if whole.change <= -WIDE else Status.NOTED
        findings.append(Finding(status, "inconclusive", message, "Hold out more images."))
    if worse := _surely_worse(by_class, class_drop, CLASSES_P_VALUE):
        fell = f"Recall fell for {_falls(worse)}."
        if is_worse:
            findings[0].message += f" {fell}"
        else:
            headline = f"it is worse than the old model on {wording.listing(worse, 2)}"
            findings.append(
                Finding(
                    Status.FAILED,
                    "worse-classes",
                    fell,
                    FIX,
                    subjects=list(worse),
                    headline=headline,
                )
            )
    elif not is_worse and (weaker := _surely_worse(by_slice, class_drop, SLICES_P_VALUE)):
        findings.append(
            Finding(Status.WARNED, "worse-slices", f"Accuracy fell on {_falls(weaker)}.", FIX)
        )
    exhibits = [
        _table("Recall by class", "Class", by_class),
        *[_table("Accuracy by slice", "Slice", by_slice)] * bool(by_slice),
    ]
    lost = shown("What broke", broken)
    if failure := next((one for one in findings if one.status is Status.FAILED), None):
        failure.samples, failure.exhibits = [new.paths[row] for row in rows[broken]], lost
    shared = len({new.hashes[row] for row in rows})
    if shared < len(before) or len(rows) < len(new.rows):
        summary += (
            " It covers only what both scored, in the classes that both know: the old one scored "
            f"{len(before):,} images and the new one {len(new.rows):,}."
        )
    return Outcome(
        summary,
        {
            "difference": whole.change,
            "low": whole.low,
            "high": whole.high,
            "fixed": whole.fixed,
            "broken": whole.broken,
            "images": whole.images,
        },
        findings,
        exhibits + lost + shown("What was fixed", is_right & ~was_right),
        criteria=[
            Criterion(
                name,
                required,
                _points(whole) + f"; worse on {wording.listing(worse, 2)}" * bool(worse),
                not failure,
            )
        ],
    )


def _by_class(
    target: TargetSummary, labels: np.ndarray, *predictions: np.ndarray
) -> Iterator[tuple]:
    """Each class, its images, and whether each model gives them that class."""
    if not target.multilabel:
        hits = [one == labels for one in predictions]
        yield from ((name, labels == name, *hits) for name in sorted(set(labels)))
        return
    parsed = [[set(target.parse(text)) for text in one] for one in (labels, *predictions)]
    for name in target.classes:
        own, *hits = (np.array([name in names for names in one]) for one in parsed)
        if own.any():
            yield name, own, *hits


def _surely_worse(
    found: dict[str, Difference], drop: float, p_value: float
) -> dict[str, Difference]:
    ranked = sorted(found.items(), key=lambda pair: pair[1].change)
    return {
        name: one
        for name, one in ranked
        if -one.change >= drop and one.p_worse <= p_value / len(found)
    }


def _falls(found: dict[str, Difference]) -> str:
    return wording.listing(
        f"{name} (from {one.old:.0%} to {one.new:.0%} of {one.images:,})"
        for name, one in found.items()
    )


def _points(one: Difference) -> str:
    return f"{100 * one.change:+.1f} points (95% CI {100 * one.low:+.1f} to {100 * one.high:+.1f})"


def conclusion(low: float, high: float) -> str:
    return (
        "The new model is better"
        if low > 0
        else "The new model is worse"
        if high < 0
        else "The two models tie"
    )


def _summary(one: Difference) -> str:
    grouped = f" in {one.groups:,} groups" * (one.groups < one.images)
    return (
        f"{conclusion(one.low, one.high)}: accuracy went from {one.old:.1%} to {one.new:.1%} on "
        f"{wording.count(one.images, 'image')}{grouped}, by {_points(one)}. It fixed {one.fixed:,} "
        f"and broke {one.broken:,}."
    )


def _table(title: str, kind: str, found: dict[str, Difference]) -> Table:
    ranked = sorted(found.items(), key=lambda pair: pair[1].change)
    lines = [
        (name, one.images, f"{one.old:.0%}", f"{one.new:.0%}", _points(one)) for name, one in ranked
    ]
    return Table(
        f"{title}, the largest fall first", (kind, "Images", "Old", "New", "Change"), lines
    )
