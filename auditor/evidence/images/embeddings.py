"""Every readable image as a unit vector of the embedder's features."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from auditor.cache import Cache, fingerprint
from auditor.compute.engine import Engine
from auditor.compute.networks.device import Device
from auditor.compute.threads import blocks
from auditor.config import Config
from auditor.evidence.images.encoder import Encoder, is_default
from auditor.evidence.images.scan import Scan
from auditor.evidence.providers import provider
from auditor.progress import Progress

if TYPE_CHECKING:
    from auditor.inputs.models.pretrained import Weights

# At CLOSE, DINOv2 finds more label errors than ResNet-50 at 224. QUICK costs under half as much.
QUICK, CLOSE, SECOND = 112, 168, 224
MOST_SEEN_CLOSELY = 1500  # On a CPU. Below this, a lower resolution would save only seconds.


@dataclass(frozen=True)
class Embeddings:
    vectors: np.ndarray  # One per row; zeros where the image is unreadable.
    encoder: Encoder  # Gives such vectors in this process.
    closer: Encoder | None  # For the second pass, on the engine, if this was at low resolution.
    key: str  # Stands for the vectors in cache keys.

    @property
    def is_quick(self) -> bool:
        return self.closer is not None


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def encoders(
    weights: "Weights", images: int, device: Device, look: str, cache: Cache
) -> tuple[Encoder, Encoder | None]:
    """For every image, and after a low resolution for the second pass over some."""
    pays = is_default(weights) and device.is_cpu and images > MOST_SEEN_CLOSELY
    is_quick = look == "quick" or (look == "auto" and pays)
    # Squashed rather than cropped, since a copy or an outlier may show at the edge.
    quick, close, second = (
        Encoder(weights, replace(weights.preprocessing_at(size), crop=0.0), device, cache)
        for size in (QUICK, CLOSE, SECOND)
    )
    differ = quick.preprocessing != close.preprocessing
    return (quick, second) if is_quick and differ else (close, None)


@provider
def embeddings(
    scan: Scan,
    embedder: "Weights",
    device: Device,
    engine: Engine,
    config: Config,
    cache: Cache,
    progress: Progress,
) -> Embeddings:
    # A sample is seen as its whole dataset would be, so that a full audit can build on it.
    images = len(scan.samples.drawn_from or scan.samples)
    encoder, closer = encoders(embedder, images, engine.device(device), config.look, cache)
    rows = np.arange(len(scan.readable))
    vectors = encoder.rows(scan, rows, "Embedding images", progress, engine)
    for block in blocks(len(vectors)):
        vectors[block] = unit(vectors[block])
    key = fingerprint(encoder.shards.folder.name, scan.facts["copy_hash"])
    here = encoder if encoder.device == device else replace(encoder, device=device)
    return Embeddings(vectors, here, closer, key)
