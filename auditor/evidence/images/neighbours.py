"""Each image's nearest other images in the embedder's features."""

from dataclasses import dataclass

import numpy as np

from auditor.cache import Cache
from auditor.compute.engine import Engine
from auditor.compute.knn import Index
from auditor.compute.threads import blocks
from auditor.evidence.images.embeddings import Embeddings
from auditor.evidence.images.scan import Scan
from auditor.evidence.providers import provider

COUNT = 20


@dataclass(frozen=True)
class Neighbours:
    """Among distinct files, so that a thousand copies of one do not crowd out all else."""

    original: np.ndarray  # For each row, the first row with the same bytes or pixels.
    rows: np.ndarray  # (images, up to COUNT), nearest first; all are originals.
    similarity: np.ndarray  # Their cosines.


@provider
def neighbours(scan: Scan, embeddings: Embeddings, engine: Engine, cache: Cache) -> Neighbours:
    original = np.arange(len(scan.readable))
    first: dict[object, int] = {}
    pixels = scan.facts["pixel_hash"].tolist()
    for row in np.flatnonzero(scan.readable).tolist():
        original[row] = first.setdefault(pixels[row] or scan.digests[row], row)
    distinct = np.array(list(first.values()), np.int32)
    found, similarity = Index(embeddings.vectors, distinct).neighbours(COUNT, engine)
    place = np.minimum(np.searchsorted(distinct, original), len(distinct) - 1)
    shape = (len(place), found.shape[1])
    near = Neighbours(original, cache.zeros(shape, np.int32), cache.zeros(shape))
    for block in blocks(len(place)):
        near.rows[block] = distinct[found[place[block]]]
        near.similarity[block] = similarity[place[block]] * scan.readable[block, None]
    return near
