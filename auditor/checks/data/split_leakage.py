from collections import defaultdict
from itertools import combinations

import numpy as np

from auditor import wording
from auditor.checks.galleries import gallery, tile
from auditor.errors import Unavailable
from auditor.evidence.data.leakage import Leak, Leaks
from auditor.evidence.data.leakage_cost import AccuracyCost
from auditor.evidence.duplicates.copies import Copies
from auditor.evidence.duplicates.groups import group_partition
from auditor.evidence.groups.hidden import HiddenGroups
from auditor.evidence.images.scan import Scan
from auditor.exhibits import Bars, Exhibit, Strip, Table
from auditor.inputs.samples import SPLITS, Samples
from auditor.results import Finding, Outcome, Remedy, Share, Status

SLIGHT_SHARE = 0.005  # So few leaks cannot add more than this to any model's score.
LISTED = 40  # Lines in the table of leaks by class.


def check(
    samples: Samples,
    scan: Scan,
    copies: Copies,
    leaks: Leaks,
    leakage_costs: dict[str, AccuracyCost],
    hidden_groups: HiddenGroups | None = None,
    *,
    scene_share: Share = 0.02,
) -> Outcome:
    """Is there data leakage: are val or test images, or their groups, also in train?

    Why it matters: a model memorises its training images, so a duplicate in val or test raises the
    score without telling you anything about new images.

    How it is measured: duplicates and near-duplicates are found as in data/duplicates, with each
    pair of splits searched separately. A certain duplicate of a training image fails, and so does a
    group of `--group-column` that is in two splits. A possible duplicate warns, as does an image
    that is in both val and test. Held-out images that only seem to show the same scene as a
    training image warn when they reach `scene_share` of the held-out images. Images without a group
    warn, and fail if a labelled split has no groups at all. To measure how much the leak inflates
    accuracy, a linear probe is trained on all of train (`accuracy_with`), then without the leaked
    images (`accuracy_without`), and as a control without as many random images. Each is scored on
    the whole held-out set. This is not measured beyond 50,000 training images, where the probe
    trains on a sample.

    When it is wrong: similar images may be different objects that look alike, so review the pairs.
    The inflation is measured for the probe; a fine-tuned network memorises more, so a leak usually
    inflates its score more.

    How to fix it: remove the training image of each pair, which keeps test scores comparable.
    """
    held_out = scan.readable & (samples.splits != "train")

    def share(rows: np.ndarray) -> str:
        return _shares(samples, rows, held_out)

    def count_within(leak: Leak, partition: np.ndarray) -> int:
        return int((partition[leak.rows] == partition[leak.partners]).sum())

    def finding(status: Status, kind: str, message: str, fix: str, after: str = "") -> Finding:
        leak, scores = getattr(leaks, kind), leakage_costs.get(kind)
        exhibits, cost = [_pairs(samples, copies, leak), _per_class(samples, leak, held_out)], None
        if scores and scores.dropped:  # A leak from val to test drops nothing from train.
            message += f" {_cost_sentence(scores)}"
            if cost := _inflation(scores):
                exhibits.append(_cost_chart(scores))
        message = f"{message} {after}".rstrip()
        # A group may have thousands of training images, none of which is at fault by itself.
        others = np.setdiff1d(
            leak.partners if kind in ("groups", "scenes") else leak.sources, leak.rows
        )
        found = Finding(
            status, kind, message, fix, rows=[*leak.rows, *others], cost=cost, exhibits=exhibits
        )
        found.partners = [samples.paths[row] for row in others]
        found.groups = _together(copies, leak, others) if kind != "groups" else ()
        found.remedy = Remedy.AUDIT_FIX if status is Status.FAILED else Remedy.MANUAL
        return found

    findings = []
    if leaked := len(leaks.pictures.rows):
        identical = count_within(leaks.pictures, copies.identical)
        message = (
            f"{share(leaks.pictures.rows)} {wording.are(leaked)} also in train: "
            f"{wording.count(identical, 'exact duplicate')} and "
            f"{wording.count(leaked - identical, 'near-duplicate')}."
        )
        fix = (
            f"Remove the {wording.count(len(leaks.pictures.sources), 'copy', 'copies')} from "
            "train, which keeps the held-out scores comparable."
        )
        gaps = _gaps(samples, leaks.pictures, scan.readable)
        findings.append(finding(Status.FAILED, "pictures", message, fix, gaps))
        findings[-1].is_slight = findings[-1].cost == 0 and leaked <= max(
            1, SLIGHT_SHARE * held_out.sum()
        )
    if len(leaks.groups.rows):
        fix = f"Keep each {samples.group_name} in a single split, as `audit fix` does."
        findings.append(finding(Status.FAILED, "groups", _groups(samples, leaks, held_out), fix))
    if ungrouped := _ungrouped(samples, scan.readable):
        findings.append(ungrouped)
    possible = count_within(leaks.scenes, copies.possible)
    if size := len(leaks.scenes.rows):
        kinds = {
            "may be a near-duplicate or a frame from the same camera": possible,
            "may show the same scene or object": size - possible,
        }
        message = (
            f"{share(leaks.scenes.rows)} {wording.have(size)} a very similar image in train: "
            f"{wording.listing(f'{count:,} {kind}' for kind, count in kinds.items() if count)}."
        )
        fix = (
            "Review the pairs. Where both show the same thing, keep them in one split; "
            "different objects that look alike do no harm."
        )
        status = Status.WARNED if possible or size >= scene_share * held_out.sum() else Status.NOTED
        grouped = [
            row for one in (hidden_groups.found if hidden_groups else ()) for row in one.rows
        ]
        if not possible and np.isin(leaks.scenes.rows, grouped).mean() > 0.5:
            status, fix = Status.NOTED, "See data/hidden-groups, which has these and more."
        findings.append(finding(status, "scenes", message, fix))
    if size := len(leaks.val_to_test.rows):
        rows = leaks.val_to_test.rows
        certain = int((copies.copy_among(samples.splits == "val")[rows] >= 0).sum())
        if certain == size:
            message = (
                f"{share(rows)} {wording.are(size)} also in val, so choosing a model on val "
                "inflates its test score."
            )
            fix = "Remove them from val."
        else:
            message = (
                f"{share(rows)} may also be in val: {wording.count(certain, 'certain duplicate')} "
                f"and {size - certain:,} possible. With duplicates there, choosing a model on val "
                "inflates its test score."
            )
            fix = "Review the pairs, and remove any true duplicates from val."
        findings.append(finding(Status.WARNED, "val_to_test", message, fix))
        findings[-1].remedy = Remedy.AUDIT_FIX if certain == size else Remedy.MANUAL

    metrics: dict[str, float] = {"leaked": leaked, "leaked_share": leaked / held_out.sum()}
    metrics["possible_copies"] = possible
    main_leak = "pictures" if leaked or not len(leaks.groups.rows) else "groups"
    if scores := leakage_costs.get(main_leak):
        metrics["accuracy_with"] = scores.shipped
        metrics["accuracy_without"] = scores.without
        metrics["accuracy_control"] = scores.control
    summary = _summary(samples, leaks, int(held_out.sum()))
    if ungrouped:
        summary += f" Images without a {samples.group_name} were not checked for shared groups."
    if samples.drawn_from:
        if all(finding.status is Status.NOTED for finding in findings):
            raise Unavailable("A sample cannot rule out leaks; audit without --sample.")
        summary += " A sample shows a leak only if it holds both images, so there may be far more."
    unchecked = f"leaks by {samples.group_name}" if ungrouped else ""
    return Outcome(summary + copies.search_note, metrics, findings, unchecked=unchecked)


