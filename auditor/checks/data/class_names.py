import shlex
from collections.abc import Iterator

import numpy as np

from auditor import wording
from auditor.checks.galleries import gallery, strip
from auditor.evidence.data.class_shift import ClassRecall, swapped
from auditor.evidence.data.same_classes import SameClasses
from auditor.exhibits import Exhibit
from auditor.inputs.class_names import placeholders
from auditor.inputs.samples import Samples, Target
from auditor.results import Finding, Outcome, Share, Status


def check(
    samples: Samples,
    target: Target,
    class_shifts: list[ClassRecall],
    same_classes: SameClasses,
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
    for kind, found, fact in (
        ("spellings", same_classes.spelled, "seem to be two names for one class"),
        (
            "mixed",
            same_classes.mixed,
            "cannot be told apart, though both differ clearly from the other classes",
        ),
    ):
        if found:
            findings.append(_merging(samples, target, kind, found, fact))
    summary = (
        f"The {wording.count(len(target.classes), 'class', 'classes')} have distinct, real names."
    )
    return Outcome(findings[0].message if findings else summary, findings=findings)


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
