from collections.abc import Iterator

import numpy as np

from auditor import wording
from auditor.checks.galleries import MOST_TILES, gallery, strip, tile
from auditor.compute.partitions import members
from auditor.errors import Unavailable
from auditor.evidence.duplicates.copies import Copies
from auditor.evidence.images.scan import Scan
from auditor.exhibits import Strip
from auditor.inputs.samples import SPLITS, Samples
from auditor.results import Finding, Outcome, Remedy, Share, Status

LEAST_CONFLICTS_TO_FAIL = 20  # Images, so that a few conflicts do not fail a small dataset.


def check(
    samples: Samples,
    scan: Scan,
    copies: Copies,
    *,
    warn_share: Share = 0.005,
    fail_conflict_share: Share = 0.05,
    scene_share: Share = 0.05,
) -> Outcome:
    """Which images are duplicates or near-duplicates, and do their labels conflict?

    Why it matters: an image with two different labels teaches the model a contradiction. Other
    duplicates give some images extra weight in the loss, and cause data leakage as soon as the data
    is split at random.

    How it is measured: exact duplicates have equal bytes or equal pixels. Near-duplicates are found
    by aligning similar images and comparing their pixels, which catches resized, recompressed,
    recoloured, flipped and rotated copies, and crops that keep over half of each side. A duplicate
    is certain if the two images differ only by noise, and match far better than this dataset's
    images with different labels do. A pair with a local difference, such as a crack or different
    text, is at most a possible duplicate: it never fails, and `audit fix` removes neither image.
    Conflicting labels warn, and fail when certain duplicates with conflicting labels make up
    `fail_conflict_share` of the images (and at least 20). Extra copies within a split, certain and
    possible together, warn when they reach `warn_share` of the images. If the data has no splits,
    different shots of the same scene warn when they reach `scene_share`. Duplicates across splits
    are reported by data/split-leakage.

    When it is wrong: possible duplicates may be different objects that look alike, so review them.
    Video frames of a still scene that differ only by noise count as one image. Near-duplicates can
    be missed in images under about 32 px, or where brightening has clipped much of the image.

    How to fix it: choose the right label for each conflict, and keep all copies of an image in one
    split.
    """
    groups = members(copies.picture, scan.readable)
    column = np.full(len(samples), np.nan)
    for number, rows in enumerate(groups, 1):
        column[rows] = number
    conflicts = [rows for rows in groups if _disagree(samples, rows)]
    agreed = scan.readable & ~np.isin(copies.picture, [rows[0] for rows in conflicts])
    repeats = [
        rows for s in SPLITS for rows in members(copies.picture, agreed & (samples.splits == s))
    ]
    surplus, total = sum(len(rows) - 1 for rows in repeats), int(scan.readable.sum())

    similar = _possible_groups(samples, scan, copies)
    possible = sum(len(np.unique(copies.picture[rows])) - 1 for rows in similar)
    many = surplus + possible >= warn_share * total

    findings = []
    if conflicts:
        limit = max(LEAST_CONFLICTS_TO_FAIL, fail_conflict_share * total)
        fails = sum(map(len, conflicts)) >= limit
        findings.append(_conflicts(samples, copies, conflicts, fails))
    if repeats:
        findings.append(_repeats(samples, copies, repeats, total, many))
    if similar:
        findings.append(_possible_copies(samples, copies, similar, many))
    if not samples.has_splits:
        findings.extend(_scenes(samples, scan, copies, scene_share))
    if samples.drawn_from and not findings:
        raise Unavailable("A sample cannot rule out duplicates; audit without --sample.")
    summary = _summary(samples, groups, bool(conflicts or repeats), possible)
    metrics = {"groups": len(groups), "surplus_copies": surplus, "conflicts": len(conflicts)}
    metrics["possible_copies"] = possible
    return Outcome(
        summary + copies.search_note, metrics, findings, columns={"duplicate_group": column}
    )


def _summary(samples: Samples, groups: list[np.ndarray], reported: bool, possible: int) -> str:
    """`reported` says whether any of the groups has a finding here, rather than only as a leak."""
    across = sum(len(set(samples.splits[rows])) > 1 for rows in groups)
    if reported:
        files = sum(map(len, groups))
        summary = (
            f"{wording.count(len(groups), 'image')} {wording.have(len(groups))} duplicates "
            f"({files:,} files in all)."
        )
    else:
        certain, where = "certain " if possible else "", " within a split" if across else ""
        summary = f"There are no {certain}duplicates{where}."
    if possible:
        summary += f" {wording.count(possible, 'image')} may be a near-duplicate of another."
    if across:
        summary += (
            f" {wording.count(across, 'image')} {wording.are(across)} in more than one split; see "
            "data/split-leakage."
        )
    return summary


def _labels(samples: Samples, row: int) -> str:
    return ", ".join(target.text(row) for target in samples.targets)


def _disagree(samples: Samples, rows: np.ndarray) -> bool:
    return any(
        len(np.unique(t.labels[rows[t.labelled[rows]]], axis=0)) > 1 for t in samples.targets
    )


def _caption(copies: Copies, rows: np.ndarray) -> str:
    same = (copies.identical[rows] == copies.identical[rows[0]]).all()
    return f"{len(rows):,} {'exact duplicates' if same else 'near-duplicates'}"


def _each_label_first(samples: Samples, rows: np.ndarray) -> list[int]:
    one_per_label = {_labels(samples, row): row for row in rows[::-1]}.values()
    return list(dict.fromkeys(map(int, [*sorted(one_per_label), *rows])))


