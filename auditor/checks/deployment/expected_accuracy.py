from auditor import wording
from auditor.config import Config
from auditor.evidence.deployment.expected_accuracy import ExpectedAccuracy
from auditor.evidence.deployment.labelling import Labelling
from auditor.evidence.deployment.model_or_probe import ModelOrProbe
from auditor.evidence.deployment.production import Production
from auditor.exhibits import Bars
from auditor.results import Finding, Outcome, Share, Status

ENOUGH_LABELS = 30  # To outweigh what makes an estimate unreliable.
STRONGER = 0.03  # If the model's accuracy leads by more, the probe is too weak to check it.


def check(
    production: Production,
    expected_accuracy: ExpectedAccuracy,
    model_or_probe: ModelOrProbe,
    config: Config,
    labelling: Labelling | None = None,
    *,
    drop: Share = 0.05,
    shifted: Share = 0.03,
    far: Share = 0.15,
) -> Outcome:
    """What accuracy should you expect on unlabelled production images?

    Why it matters: the held-out accuracy is the one that gets quoted, but production accuracy is
    the one that counts.

    How it is measured: mainly by how often the model agrees with a linear probe, whose answers are
    first smoothed over similar production images. The weaker the probe, the more a second estimate
    counts: the mean probability that an ensemble of the two, fitted on held-out labels, gives to
    the model's predictions. Before training there is only that one. It comes with a 90% interval.
    It warns if the estimate is at least `drop` below the held-out accuracy and the whole interval
    is below that accuracy too. It fails if the whole interval is below `min_accuracy`. Labels from
    `--deploy-labels` count as they are, and recalibrate the probabilities of the other images.

    When it is wrong: when the model and the probe make the same mistakes, or production has classes
    that the dataset lacks. The result is marked unreliable if the ensemble's confidence falls by
    more than `far` in production, or by more than `shifted` when the model is more accurate than
    the probe or makes the same mistakes.

    How to fix it: label the images of deployment/to-label to be sure, and train on more images like
    them.
    """
    held_out, estimate = model_or_probe.held_out, expected_accuracy.estimate
    low, high = expected_accuracy.low, expected_accuracy.high
    summary = (
        f"Expect {model_or_probe.name} to score about {estimate:.0%} in production "
        f"(90% interval {low:.0%} to {high:.0%}), against {held_out.accuracy:.0%} {held_out.where}."
    )
    fact = (
        f"about {estimate:.0%} (90% interval {low:.0%} to {high:.0%}) on {len(production.rows):,} "
        "images"
    )
    if (labelled := expected_accuracy.labelled) == len(production.rows):
        fact = f"{estimate:.0%} on {labelled:,} labelled images"
        summary = (
            f"In production, {model_or_probe.name} scores {fact}, against {held_out.accuracy:.0%} "
            f"{held_out.where}."
        )
    elif labelled:
        summary += f" It rests on {wording.count(labelled, 'label')} from production too."
        fact += f", {labelled:,} of them labelled"
    if labelling and labelling.foreign:
        names = (
            one + wording.did_you_mean(one, held_out.target.classes) for one in labelling.foreign
        )
        summary += (
            f" The model has no class {wording.listing(names)}, so those images count as mistakes."
        )
    if labelling and labelling.unused:
        summary += f" {wording.count(labelling.unused, 'label')} of unread images went unused."
    doubts = (
        []
        if labelled >= ENOUGH_LABELS
        else _doubts(expected_accuracy, model_or_probe, shifted, far)
    )
    facts = (
        {} if model_or_probe.is_probe else {"In production": fact + "; unreliable" * bool(doubts)}
    )
    if doubts:
        summary += f" This estimate is unreliable: {wording.listing(doubts)}."
    metrics = {
        "estimate": estimate,
        "low": low,
        "high": high,
        "held_out_accuracy": held_out.accuracy,
        "reliable": int(not doubts),
        "of_probe": int(model_or_probe.is_probe),
    }
    chart = Bars(
        "Held-out and expected accuracy",
        ["held out", f"production, estimated from {len(production.rows):,} images"],
        {"accuracy": [held_out.accuracy, estimate]},
        percent=True,
        intervals=[held_out.interval, (low, high)],
    )
    lost = held_out.accuracy - estimate
    fix = "Label some production images, both to confirm the estimate and to train on."
    fix = "Train on images like these too." if labelled >= ENOUGH_LABELS else fix
    if not model_or_probe.is_probe and high < (config.min_accuracy or 0):
        status = Status.FAILED
        message = f"{summary} The required minimum is {config.min_accuracy:.0%}."
    elif lost >= drop and high < held_out.accuracy:
        status, message = Status.WARNED, summary
    else:
        return Outcome(summary, metrics, exhibits=[chart], risk=summary, facts=facts)
    finding = Finding(status, "drop", message, fix, cost=max(lost, 0.0), exhibits=[chart])
    finding.headline = (
        "" if model_or_probe.is_probe else f"expect only about {estimate:.0%} in production"
    )
    return Outcome(summary, metrics, [finding], risk=summary, facts=facts)


def _doubts(found: ExpectedAccuracy, model: ModelOrProbe, shifted: float, far: float) -> list[str]:
    is_shifted = found.confidence_lost > shifted
    is_alone, is_stronger = not found.independent, found.lead > STRONGER
    doubts = {
        "there is no independent model to check the predictions against": is_shifted and is_alone,
        "the model is more accurate than the probe that checks it": is_shifted and is_stronger,
        "production is far from the training distribution": found.confidence_lost > far,
        "the model may have trained on the images that it was scored on": model.seen_in_training,
    }
    return [doubt for doubt, holds in doubts.items() if holds]
