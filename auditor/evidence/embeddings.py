"""Every readable image as a unit vector of the embedder's features."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from auditor.cache import Cache, fingerprint
from auditor.evidence.device import Device
from auditor.evidence.encoder import Encoder
from auditor.evidence.scan import Scan
from auditor.progress import Progress

if TYPE_CHECKING:
    from auditor.inputs.weights import Weights

# DINOv2 at this size finds more label errors than ResNet-50 at 224, at the same cost.
SIZE = 168


@dataclass(frozen=True)
class Embeddings:
    vectors: np.ndarray  # One per row; zeros where the image is unreadable.
    encoder: Encoder
    key: str  # Stands for the vectors in cache keys.


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def measure(
    scan: Scan, embedder: "Weights", device: Device, cache: Cache, progress: Progress
) -> Embeddings:
    # Squashed rather than cropped, since a copy or an outlier may show at the edge.
    encoder = Encoder(
        embedder, replace(embedder.recipe_at(SIZE), crop=0.0), device, cache, progress
    )
    rows = np.flatnonzero(scan.readable)
    features = encoder.rows(scan, rows, "Looking at images")
    vectors = np.zeros((len(scan.readable), features.shape[1]), np.float32)
    vectors[rows] = unit(features)
    return Embeddings(vectors, encoder, fingerprint(vectors))
