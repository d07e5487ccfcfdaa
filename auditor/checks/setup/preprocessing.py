from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from auditor import wording
from auditor.errors import NotApplicable, Unavailable
from auditor.evidence.setup.loop import located
from auditor.evidence.setup.pipeline import Pipeline
from auditor.evidence.setup.preprocessing import PreprocessingComparison
from auditor.exhibits import Exhibit, Table
from auditor.inputs.models.preprocessing import Preprocessing
from auditor.results import Finding, Outcome, Status

FIX = "Use the preprocessing that the pretrained weights were trained with."
# Ratios of two pixel ranges. A dark or flat batch can explain the first, but not the second.
SUSPECT_SCALE, WRONG_SCALE = 3, 20
MAX_NORMALIZED_VALUE = 50  # A larger input was never divided by 255.
CLOSE_GAP, PROBE_NOISE = 0.75, 0.05  # In standard deviations, and in accuracy.
SAME_GAP = 0.01
SMALLER, LARGER = 0.8, 1.7  # Of validation's size to train's. Somewhat larger is a known gain.
MIN_MEAN = 0.1  # Subtracting a larger mean makes some inputs negative.


def check(preprocessing_comparison: PreprocessingComparison, *, tolerance: float = 0.15) -> Outcome:
    """Does the preprocessing match the pretrained weights, and do train and validation agree?

    Why it matters: pretrained features work best on input like that which they were trained on, and
    a model that is validated with other preprocessing than it was trained with scores far too low.

    How it is measured: pixel range, mean, std, channel order and size are compared. `--transform`
    is run on test patterns, and real images are traced through a loader, whatever library it uses;
    normalization in the loop or inside the model counts too. It fails if train and validation
    differ, if inputs are NaN, or if pretrained weights get pixels from 0 to 255. It warns of
    swapped channels (BGR), and of a mean or std that moves any pixel by over `tolerance` standard
    deviations from what the weights expect. One that is close, shared by train and validation and
    without a measured cost is a note. So is a size other than that of the weights. It warns of
    colour changes or a second normalization after Normalize, of a transform that pads, of channels
    that were moved with a reshape, and of validation images at quite another size or scale than
    train. For training code, the accuracy cost is measured with a linear probe on its real images.
    The dataset's own mean and std are shown but never judged, since X-rays, for example, really are
    dark.

    When it is wrong: fine-tuning all layers adapts to a consistent mismatch, often at little cost.

    How to fix it: use the preprocessing of the pretrained weights, which the finding prints, for
    both training and validation.
    """
    comparison, expected = preprocessing_comparison, preprocessing_comparison.preprocessing
    summary, phases = _expectation(comparison), comparison.phases
    if comparison.pixels and not phases:
        raise NotApplicable(f"{summary} Give --transform to have yours compared.")
    findings = list(_not_finite(comparison))
    if steps := comparison.out_of_order:
        message = (
            f"Normalize is followed by {steps}, which takes values from 0 to 1 and so spoils the "
            "normalized images."
        )
        findings = [Finding(Status.WARNED, "order", message, "Normalize once, as the last step.")]
    for other in ("validation", "test"):
        findings = findings or list(_between_phases(comparison, other, tolerance))
    if not findings and phases and expected:
        findings += _against_weights(comparison, expected, tolerance)
    if not findings and comparison.pretrained and "train" in comparison.ranges:
        findings += _by_range(comparison)
    serious = next((one for one in findings if one.status is not Status.NOTED), None)
    if serious and comparison.accuracy_costs:
        fixed, as_is = next(iter(comparison.accuracy_costs.values()))
        serious.cost = max(0.0, fixed - as_is)
        serious.message += (
            f" A linear probe on your images scores {as_is:.0%} this way and {fixed:.0%} with the "
            "fix."
            if fixed > as_is
            else " A linear probe on a few of your images shows no cost, so it may be small."
        )

    findings += _geometry(comparison)
    untraced = [name for name in comparison.places if name not in phases]
    if untraced:
        summary += (
            f" Only the pixel range of the {wording.listing(untraced)} batches could be checked."
        )
    if not findings and len(phases) + bool(expected) < 2:
        nothing_missed = not comparison.pretrained and phases and not untraced
        reason = NotApplicable if nothing_missed else Unavailable
        raise reason(f"{summary} There was no second preprocessing to compare.")
    if comparison.size_alone:
        summary += " Only your image size was compared; give --mean and --std, or --transform."
    elif not findings:
        summary += " Your normalization matches." if expected else " Train and validation match."
    gaps = [f"{name} preprocessing" for name in untraced]
    if comparison.pretrained and not expected:
        gaps.append("the weights' own preprocessing")
    if comparison.pretrained and phases and not any(one.order_known for one in phases.values()):
        gaps.append("channel order")
    metrics, tables = _channel_statistics(comparison)
    return Outcome(summary, metrics, findings, tables, unchecked=", ".join(gaps))


