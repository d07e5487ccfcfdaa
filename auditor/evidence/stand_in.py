"""The model that a deployment check runs: the trained one, or before training the probe."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image

from auditor.evidence.classifier import Classifier
from auditor.evidence.embeddings import Embeddings, unit
from auditor.evidence.features import Features
from auditor.evidence.predictions import Predictions
from auditor.evidence.probe import Probe
from auditor.evidence.scores import Scores
from auditor.evidence.trained import split_scores
from auditor.inputs.outputs import probabilities
from auditor.inputs.recipe import Recipe
from auditor.inputs.samples import Samples, Target

Predict = Callable[[Sequence[str], Callable[[int], np.ndarray], str], np.ndarray]


@dataclass(frozen=True)
class StandIn:
    name: str
    is_probe: bool
    held_out: Predictions
    transform: Callable[[Image.Image], np.ndarray]
    recipe: Recipe | None  # The transform's size and normalization, where it has such.
    predict: Predict  # Probabilities, from the arguments of `Classifier.run`.


def measure(
    samples: Samples,
    target: Target,
    classifier: Classifier | None,
    scores: Scores | None,
    probe: Probe,
    embeddings: Embeddings,
    features: Features,
) -> StandIn:
    if classifier is None or scores is None:
        encoder = embeddings.encoder

        def by_probe(keys: Sequence[str], prepare: Callable, title: str) -> np.ndarray:
            return probe.model(features.project(unit(encoder.encode(keys, prepare, title))))

        return StandIn("the probe", True, probe.held_out, encoder.recipe, encoder.recipe, by_probe)
    index, pipeline = list(scores.logits).index(target.name), classifier.pipeline

    def by_model(keys: Sequence[str], prepare: Callable, title: str) -> np.ndarray:
        logits = classifier.run(keys, prepare, title)[0][index]
        return probabilities(logits[:, scores.order[target.name]], target.multilabel)

    recipe = None
    if pipeline.size and pipeline.size[0] == pipeline.size[1] and pipeline.order == "RGB":
        recipe = Recipe(pipeline.mean, pipeline.std, pipeline.size[0]) if pipeline.affine else None
    held_out = split_scores(samples, target, scores).held_out
    return StandIn(scores.name, False, held_out, classifier.transform, recipe, by_model)
