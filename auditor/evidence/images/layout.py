"""A sample of the images laid out in a plane, alike ones close together."""

from dataclasses import dataclass

import numpy as np

from auditor.cache import Arrays, Cache
from auditor.config import Config
from auditor.errors import AuditError, NotApplicable
from auditor.evidence.images.features import Features
from auditor.evidence.images.scan import Scan
from auditor.evidence.providers import provider
from auditor.progress import Progress

MOST_POINTS, LEAST_POINTS = 1500, 10


@dataclass(frozen=True)
class Layout:
    method: str
    rows: np.ndarray
    points: np.ndarray


@provider
def layout(
    scan: Scan, features: Features, config: Config, cache: Cache, progress: Progress
) -> Layout:
    rows = scan.sample(scan.readable, MOST_POINTS, config.seed)
    return lay_out(rows, features.vectors[rows], config, cache, progress)


def lay_out(
    rows: np.ndarray, vectors: np.ndarray, config: Config, cache: Cache, progress: Progress
) -> Layout:
    if len(np.unique(vectors, axis=0)) < LEAST_POINTS:
        raise NotApplicable(f"A map needs at least {LEAST_POINTS} different images.")

    def compute() -> Arrays:
        if config.map == "umap":
            progress.say("Laying out the map with UMAP, which compiles for a minute on first use.")
            return {"points": _umap(vectors, config.seed)}
        from sklearn.manifold import TSNE

        perplexity = min(30, (len(rows) - 1) / 3)
        tsne = TSNE(perplexity=perplexity, max_iter=400, angle=0.8, random_state=config.seed)
        return {"points": tsne.fit_transform(vectors)}

    points = cache.remember("map", (vectors, config.map, config.seed), compute)["points"]
    return Layout("UMAP" if config.map == "umap" else "t-SNE", rows, points)


def _umap(vectors: np.ndarray, seed: int) -> np.ndarray:
    try:
        from umap import UMAP
    except ImportError as error:
        raise AuditError(
            f"--map umap needs UMAP ({error}); run `pip install '.[umap]'` in the clone."
        ) from None

    neighbours = min(15, len(vectors) - 1)
    reducer = UMAP(n_neighbors=neighbours, random_state=seed, compatibility_layout=True, n_jobs=1)
    return np.asarray(reducer.fit_transform(vectors))