def _conflicts(samples: Samples, copies: Copies, groups: list[np.ndarray], fails: bool) -> Finding:
    def shown(rows: np.ndarray) -> Strip:
        return strip(samples, _each_label_first(samples, rows), _caption(copies, rows), True)

    first = wording.listing(sorted({_labels(samples, row) for row in groups[0]} - {""}))
    return Finding(
        Status.FAILED if fails else Status.WARNED,
        "conflicting-labels",
        f"{wording.count(len(groups), 'image')} {wording.have(len(groups))} duplicates with "
        f"conflicting labels{':' if len(groups) == 1 else '; the first is labelled'} {first}. The "
        "model is taught both, and is marked wrong on one copy whatever it predicts.",
        "Decide which label is right, and remove the other copies.",
        rows=np.concatenate(groups),
        groups=[_each_label_first(samples, rows) for rows in groups],
        outlasts_keeping=True,
        exhibits=[gallery("Duplicates with conflicting labels", map(shown, groups), len(groups))],
    )


def _repeats(
    samples: Samples, copies: Copies, groups: list[np.ndarray], total: int, many: bool
) -> Finding:
    def shown(rows: np.ndarray) -> Strip:
        tiles = [tile(samples, row, suspect=n > 0) for n, row in enumerate(rows[:MOST_TILES])]
        return Strip(tiles, _caption(copies, rows))

    groups = sorted(groups, key=len, reverse=True)
    surplus = sum(len(rows) - 1 for rows in groups)
    identical = sum(len(rows) - len(np.unique(copies.identical[rows])) for rows in groups)
    harm = "Repeated images count more than the rest, in the loss and in scores."
    return Finding(
        Status.WARNED if many else Status.NOTED,
        "repeats",
        f"{wording.count(surplus, 'image')} ({wording.percent(surplus / total)}) "
        f"{'is a copy' if surplus == 1 else 'are copies'} of another image"
        f"{' in the same split' if samples.has_splits else ''}: "
        f"{wording.count(identical, 'exact duplicate')} and "
        f"{wording.count(surplus - identical, 'near-duplicate')}. "
        + (harm if samples.has_splits else "A random split would leak them into val and test."),
        "Remove any exact duplicates, and keep near-duplicates in their original's split.",
        rows=np.concatenate(groups),
        groups=[rows.tolist() for rows in groups],
        exhibits=[gallery("Duplicates side by side", map(shown, groups), len(groups))],
        remedy=Remedy.AUDIT_FIX if identical or not samples.has_splits else Remedy.MANUAL,
    )


def _possible_groups(samples: Samples, scan: Scan, copies: Copies) -> list[np.ndarray]:
    """Groups of possible duplicates: across splits if their labels conflict, else per split."""
    conflicting = [r for r in members(copies.possible, scan.readable) if _disagree(samples, r)]
    agreed = scan.readable & ~np.isin(copies.possible, [copies.possible[r[0]] for r in conflicting])
    repeats = (r for s in SPLITS for r in members(copies.possible, agreed & (samples.splits == s)))
    return [rows for rows in (*conflicting, *repeats) if np.ptp(copies.picture[rows])]


def _possible_copies(
    samples: Samples, copies: Copies, groups: list[np.ndarray], many: bool
) -> Finding:
    def shown(rows: np.ndarray) -> Strip:
        unique = rows[np.unique(copies.picture[rows], return_index=True)[1]]
        return strip(samples, _each_label_first(samples, unique), f"{len(rows):,} similar images")

    rows, conflicting = np.concatenate(groups), sum(_disagree(samples, rows) for rows in groups)
    harm = "Duplicates get extra weight in the loss, and leak into val and test in a random split."
    if conflicting:
        harm = (
            f"{wording.count(conflicting, 'group')} {wording.have(conflicting)} conflicting "
            "labels, which teaches the model a contradiction unless the small difference is what "
            "decides the label."
        )
    return Finding(
        Status.WARNED if conflicting or many else Status.NOTED,
        "look-alikes",
        f"{len(rows):,} images form {wording.count(len(groups), 'group')} of possible "
        f"near-duplicates: edited copies, or different objects that look alike. {harm}",
        "Review them. Where they show the same thing, give them one label and keep them in one "
        "split.",
        rows=rows,
        groups=[_each_label_first(samples, rows) for rows in groups],
        exhibits=[gallery("Possible near-duplicates", map(shown, groups), len(groups))],
    )


def _scenes(samples: Samples, scan: Scan, copies: Copies, warn_share: float) -> Iterator[Finding]:
    groups = members(copies.scene, scan.readable & (copies.possible == np.arange(len(samples))))
    if groups:
        groups.sort(key=len, reverse=True)
        rows = np.concatenate(groups)
        strips = (strip(samples, shots, f"{len(shots):,} shots") for shots in groups)
        yield Finding(
            Status.WARNED if len(rows) >= warn_share * scan.readable.sum() else Status.NOTED,
            "same-scene",
            f"{len(rows):,} images seem to show only "
            f"{wording.count(len(groups), 'scene or object', 'scenes or objects')}. They are not "
            "duplicates, but a random split would test the model on scenes that it trained on.",
            "Keep all shots of a scene in the same split.",
            rows=rows,
            exhibits=[gallery("Shots of the same scene", strips, len(groups))],
        )
