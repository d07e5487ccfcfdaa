from collections import Counter

import numpy as np

from auditor import wording
from auditor.checks import two_models
from auditor.constants import KEY_LENGTH
from auditor.evidence.duplicates.groups import Groups
from auditor.evidence.groups.hidden import HiddenGroups
from auditor.evidence.images.scan import Scan
from auditor.evidence.model.predictions import Trained
from auditor.inputs.samples import Samples, Target
from auditor.results import Finding, ModelRecord, Outcome, Share, Status, TargetSummary

LEAST_LOST, MOST_LOST = 5, 0.1  # Images of a class, and a share of all.


def check(
    as_stated: Trained,
    accepted_model: ModelRecord,
    samples: Samples,
    target: Target,
    scan: Scan,
    groups: Groups,
    hidden_groups: HiddenGroups | None = None,
    *,
    drop: Share = 0.005,
    class_drop: Share = 0.1,
) -> Outcome:
    """Is the model worse than the one that `audit accept` recorded?

    Why it matters: a minimum score lets a model decay down to it, and two accuracies alone do not
    tell a real drop from luck.

    How it is measured: on the held-out images that both models scored, known by their content and
    held to today's labels. The difference in accuracy is paired, and its 95% interval counts copies
    and groups as one. It fails if that interval is below zero and the drop is at least `drop`. It
    also fails if a class's recall falls by `class_drop`, beyond chance in a sign test that allows
    for the number of classes, or if the two share no image. A tie that leaves room for a drop of
    five points is called inconclusive. It warns if a tenth of the old images are gone, or half of a
    class.

    When it is wrong: two equally good models fail under one time in twenty. A small held-out set,
    or one of few groups, hides a real drop.

    How to fix it: look at the images that broke. If the change is meant, run `audit accept`.
    """
    scored = as_stated.held_out
    answers = two_models.Answers(
        TargetSummary(target.name, list(target.classes), not target.task.exclusive),
        scored.rows[: len(scored.rows) * as_stated.is_held_out],
        samples.paths,
        scan.digests,
        np.array([target.text(row) for row in range(len(samples))], object),
        scored.column(),
        groups.ids,
        hidden_groups.ids if hidden_groups else groups.ids,
    )
    outcome = two_models.judge(accepted_model, answers, {}, drop, class_drop)
    before = accepted_model.predictions.get(target.name, {})
    gone = before.keys() - {scan.digests[row][:KEY_LENGTH] for row in answers.rows}
    sizes, lost = Counter(before.values()), Counter(before[key] for key in gone)
    thinned = [
        name for name, size in lost.most_common() if size >= max(LEAST_LOST, sizes[name] / 2)
    ]
    if outcome.metrics and (thinned or len(gone) > MOST_LOST * len(before)):
        most = (
            f", among them half or more of those that it took for {wording.listing(thinned)}"
            * bool(thinned)
        )
        message = (
            f"{len(gone):,} of the {len(before):,} images that the accepted model was scored on "
            f"are no longer held out{most}, so a drop on them cannot be seen."
        )
        fix = "Put them back, or audit the old model on today's data and accept that."
        outcome.findings.append(
            Finding(
                Status.WARNED,
                "images-gone",
                message,
                fix,
                headline=f"{len(gone):,} of the old held-out images are gone",
            )
        )
    return outcome
