from collections import Counter

import numpy as np

from auditor import words
from auditor.checks.galleries import MOST_TILES, gallery, tile
from auditor.errors import Unavailable
from auditor.evidence.probe import Probe
from auditor.exhibits import Exhibit, Matrix, Strip
from auditor.inputs.samples import Samples, Target
from auditor.results import Finding, Outcome, Status

PAIRS = 6


def check(
    samples: Samples, target: Target, probe: Probe, *, share: float = 0.15, least: int = 5
) -> Outcome:
    """Which classes are taken for each other?

    Why it matters: errors gather in a few pairs of classes, and those are where more data or a
    clearer labelling rule pays.

    How it is measured: on the frozen probe's held-out predictions. A pair is noted when `least`
    images and `share` of a class go to the other.

    When it is wrong: a fine-tuned model may separate what the probe cannot.

    How to fix it: look at the examples; mend the labels, merge the classes, or collect more.
    """
    if target.multilabel:
        raise Unavailable("Multi-label data has no confusion matrix.")
    scored, names = probe.held_out, target.classes
    cells = Counter(zip(scored.labels.tolist(), scored.predicted.tolist(), strict=True))
    sizes = scored.tallies[1]
    pairs = [(a, b, n) for (a, b), n in cells.most_common() if a != b]

    def shown(a: int, b: int, size: int) -> Strip:
        places = np.flatnonzero((scored.labels == a) & (scored.predicted == b))
        places = places[np.argsort(-scored.probabilities[places, b])][:MOST_TILES]
        tiles = [
            tile(samples, scored.rows[n], caption=f"{scored.probabilities[n, b]:.0%} {names[b]}")
            for n in places
        ]
        return Strip(tiles, f"{names[a]} taken for {names[b]}: {size:,} of {sizes[a]:,}")

    matrix = [(a, b, n) for (a, b), n in cells.items()]
    exhibits: list[Exhibit] = [Matrix(f"The probe's confusions {scored.where}", names, matrix)]
    if pairs:
        strips = (shown(*pair) for pair in pairs[:PAIRS])
        exhibits.append(gallery("The probe's commonest mistakes", strips, len(pairs)))
    findings = []
    if heavy := [(a, b, n) for a, b, n in pairs if n >= max(least, share * sizes[a])]:
        listed = words.listing(
            f"{names[a]} for {names[b]} ({n} of {sizes[a]})" for a, b, n in heavy
        )
        message = f"The probe, a stand-in for your model, often takes {listed}."
        fix = "Look at the examples: mend the labels, merge the classes, or collect more of them."
        findings.append(Finding(Status.NOTED, "pairs", message, fix, exhibits=exhibits))
    errors = int((~scored.right).sum())
    summary = (
        f"The frozen probe, not a trained model, gets {errors:,} of {len(scored.rows):,} wrong "
        f"{scored.where}."
    )
    return Outcome(summary, {"errors": errors}, findings, [] if findings else exhibits)
