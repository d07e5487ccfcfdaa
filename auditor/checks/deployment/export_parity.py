import numpy as np

from auditor import wording
from auditor.checks.footprints import described
from auditor.checks.galleries import gallery
from auditor.compute.metrics import Predictions
from auditor.compute.stats import sign_test
from auditor.evidence.deployment.export import Misfit, Parity
from auditor.exhibits import Strip, Tile
from auditor.inputs.samples import Samples
from auditor.results import Finding, Outcome, Share, Status

P_VALUE, LEAST_CHANGED = 0.025, 2
SAME_INPUTS = 0.05  # Two libraries' resizing differs by less.
HEADLINE = "its export gives other answers"


def check(
    samples: Samples,
    parity: Parity | Misfit,
    *,
    warn_share: Share = 0.02,
    fail_share: Share = 0.1,
    gap: Share = 0.02,
) -> Outcome:
    """Does the export that you ship, with its serving transform, agree with the model?

    Why it matters: the score was measured on the checkpoint, but users get the export. A swapped
    channel order, another resize or a careless quantization raises no error.

    How it is measured: both run on up to 1,000 held-out images. It fails if the export cannot run
    on its transform's output, is significantly less accurate, or changes `fail_share` of the
    answers. It warns if over `warn_share` of the answers change (and at least two), if the
    probabilities move by `gap` on average, or if the serving transform gives other pixels than the
    model's stated one.

    When it is wrong: without `--export-transform`, the export gets the model's own inputs, so your
    server's preprocessing is not tested. Without `--transform`, the model's is only a best fit.

    How to fix it: serve with the evaluation transform, and quantize fewer layers or per channel.
    """
    if isinstance(parity, Misfit):
        message, fix = f"{parity.cause}.", "Export this model again, at its own input size."
        finding = Finding(Status.FAILED, "misfit", message, fix, headline="its export does not run")
        return Outcome(message, findings=[finding], facts={"Export": parity.cause})
    model, export = parity.model, parity.export
    changed = ~model.target.task.correct(export.predicted, model.predicted)
    moved = np.abs(export.probabilities - model.probabilities).max(1)
    agreement = (
        f"{parity.name} gives the model's answer on {(~changed).sum():,} of {len(changed):,} images"
    )
    summary = (
        f"{agreement}, and scores {export.accuracy:.1%} against {model.accuracy:.1%}. Its "
        f"probabilities differ by {moved.mean():.2g} on average and by at most {moved.max():.2g}."
    )
    metrics = {
        "agreement": 1 - changed.mean(),
        "accuracy": export.accuracy,
        "model_accuracy": model.accuracy,
        "largest_gap": moved.max(),
    }
    facts = {"Export": f"{agreement}; {described(parity.footprint)}"}
    is_changed = changed.sum() >= LEAST_CHANGED
    fails = (is_changed and changed.mean() >= fail_share) or sign_test(
        model.right, export.right
    ) <= P_VALUE
    has_other_inputs = parity.input_gap > SAME_INPUTS and not parity.is_inferred
    if not (
        fails
        or has_other_inputs
        or moved.mean() >= gap
        or (is_changed and changed.mean() > warn_share)
    ):
        return Outcome(summary, metrics, facts=facts)

    def answer(one: Predictions, n: int) -> str:
        return (
            f"{'|'.join(one.target.decode(one.predicted[n])) or 'none'} ({one.confidence[n]:.0%})"
        )

    order = np.lexsort((-moved, ~changed))[: (changed | (moved >= gap)).sum()]
    strips = (
        Strip([Tile(int(model.rows[n]), f"model: {answer(model, n)}, export: {answer(export, n)}")])
        for n in order
    )
    cause, fix = _cause(parity)
    finding = Finding(
        Status.FAILED if fails else Status.WARNED,
        "differs",
        f"{summary} {cause}",
        fix,
        samples=[samples.paths[row] for row in model.rows[order[: changed.sum()]]],
        cost=max(model.accuracy - export.accuracy, 0),
        size=float(moved.mean()),
        exhibits=[gallery("Where they differ most", strips, len(order))] if len(order) else [],
        headline=HEADLINE if changed.any() else "its export differs from it",
    )
    return Outcome(summary, metrics, [finding], facts=facts)


def _cause(parity: Parity) -> tuple[str, str]:
    own, served = parity.pipelines
    same = "Serve with the transform that the model was evaluated with."
    if parity.agrees_if_swapped:
        return (
            "With red and blue exchanged it agrees, so RGB and BGR are mixed up.",
            "Swap the channels, as OpenCV reads images as BGR.",
        )
    if own.differs(served):
        mean, std = wording.numbers(served.mean), wording.numbers(served.std)
        return (
            f"Its transform gives {served.order} with mean {mean} and std {std}, unlike the "
            "model's.",
            same,
        )
    if own.size != served.size:
        sizes = (
            "{} x {} px".format(*one.size) if one.size else "any size" for one in (served, own)
        )
        return "Its transform resizes to {}, and the model's to {}.".format(*sizes), same
    if parity.input_gap > SAME_INPUTS:
        return "Its transform resizes or crops otherwise than the model's.", same
    return (
        "Both get much the same input, so the exported weights or operations differ.",
        "Export this very checkpoint in eval mode. If it is quantized, quantize fewer layers or "
        "per channel.",
    )
