"""What became of each image between two reports, known by its content."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditor import wording
from auditor.checks.galleries import gallery
from auditor.compute.two_sample_test import differ
from auditor.errors import AuditError, NotApplicable, Unavailable
from auditor.exhibits import Exhibit, Strip, Table, Tile
from auditor.inputs.samples import SPLITS
from auditor.results import Finding, Outcome, Results, Status

KINDS = ("added", "removed", "relabelled", "moved")
LEAST, MOST = 10, 800  # Images on each side of the test for a shift.
P_VALUE, SEPARABLE = 0.01, 0.75


@dataclass(frozen=True)
class Changes:
    """The tables have `path`, `split`, `label` (of all targets) and the report's row as index."""

    old: Results
    new: Results
    added: pd.DataFrame
    removed: pd.DataFrame
    before: pd.DataFrame  # These two are the images that both have, in one order.
    after: pd.DataFrame

    def differ_in(self, column: str) -> np.ndarray:
        return np.asarray(self.before[column].to_numpy() != self.after[column].to_numpy())


def match(old: Results, new: Results) -> Changes:
    """Of several equal files, those that changed least are paired first."""
    shared = [t.name for t in new.dataset.targets if f"target:{t.name}" in old.samples]
    sides = [_table(report, shared) for report in (old, new)]
    left, pairs = [set(side.index) for side in sides], []
    for columns in (["path"], ["label", "split"], ["label"], ["split"], []):
        keys = [
            side.loc[sorted(rows), ["content_hash", *columns]].itertuples()
            for side, rows in zip(sides, left, strict=True)
        ]
        waiting = defaultdict(list)
        for row, *key in keys[0]:
            waiting[tuple(key)].append(row)
        pairs += [(waiting[tuple(key)].pop(), row) for row, *key in keys[1] if waiting[tuple(key)]]
        left = [rows - {pair[n] for pair in pairs} for n, rows in enumerate(left)]
    if not pairs:
        raise AuditError(
            f"The reports on {old.name} and {new.name} share no image, so they are of unrelated "
            "datasets, or every file was encoded anew; compare two versions of one dataset."
        )
    removed, added = (side.loc[sorted(rows)] for side, rows in zip(sides, left, strict=True))
    before, after = (side.loc[[pair[n] for pair in pairs]] for n, side in enumerate(sides))
    return Changes(old, new, added, removed, before, after)


def _table(report: Results, targets: list[str]) -> pd.DataFrame:
    table = report.samples[report.samples["content_hash"] != ""]
    names = [
        f"label{report.dataset.ending(t)}"
        for t in sorted(report.dataset.targets, key=lambda t: t.name)
        if t.name in targets
    ] or ["label"]
    labels = [", ".join(own) for own in zip(*(table[name] for name in names), strict=True)]
    return table[["path", "split", "content_hash"]].assign(
        label=pd.Series(labels, table.index, object)
    )


def what_changed(changes: Changes | None) -> Outcome:
    if changes is None:
        raise NotApplicable("A baseline does not list its images; give the old report itself.")
    before, after = changes.before, changes.after
    relabelled, moved = changes.differ_in("label"), changes.differ_in("split")
    counts = dict(
        zip(
            KINDS,
            (len(changes.added), len(changes.removed), int(relabelled.sum()), int(moved.sum())),
            strict=True,
        )
    )
    told = (
        wording.listing(f"{size:,} {kind}" for kind, size in counts.items() if size) or "no change"
    )
    sizes = (len(before) + len(side) for side in (changes.removed, changes.added))
    summary = "From {:,} to {:,} images: {}.".format(*sizes, told)
    if edited := len(set(changes.added["path"]) & set(changes.removed["path"])):
        summary += (
            f" {wording.count(edited, 'file')} kept the name and got new content, which counts as "
            "both added and removed."
        )
    findings = [*_held_out(changes, relabelled, moved), *_classes(changes)]

    def shown(title: str, rows: pd.DataFrame, captions: pd.Series) -> list[Exhibit]:
        strips = (
            Strip([Tile(int(row), text)]) for row, text in zip(rows.index, captions, strict=True)
        )
        return [gallery(title, strips, len(rows))] * bool(len(rows))

    def told_apart(column: str, mask: np.ndarray) -> pd.Series:
        return "was " + before[column][mask].to_numpy() + ", now " + after[column][mask]

    exhibits = [
        *[_by_class(changes, relabelled, moved)] * any(counts.values()),
        *shown("Added", changes.added, changes.added["split"] + ": " + changes.added["label"]),
        *shown("Relabelled", after[relabelled], told_apart("label", relabelled)),
        *shown("Moved to another split", after[moved], told_apart("split", moved)),
    ]
    if len(gone := changes.removed):
        exhibits.append(
            Table(
                "Removed",
                ("File", "Split", "Label"),
                gone[["path", "split", "label"]].to_numpy().tolist(),
            )
        )
    return Outcome(summary, counts, findings, exhibits, facts={"Data": summary}, leads=True)


def _tally(rows: pd.DataFrame) -> Counter:
    return Counter(zip(rows["split"], rows["label"], strict=True))


