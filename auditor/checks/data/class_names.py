import shlex
from collections.abc import Iterator
from itertools import islice, product

import numpy as np
from scipy.stats import mannwhitneyu

from auditor import wording
from auditor.checks.galleries import gallery, strip
from auditor.evidence.data.class_shift import ClassRecall, swapped
from auditor.evidence.data.label_noise import LabelNoise
from auditor.exhibits import Exhibit
from auditor.inputs.class_names import near_words, placeholders, same_words
from auditor.inputs.samples import Samples, Target
from auditor.results import Finding, Outcome, Share, Status

LEAST_COMPARED, LEAST_MIXED = (
    5,
    15,
)  # Images of each class, to call two spellings, or two classes, one.
DISTINCT, SLIP = 0.95, 0.75  # The AUCs under which the same word, and a near one, name one class.
CLEAR = 0.9  # Two classes that are one must both stand out this well from the rest.


def check(
    samples: Samples,
    target: Target,
    class_shifts: list[ClassRecall],
    label_noise: LabelNoise | None = None,
    *,
    mixed: Share = 0.6,
) -> Outcome:
    """Is every class a real one, under one name, and the same in each split?

    Why it matters: a class such as "Not sure" teaches the model nothing, two names for one class
    cap its accuracy at half, and two classes that are swapped in val make a good model look bad.

    How it is measured: it warns of names that stand for no label, and of two names that differ only
    in case, spacing, a plural or one letter, or of which only one is in train, unless the views of
    data/label-noise tell their images apart. It warns of any two classes that those views tell
    apart with an AUC of at most `mixed`, though both stand out from the other classes. It also
    warns if a probe that is trained on train takes the held-out images of two or more classes for
    each other.

    When it is wrong: two classes may differ in a detail that frozen features miss.

    How to fix it: leave a class out with `--drop-classes`, merge two with `--rename-classes`, and
    then write the result with `audit fix`.
    """
    findings = [*_placeholders(samples, target), *_swapped(samples, class_shifts)]
    names, pairs = target.classes, _Pairs(label_noise if target.task.exclusive else None)
    spelled = [pair for pair in same_words(names) if (pairs.auc(*pair) or 0) < DISTINCT]
    spelled += [
        pair
        for pair in dict.fromkeys([*near_words(names), *_split_apart(samples, target)])
        if pair not in spelled and (pairs.auc(*pair) or 1) < SLIP
    ]
    alike = [pair for pair in pairs.confused(mixed) if pair not in spelled]
    for kind, found, fact in (
        ("spellings", spelled, "seem to be two names for one class"),
        ("mixed", alike, "cannot be told apart, though both differ clearly from the other classes"),
    ):
        if found:
            findings.append(_merging(samples, target, kind, found, fact))
    summary = f"The {wording.count(len(names), 'class', 'classes')} have distinct, real names."
    return Outcome(findings[0].message if findings else summary, findings=findings)


def _split_apart(samples: Samples, target: Target) -> list[tuple[int, int]]:
    """A class that only train has, with one that train lacks."""
    train, held_out = (
        target.counts((samples.splits == "train") == side) > 0 for side in (True, False)
    )
    pairs = product(
        np.flatnonzero(train & ~held_out).tolist(), np.flatnonzero(held_out & ~train).tolist()
    )
    return [(min(pair), max(pair)) for pair in islice(pairs, 400)]


def _rows(target: Target, k: int) -> np.ndarray:
    return np.flatnonzero(target.labelled & target.task.has(target.labels, np.array([k]))[:, 0])


def _shown(samples: Samples, target: Target, classes: list[int]) -> list[Exhibit]:
    strips = (strip(samples, _rows(target, k), target.classes[k]) for k in classes)
    return [gallery("Images of these classes", strips, len(classes))]


def _placeholders(samples: Samples, target: Target) -> Iterator[Finding]:
    if found := placeholders(target.classes):
        names = [target.classes[k] for k in found]
        rows = np.unique(np.concatenate([_rows(target, k) for k in found]))
        message = (
            f"{wording.listing(map(repr, names))} {'stands' if len(names) == 1 else 'stand'} for "
            f"a missing label, and not for a class ({wording.count(len(rows), 'image')})."
        )
        option = " ".join(f"--drop-classes {shlex.quote(name)}" for name in names)
        fix = f"Label those images, or leave them out with `{option}`."
        yield Finding(
            Status.WARNED,
            "placeholder",
            message,
            fix,
            rows=rows,
            exhibits=_shown(samples, target, found),
            subjects=names,
        )


def _swapped(samples: Samples, shifts: list[ClassRecall]) -> Iterator[Finding]:
    for split in ("val", "test"):
        if found := [one for one in swapped(shifts) if one.split == split]:
            facts = (f"{one.label} looks like train's {one.taken_for}" for one in found)
            message = (
                f"Classes are swapped between train and {split}: there, {wording.listing(facts)}."
            )
            strips = [
                strip(samples, rows, f"{one.label} in {where}")
                for one in found
                for where, rows in ((split, one.rows), ("train", one.train))
            ]
            lost = sum(len(one.rows) * (one.train_recall - one.recall) for one in found)
            yield Finding(
                Status.WARNED,
                f"swapped-in-{split}",
                message,
                "Look at the images, and rename the classes in the split that has them wrong.",
                rows=np.concatenate([one.rows for one in found]),
                cost=lost / (samples.splits == split).sum(),
                exhibits=[gallery(f"These classes in {split} and in train", strips)],
            )


def _merging(
    samples: Samples, target: Target, kind: str, pairs: list[tuple[int, int]], fact: str
) -> Finding:
    sizes = target.counts(target.labelled)
    ordered = [[target.classes[k] for k in sorted(pair, key=lambda k: sizes[k])] for pair in pairs]
    listed = "; ".join(f"{old!r} and {new!r}" for old, new in ordered[:4])
    option = " ".join(f"--rename-classes {shlex.quote(f'{old}={new}')}" for old, new in ordered[:4])
    more = f" So do {wording.count(len(pairs) - 4, 'more pair')}." * (len(pairs) > 4)
    return Finding(
        Status.WARNED,
        kind,
        f"{listed} {fact}.{more}",
        f"If they are one class, merge them with `{option}`.",
        exhibits=_shown(samples, target, [k for pair in pairs for k in pair]),
        subjects=sorted({name for pair in ordered for name in pair}),
    )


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
