import numpy as np

from auditor.checks.setup._schedules import can_be_judged, schedule_findings
from auditor.checks.setup._shared import HIGH_RATIO, LOSS_NOT_FINITE
from auditor.errors import Unavailable
from auditor.evidence.setup.loop import FIRST_STEPS, Loop
from auditor.exhibits import Exhibit, Lines
from auditor.results import Finding, Outcome, Status

FIRST_LOSSES = 12
# If so few layers train, they are just a head, which is small and should change faster.
HEAD_LAYERS, HEAD_ALLOWANCE = 3, 20
EXPLODED_FACTOR, EXPLODED_LOSS = 6, 8  # Over this many times the first loss, and over this value.


def check(loop: Loop, symmetric: bool, *, high: float = HIGH_RATIO, low: float = 3e-5) -> Outcome:
    """Is the learning rate reasonable, and is the scheduler stepped at the right frequency?

    Why it matters: too high a learning rate makes training diverge, and too low a one barely
    changes the weights. A scheduler that is stepped at the wrong frequency never leaves its
    warm-up, or finishes within the first epoch.

    How it is measured: from each layer's update-to-weight ratio in the first steps. It warns if one
    step changes the median layer by the share `high`, if the loss explodes, or if even the
    fastest-changing layer would change by less than `low` at the schedule's peak. A OneCycleLR that
    is built for batches but stepped once per epoch fails. A scheduler that is never stepped, or
    that finishes within one epoch, warns. So does a ReduceLROnPlateau that is stepped per batch, or
    whose mode is the reverse of what its argument's name implies, a scheduler that is rebuilt or
    stepped twice in each epoch, and one that leaves no learning rate for most of the planned
    epochs.

    When it is wrong: a learning rate that your own code raises only after two epochs looks too low.

    How to fix it: start from 1e-4 for AdamW or 1e-2 for SGD, and step the scheduler per batch or
    per epoch, whichever its length was given in.
    """
    updates = loop.updates
    if not updates.ratios.size or updates.cleared_before_step or symmetric or loop.overflows:
        raise Unavailable("No optimizer step with usable gradients was seen.")
    if updates.losses and not np.isfinite(updates.losses[0]):
        raise Unavailable(LOSS_NOT_FINITE)
    rate, peak_rate = max(updates.rates[:FIRST_STEPS]), updates.peak_rate
    by_layer, typical = updates.by_layer, updates.typical_ratio
    active = by_layer[by_layer > 0]
    largest = float(active.max(initial=0))
    limit = high * (1 if len(active) > HEAD_LAYERS else HEAD_ALLOWANCE)
    too_large = typical > limit
    losses = np.array(updates.losses[:FIRST_LOSSES] or [1.0])
    ceiling = max(EXPLODED_FACTOR * abs(losses[0]), EXPLODED_LOSS)
    explodes = not np.isfinite(losses).all() or losses.max() > ceiling
    warming_up = updates.rates[-1] > updates.rates[0] and peak_rate <= max(updates.rates)
    at_peak = largest * peak_rate / rate if rate else 0.0

    series = {"largest over the steps": np.where(by_layer > 0, by_layer, np.nan).tolist()}
    charts: list[Exhibit] = [
        Lines("Update-to-weight ratio by layer", range(len(by_layer)), series, "layer", log_y=True)
    ]
    # That weakens the gradients, and setup/loss-input names it.
    is_squashed = any(
        call.gets in ("probabilities", "sigmoids") and call.function != "binary_cross_entropy"
        for call in loop.losses
    )
    subject = f"The learning rate of {peak_rate:.2g}{loop.at('optimizer')}"
    code = f"lr = {1e-4 if updates.adaptive else 1e-2:g}  # A usual start for {updates.optimizer}."
    findings = list(schedule_findings(loop))
    # An adaptive optimizer's steps grow in proportion to its rate, whatever the gradients do.
    at_its_peak = typical * peak_rate / rate if rate else 0.0
    peaks_too_high = updates.adaptive and not too_large and at_its_peak > limit
    if peaks_too_high:
        message = (
            f"{subject} is far too high: after the warm-up, one step would change a typical "
            f"layer's weights by {at_its_peak:.0%}."
        )
        findings.append(
            Finding(
                Status.WARNED,
                "too-high",
                message,
                "Lower the learning rate.",
                code,
                exhibits=charts,
            )
        )
    elif too_large or (explodes and largest > high):
        effect = f"one step changes a typical layer's weights by {typical:.0%}"
        if explodes:
            effect = f"the loss goes from {losses[0]:.2g} to {losses.max():.3g}"
        message, fix = f"{subject} is far too high: {effect}.", "Lower the learning rate."
        findings.append(Finding(Status.WARNED, "too-high", message, fix, code, exhibits=charts))
        findings[-1].headline = "the loss explodes" * bool(explodes)
    elif (
        at_peak < low
        and not warming_up
        and (rate or not peak_rate)
        and updates.head_covered
        and not is_squashed
    ):
        message = (
            f"{subject} is far too low: one step changes no layer's weights by more than "
            f"{at_peak:.1e} of their norm, so the model barely learns."
        )
        fix = "Raise the learning rate."
        findings.append(Finding(Status.WARNED, "too-low", message, fix, code, exhibits=charts))

    if updates.momentum >= 1:
        message = (
            f"A momentum of {updates.momentum:g}{loop.at('optimizer')} never forgets a gradient, "
            "so training diverges."
        )
        findings.append(Finding(Status.WARNED, "momentum", message, "Use 0.9."))

    gaps = []
    if updates.schedules and not can_be_judged(loop):
        gaps.append("the learning-rate schedule")
    if not too_large and not peaks_too_high and typical * peak_rate > limit * rate:
        gaps.append("the peak learning rate")
    summary = (
        f"At a learning rate of {rate:.2g}, one step changes a typical layer's weights by "
        f"{typical:.1e} of their norm."
    )
    metrics = {"update_ratio": typical, "rate": peak_rate}
    exhibits = [] if findings else charts
    return Outcome(summary, metrics, findings, exhibits, unchecked=", ".join(gaps))
