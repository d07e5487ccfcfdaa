from auditor import wording
from auditor.checks.galleries import gallery, strip
from auditor.evidence.model.slices import Slice
from auditor.inputs.samples import Samples
from auditor.results import Finding, Outcome, Share, Status


def check(
    samples: Samples, slices: list[Slice], *, p_value: Share = 0.02, drop: Share = 0.15
) -> Outcome:
    """On which slices of the data, such as dark images, does the model do much worse?

    Why it matters: a model with 95% accuracy overall may have 40% on night shots or on one
    hospital's scans, and production may hold many more of those.

    How it is measured: candidate slices come from image properties, table columns and embedding
    clusters, overall and within each class. The held-out images are split in two; each half picks
    its four worst slices, and the other half tests them. A slice is reported if it is significant
    at `p_value`, corrected for the number tested, and its accuracy is `drop` below that of the
    other images (of the same class, for a slice within a class).

    When it is wrong: a slice of fewer than about ten images is too small to confirm.

    How to fix it: collect more training images like those in the slice, or add augmentation that
    imitates them.
    """
    weak = [s for s in slices if s.p_value <= p_value and s.elsewhere - s.accuracy >= drop]
    findings: list[Finding] = []
    for one in weak:
        message = (
            f"Accuracy is {wording.percent(one.accuracy)} on {one.name}, against "
            f"{wording.percent(one.elsewhere)} on the rest. The slice has {len(one.rows):,} "
            f"images, and costs {100 * one.lost:.1f} points of overall accuracy."
        )
        exhibit = gallery(
            "Images from the slice, mistakes first", [strip(samples, one.rows, suspect=True)]
        )
        fix = "Collect more training images like these, or add augmentation that imitates them."
        kind = one.name.partition(" (")[0]
        kind += "+" * sum(other.kind.startswith(kind) for other in findings)  # Keeps it unique.
        findings.append(
            Finding(
                Status.WARNED, kind, message, fix, rows=one.rows, cost=one.lost, exhibits=[exhibit]
            )
        )
    risk = (
        f"Accuracy falls to {wording.percent(weak[0].accuracy)} on {weak[0].name}." if weak else ""
    )
    worst = "none is significantly worse than the rest"
    if lowest := min(weak, key=lambda one: one.accuracy, default=None):
        worst = f"{wording.percent(lowest.accuracy)} on {lowest.name}"
    summary = risk or "No slice of the data has significantly lower accuracy than the rest."
    return Outcome(
        summary, {"slices": len(weak)}, findings, risk=risk, facts={"Worst slice": worst}
    )