def _by_class(changes: Changes, relabelled: np.ndarray, moved: np.ndarray) -> Table:
    before, after = changes.before, changes.after
    was, now = _tally(before) + _tally(changes.removed), _tally(after) + _tally(changes.added)
    kinds = [_tally(changes.added), _tally(changes.removed)]
    kinds += [_tally(side[mask]) for mask in (relabelled, moved) for side in (after, before)]
    cells = sorted(
        set().union(*kinds),
        key=lambda cell: (-SPLITS.index(cell[0]), -abs(now[cell] - was[cell]), cell[1]),
    )
    lines = [
        (split, label or "no label", *(one[split, label] for one in (was, now, *kinds)))
        for split, label in cells
    ]
    columns = (
        "Split",
        "Class",
        "Before",
        "Now",
        "Added",
        "Removed",
        "Relabelled to",
        "Relabelled from",
        "Moved in",
        "Moved out",
    )
    return Table("Changes by split and class", columns, lines)


def _held_out(changes: Changes, relabelled: np.ndarray, moved: np.ndarray) -> list[Finding]:
    before, after, sentences, paths = changes.before, changes.after, [], []
    sizes = _tally(before) + _tally(changes.removed)
    for split in ("val", "test"):
        lost, gained, altered = (
            rows[rows["split"] == split]
            for rows in (
                pd.concat([changes.removed, before[moved]]),
                pd.concat([changes.added, after[moved]]),
                after[relabelled & ~moved],
            )
        )
        worst = sorted(_tally(lost).items(), key=lambda pair: -pair[1] / sizes[pair[0]])
        parts = [
            "lost "
            + wording.listing(
                (
                    f"{size:,} of its {sizes[cell]:,} {cell[1] or 'unlabelled'} images"
                    for cell, size in worst
                ),
                3,
            )
        ] * bool(worst)
        parts += [f"gained {wording.count(len(gained), 'image')}"] * bool(len(gained))
        parts += [f"had {wording.count(len(altered), 'label')} changed"] * bool(len(altered))
        sentences += [f"{split.capitalize()} {'; it '.join(parts)}."] * bool(parts)
        paths += [*lost["path"], *gained["path"], *altered["path"]]
    message = (
        "The held-out data changed, so the two reports' own scores do not compare. "
        f"{' '.join(sentences)}"
    )
    fix = (
        "Keep val and test fixed, or go by compare/model, which uses only the images that both "
        "scored."
    )
    return [
        Finding(
            Status.WARNED,
            "held-out-changed",
            message,
            fix,
            samples=list(dict.fromkeys(paths)),
            headline="the held-out data changed",
        )
    ] * bool(sentences)


def _classes(changes: Changes) -> list[Finding]:
    old, new = (set(report.dataset.classes) for report in (changes.old, changes.new))
    parts = [
        f"{word}: {wording.listing(sorted(names))}."
        for word, names in (("New", new - old), ("Gone", old - new))
        if names
    ]
    fix = "Retrain, and update the list of classes wherever the model is served."
    return [
        Finding(
            Status.NOTED,
            "classes",
            f"The classes changed. {' '.join(parts)}",
            fix,
            subjects=sorted(old ^ new),
        )
    ] * bool(parts)


def new_images(changes: Changes | None) -> Outcome:
    if changes is None or not len(changes.added):
        raise NotApplicable("No image is known to have been added.")
    table, sketch, rng = changes.new.samples, changes.new.sketch, np.random.default_rng(0)
    if sketch is None:
        raise Unavailable("The new report has no embeddings; audit again with the data/ checks.")
    scenes = table.get("scene_group", table.index.to_series())

    def sample(rows: pd.DataFrame, classes: pd.Series) -> pd.DataFrame:
        """One of each scene, in the classes that both sides have."""
        rows = rows[table["readable"][rows.index] & rows["label"].isin(classes)].sample(
            frac=1, random_state=0
        )
        return rows[~scenes[rows.index].duplicated()][:MOST]

    added, earlier = (
        sample(changes.added, changes.after["label"]),
        sample(changes.after, changes.added["label"]),
    )
    if min(len(added), len(earlier)) < LEAST:
        raise NotApplicable(
            f"This needs {LEAST} added and {LEAST} earlier images of the same classes."
        )
    strata = pd.factorize(np.concatenate([earlier["label"], added["label"]]))[0]
    found = differ(sketch[earlier.index] / 127, sketch[added.index] / 127, strata, rng)
    metrics = {"p_value": found.p_value, "separability": found.separability}
    if found.p_value > P_VALUE:
        return Outcome("The added images look like the earlier ones of their classes.", metrics)
    message = (
        "The added images differ from the earlier ones of their classes: a classifier tells them "
        f"apart with an AUC of {found.separability:.2f}, where 0.5 is chance."
    )
    strips = [
        Strip([Tile(int(row), label) for row, label in rows["label"][:8].items()], title)
        for title, rows in (
            ("Added, the most unlike first", added.iloc[np.argsort(-found.foreign)]),
            ("Earlier", earlier),
        )
    ]
    status = Status.WARNED if found.separability >= SEPARABLE else Status.NOTED
    fix = (
        "If production looks like them, hold some out too. If not, find out what changed at "
        "their source."
    )
    return Outcome(
        message,
        metrics,
        [
            Finding(
                status,
                "shift",
                message,
                fix,
                exhibits=[gallery("Added and earlier images", strips)],
            )
        ],
    )
