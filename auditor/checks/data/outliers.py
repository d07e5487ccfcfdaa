import math

import numpy as np

from auditor import wording
from auditor.checks.galleries import MOST_TILES, gallery, strip
from auditor.evidence.data.outliers import MOST_REFERENCES, OutlierScores
from auditor.evidence.images.quality import Quality
from auditor.inputs.samples import Samples
from auditor.results import Finding, Outcome, Share, Status

NEARLY = 1.15  # Up to this multiple of the threshold, an image was nearly flagged.
SHOWN_STRIPS = 5


def check(
    samples: Samples,
    outlier_scores: OutlierScores,
    quality: Quality,
    kept: frozenset[int],
    *,
    likeness: Share = 0.35,
) -> Outcome:
    """Which images are outliers that may not belong in the dataset?

    Why it matters: a logo, a screenshot or a photo of something else teaches the model nothing true
    about its label.

    How it is measured: by the similarity of each image's embedding to its k-th nearest neighbour,
    not counting duplicates or shots of the same scene. k is 1.5% of the dataset, so that a small
    cluster of outliers is still found, and at most a quarter of the image's class. An image is an
    outlier if that similarity is under `likeness` times the dataset's median, or its class's median
    if that is lower. Blank images are reported by data/image-quality.

    When it is wrong: a rare but valid image looks like an outlier too.

    How to fix it: review the outliers, and remove those that do not belong.
    """
    score = outlier_scores.score
    is_outlier = (score < likeness) & ~quality.blank
    is_outlier[list(kept)] = False
    rows = np.flatnonzero(is_outlier)
    rows = rows[np.argsort(score[rows])]
    findings = []
    if len(rows):
        message = (
            f"{wording.count(len(rows), 'outlier')} {'looks' if len(rows) == 1 else 'look'} unlike "
            "the rest of the dataset, and may not show what the label says."
        )
        starts = range(0, min(len(rows), SHOWN_STRIPS * MOST_TILES), MOST_TILES)
        strips = [strip(samples, rows[start:], suspect=True) for start in starts]
        strips.append(strip(samples, outlier_scores.references, "Random images, for comparison"))
        exhibit = gallery(
            "Outliers, most unusual first", strips, math.ceil(len(rows) / MOST_TILES) + 1
        )
        fix = "Review them, and remove those that do not belong."
        nearly = np.setdiff1d(np.flatnonzero(score < NEARLY * likeness), rows)
        findings.append(
            Finding(
                Status.WARNED,
                "outliers",
                message,
                fix,
                rows=rows,
                exhibits=[exhibit],
                nearly=nearly,
                drifts=True,
                reasons={
                    int(row): (
                        f"It is only {max(score[row], 0):.0%} as like the other images as is "
                        "usual for its class."
                    )
                    for row in rows
                },
            )
        )
    summary = f"Found {wording.count(len(rows), 'outlier')} in {np.isfinite(score).sum():,} images."
    if len(outlier_scores.references) == MOST_REFERENCES:
        summary += f" Each image was compared with a sample of {MOST_REFERENCES:,}."
    return Outcome(summary, {"outliers": len(rows)}, findings)
