import numpy as np

from auditor import wording
from auditor.checks.setup._shared import LOSS_NOT_FINITE, SYMMETRIC_WEIGHTS
from auditor.errors import Unavailable
from auditor.evidence.setup.trace import MISSING, Trace
from auditor.exhibits import Exhibit, Lines
from auditor.results import Finding, Outcome, Status

ZERO_SHARE = 0.25  # Zero gradients in more than this share of the layers mean a dead network.


def check(
    trace: Trace, symmetric: bool, *, vanishing: float = 1e-6, exploding: float = 1e5
) -> Outcome:
    """Does any layer have missing, vanishing, exploding or non-finite gradients?

    Why it matters: a layer without a gradient never learns, and one with a huge gradient is ruined
    by the first update.

    How it is measured: the gradient norm of each weight matrix is recorded over several real steps,
    since a healthy network may have zero gradients on the first. NaN or infinite gradients fail, as
    do gradients that are always zero in over a quarter of the layers. It warns if a layer gets no
    gradient, if the median norm in the first quarter of the layers is under `vanishing` times the
    largest norm, or if a norm is over `exploding`.

    When it is wrong: an auxiliary head that runs, but that your loss leaves out on purpose, gets a
    warning.

    How to fix it: look just after the named layers for a `detach()`, a dead activation or bad
    weights.
    """
    if not trace.starts_finite:
        raise Unavailable(LOSS_NOT_FINITE)
    if symmetric:
        raise Unavailable(SYMMETRIC_WEIGHTS)
    layers, norms = np.array(trace.gradients.layers), trace.gradients.norms
    if not norms.size:
        raise Unavailable("No backward pass reached a trainable layer.")
    finite = np.isfinite(norms)
    if trace.explained and not finite.all():
        raise Unavailable(trace.explained)
    peak = np.where(finite, norms, 0).max(0)
    shown = {"largest over the steps": np.where(peak > 0, peak, np.nan).tolist()}
    axes = ("layer, from input to output", "gradient norm")
    chart: Exhibit = Lines("Gradient norm by layer", range(len(layers)), shown, *axes, log_y=True)

    def finding(status: Status, kind: str, which: np.ndarray, fact: str, fix: str) -> Finding:
        message = (
            f"{which.sum()} of {len(layers)} layers {fact}: {wording.listing(layers[which], 3)}."
        )
        return Finding(status, kind, message, fix, exhibits=[chart])

    findings, early = [], np.arange(len(layers)) < max(1, len(layers) // 4)
    many_zero = (peak == 0).mean() > ZERO_SHARE
    if not finite.all():
        fix = "Lower the learning rate, and look for a log, square root or division by zero."
        fact = "get NaN or infinite gradients"
        findings.append(finding(Status.FAILED, "not-finite", ~finite.all(0), fact, fix))
    elif (peak == MISSING).any():
        fix = "Look for `.detach()`, `.data` or `torch.no_grad()` between them and the loss."
        fact = "get no gradient, so they never learn"
        findings.append(finding(Status.WARNED, "missing", peak == MISSING, fact, fix))
    elif many_zero and trace.gradients.updated:
        fix = "Look for weights that are all zero, or a dead activation such as a ReLU."
        fact = "always get a zero gradient, so they never learn"
        findings.append(finding(Status.FAILED, "zero", peak == 0, fact, fix))
    elif peak.max() > exploding:
        fix = "Check the inputs' range and the initial weights, and clip the gradients."
        fact = f"have exploding gradients, with norms up to {peak.max():.1e}"
        findings.append(finding(Status.WARNED, "exploding", peak > exploding, fact, fix))
    elif 0 < np.median(peak[early]) < vanishing * peak.max():
        fix = "Use ReLU-like activations, normalization layers or skip connections."
        fact = f"have vanishing gradients, under {vanishing:g} times the largest"
        findings.append(
            finding(Status.WARNED, "vanishing", peak < vanishing * peak.max(), fact, fix)
        )
    summary = (
        f"Over {wording.count(len(norms), 'step')}, the gradient norms of {len(layers)} layers "
        f"peak between {max(peak.min(), 0):.2g} and {peak.max():.2g}."
    )
    metrics = {"smallest": max(peak.min(), 0), "largest": peak.max()}
    # Layers that feed a zero-initialized one get a gradient only after an update.
    undecided = many_zero and not trace.gradients.updated
    unchecked = "layers whose first gradient is zero" if undecided else ""
    return Outcome(summary, metrics, findings, [] if findings else [chart], unchecked=unchecked)
