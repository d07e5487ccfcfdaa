import numpy as np

from auditor import wording
from auditor.checks.galleries import MOST_TILES, gallery, strip, tile
from auditor.evidence.images.quality import Quality
from auditor.evidence.images.scan import Scan
from auditor.exhibits import Strip
from auditor.inputs.samples import Samples
from auditor.results import Finding, Outcome, Share, Status

LARGE_ENOUGH = 112  # Pixels on the shorter side, from which no image counts as tiny.


def check(
    samples: Samples,
    scan: Scan,
    quality: Quality,
    *,
    ratio: Share = 0.28,
    warn_share: Share = 0.005,
    blank_range: Share = 0.025,
    deviations: float = 3.5,
) -> Outcome:
    """Which images are blank, dark, blurred, tiny or oddly shaped, compared with the rest?

    Why it matters: an image that shows nothing still has a label, and the model will learn it.

    How it is measured: each image is compared with this dataset's own median, since X-rays are dark
    and product photos are white. The measures are its brightest tone (dark), its deepest shadow
    (washed out), its size (tiny), its aspect ratio (odd shape) and its sharpness (blurred). An
    image is flagged when one of them is under `ratio` times the median, and also `deviations`
    robust standard deviations below it. An image is blank if its tones span less than `blank_range`
    of the range from black to white. Any blank image warns; the others warn when they reach
    `warn_share` of the dataset, and are noted below that.

    When it is wrong: if production has such images too, they belong in the data. A defect that most
    of the dataset shares is not detected.

    How to fix it: replace or remove the images that a person could not label.
    """
    flagged = blank = quality.span < blank_range
    faults = {"blank": np.flatnonzero(blank)}
    for name, found in quality.measures.items():
        is_poor = (found.ratio < ratio) & (found.deviations > deviations) & ~flagged
        if name == "tiny":  # A small photo among huge ones is still large enough for a network.
            is_poor &= np.minimum(scan.facts["width"], scan.facts["height"]) < LARGE_ENOUGH
        rows = np.flatnonzero(is_poor)
        faults[name], flagged = rows[np.argsort(found.ratio[rows])], flagged | is_poor
    metrics = {name: len(rows) for name, rows in faults.items()}
    total = int(scan.readable.sum())
    if not flagged.any():
        summary = f"None of the {total:,} images is of much lower quality than the rest."
        return Outcome(summary, metrics)

    def shown(name: str, rows: np.ndarray) -> Strip:
        sizes = (f"{facts['width']} x {facts['height']}" for facts in scan.facts[rows[:MOST_TILES]])
        tiles = [tile(samples, row, True, size) for row, size in zip(rows, sizes, strict=False)]
        return Strip(tiles, f"{name.replace('-', ' ').capitalize()}: {len(rows):,}")

    found_faults = {name: rows for name, rows in faults.items() if len(rows)}
    tally = [f"{len(rows):,} {name.replace('-', ' ')}" for name, rows in found_faults.items()]
    size = int(flagged.sum())
    message = (
        f"{wording.count(size, 'image')} {wording.are(size)} of much lower quality than the rest: "
        f"{wording.listing(tally, 6)}."
    )
    strips = [shown(name, rows) for name, rows in found_faults.items()]
    typical = scan.sample(~flagged, MOST_TILES)
    strips.append(strip(samples, typical, "Random images, for comparison"))
    warns = blank.any() or size >= warn_share * total
    finding = Finding(
        Status.WARNED if warns else Status.NOTED,
        "poor",
        message,
        "Replace or remove the images that a person could not label.",
        rows=np.concatenate(list(faults.values())),
        drifts=True,
        reasons={
            int(row): f"Against the rest of the dataset, it is {name.replace('-', ' ')}."
            for name, rows in faults.items()
            for row in rows
        },
        exhibits=[gallery("The worst images, by defect", [one for one in strips if one.tiles])],
    )
    return Outcome(message, metrics, [finding])
