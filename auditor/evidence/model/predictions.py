"""The trained model's predictions for one target, by split."""

from dataclasses import dataclass

import numpy as np

from auditor.compute.metrics import Predictions
from auditor.errors import NotApplicable, Unavailable
from auditor.evidence.data.baseline import held_out_rows
from auditor.evidence.model.scores import Scores
from auditor.evidence.providers import provider
from auditor.inputs.samples import Samples, Target

NEEDS_MODEL = "This needs a trained model; give --checkpoint or --predictions."
NEEDS_WEIGHTS = "This runs the trained model; give --checkpoint."


@dataclass(frozen=True)
class Trained:
    scores: Scores
    held_out: Predictions  # Or, where nothing is held out, all rows.
    logits: np.ndarray  # Of those rows.
    train: Predictions | None
    is_held_out: bool


@provider
def trained(samples: Samples, target: Target, scores: Scores | None) -> Trained:
    if scores is None:
        raise NotApplicable(NEEDS_MODEL)
    return split_scores(samples, target, scores)


def split_scores(
    samples: Samples, target: Target, scores: Scores, even_if_misordered: bool = False
) -> Trained:
    if target.name in scores.misordered and not even_if_misordered:  # One cause, one finding.
        raise Unavailable("The model's classes are out of order; see model/performance.")
    logits, known = scores.logits[target.name], target.labelled[scores.rows]
    if not known.any():
        raise Unavailable(f"No image with a prediction has a {target.name}.")
    every = Predictions(scores.widened(target), scores.rows, target.task.probabilities(logits), "")
    rows, where = held_out_rows(samples, np.isin(np.arange(len(samples)), scores.rows[known]))
    if not len(rows):
        where = "on images that it may have been trained on"
        return Trained(scores, every.only(known, where), logits[known], None, False)
    held_out = np.isin(scores.rows, rows)
    train = every.only(known & ~held_out, "on train") if (known & ~held_out).any() else None
    return Trained(scores, every.only(held_out, where), logits[held_out], train, True)


@provider
def as_stated(samples: Samples, target: Target, scores: Scores | None) -> Trained:
    """The trained model's predictions in the stated class order, even where another fits better."""
    if scores is None:
        raise NotApplicable(NEEDS_MODEL)
    return split_scores(samples, target, scores, even_if_misordered=True)


@provider
def predictions(trained: Trained) -> Predictions:
    """For custom checks."""
    return trained.held_out
