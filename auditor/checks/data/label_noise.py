import numpy as np

from auditor import words
from auditor.checks.galleries import gallery, most_alike, tile
from auditor.evidence.features import Features
from auditor.evidence.label_audit import LabelAudit
from auditor.evidence.linear import hits
from auditor.exhibits import Strip
from auditor.inputs.samples import Row, Samples, Target
from auditor.results import Finding, Outcome, Status


def check(
    samples: Samples,
    target: Target,
    label_audit: LabelAudit,
    features: Features,
    *,
    probability: float = 0.5,
) -> Outcome:
    """Which labels are probably wrong, and what should they be?

    Why it matters: wrong training labels cost accuracy, and wrong held-out labels hide it.

    How it is measured: a probe judges each image without having seen it, its copies or its group.
    An image is flagged when cleanlab's confident learning disputes its label and the probability
    of an error reaches `probability`.

    When it is wrong: an unusual image with a right label looks like an error.

    How to fix it: look at the suspects, most certain first, and relabel those that are wrong.
    """
    opinion, wrong = label_audit.opinion, label_audit.wrong
    flagged = np.flatnonzero(wrong >= np.where(label_audit.disputed, 0.5, 1) * probability)
    flagged = flagged[np.argsort(-wrong[flagged])]
    chance, suggested = np.full(len(samples), np.nan), np.full(len(samples), "", object)
    chance[opinion.rows] = wrong
    better = label_audit.suggested
    suggested[opinion.rows[flagged]] = ["|".join(target.decode(better[n])) for n in flagged]

    def shown(n: Row) -> Strip:
        row = opinion.rows[n]
        tiles = [tile(samples, row, suspect=True, caption=f"labelled {target.text(row)}")]
        for label in (better[n], opinion.labels[n]):
            sound = opinion.rows[hits(opinion.labels, label) & opinion.right]
            alike = most_alike(features.vectors, row, sound)
            tiles += [tile(samples, other, caption=target.text(other)) for other in alike]
        return Strip(tiles, f"Probably {suggested[row] or 'none'} ({words.percent(wrong[n])})")

    findings = []
    if len(flagged):
        findings.append(
            Finding(
                Status.WARNED,
                "suspects",
                f"{words.count(len(flagged), 'label')} of {len(wrong):,} {words.are(len(flagged))} "
                "probably wrong.",
                "Look at them, most certain first, and relabel those that are wrong.",
                rows=opinion.rows[flagged],
                exhibits=[
                    gallery("Suspects beside both classes", map(shown, flagged), len(flagged))
                ],
            )
        )
    summary = f"{len(flagged):,} of {words.count(len(wrong), 'label')} look wrong."
    if label_audit.unassessed:
        summary += f" Too few images to judge: {words.listing(label_audit.unassessed)}."
    columns = {"label_error_probability": chance, "suggested_label": suggested}
    return Outcome(summary, {"suspects": len(flagged)}, findings, columns=columns)
