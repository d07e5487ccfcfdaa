import numpy as np
from scipy.stats import binom

from auditor import wording
from auditor.checks.galleries import MOST_TILES, gallery
from auditor.evidence.data.outliers import OutlierScores
from auditor.evidence.deployment.model_or_probe import ModelOrProbe
from auditor.evidence.deployment.production import Production
from auditor.evidence.deployment.production_scores import ProductionScores
from auditor.evidence.images.embeddings import Embeddings
from auditor.exhibits import Strip
from auditor.results import Finding, Outcome, Share, Status

P_VALUE = 0.005  # Of the binomial test that production has more outliers than the dataset.
PSEUDOCOUNT = 2  # Added to the dataset's outliers, so that their rate is never zero.


def check(
    production: Production,
    outlier_scores: OutlierScores,
    embeddings: Embeddings,
    model_or_probe: ModelOrProbe,
    production_scores: ProductionScores,
    *,
    likeness: Share = 0.4,
    confident: Share = 0.9,
) -> Outcome:
    """Which production images are out-of-distribution, unlike anything in the dataset?

    Why it matters: a classifier predicts one of its classes whatever it is shown, often with high
    confidence.

    How it is measured: as in data/outliers, an image is out-of-distribution if the similarity of
    its embedding to the dataset is under `likeness` times the typical similarity. The check warns
    if production has significantly more such images than the dataset's own outlier rate explains,
    and otherwise gives a note. Images that are predicted with a probability of at least `confident`
    are shown first.

    When it is wrong: a new background or camera angle can make a known object look
    out-of-distribution.

    How to fix it: add an "other" class, or reject such inputs before the model sees them.
    """
    score = outlier_scores.of(production.vectors, embeddings.vectors)
    novel = np.argsort(score)[: (score < likeness).sum()]
    top = production_scores.model.max(1)
    sure = novel[top[novel] >= confident]
    metrics = {"novel": len(novel), "novel_share": len(novel) / len(score), "confident": len(sure)}
    summary = (
        f"{len(novel):,} of {len(score):,} production images {wording.are(len(novel))} "
        "out-of-distribution (unlike anything in the dataset)"
    )
    if not len(novel):
        return Outcome(f"{summary}.", metrics)
    summary += (
        f", and {model_or_probe.name} classifies {len(sure):,} of them with at least "
        f"{confident:.0%} confidence."
    )

    classes = model_or_probe.held_out.target.classes

    def shown(places: np.ndarray, title: str) -> Strip:
        def prediction(n: int) -> str:
            return f"{classes[production_scores.model[n].argmax()]} ({top[n]:.0%})"

        return Strip([production.tile(n, prediction(n)) for n in places[:MOST_TILES]], title)

    own = outlier_scores.of_references
    usual = ((own < likeness).sum() + PSEUDOCOUNT) / len(own)
    beyond_chance = binom.sf(len(novel) - 1, len(score), usual) < P_VALUE
    strips = [shown(sure, "Classified with high confidence"), shown(novel, "The most unusual")]
    finding = Finding(
        Status.WARNED if beyond_chance else Status.NOTED,
        "novel",
        summary,
        'Add an "other" class, or reject such inputs before the model sees them.',
        samples=[production.path(n) for n in novel],
        exhibits=[gallery("Out-of-distribution images", [one for one in strips if one.tiles])],
    )
    return Outcome(summary, metrics, [finding], risk=summary if beyond_chance else "")
