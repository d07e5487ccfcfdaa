"""The plan as sections of a report."""

import itertools
from pathlib import Path

import numpy as np

from auditor import wording
from auditor.commands.plan.backbones import TUNED_SIZE, Candidate, Comparison, gap
from auditor.commands.plan.learning_curve import LearningCurve
from auditor.commands.plan.settings import Settings
from auditor.commands.plan.split import Split
from auditor.compute.metrics import Predictions
from auditor.exhibits import Bars, Exhibit, Lines, Table
from auditor.results import CheckResult, Finding, Status

LADDERS = (
    "convnext_atto convnext_femto convnext_pico convnext_nano convnext_tiny convnext_small "
    "convnext_base",
    "resnet18 resnet34 resnet50 resnet101 resnet152",
    "efficientnet_b0 efficientnet_b1 efficientnet_b2 efficientnet_b3 efficientnet_b4",
    "mobilenetv3_small_050 mobilenetv3_small_100 mobilenetv3_large_100 mobilenetv3_large_150d",
    "vit_tiny_patch16_224 vit_small_patch16_224 vit_base_patch16_224 vit_large_patch16_224",
    "vit_small_patch14_dinov2 vit_base_patch14_dinov2 vit_large_patch14_dinov2",
)
NEXT_SIZE = {a: b for ladder in LADDERS for a, b in itertools.pairwise(ladder.split())}


SMALL_GAIN = 0.03  # For twice the images.


def sections(
    comparison: Comparison, curve: LearningCurve, settings: Settings, split: Split, script: Path
) -> list[CheckResult]:
    return [_backbones(comparison), _recipe(settings, split, script), _more_data(curve, comparison)]


def _section(
    name: str,
    question: str,
    message: str,
    fix: str,
    metrics: dict[str, float],
    exhibits: list[Exhibit],
    code: str = "",
) -> CheckResult:
    finding = Finding(Status.NOTED, name, message, fix, code, exhibits=exhibits)
    return CheckResult(f"plan/{name}", question, Status.NOTED, message, metrics, [finding])


def _is_tied(pick: Candidate, other: Candidate) -> bool:
    pairs = ((pick.probe, other.probe), (pick.tuned, other.tuned))
    return all(lead <= margin for lead, margin in (gap(a, b) for a, b in pairs if a and b))


def _backbones(comparison: Comparison) -> CheckResult:
    pick, *others = comparison.candidates
    ties = [other for other in others if _is_tied(pick, other)]
    message = f"Train {pick.weights.name}: its frozen probe scores {pick.probe.accuracy:.1%}"
    if ties:
        fastest = min([pick, *ties], key=lambda candidate: candidate.seconds)
        message += f", a tie with {wording.listing(tie.weights.name for tie in ties)}."
        if fastest is not pick:
            message += (
                f" Of those, {fastest.weights.name} is {pick.seconds / fastest.seconds:.1f} times "
                "as fast."
            )
    else:
        message += ", and it leads the others beyond chance." if others else "."
    met, classes = int((pick.probe.tallies[1] > 0).sum()), len(pick.probe.target.classes)
    if met < classes:
        message += f" The comparison covered {met:,} of the {classes:,} classes."
    larger = NEXT_SIZE.get(pick.weights.architecture)
    fix = (
        f"With more compute, try the next size up, {larger}."
        if larger
        else "Compare others with --backbones."
    )

    def cell(own: Predictions | None, best: Predictions | None) -> str:
        if not own or not best:
            return ""
        lead, margin = gap(own, best)
        return f"{own.accuracy:.1%}" + (
            "" if own is best else f" ({100 * lead:+.1f} ± {100 * margin:.1f})"
        )

    lines = [
        (
            candidate.weights.name,
            cell(candidate.probe, pick.probe),
            cell(candidate.tuned, pick.tuned),
            "best" if candidate is pick else "tied" if candidate in ties else "behind",
            round(1 / candidate.seconds),
            f"{candidate.parameters / 1e6:.1f} M",
        )
        for candidate in comparison.candidates
    ]
    title = (
        f"Probes cross-validated on {len(comparison.rows):,} of the {comparison.pool:,} train and "
        f"val images; fine-tunes of {comparison.steps} steps at {TUNED_SIZE} px, scored on "
        f"{len(comparison.judged_on):,}"
    )
    columns = (
        "Backbone",
        "Frozen probe (95% paired gap)",
        "Fine-tuned",
        "Verdict",
        "Images a second",
        "Weights",
    )
    labels = [
        f"{candidate.weights.architecture}, {1 / candidate.seconds:.0f}/s"
        for candidate in comparison.candidates
    ]
    scores = {"accuracy": [candidate.probe.accuracy for candidate in comparison.candidates]}
    chart = Bars(
        "Probe accuracy, with speed",
        labels,
        scores,
        "",
        True,
        [e.probe.interval for e in comparison.candidates],
    )
    metrics = {
        f"probe:{candidate.weights.name}": candidate.probe.accuracy
        for candidate in comparison.candidates
    }
    metrics |= {
        f"tuned:{e.weights.name}": e.tuned.accuracy for e in comparison.candidates if e.tuned
    }
    message = " ".join([message, *comparison.skipped])
    return _section(
        "backbones",
        "Which backbone should you train?",
        message,
        fix,
        metrics,
        [Table(title, columns, lines), chart],
    )


