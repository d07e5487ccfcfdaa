import numpy as np

from auditor import wording
from auditor.compute.stats import wilson
from auditor.evidence.model.fit import Fit
from auditor.exhibits import Bars, Exhibit, Lines
from auditor.results import Finding, Outcome, Share, Status

UNDERFIT_FIX = (
    "Fix underfitting before overfitting: train longer, unfreeze more layers, or raise the "
    "learning rate."
)
OVERFIT_FIX = "Augment more, add weight decay, stop earlier, or collect more images."
MIN_LOSS_RISE = 0.1  # A smaller rise of the validation loss is noise, however low the loss is.


def check(fit: Fit, *, bias: Share = 0.08, gap: Share = 0.1, rise: float = 0.25) -> Outcome:
    """Does the model underfit or overfit, and what should be tried first?

    Why it matters: the two need opposite fixes. Underfitting (bias) comes before overfitting
    (variance), since more data or regularization cannot help a model that does not fit the data
    that it has.

    How it is measured: the error on train is compared with the error on val and test, from a
    trained model or from the last epoch under `auditor.watch()`. The model underfits if its
    training error is above a linear probe's held-out error (under `watch()`, half the error of
    guessing), significantly and by at least `bias`. It overfits if its held-out error is above its
    training error, significantly and by at least `gap`. Overfitting warns if the linear probe does
    better, or if the validation loss ends the share `rise` above its minimum; otherwise it is a
    note.

    When it is wrong: mislabelled images and mixup raise the training error, and a distribution
    shift between the splits widens the gap.

    How to fix it: for underfitting, train longer, unfreeze more layers or raise the learning rate.
    For overfitting, augment more, add weight decay, stop earlier or collect more images.
    """
    train, held_out = fit.train_error, fit.held_out_error
    train_low, train_high = wilson(train * fit.train_size, fit.train_size)
    held_out_low = wilson(held_out * fit.held_out_size, fit.held_out_size)[0]
    summary = f"The error is {train:.1%} on train and {held_out:.1%} on held-out images."
    probe = f" A linear probe's held-out error is {fit.reachable:.1%}." if fit.by_probe else ""
    cost = max(0.0, held_out - fit.reachable) if fit.by_probe else None
    losses = [epoch.loss for epoch in fit.curves.get("validation", ())]
    lowest = min(losses, default=0.0)
    has_risen = bool(losses) and losses[-1] > max((1 + rise) * lowest, lowest + MIN_LOSS_RISE)
    findings = []
    # A training curve includes dropout and augmentation, so there validation must be poor too.
    error = min(train, held_out) if fit.curves else train
    if error >= fit.reachable + bias and train_low > fit.reachable:
        message = (
            f"The model underfits: it gets {wording.percent(train)} of its own training images "
            f"wrong.{probe}"
        )
        findings.append(Finding(Status.WARNED, "underfit", message, UNDERFIT_FIX, cost=cost))
    elif held_out >= train + gap and held_out_low > train_high:
        message = f"The model overfits. {summary}{probe}"
        fix = OVERFIT_FIX
        if fit.curves and train >= bias:  # Only a probe could tell whether it underfits too.
            message = (
                f"The model does worse on held-out images, and does not fit train either. {summary}"
            )
            fix = "Audit its checkpoint, which tells underfitting from overfitting."
        if has_risen:
            message += (
                f" The validation loss was lowest at evaluation {np.argmin(losses) + 1} of "
                f"{len(losses)}."
            )
        probe_is_better = fit.by_probe and held_out_low > fit.reachable
        status = Status.WARNED if has_risen or probe_is_better else Status.NOTED
        findings.append(Finding(status, "overfit", message, fix, cost=cost))
    exhibits = _charts(fit)
    if findings and not fit.curves:
        findings[0].exhibits, exhibits = exhibits, []
    if fit.only_split:
        message = (
            f"The only held-out split is {fit.only_split}. If it was also used to pick this "
            "checkpoint or its hyperparameters, the score is slightly optimistic."
        )
        fix = "Keep a separate test split, and evaluate on it only once."
        findings.append(Finding(Status.NOTED, "chosen-on", message, fix))
    return Outcome(
        summary,
        {"train_error": train, "held_out_error": held_out},
        findings,
        exhibits,
        score=1 - held_out if fit.curves else None,
    )


def _charts(fit: Fit) -> list[Exhibit]:
    if fit.by_probe:
        errors = [fit.train_error, fit.held_out_error, fit.reachable]
        labels = ["train", "held out", "linear probe, held out"]
        return [Bars("Error rate", labels, {"error": errors}, percent=True)]
    epochs = np.arange(1, len(fit.curves["train"]) + 1)

    def per_epoch(values: list[float]) -> list[float]:
        """Validation may run more or less often than once an epoch."""
        measured_at = np.linspace(0, epochs[-1], len(values) + 1)[1:]
        return np.interp(epochs, measured_at, values).tolist()

    curves = fit.curves.items()
    loss = {phase: per_epoch([epoch.loss for epoch in curve]) for phase, curve in curves}
    accuracy = {phase: per_epoch([epoch.accuracy for epoch in curve]) for phase, curve in curves}
    return [
        Lines("Loss", epochs.tolist(), loss, "epoch"),
        Lines("Accuracy", epochs.tolist(), accuracy, "epoch", percent=True),
    ]