def _together(copies: Copies, leak: Leak, others: np.ndarray) -> list[list[int]]:
    """The held-out images that share a partner, then that partner and its copies."""
    groups, earlier = defaultdict(list), defaultdict(list)
    for row, partner in zip(leak.rows.tolist(), leak.partners.tolist(), strict=True):
        groups[copies.picture[partner]].append(row)
    for row in others.tolist():
        earlier[copies.picture[row]].append(row)
    return [rows + earlier[picture] for picture, rows in groups.items()]


def _shares(samples: Samples, rows: np.ndarray, among: np.ndarray) -> str:
    parts = []
    for split in SPLITS:
        if hit := int((samples.splits[rows] == split).sum()):
            size = int((among & (samples.splits == split)).sum())
            parts.append(f"{hit:,} of {size:,} {split} images ({wording.percent(hit / size)})")
    return wording.listing(parts)


def _summary(samples: Samples, leaks: Leaks, held_out: int) -> str:
    copied = len(leaks.pictures.rows)
    others = {
        f"a {samples.group_name} that is in another split": len(leaks.groups.rows),
        "a very similar image in train": len(leaks.scenes.rows),
        "a certain or possible duplicate in val": len(leaks.val_to_test.rows),
    }
    if not any(others.values()):
        return f"{copied:,} of {held_out:,} held-out images {wording.are(copied)} also in train."
    counts = {"a duplicate in train": copied, **others}
    found = (f"{count:,} {wording.have(count)} {what}" for what, count in counts.items() if count)
    return f"Of {held_out:,} held-out images, {wording.listing(found)}."


def _groups(samples: Samples, leaks: Leaks, held_out: np.ndarray) -> str:
    """Gives only counts, since a group's name may identify a patient."""
    sentences, group = [], group_partition(samples)
    for split in ("train", "val"):
        if len(rows := leaks.groups.rows[samples.splits[leaks.groups.partners] == split]):
            sentences.append(
                f"{_shares(samples, rows, held_out)} {wording.have(len(rows))} a "
                f"{samples.group_name} that is also in {split} "
                f"({wording.count(len(np.unique(group[rows])), 'group')})."
            )
    return " ".join(sentences)


