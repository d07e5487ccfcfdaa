"""The embeddings in a few bytes each, which a report keeps so that later commands need no model."""

import numpy as np

from auditor.compute.threads import blocks
from auditor.evidence.images.embeddings import Embeddings, unit
from auditor.evidence.images.scan import Scan
from auditor.evidence.providers import provider

WIDTH, MOST_FITTED = 64, 5000


@provider
def sketch(scan: Scan, embeddings: Embeddings) -> np.ndarray:
    vectors, rows = embeddings.vectors, np.flatnonzero(scan.readable)
    some = vectors[rows[:: -(-len(rows) // MOST_FITTED)]]
    centre = some.mean(0)
    axes = np.linalg.eigh((some - centre).T @ (some - centre))[1][:, ::-1][:, :WIDTH]
    found = np.zeros((len(vectors), axes.shape[1]), np.int8)
    for block in blocks(len(vectors)):
        found[block] = (127 * unit((vectors[block] - centre) @ axes)).round()
    found[~scan.readable] = 0
    return found
