from collections import Counter
from math import comb

from auditor import wording
from auditor.errors import Unavailable
from auditor.evidence.setup.loop import Loop, Phase, located
from auditor.results import Finding, Outcome, Share, Status

FEWEST_PAIRS = 10


def check(loop: Loop, *, torn_share: Share = 0.3) -> Outcome:
    """Does each image still have its own label?

    Why it matters: if paths are shuffled, sorted or filtered and their labels are not, the model
    trains on random labels without any error.

    How it is measured: real items are read from all over each dataset. Where folders are known to
    be classes, because the dataset names them or the other loader follows them, it fails if over
    `torn_share` of the pairs of images from one folder get different labels. It also fails if the
    model or the loss gets the same tensor for every batch.

    When it is wrong: you randomize labels on purpose, to study label noise.

    How to fix it: keep each path and its label in one tuple or one table row.
    """
    for name, phase in loop.phases.items():
        if phase.stale:
            taker = "model" if phase.stale == "images" else "loss"
            message = (
                f"The {taker} gets the same {phase.stale} for every batch of the {name} "
                f"loader{located(phase.where)}, so images and labels do not belong together."
            )
            fix = "Use the variables of this loop, and not those that an earlier one left."
            return Outcome(
                message, findings=[Finding(Status.FAILED, f"stale-in-{name}", message, fix)]
            )
    torn = {
        name: share for name, phase in loop.phases.items() if (share := _torn(phase)) is not None
    }
    folders = {name: {folder for folder, _ in loop.phases[name].filed} for name in torn}
    classes = {name for phase in loop.phases.values() for name in phase.stated_classes}
    classes = classes.union(*(folders[name] for name in torn if not torn[name]))
    judged = {name: share for name, share in torn.items() if folders[name] <= classes}
    if not judged:
        raise Unavailable(
            "The images do not come from class folders, by which to tell their labels."
        )
    findings = [
        Finding(
            Status.FAILED,
            f"apart-in-{name}",
            f"The {name} loader{located(loop.phases[name].where)} gives two images of one class "
            f"folder different labels {share:.0%} of the time, so labels have come apart from "
            "their images.",
            "Shuffle, sort and filter paths and labels together.",
            "import random\n\nsamples = list(zip(paths, labels))\nrandom.shuffle(samples)",
        )
        for name, share in judged.items()
        if share > torn_share
    ]
    read = sum(len(loop.phases[name].filed) for name in judged)
    summary = f"The labels of {wording.count(read, 'image')} were compared with their folders."
    return Outcome(summary, {"torn": max(judged.values())}, findings)


def _torn(phase: Phase) -> float | None:
    """The share of the pairs from one folder that have different labels."""
    sizes = Counter(folder for folder, _ in phase.filed)
    pairs = sum(comb(size, 2) for size in sizes.values())
    if len(sizes) < 2 or pairs < FEWEST_PAIRS:
        return None
    return 1 - sum(comb(size, 2) for size in Counter(phase.filed).values()) / pairs
