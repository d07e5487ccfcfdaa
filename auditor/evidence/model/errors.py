"""The held-out predictions to explain, and what is known of the most confident mistakes."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from auditor.compute.metrics import Predictions, padded
from auditor.errors import NotApplicable
from auditor.evidence.data.baseline import Probe
from auditor.evidence.images.embeddings import Embeddings
from auditor.evidence.images.scan import Scan
from auditor.evidence.model.inference import Classifier
from auditor.evidence.model.predictions import split_scores
from auditor.evidence.model.scores import Scores
from auditor.evidence.providers import provider
from auditor.inputs.images.decoding import encode_jpeg
from auditor.inputs.samples import Samples, Target

EXPLAINED, NEIGHBOURS, SIDE = 12, 3, 224


@dataclass(frozen=True)
class Mistakes:
    name: str
    scored: Predictions
    places: np.ndarray  # Of the mistakes in `scored`, the most confident first.
    # For each, the probe's probabilities of the label and of the prediction. None before training.
    second_opinion: np.ndarray | None
    nearest_train: np.ndarray  # This and the next are for the first few only.
    attention: list[bytes | None]


@provider
def mistakes(
    samples: Samples,
    target: Target,
    scan: Scan,
    probe: Probe,
    scores: Scores | None,
    classifier: Classifier | None,
    embeddings: Embeddings,
) -> Mistakes:
    if not target.task.exclusive:
        raise NotApplicable("Multi-label data has no confusion matrix; see model/performance.")
    scored = split_scores(samples, target, scores).held_out if scores else probe.held_out
    places = np.flatnonzero(~scored.right)
    places = places[np.argsort(-scored.probabilities[places].max(1), kind="stable")]
    rows, second = scored.rows[places], None
    if scores:
        width = len(scored.target.classes)
        everywhere = np.full((len(samples), width), np.nan, np.float32)
        everywhere[probe.held_out.rows] = padded(probe.held_out.probabilities, width)
        classes = np.column_stack([scored.labels[places], scored.predicted[places]])
        second = np.take_along_axis(everywhere[rows], classes, 1)
    first, vectors = rows[:EXPLAINED], embeddings.vectors
    train = np.setdiff1d(probe.train, first)
    likeness = (vectors[first] @ vectors.T)[:, train]
    near = train[np.argsort(-likeness, axis=1, kind="stable")[:, :NEIGHBOURS]]
    attention = [_attention(classifier, scan.picture(row)) if classifier else None for row in first]
    return Mistakes(
        scores.name if scores else "The linear probe", scored, places, second, near, attention
    )


def _attention(classifier: Classifier, picture: Image.Image) -> bytes | None:
    """The model's own input in grey, and in colour where it looked."""
    from matplotlib import colormaps

    inputs = classifier.transform(picture)
    heat = classifier.network.attention(inputs)
    if heat is None:
        return None
    heat = np.asarray(Image.fromarray(heat).resize((SIDE, SIDE), Image.Resampling.BICUBIC)).clip(
        0, 1
    )
    grey = np.asarray(classifier.pipeline.picture(inputs).resize((SIDE, SIDE)).convert("L"))
    colour, share = 255 * colormaps["YlOrRd"](0.8 * heat)[..., :3], 0.7 * heat[..., None]
    return encode_jpeg(
        Image.fromarray((share * colour + (1 - share) * grey[..., None]).astype(np.uint8))
    )
