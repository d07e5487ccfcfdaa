from typing import TYPE_CHECKING

from auditor.compute.metrics import Predictions
from auditor.compute.stats import sign_test
from auditor.exhibits import Bars
from auditor.results import Finding, Outcome, Share, Status

if TYPE_CHECKING:
    from auditor.inputs.models.pretrained import Weights

P_VALUE = 0.01


def check(feature_probes: list[Predictions], origin: "Weights", *, drop: Share = 0.05) -> Outcome:
    """Did fine-tuning make the pretrained features worse (catastrophic forgetting)?

    Why it matters: a high learning rate, or a random head on an unfrozen backbone, can destroy the
    pretrained features. Training only the head would then do better.

    How it is measured: the same cross-validated linear probe is fitted on up to 300 held-out
    images, once on the trained model's features and once on those of the weights that it began
    with: `--backbone`'s or torchvision's, whichever its own still follow. It warns if the trained
    features score significantly lower, and by at least `drop`.

    When it is wrong: features that were tuned for other classes than this dataset's may score lower
    without any harm.

    How to fix it: train the head first on a frozen backbone, then unfreeze at a tenth of the
    learning rate.
    """
    before, after = feature_probes
    summary = (
        f"A linear probe scores {after.accuracy:.1%} on the fine-tuned features and "
        f"{before.accuracy:.1%} on those of {origin.name}, which it began with."
    )
    metrics = {"pretrained_accuracy": before.accuracy, "trained_accuracy": after.accuracy}
    lost = before.accuracy - after.accuracy
    if lost < drop or sign_test(before.right, after.right) > P_VALUE:
        return Outcome(summary, metrics)
    scores, intervals = {"accuracy": list(metrics.values())}, [before.interval, after.interval]
    chart = Bars("Linear probe accuracy", ["pretrained", "fine-tuned"], scores, "", True, intervals)
    message = f"Fine-tuning made the features worse (catastrophic forgetting). {summary}"
    fix = (
        "Train the head first on a frozen backbone, then unfreeze at a tenth of the learning rate."
    )
    finding = Finding(Status.WARNED, "forgot", message, fix, cost=lost, exhibits=[chart])
    return Outcome(summary, metrics, [finding])
