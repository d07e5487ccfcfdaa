import numpy as np

from auditor.checks.galleries import gallery, strip
from auditor.evidence.split_differences import SplitDifference
from auditor.inputs.samples import Samples
from auditor.results import Finding, Outcome, Status


def check(
    samples: Samples,
    split_differences: list[SplitDifference],
    *,
    p_value: float = 0.005,
    separability: float = 0.65,
) -> Outcome:
    """Do val and test come from another source than train?

    Why it matters: the held-out score then measures the gap between two sources as much as the
    model, and tuning on it can mislead.

    How it is measured: a kernel permutation test on the embeddings, within each class and with one
    image per scene or group. It warns at `p_value`, and only if a classifier also tells the two
    sides apart with an AUC of `separability`, so that a trivial difference in a large set is quiet.

    When it is wrong: a test set that is meant to come from production should differ.

    How to fix it: add images from the held-out source to train, or split the pooled data again.
    """
    findings, metrics = [], {}
    for found in split_differences:
        difference = found.difference
        metrics[f"p_value_{found.split}"] = difference.p_value
        metrics[f"separability_{found.split}"] = difference.separability
        if difference.p_value <= p_value and difference.separability >= separability:
            typical = found.held_out[np.argsort(-difference.foreign)]
            strips = [
                strip(samples, typical, f"Most unlike train, in {found.split}", suspect=True),
                strip(samples, found.train, "Random training images"),
            ]
            message = (
                f"The {found.split} images look unlike those of train: a classifier tells them "
                f"apart with an AUC of {difference.separability:.2f} (0.5 is chance; "
                f"p = {difference.p_value:.2g}). The {found.split} score will measure that gap too."
            )
            fix = (
                "If that is not meant, add such images to train, or pool the data and split again."
            )
            exhibit = gallery("The two sides", strips)
            findings.append(Finding(Status.WARNED, found.split, message, fix, exhibits=[exhibit]))
    summary = "; ".join(
        f"train against {found.split}: AUC {found.difference.separability:.2f}, "
        f"p = {found.difference.p_value:.2g}"
        for found in split_differences
    )
    return Outcome(summary[0].upper() + summary[1:] + ".", metrics, findings)
