"""The export's answers beside the model's, on the same images."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from auditor.cache import Cache
from auditor.compute.metrics import Predictions
from auditor.compute.networks.device import Device
from auditor.config import Config
from auditor.errors import AuditError, NotApplicable
from auditor.evidence.images.scan import Scan
from auditor.evidence.model.footprint import Footprint, footprint_of
from auditor.evidence.model.inference import Classifier, ready
from auditor.evidence.model.loading import network_of, own_transform
from auditor.evidence.model.network import Network
from auditor.evidence.model.predictions import Trained
from auditor.evidence.providers import provider
from auditor.evidence.setup.pipeline import Pipeline
from auditor.inputs.samples import Samples
from auditor.inputs.user_code import load_object
from auditor.progress import Progress

if TYPE_CHECKING:
    from auditor.inputs.models.checkpoints import Checkpoint
    from auditor.inputs.models.transforms import Transform

SAMPLE, COMPARED_INPUTS, RETRIED = 1000, 8, 32


@dataclass(frozen=True)
class Export:
    checkpoint: "Checkpoint"
    network: Network
    transform: "Transform | None"  # Its own, if it has one.


@dataclass(frozen=True)
class Parity:
    name: str
    model: Predictions
    export: Predictions
    pipelines: tuple[Pipeline, Pipeline]  # The model's, then the export's.
    input_gap: float  # The mean difference between their inputs, as a share of their spread.
    is_inferred: bool  # The model's preprocessing is only a best fit.
    agrees_if_swapped: bool  # With red and blue exchanged, where it differs most.
    footprint: Footprint


@dataclass(frozen=True)
class Misfit:
    cause: str


@provider
def export_network(
    samples: Samples, network: Network | None, device: Device, config: Config
) -> Export | None:
    if config.export is None or network is None:
        return None
    from auditor.inputs.models.checkpoints import read_checkpoint
    from auditor.inputs.models.transforms import as_transform

    file = read_checkpoint(config.export, "--export")
    if file.state:
        raise AuditError(
            f"{config.export} holds only weights; give --export an ONNX file, a .pt2 or a "
            "transformers folder, or audit it with --checkpoint and use `audit compare`."
        )
    exported = network_of(file, None, "", samples, file.classes or tuple(network.classes), device)
    if config.export_transform is None:
        return Export(file, exported, own_transform(file))
    return Export(
        file, exported, as_transform(load_object(config.export_transform, "--export-transform"))
    )


@provider
def parity(
    export_network: Export | None,
    classifier: Classifier | None,
    as_stated: Trained,
    scan: Scan,
    config: Config,
    cache: Cache,
    progress: Progress,
) -> Parity | Misfit:
    if export_network is None or classifier is None:
        raise NotApplicable("This needs the file that you ship; give --export FILE.")
    network, transform = export_network.network, export_network.transform or classifier.transform
    try:
        served = ready(network, transform, "", None, scan, cache, progress)
    except RuntimeError as error:
        return Misfit(str(error))
    scored, index = (
        as_stated.held_out,
        list(as_stated.scores.logits).index(as_stated.held_out.target.name),
    )
    chosen = scan.sample(np.isin(np.arange(len(scan.readable)), scored.rows), SAMPLE, config.seed)
    model = scored.only(np.isin(scored.rows, chosen))
    task, title = model.target.task, f"Running {network.name}"
    found = task.probabilities(served.files(scan, model.rows, title)[0][index])
    if found.shape != model.probabilities.shape:
        return Misfit(
            f"{network.name} has {found.shape[1]} classes and the model has "
            f"{model.probabilities.shape[1]}"
        )
    gaps = np.abs(found - model.probabilities).max(1)
    worst = np.argsort(-gaps)[:RETRIED]

    def swapped(n: int) -> np.ndarray:
        return scan.original(
            model.rows[worst[n]], lambda image: transform(Image.merge("RGB", image.split()[::-1]))
        )

    agrees = False
    if gaps[worst].mean() > 0.01 and served.pipeline.order in ("RGB", "BGR"):
        again = served.run([f"swapped {n}" for n in range(len(worst))], swapped, title)[0][index]
        agrees = bool(
            np.abs(task.probabilities(again) - model.probabilities[worst]).max(1).mean()
            < gaps[worst].mean() / 4
        )
    inputs = [
        [scan.original(row, one) for one in (classifier.transform, transform)]
        for row in model.rows[:COMPARED_INPUTS]
    ]
    input_gap = np.mean(
        [
            np.abs(a - b).mean() / max(a.std(), 1e-6) if a.shape == b.shape else np.inf
            for a, b in inputs
        ]
    )
    return Parity(
        network.name,
        model,
        Predictions(model.target, model.rows, found, model.where),
        (classifier.pipeline, served.pipeline),
        float(input_gap),
        as_stated.scores.is_inferred,
        agrees,
        footprint_of(served, export_network.checkpoint, scan),
    )
