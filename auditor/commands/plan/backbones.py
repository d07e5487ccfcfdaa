"""Frozen probes of every backbone on one fraction of the data, then short fine-tunes of the
best."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from auditor.commands.plan.clock import Clock
from auditor.commands.plan.split import Split
from auditor.commands.plan.tuning import BATCH, Tuner
from auditor.compute import linear_probe
from auditor.compute.metrics import Predictions
from auditor.compute.networks.device import Device
from auditor.compute.networks.fast_inference import FastNetwork
from auditor.config import Config
from auditor.errors import AuditError
from auditor.evidence.duplicates.groups import Groups
from auditor.evidence.images.embeddings import unit
from auditor.evidence.images.encoder import Encoder
from auditor.evidence.images.facts import SHORT_SIDE
from auditor.evidence.images.scan import Scan
from auditor.evidence.store import Store
from auditor.inputs.models.preprocessing import Preprocessing
from auditor.inputs.models.pretrained import Weights, resolve
from auditor.inputs.models.rng import seeded
from auditor.inputs.models.transformers_weights import TransformersWeights
from auditor.inputs.samples import Target
from auditor.inputs.sampling import turns
from auditor.progress import Progress

BACKBONES = (
    *("convnext_atto", "resnet18", "efficientnet_b0", "mobilenetv3_large_100"),
    *("vit_tiny_patch16_224", "vit_small_patch14_dinov2"),
)
LEAST_IMAGES, MOST_IMAGES, LEADERS, TUNED_SIZE = 40, 20_000, 3, 112
PER_CLASS = 8
LEAST_STEPS, MOST_EPOCHS = 4, 3
TRAINING_COST = 4.5  # A training step's time per image over a plain forward pass's.


@dataclass(eq=False)
class Candidate:
    weights: Weights
    preprocessing: Preprocessing
    seconds: float  # Per image, for inference.
    parameters: int
    features: np.ndarray = field(init=False)
    probe: Predictions = field(init=False)
    tuned: Predictions | None = None
    tuner: Tuner | None = None
    training_seconds: float = 0.0  # Per image, at the tuner's size.

    @property
    def seconds_when_small(self) -> float:
        return (
            self.seconds
            * (self.weights.preprocessing_at(TUNED_SIZE).size / self.preprocessing.size) ** 2
        )


@dataclass(frozen=True)
class Comparison:
    candidates: list[Candidate]  # The pick comes first.
    skipped: list[str]
    rows: np.ndarray
    folds: np.ndarray
    tuned_on: np.ndarray
    judged_on: np.ndarray
    steps: int
    pool: int  # The size of train and val together.


def gap(first: Predictions, second: Predictions) -> tuple[float, float]:
    """The first's lead, and its 95% margin, which stays wide when few images tell them apart."""
    differences = first.right.astype(float) - second.right
    variance = (np.square(differences).sum() + 1) / len(differences) - differences.mean() ** 2
    return float(differences.mean()), float(1.96 * np.sqrt(variance / len(differences)))


def enter(
    names: Sequence[str], scan: Scan, config: Config, device: Device, progress: Progress
) -> tuple[list[Candidate], list[str]]:
    candidates, skipped = [], []
    picture = scan.picture(int(np.argmax(scan.readable)))
    for name in dict.fromkeys(names):
        try:
            weights = resolve(name, "--backbones")
            if isinstance(weights, TransformersWeights):
                raise AuditError("The plan's script trains timm's models only.")
        except AuditError as error:
            skipped.append(f"{name} was skipped. {error}")
            progress.say(skipped[-1])
            continue
        preprocessing = weights.preprocessing_at(config.size or SHORT_SIDE)
        model, batch = (
            weights.build(0, preprocessing.size),
            np.stack([preprocessing(picture)] * min(device.batch, 4 if device.is_cpu else 64)),
        )
        parameters, network, times = (
            sum(p.numel() for p in model.parameters()),
            FastNetwork(model, preprocessing, device),
            [],
        )
        for _ in range(3):
            began = time.perf_counter()
            network(batch)
            times.append(time.perf_counter() - began)
        candidates.append(
            Candidate(weights, preprocessing, float(np.median(times)) / len(batch), parameters)
        )
    if not candidates:
        raise AuditError(f"No backbone could be loaded: {skipped[0]}")
    return candidates, skipped


