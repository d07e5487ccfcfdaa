from collections.abc import Iterator

import numpy as np

from auditor import words
from auditor.evidence.pipeline import Pipeline
from auditor.evidence.preprocessing import Preprocessing
from auditor.exhibits import Table
from auditor.inputs.recipe import Recipe
from auditor.results import Finding, Outcome, Status


def check(preprocessing: Preprocessing, *, tolerance: float = 0.15) -> Outcome:
    """Do range, mean, std, channel order and size match the weights?

    Why it matters: pretrained features are only as good as their input is familiar.

    How it is measured: a transform is fed probe images, which shows what it does whatever library
    it comes from. Pixels from 0 to 255 fail. A mean or std that moves any pixel by more than
    `tolerance` standard deviations warns, as do swapped channels. Another size is a note. The
    data's own channel statistics are shown, and never judged: X-rays are dark.

    When it is wrong: fine-tuning all layers adapts to a consistent departure, often at little cost.

    How to fix it: use the weights' own recipe, which the finding prints.
    """
    found, recipe = preprocessing, preprocessing.recipe
    rows = [("your pixels, 0 to 1", words.numbers(found.data_mean), words.numbers(found.data_std))]
    findings: list[Finding] = []
    metrics = {}
    if recipe is None:
        summary = f"The recipe of {found.weights} is not known, so nothing was held against it."
    else:
        mean = (np.array(found.data_mean) - recipe.mean) / recipe.std
        std = np.array(found.data_std) / recipe.std
        rows.append(("the weights' recipe", words.numbers(recipe.mean), words.numbers(recipe.std)))
        rows.append(("your pixels under that recipe", words.numbers(mean), words.numbers(std)))
        metrics = {f"mean_{c}": value for c, value in zip("rgb", mean, strict=True)}
        metrics |= {f"std_{c}": value for c, value in zip("rgb", std, strict=True)}
        summary = (
            f"{found.weights} expects RGB at {recipe.size} px with mean "
            f"{words.numbers(recipe.mean)} and std {words.numbers(recipe.std)}."
        )
        for name, pipeline in found.phases.items():
            findings += _departures(name.capitalize(), pipeline, found.weights, recipe, tolerance)
        if not found.phases:
            summary += " Give --transform, or --mean, --std and --size, to have yours compared."
        elif not findings:
            summary += " Yours agrees."
    for name, pipeline in found.phases.items():
        if pipeline.affine:
            rows.append((name, words.numbers(pipeline.mean), words.numbers(pipeline.std)))
    return Outcome(summary, metrics, findings, [Table("Channels", ("", "Mean", "Std"), rows)])


def _departures(
    name: str, pipeline: Pipeline, weights: str, recipe: Recipe, tolerance: float
) -> Iterator[Finding]:
    def finding(status: Status, kind: str, message: str) -> Finding:
        return Finding(status, kind, message, "Use the weights' own recipe.", recipe.code)

    expected = f"mean {words.numbers(recipe.mean)} and std {words.numbers(recipe.std)}"
    low, high = ((end - np.array(pipeline.mean)) / pipeline.std for end in (0, 1))
    span = f"{name} gives values from {low.min():.4g} to {high.max():.4g}, but {weights} expects"
    stretch = np.median(np.abs(np.array(recipe.std) / pipeline.std))
    # A BGR pipeline rightly reverses its statistics too, which is no second cause.
    flipped = (
        pipeline.order == "BGR" and pipeline.gap(recipe.mean[::-1], recipe.std[::-1]) < tolerance
    )
    if not pipeline.affine:
        message = f"{name} scales each image on its own, but {weights} expects {expected}."
        yield finding(Status.WARNED, "normalization", message)
    elif stretch > 20:
        message = f"{span} pixels divided by 255, then normalized with {expected}."
        yield finding(Status.FAILED, "range", message)
    elif stretch < 1 / 20:
        message = f"{span} pixels divided by 255 only once, then normalized with {expected}."
        yield finding(Status.FAILED, "range", message)
    elif pipeline.gap(recipe.mean, recipe.std) > tolerance and not flipped:
        yours = f"uses mean {words.numbers(pipeline.mean)} and std {words.numbers(pipeline.std)}"
        if pipeline.gap((0.0,) * 3, (1.0,) * 3) < 0.02:
            yours = "does not normalize"
        message = f"{name} {yours}, but {weights} was trained with {expected}."
        yield finding(Status.WARNED, "normalization", message)
    if pipeline.order not in ("RGB", "grey"):
        message = f"{name} gives channels as {pipeline.order}, but {weights} was trained on RGB."
        yield finding(Status.WARNED, "channel-order", message)
    if pipeline.size and pipeline.size != (recipe.size, recipe.size):
        message = (
            f"{name} gives {pipeline.size[1]} x {pipeline.size[0]} px, and {weights} was trained "
            f"at {recipe.size}. That is fine if you use the same size when you serve the model."
        )
        yield finding(Status.NOTED, "size", message)