def _channel_statistics(
    comparison: PreprocessingComparison,
) -> tuple[dict[str, float], list[Exhibit]]:
    expected, pixels = comparison.preprocessing, comparison.pixels
    rows: list[tuple[str, Iterable[float], Iterable[float]]] = []
    metrics: dict[str, float] = {}
    if expected:
        rows.append(("expected by the weights", expected.mean, expected.std))
    if pixels:
        rows.append(("your images, scaled from 0 to 1", *pixels))
    if expected and pixels:
        mean = (np.array(pixels[0]) - expected.mean) / expected.std
        std = np.array(pixels[1]) / expected.std
        rows.append(("your images, normalized as the weights expect", mean, std))
        for name, values in (("mean", mean), ("std", std)):
            metrics |= {f"{name}_{channel}": values[k] for k, channel in enumerate("rgb")}
    rows += [(name, one.mean, one.std) for name, one in comparison.phases.items() if one.affine]
    cells = [(name, wording.numbers(mean), wording.numbers(std)) for name, mean, std in rows]
    return metrics, [Table("Mean and std per channel", ("", "Mean", "Std"), cells)] if rows else []


def _expectation(comparison: PreprocessingComparison) -> str:
    if expected := comparison.preprocessing:
        return f"{comparison.weights} expects RGB at {expected.size} px with {_describe(expected)}."
    if comparison.pretrained:
        return f"The preprocessing that {comparison.weights} was trained with is not known."
    return "A model that is trained from scratch works with any normalization."


def _describe(normalization: Pipeline | Preprocessing) -> str:
    mean, std = normalization.mean, normalization.std
    if np.allclose(mean, 0, atol=0.01) and np.allclose(std, 1, atol=0.02):
        return "no normalization"
    if np.allclose(mean, 0, atol=0.01) and np.allclose(std, 1 / 255, rtol=0.05):
        return "pixels from 0 to 255"
    return f"mean {wording.numbers(mean)} and std {wording.numbers(std)}"


def _not_finite(comparison: PreprocessingComparison) -> Iterator[Finding]:
    if broken := [name for name, ends in comparison.ranges.items() if not np.isfinite(ends).all()]:
        phase = broken[0]
        message = (
            f"The {phase} images{located(comparison.places[phase])} reach the model with NaN or "
            "infinite values."
        )
        fix = (
            "Look in your preprocessing for a division by zero, such as a std of 0, or a log of 0."
        )
        yield Finding(Status.FAILED, "not-finite", message, fix, "assert images.isfinite().all()")


def _by_range(comparison: PreprocessingComparison) -> Iterator[Finding]:
    """What the pixel range of real batches shows, for a loader that could not be traced."""
    (low, high), place = comparison.ranges["train"], located(comparison.places["train"])
    expected = comparison.preprocessing
    if high > MAX_NORMALIZED_VALUE and -MAX_NORMALIZED_VALUE / 10 < low < 0:
        message = (
            f"The images are normalized{place}, yet some pixels reach the model as {high:.4g}."
        )
        fix = "Look for a fill value of 255 after ToTensor, as in RandomErasing; there, white is 1."
        yield Finding(Status.FAILED, "range", message, fix)
    elif high > MAX_NORMALIZED_VALUE:
        message = (
            f"The model gets pixels from 0 to 255{place}, which pretrained weights do not expect."
        )
        yield Finding(Status.FAILED, "range", message, "Divide by 255, then normalize.")
    elif (
        expected
        and not comparison.phases
        and min(expected.mean) > MIN_MEAN
        and 0 <= low < high <= 1
    ):
        message = (
            f"The model gets pixels from 0 to 1{place}, but {comparison.weights} was trained with "
            f"{_describe(expected)}."
        )
        yield Finding(Status.WARNED, "normalization", message, FIX, _code(comparison))


def _between_phases(
    comparison: PreprocessingComparison, other: str, tolerance: float
) -> Iterator[Finding]:
    train, val = comparison.phases.get("train"), comparison.phases.get(other)
    ranges = [ends for name, ends in comparison.ranges.items() if name in ("train", other)]
    places = comparison.places
    spans = [high - low for low, high in ranges]
    if train and val and train.affine and val.affine:
        differ, status = train.gap(val.mean, val.std) > tolerance, Status.FAILED
        orders = {one.order for one in (train, val) if one.order_known}
        if not differ and (len(orders) < 2 or (train.order == "grey" and train.random)):
            return
        facts = [_describe(one) if differ else f"{one.order} channels" for one in (train, val)]
    elif len(spans) == 2 and max(spans) > SUSPECT_SCALE * min(spans) > 0:
        status = Status.FAILED if max(spans) > WRONG_SCALE * min(spans) else Status.WARNED
        facts = [f"values from {low:.3g} to {high:.3g}" for low, high in ranges]
    else:
        return
    message = (
        f"Train{located(places['train'])} gets {facts[0]}, but "
        f"{other}{located(places[other])} gets {facts[1]}."
    )
    fix = "End both transforms with the same conversion and normalization."
    code = _code(comparison)
    yield Finding(status, "phases", message, fix, code)