def _recipe(s: Settings, split: Split, script: Path) -> CheckResult:
    sizes = ", ".join(f"{name} {len(rows):,}" for name, rows in split.rows.items())
    made = f"; {wording.listing(split.made)} taken from train" if split.made else ""
    batch = f"About {s.fits:,} images fit in this machine's memory."
    if s.accumulation > 1 and s.has_batch_norm:
        batch += f" BatchNorm still sees only {s.batch} at a time."
    feeding = (
        f"Decoding takes {1000 * s.decode_seconds:.0f} ms an image and training "
        f"{1000 * s.train_seconds:.0f} ms."
    )
    if s.decode_seconds > s.train_seconds * (0.5 if s.on_cpu else s.workers):
        feeding += f" Training will wait: resize the images once, to {2 * max(s.size)} px."
    weak = wording.listing(
        f"{100 * s.weaknesses[name]:.0f} points with {name}" for name in s.augmentations
    )
    weights = (
        "none"
        if s.class_weights is None
        else f"{min(s.class_weights):g} to {max(s.class_weights):g}"
    )
    lines = [
        ("Split", sizes, f"{split.left_out:,} copies, leaks and conflicts left out{made}."),
        (
            "Input",
            f"{s.size[1]} x {s.size[0]} px",
            f"The median image is {s.data_size[1]} x {s.data_size[0]}.",
        ),
        (
            "Learning rate",
            f"{s.rate:g}",
            "A tenth of where the range test takes off, kept near the usual rate.",
        ),
        ("Batch", f"{s.batch} x {s.accumulation} accumulated", batch),
        ("Loader workers", str(s.workers), feeding),
        (
            "Class weights",
            weights,
            f"The head's bias starts between {min(s.bias):g} and {max(s.bias):g}.",
        ),
        (
            "Augmentation",
            wording.listing(["crop", *["flip"] * s.flip, *s.augmentations], 6),
            f"The true label's probability falls by {weak}."
            if weak
            else "No corruption cost much.",
        ),
    ]
    rates, losses = s.range_test
    exhibits: list[Exhibit] = [
        Table("Settings", ("", "Value", "Why"), lines),
        Lines(
            "Learning-rate range test",
            np.log10(rates).tolist(),
            {"loss": losses.tolist()},
            "log10 of the rate",
            log_y=True,
        ),
    ]
    message = (
        f"{script.name} trains the head for {s.head_epochs} epochs, then all layers for up to "
        f"{s.epochs} at a rate of {s.rate:g}, on {s.size[1]} x {s.size[0]} px in batches of "
        f"{s.batch * s.accumulation}."
    )
    metrics = {
        "rate": s.rate,
        "batch": s.batch,
        "accumulation": s.accumulation,
        "largest_batch": s.fits,
    }
    metrics |= {"height": s.size[0], "width": s.size[1], "workers": s.workers}
    return _section(
        "recipe",
        "How should it be trained?",
        message,
        "Run it; it lies beside this report.",
        metrics,
        exhibits,
        f"python {script.name}",
    )


def _more_data(curve: LearningCurve, comparison: Comparison) -> CheckResult:
    *_, half, whole = curve.scores
    gain, margin = gap(whole, half)
    weakest = [k for k in np.argsort(whole.recall) if whole.tallies[1][k] >= 5][:3]
    names = whole.target.classes
    series = {"all classes": [score.accuracy for score in curve.scores]}
    series |= {
        f"class {names[k]}": [float(score.recall[k]) for score in curve.scores] for k in weakest
    }
    verdict = (
        "More data should help"
        if gain > margin
        else "More of the same data may not help much"
        if gain + margin < SMALL_GAIN
        else "It is too uncertain to say whether more data will help"
    )
    message = (
        f"{verdict}: going from {curve.sizes[-2]:,} to {curve.sizes[-1]:,} training images "
        f"changed the probe's accuracy by {100 * gain:+.1f} ± {100 * margin:.1f} points."
    )
    if len(comparison.rows) < comparison.pool / 2:
        message += " You have more than that already, so expect less from the next doubling."
    fix = (
        f"If you collect more, start with {wording.listing(names[k] for k in weakest)}."
        if weakest
        else "Collect more of each class."
    )
    chart = Lines(
        "Learning curve",
        curve.sizes,
        series,
        "training images",
        "accuracy or recall",
        percent=True,
    )
    return _section(
        "more-data", "Will more data help?", message, fix, {"gain": gain, "margin": margin}, [chart]
    )