def _stratified(target: Target, rows: np.ndarray, groups: Groups) -> np.ndarray:
    """In an order of which every beginning has the classes in proportion."""
    rows = rows[np.argsort(groups.order[rows])]
    kinds = target.kinds[rows]
    place = (turns(kinds) + 0.5) / np.bincount(kinds)[kinds]
    return rows[np.argsort(place, kind="stable")]


def _fraction(target: Target, pool: np.ndarray, size: int) -> np.ndarray:
    """With too many classes for the size, some of them, since one image of each teaches nothing."""
    if target.task.exclusive and size < min(len(pool), PER_CLASS * len(target.classes)):
        chosen = list(dict.fromkeys(target.labels[pool].tolist()))[: max(2, size // PER_CLASS)]
        pool = pool[np.isin(target.labels[pool], chosen)]
    return pool[:size]


def run(
    candidates: list[Candidate], skipped: list[str], split: Split, store: Store, clock: Clock
) -> Comparison:
    scan, groups, device, progress = map(store.get, ("scan", "groups", "device", "progress"))
    target, classes = split.target, len(split.target.classes)
    pool = _stratified(target, np.concatenate([split.rows["train"], split.rows["val"]]), groups)
    affordable = clock.share(0.38) / sum(candidate.seconds + 0.002 for candidate in candidates)
    rows = _fraction(target, pool, int(np.clip(affordable, LEAST_IMAGES, MOST_IMAGES)))
    labels = target.labels[rows]
    folds = groups.folds(rows, labels)
    if len(np.unique(folds)) < 2:
        raise AuditError(
            "Nearly all images share one scene or group, so none can be held out; collect more."
        )
    for candidate in candidates:
        encoder = Encoder(candidate.weights, candidate.preprocessing, device, store.get("cache"))
        seen = unit(encoder.rows(scan, rows, f"Probing {candidate.weights.name}", progress))
        candidate.features = linear_probe.Projection.of(seen)(seen)
        candidate.probe = Predictions(
            target, rows, linear_probe.out_of_fold(candidate.features, labels, classes, folds), ""
        )

    candidates = sorted(
        candidates, key=lambda candidate: (-candidate.probe.accuracy, candidate.seconds)
    )
    leaders, held = candidates[:LEADERS], np.isin(folds, np.unique(folds)[:-1][:2])
    # The same images and steps for each. Some of the time goes to fitting heads and to scoring.
    passes = clock.share(0.62) / sum(candidate.seconds_when_small + 0.001 for candidate in leaders)
    part = min(1.0, max(0.4 * passes, LEAST_IMAGES) / len(rows))
    tuned_on, judged_on = (
        own[: max(2, round(part * len(own)))] for own in (rows[~held], rows[held])
    )
    steps = (passes - len(tuned_on) - len(judged_on)) / TRAINING_COST / BATCH
    steps = int(max(LEAST_STEPS, min(steps, MOST_EPOCHS * len(tuned_on) / BATCH)))
    with (
        progress.track("Fine-tuning the best backbones", len(leaders)) as advance,
        seeded(store.get("config").seed),
    ):
        for candidate in leaders:
            tuner = candidate.tuner = Tuner(
                candidate.weights, TUNED_SIZE, classes, device, store.get("config").seed
            )
            known, unseen = (
                tuner.squares([scan.picture(row) for row in own]) for own in (tuned_on, judged_on)
            )
            tuner.fit_head(known, target.labels[tuned_on])
            candidate.training_seconds = tuner.train(known, target.labels[tuned_on], steps)
            candidate.tuned = Predictions(target, judged_on, tuner.predict(unseen, target.task), "")
            advance(1)

    def pooled(candidate: Candidate) -> tuple[float, float]:
        """Over both rounds' images, and among equals the fastest."""
        assert candidate.tuned
        return -(candidate.probe.right.sum() + candidate.tuned.right.sum()), candidate.seconds

    ranked = [*sorted(leaders, key=pooled), *candidates[LEADERS:]]
    return Comparison(ranked, skipped, rows, folds, tuned_on, judged_on, steps, len(pool))
