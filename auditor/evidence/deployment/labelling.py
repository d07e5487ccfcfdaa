"""The production labels that have come back, and the images that are worth labelling next."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from auditor.compute.metrics import padded
from auditor.config import Config
from auditor.evidence.data.outliers import OutlierScores
from auditor.evidence.deployment.model_or_probe import ModelOrProbe
from auditor.evidence.deployment.production import Production
from auditor.evidence.deployment.production_scores import ProductionScores
from auditor.evidence.images.embeddings import Embeddings
from auditor.evidence.providers import provider
from auditor.inputs.samples import Samples, Target
from auditor.inputs.tables.path_labels import as_classes

BASE_WORTH = 0.3  # Of an image that nobody doubts, since a model can be sure and wrong.


@dataclass(frozen=True)
class Labelling:
    """The arrays go with `Production.rows`."""

    predictions: np.ndarray  # As text, as are the labels.
    confidence: np.ndarray
    labels: np.ndarray  # Empty where none has come back.
    picks: np.ndarray  # Places in those arrays, the most useful first.
    foreign: list[str]  # Labels that are no class of the model's.
    unused: int  # Labels of images outside the sample, or unreadable.


@provider
def labelling(
    samples: Samples,
    target: Target,
    production: Production,
    production_scores: ProductionScores,
    model_or_probe: ModelOrProbe,
    deploy_labels: dict[str, str],
    config: Config,
) -> Labelling:
    own, task, scan = model_or_probe.held_out.target, target.task, production.scan
    decided = task.decide(production_scores.model)
    predictions = np.array(["|".join(own.decode(one)) for one in decided], object)
    confidence = task.confidence(production_scores.model, decided)
    given = deploy_labels if target is samples.targets[0] else {}
    names = {
        scan.digests[row]: as_classes(given[path], own.classes, not task.exclusive)
        for row, path in enumerate(scan.samples.paths)
        if path in given
    }
    labels = np.array(
        ["|".join(names.get(scan.digests[row], ())) for row in production.rows], object
    )
    second = padded(production_scores.probe, len(own.classes))
    doubt = 1 - (confidence + task.confidence(second, decided)) / 2
    count = int(config.threshold("deployment/to-label", "count"))
    picks = diverse(production.vectors, BASE_WORTH + doubt, labels != "", count)
    foreign = sorted({name for one in names.values() for name in one} - set(own.classes))
    return Labelling(
        predictions, confidence, labels, picks, foreign, len(names) - int((labels != "").sum())
    )


def diverse(vectors: np.ndarray, worth: np.ndarray, is_done: np.ndarray, count: int) -> np.ndarray:
    """Drawn in turn, by their worth times their distance from all that are taken, as in k-means++.

    Always to take the greatest would pick outliers, whose labels say little of the rest.
    """
    worth = worth / np.random.default_rng(0).exponential(size=len(worth))
    distance = 1 - (vectors @ vectors[is_done].T).max(1, initial=0)
    is_free, picks = ~is_done, []
    for _ in range(min(count, is_free.sum())):
        picks.append(int(np.where(is_free, worth * distance, -1).argmax()))
        is_free[picks[-1]] = False
        distance = np.minimum(distance, 1 - vectors @ vectors[picks[-1]])
    return np.array(picks, int)


@provider
def production_table(
    production: Production,
    labelling: Labelling,
    embeddings: Embeddings,
    outlier_scores: OutlierScores | None = None,
) -> dict[str, Any]:
    """A row for every file, those to label first. Equal files share their values."""
    scan, size = production.scan, len(production.rows)
    places = {scan.digests[row]: n for n, row in enumerate(production.rows)}
    place = np.array([places.get(digest, -1) for digest in scan.digests])
    likeness = (
        outlier_scores.of(production.vectors, embeddings.vectors)
        if outlier_scores
        else np.full(size, np.nan)
    )
    rank = np.full(len(place), np.nan)
    rank[production.rows[labelling.picks]] = np.arange(len(labelling.picks)) + 1
    notes = [
        scan.errors.get(row, "" if n >= 0 else "not in the sample") for row, n in enumerate(place)
    ]
    columns = {
        "path": np.array(scan.samples.paths, object),
        "prediction": np.append(labelling.predictions, "")[place],
        "confidence": np.append(labelling.confidence, np.nan)[place],
        "novelty": np.append((1 - likeness).clip(0, 1), np.nan)[place],
        "label_next": rank,
        "label": np.append(labelling.labels, "")[place],
        "note": np.array(notes, object),
    }
    order = np.argsort(rank, kind="stable")
    return {name: values[order] for name, values in columns.items()}
