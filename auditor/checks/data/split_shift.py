import numpy as np

from auditor import wording
from auditor.checks.galleries import gallery, strip
from auditor.evidence.data.class_shift import ClassRecall, dropped, swapped
from auditor.evidence.data.split_shift import SplitDifference
from auditor.evidence.groups.hidden import HiddenGroups
from auditor.evidence.images import properties
from auditor.evidence.images.scan import Scan
from auditor.inputs.samples import Samples
from auditor.results import Finding, Outcome, Share, Status

FIX = "If this is unintended, add such images to train. Keep each object or person in one split."


def check(
    samples: Samples,
    scan: Scan,
    split_differences: list[SplitDifference],
    class_recalls: dict[str, list[ClassRecall]],
    hidden_groups: HiddenGroups | None = None,
    *,
    p_value: Share = 0.005,
    separability: Share = 0.65,
    class_recall: Share = 0.5,
    class_drop: Share = 0.35,
) -> Outcome:
    """Is there a distribution shift between train and val or test?

    Why it matters: the held-out score then measures the gap between two data sources as much as it
    measures the model, and tuning on it can mislead.

    How it is measured: a kernel two-sample (MMD) permutation test on the embeddings, within each
    class and with one image per scene or group. It warns if the p-value is at most `p_value` and a
    classifier also tells the two splits apart with an AUC of at least `separability`, so that a
    trivial difference in a large dataset does not warn. It also warns about a class whose recall
    under a linear probe is at most `class_recall` in a held-out split, and at least `class_drop`
    lower than in train. The finding names what differs: brightness, colour, sharpness, size, shape
    or compression. Where the splits keep groups apart and only the content differs, a shift is
    expected, and is a note.

    When it is wrong: a test set that is meant to come from production should differ from train.

    How to fix it: add images from the held-out source to train. Do not mix splits that were made by
    patient or object.
    """

    found_groups = hidden_groups.found if hidden_groups else []
    is_by_group = bool(samples.groups) or (
        bool(found_groups) and not any(len(one.rows) for one in found_groups)
    )

    def finding(split: str, fact: str, rows: np.ndarray, train: np.ndarray) -> Finding:
        how = properties.contrast(scan.facts[train], scan.facts[rows])
        message = f"{fact} {how or 'Brightness, colour and size are similar; the content differs.'}"
        strips = [strip(samples, rows, f"In {split}", True), strip(samples, train, "In train")]
        exhibit = gallery(f"Images from {split} beside images from train", strips)
        return Finding(Status.WARNED, split, message, FIX, exhibits=[exhibit])

    findings, metrics = [], {}
    for found in split_differences:
        difference, split = found.difference, found.split
        metrics[f"p_value_{split}"] = difference.p_value
        metrics[f"separability_{split}"] = difference.separability
        here = [
            dropped([one for one in own if one.split == split], class_recall, class_drop)
            for own in class_recalls.values()
        ]
        renamed = {id(one) for own in here for one in swapped(own)}  # data/class-names has those.
        shifts = [one for own in here for one in own if id(one) not in renamed]
        if shifts:
            recalls = wording.listing(
                f"{wording.percent(shift.recall)} of {shift.label} in {split}, against "
                f"{wording.percent(shift.train_recall)} in train"
                for shift in shifts
            )
            fact = (
                f"A linear probe recognises {recalls}. These images may come from a different "
                "source, or follow a different labelling rule."
            )
            rows = np.concatenate([shift.rows for shift in shifts])
            train = np.concatenate([shift.train for shift in shifts])
            findings.append(finding(split, fact, rows, train))
            lost = sum(len(shift.rows) * (shift.train_recall - shift.recall) for shift in shifts)
            findings[-1].rows, findings[-1].cost = rows, lost / (samples.splits == split).sum()
        elif (
            not renamed
            and difference.p_value <= p_value
            and difference.separability >= separability
        ):
            fact = (
                f"The {split} images show a distribution shift: a classifier tells them from "
                f"train with an AUC of {difference.separability:.2f} (chance is 0.5)."
            )
            most_shifted = found.held_out[np.argsort(-difference.foreign)]
            findings.append(finding(split, fact, most_shifted, found.train))
            if is_by_group and not properties.contrast(
                scan.facts[found.train], scan.facts[most_shifted]
            ):
                findings[-1].status = Status.NOTED
                findings[-1].message += " That is to be expected, as the splits keep groups apart."
    summary = " ".join(
        f"Train against {found.split}: AUC {found.difference.separability:.2f} (chance is 0.5), "
        f"p = {found.difference.p_value:.2g}, on {len(found.train):,} and {len(found.held_out):,} "
        "images."
        for found in split_differences
    )
    return Outcome(summary, metrics, findings)