def _against_weights(
    comparison: PreprocessingComparison, expected: Preprocessing, tolerance: float
) -> Iterator[Finding]:
    phases, places, weights = comparison.phases, comparison.places, comparison.weights
    phase, first = next(iter(phases.items()))
    name = f"The {phase} transform{located(places[phase])}" if places else phase.capitalize()
    # The phases are known to agree, and validation, which is not random, is measured exactly.
    order = next((one.order for one in phases.values() if one.order_known), "RGB")
    actual = replace(phases.get("validation", first), order=order)
    if "validation" in phases and places and actual.gap(first.mean, first.std) > SAME_GAP:
        name = f"The validation transform{located(places['validation'])}"
    instead = f"but {weights} was trained with {_describe(expected)}"
    scale = np.median(np.abs(np.array(expected.std) / actual.std))
    # A BGR pipeline should reverse its mean and std too, so that is not a second finding.
    is_reversed = order == "BGR" and actual.gap(expected.mean[::-1], expected.std[::-1]) < tolerance
    if not actual.affine:
        message = f"{name} normalizes each image by its own statistics, {instead}."
        yield Finding(Status.WARNED, "normalization", message, FIX, _code(comparison))
    elif not 1 / WRONG_SCALE <= scale <= WRONG_SCALE:
        low, high = ((end - np.array(actual.mean)) / actual.std for end in (0, 1))
        message = (
            f"{name} gives values from {low.min():.4g} to {high.max():.4g}, {instead}, on pixels "
            "that were divided by 255 exactly once."
        )
        yield Finding(Status.FAILED, "range", message, FIX, _code(comparison))
    elif actual.gap(expected.mean, expected.std) > tolerance and not is_reversed:
        message = f"{name} uses {_describe(actual)}, {instead}."
        costs = [fixed - as_is for fixed, as_is in comparison.accuracy_costs.values()]
        is_close = actual.gap(expected.mean, expected.std) < CLOSE_GAP and len(phases) > 1
        is_free = is_close and max(costs, default=0) <= PROBE_NOISE
        yield Finding(
            Status.NOTED if is_free else Status.WARNED,
            "normalization",
            message,
            FIX,
            _code(comparison),
        )
    if order not in ("RGB", "grey"):
        message = f"{name} gives channels as {order}, but {weights} was trained on RGB."
        fix = "Convert each image to RGB when you read it."
        code = "import cv2\n\nimage = cv2.cvtColor(cv2.imread(path), cv2.COLOR_BGR2RGB)"
        yield Finding(Status.WARNED, "channel-order", message, fix, code)
    if first.size and first.size != (expected.size, expected.size):
        height, width = first.size
        message = (
            f"{name} gives {width} x {height} px, and {weights} was trained at {expected.size} px."
        )
        yield Finding(
            Status.NOTED, "size", message, "Serve the model at the size that you train it at."
        )


def _code(comparison: PreprocessingComparison) -> str:
    """Of a training transform only the end is replaced, so that it keeps its augmentation."""
    expected = comparison.preprocessing
    if expected is None:
        return ""
    is_fixed = not comparison.places and not any(one.random for one in comparison.phases.values())
    return expected.code if is_fixed else expected.normalizing_code


def _geometry(comparison: PreprocessingComparison) -> Iterator[Finding]:
    phases, places = comparison.phases, comparison.places
    if phase := comparison.scrambled:
        message = (
            f"The {phase} images{located(places[phase])} reach the model scrambled, as they do "
            "when `view` or `reshape` moves the channels first."
        )
        yield Finding(
            Status.WARNED,
            "scrambled",
            message,
            "Move them with `permute`.",
            "image = image.permute(2, 0, 1)",
            headline="the images seem scrambled",
        )
    if comparison.preprocessing and (padded := [name for name, one in phases.items() if one.pads]):
        message = (
            f"{padded[0].capitalize()} pads images with a border, which {comparison.weights} was "
            "not trained with. It is right only if your own training pads too."
        )
        yield Finding(
            Status.WARNED, "padded", message, "Resize and crop as in training.", _code(comparison)
        )
    if comparison.zoomed:
        message = (
            f"Validation applies {comparison.zoomed} without resizing first, so it sees only a "
            "small part of each image, at another scale than train."
        )
        yield Finding(Status.WARNED, "zoomed", message, "Resize before the crop.")
    train = phases.get("train")
    for name, one in phases.items():
        if (
            train
            and train.size
            and one.size
            and not SMALLER <= min(one.size) / min(train.size) <= LARGER
        ):
            message = (
                f"Train{located(places['train'])} gets images of {min(train.size)} px, but "
                f"{name}{located(places[name])} of {min(one.size)} px, so its score is too low."
            )
            yield Finding(Status.WARNED, "sizes-differ", message, "Give both the same size.")
            break
