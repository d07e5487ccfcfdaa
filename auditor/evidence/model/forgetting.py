"""The features of the trained model beside those that it started from, on the same images."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from auditor.cache import Cache
from auditor.compute import linear_probe
from auditor.compute.metrics import Predictions
from auditor.compute.networks.device import Device
from auditor.config import Config
from auditor.errors import NotApplicable, Unavailable
from auditor.evidence.duplicates.groups import Groups
from auditor.evidence.images.embeddings import unit
from auditor.evidence.images.encoder import Encoder
from auditor.evidence.images.layout import Layout, lay_out
from auditor.evidence.images.scan import Scan
from auditor.evidence.model.inference import Classifier
from auditor.evidence.model.predictions import NEEDS_WEIGHTS
from auditor.evidence.model.scores import Scores
from auditor.evidence.providers import provider
from auditor.inputs.samples import Samples, Target
from auditor.progress import Progress

if TYPE_CHECKING:
    from auditor.inputs.models.pretrained import Weights

SAMPLE = 300


@dataclass(frozen=True)
class FeaturePair:
    """Both are reduced for a probe or a map."""

    rows: np.ndarray  # Held out, as the model has seen the others.
    pretrained: np.ndarray
    trained: np.ndarray


@provider
def feature_pair(
    samples: Samples,
    scan: Scan,
    scores: Scores | None,
    classifier: Classifier | None,
    origin: "Weights",
    device: Device,
    config: Config,
    cache: Cache,
    progress: Progress,
) -> FeaturePair:
    if scores is None or scores.features is None or classifier is None:
        raise NotApplicable(NEEDS_WEIGHTS)
    scored = np.isin(np.arange(len(samples)), scores.rows)
    rows = scan.sample(scored & (samples.splits != "train"), SAMPLE, config.seed)
    if len(rows) < 20:
        raise Unavailable("Comparing features needs 20 held-out images.")
    # At the trained model's size, or a smaller input would pass for forgetting.
    preprocessing = origin.preprocessing_at(min(classifier.pipeline.size or (224,)))
    before = Encoder(origin, preprocessing, device, cache).rows(
        scan, rows, f"Probing {origin.name}", progress
    )
    after = scores.features[np.searchsorted(scores.rows, rows)]
    return FeaturePair(
        rows, *(linear_probe.Projection.of(unit(x))(unit(x)) for x in (before, after))
    )


@provider
def feature_probes(target: Target, feature_pair: FeaturePair, groups: Groups) -> list[Predictions]:
    """The same probe on the pretrained and on the trained features."""
    known = target.labelled[feature_pair.rows]
    rows, classes = feature_pair.rows[known], len(target.classes)
    if len(np.unique(groups.ids[rows])) < 4 * classes:
        raise Unavailable("Comparing features needs four held-out images per class in its sample.")
    labels = target.labels[rows]
    folds = groups.folds(rows, labels)
    return [
        Predictions(
            target, rows, linear_probe.out_of_fold(np.asarray(x[known]), labels, classes, folds), ""
        )
        for x in (feature_pair.pretrained, feature_pair.trained)
    ]


@provider
def feature_layouts(
    feature_pair: FeaturePair, config: Config, cache: Cache, progress: Progress
) -> dict[str, Layout]:
    """The pretrained and the trained features, each laid out in a plane."""
    features = {"Pretrained": feature_pair.pretrained, "Trained": feature_pair.trained}
    return {
        name: lay_out(feature_pair.rows, x, config, cache, progress) for name, x in features.items()
    }
