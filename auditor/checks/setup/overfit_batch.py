import numpy as np

from auditor import wording
from auditor.checks.setup._shared import LOSS_NOT_FINITE, SYMMETRIC_WEIGHTS
from auditor.errors import Unavailable
from auditor.evidence.setup.trace import Trace
from auditor.exhibits import Exhibit, Gallery, Lines, Strip, Tile
from auditor.results import Finding, Outcome, Share, Status

LOSS_PROGRESS = 0.5  # A loss that falls under this share of its start is slow, not stuck.


def check(trace: Trace, symmetric: bool, *, learned_share: Share = 0.75) -> Outcome:
    """Can the model overfit a single batch, and which images does it learn last?

    Why it matters: a network that cannot memorise eight images will not learn the dataset.

    How it is measured: a copy of the model is trained on one small batch, at a reduced image size
    and without dropout, until it is confident of every label or 40 steps have passed (150 from
    scratch). It warns if at most `learned_share` of the batch is then classified correctly, and
    fails if the loss has not halved either.

    When it is wrong: passing shows that the model can learn, not that your learning rate is right.

    How to fix it: see setup/gradient-norms for layers that get no gradient, and check the weights.
    """
    run = trace.overfit
    if not trace.starts_finite:
        raise Unavailable(LOSS_NOT_FINITE)
    if symmetric:
        raise Unavailable(SYMMETRIC_WEIGHTS)
    if run is None:
        raise Unavailable("A copy of the model could not be trained; see the other setup checks.")
    steps, size = list(range(len(run.losses))), len(run.labels)
    slowest = np.argsort(np.nan_to_num(run.confidence).sum(0))
    tiles = [Tile(run.images[n], f"{run.labels[n]}: {run.confidence[-1, n]:.0%}") for n in slowest]
    confidences = {
        f"{k}. {run.labels[n]}": run.confidence[:, n].tolist() for k, n in enumerate(slowest, 1)
    }
    exhibits: list[Exhibit] = [
        Lines("Loss on one batch", steps, {"loss": run.losses.tolist()}, "step", "loss"),
        Lines("Probability of the true label, per image", steps, confidences, "step", percent=True),
        Gallery("The batch, slowest to be learned first", [Strip(tiles)]),
    ]
    learned = int(run.learned.sum())
    summary = (
        f"{trace.model} learned {learned} of {size} images in {wording.count(steps[-1], 'step')}; "
        f"the loss went from {run.losses[0]:.2f} to {run.losses[-1]:.2f}."
    )
    metrics = {"steps": steps[-1], "final_loss": run.losses[-1], "accuracy": learned / size}
    if learned > learned_share * size:
        return Outcome(summary, metrics, exhibits=exhibits)
    if trace.explained:
        raise Unavailable(trace.explained)
    status = Status.WARNED if run.losses[-1] < LOSS_PROGRESS * run.losses[0] else Status.FAILED
    message = f"{summary} A model that cannot overfit one batch will not learn the dataset."
    fix = "Check that the weights loaded correctly and that the output depends on the input."
    return Outcome(summary, metrics, [Finding(status, "stuck", message, fix, exhibits=exhibits)])