def _ungrouped(samples: Samples, readable: np.ndarray) -> Finding | None:
    """The images whose cell in the group column is empty."""
    if samples.groups is None:
        return None
    blank = readable & np.array([not group for group in samples.groups])
    labelled = readable & np.any([target.labelled for target in samples.targets], axis=0)
    whole_split_blank = False
    for split in SPLITS:
        here = readable & (samples.splits == split)
        if labelled[here].any():
            whole_split_blank |= bool(blank[here].all())
            blank &= labelled | ~here
    if not len(rows := np.flatnonzero(blank)):
        return None
    return Finding(
        Status.FAILED if whole_split_blank else Status.WARNED,
        "missing-groups",
        f"{_shares(samples, rows, readable)} {wording.have(len(rows))} no {samples.group_name}, so "
        f"the same {samples.group_name} may be in two splits unnoticed, and inflate the score.",
        f"Fill in the {samples.group_name} column for every image, in each split's label table.",
        rows=rows,
    )


def _inflation(scores: AccuracyCost) -> float:
    """The accuracy that the leaked images add, beyond what as many random images do."""
    return max(0.0, min(scores.shipped, scores.control) - scores.without)


def _cost_sentence(scores: AccuracyCost) -> str:
    measured = (
        f"scores {scores.shipped:.1%} {scores.where}, and {scores.without:.1%} once the matching "
        "images are removed from train"
    )
    control = f" ({scores.control:.1%} if as many random images are removed instead)"
    if _inflation(scores):
        return f"A linear probe {measured}{control}."
    if is_fewer := scores.shipped > scores.without:  # Only the control shows that it is no gain.
        measured += control
    return (
        f"A linear probe gains {'no more' if is_fewer else 'nothing'} from this "
        f"overlap{' than from other images' * is_fewer}: it {measured}. A fine-tuned network "
        "memorises more, so its score may still be inflated."
    )


def _cost_chart(scores: AccuracyCost) -> Bars:
    accuracies = {
        "all of train": scores.shipped,
        f"without {wording.count(scores.dropped, 'random image')}": scores.control,
        f"without the {wording.count(scores.dropped, 'leaked image')}": scores.without,
    }
    title = f"Linear probe accuracy {scores.where}, by training set"
    return Bars(title, list(accuracies), {"accuracy": list(accuracies.values())}, percent=True)


def _gaps(samples: Samples, leak: Leak, readable: np.ndarray) -> str:
    """Names the classes that a split would lose entirely without the leaked images."""
    target, sentences = samples.targets[0], []
    clean = ~np.isin(np.arange(len(samples)), np.concatenate([leak.rows, leak.sources]))
    for split in ("val", "test", "train"):
        rows = readable & (samples.splits == split)
        gone = (target.counts(rows) > 0) & (target.counts(rows & clean) == 0)
        if gone.any():
            names = wording.listing(target.classes[k] for k in np.flatnonzero(gone))
            sentences.append(f"Without the duplicates, {split} has no images of {names} left.")
    return " ".join(sentences)


def _pairs(samples: Samples, copies: Copies, leak: Leak) -> Exhibit:
    def shown(row: int, partner: int) -> Strip:
        tiers = {
            "exact duplicate": copies.identical[row] == copies.identical[partner],
            "near-duplicate": copies.copy_among(np.arange(len(samples)) == partner)[row] >= 0,
            "possible duplicate": copies.possible[row] == copies.possible[partner],
        }
        caption = next((name for name, holds in tiers.items() if holds), "")
        return Strip([tile(samples, row, suspect=True), tile(samples, partner)], caption)

    strips = map(shown, leak.rows, leak.partners)
    return gallery("Held-out images beside their matches", strips, len(leak.rows))


def _per_class(samples: Samples, leak: Leak, held_out: np.ndarray) -> Exhibit:
    target, lines = samples.targets[0], []
    for earlier, split in combinations(SPLITS, 2):
        between = (samples.splits[leak.partners] == earlier) & (samples.splits[leak.rows] == split)
        hit = target.counts(leak.rows[between])
        size = target.counts(held_out & (samples.splits == split))
        pair = f"{earlier} and {split}"
        lines += [(target.classes[k], pair, int(hit[k]), int(size[k])) for k in np.flatnonzero(hit)]
    lines.sort(key=lambda line: -line[2])
    title = "Leaks by class and splits" + (f", the largest {LISTED}" if len(lines) > LISTED else "")
    return Table(title, ("Class", "Splits", "Leaked", "Out of"), lines[:LISTED])
