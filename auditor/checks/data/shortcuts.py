from auditor import wording
from auditor.checks.galleries import MOST_TILES, gallery, tile
from auditor.evidence.data.shortcut_reversal import Reversal
from auditor.evidence.data.shortcuts import FILE_SHORTCUTS, Shortcut, Shortcuts
from auditor.evidence.images.scan import Scan
from auditor.exhibits import Bars, Strip
from auditor.inputs.samples import Row, Samples
from auditor.results import Finding, Outcome, Share, Status

EDGE_SHORTCUTS = ("corners", "border")  # Where watermarks and frames are.
LEAD_OVER_SHUFFLED = 0.15  # The lift that a shortcut needs beyond that of shuffled labels.
STRONG = 0.85  # The accuracy from which a shortcut is in the headline.
LEAD_OVER_COLOUR = 0.1  # The lift that an edge needs beyond that of the whole image's colour.


def check(
    samples: Samples,
    scan: Scan,
    shortcuts: Shortcuts,
    reversal: Reversal,
    *,
    lift: Share = 0.5,
    marked_lift: Share = 0.85,
) -> Outcome:
    """Can the label be predicted from a shortcut: size, format, colour, background or metadata?

    Why it matters: a model learns the easiest signal, even a spurious correlation. If one class was
    saved at a different size or has a watermark, the model learns that, scores well on your test
    set, and fails in production.

    How it is measured: a small forest of decision trees predicts each class from one feature alone,
    cross-validated on up to 2,000 unique images of the 40 largest classes. Its score is the lift:
    average precision, rescaled so that 0 is chance and 1 is perfect. A feature is reported if its
    lift reaches `lift` and clearly beats that of shuffled labels. Image size, aspect ratio, file
    format and JPEG quality then warn. The corners, the border and columns of the label table may be
    real signal, so they warn at `marked_lift` and are noted below it. Colour and background are
    only ever noted. A shortcut in the images with 85% accuracy or more comes first, and in the
    headline. For its cost, a linear probe gets the shortcut beside each image's features, and is
    scored again with the shortcut exchanged between that class and the others.

    When it is wrong: a correlation that also holds in production is real signal, as with a flower's
    colour.

    How to fix it: make the feature the same in every class, or collect each class from every
    source.
    """
    ranked = sorted(shortcuts.found, key=lambda one: -one.lift.max())
    series = {
        "best-predicted class": [max(0.0, one.lift.max()) for one in ranked],
        "with shuffled labels": [one.chance for one in ranked],
    }
    title = "How well each feature alone predicts a class"
    chart = Bars(title, [one.name for one in ranked], series, "lift (0 is chance, 1 is perfect)")
    predictive = [
        one for one in ranked if one.lift.max() >= max(lift, one.chance + LEAD_OVER_SHUFFLED)
    ]
    spurious = [one for one in predictive if _is_spurious(one, shortcuts, marked_lift)]
    findings = []
    if predictive:
        status = Status.WARNED if spurious else Status.NOTED
        findings.append(_finding(samples, scan, shortcuts, spurious or predictive, status, lift))
        findings[0].exhibits.append(chart)
    if spurious and not spurious[0].is_column:  # A model never sees a column.
        _weigh(findings[0], spurious[0], shortcuts, reversal)
    summary = (
        f"The strongest candidate for a shortcut is {_name(ranked[0])}, with a lift of "
        f"{ranked[0].lift.max():.2f} (0 is chance, 1 is perfect)."
    )
    if shortcuts.is_sampled:
        summary += (
            f" That was measured on a sample of {len(shortcuts.rows):,} images from "
            f"{len(shortcuts.classes)} classes."
        )
    metrics = {f"lift:{shortcut.name}": shortcut.lift.max() for shortcut in shortcuts.found}
    return Outcome(summary, metrics, findings, [] if findings else [chart])


def _weigh(finding: Finding, shortcut: Shortcut, shortcuts: Shortcuts, reversal: Reversal) -> None:
    if shortcut.accuracy >= STRONG:
        name = shortcuts.classes[shortcut.lift.argmax()]
        finding.headline = f"{name} can be told by {_name(shortcut)} alone"
    kept, exchanged = reversal(shortcut)
    finding.message += (
        f" A linear probe that can see it scores {kept:.0%}, and {exchanged:.0%} once it is "
        "exchanged between this class and the others."
    )
    finding.cost = max(0.0, kept - exchanged) or None


def _is_spurious(shortcut: Shortcut, shortcuts: Shortcuts, marked_lift: float) -> bool:
    """Whether a feature that predicts the label is unlikely to be real signal."""
    best = shortcut.lift.max()
    if shortcut.is_column:
        return bool(best >= marked_lift)
    if shortcut.name not in EDGE_SHORTCUTS:
        return shortcut.name in FILE_SHORTCUTS
    # If the whole image's colour predicts as well, the edge is just part of it.
    colour = next(one for one in shortcuts.found if one.name == "colour" and not one.is_column)
    beats_colour = best > colour.lift[shortcut.lift.argmax()] + LEAD_OVER_COLOUR
    return bool(beats_colour and best >= marked_lift)


def _name(shortcut: Shortcut) -> str:
    return f"the column {shortcut.name}" if shortcut.is_column else f"the {shortcut.name}"


def _finding(
    samples: Samples,
    scan: Scan,
    shortcuts: Shortcuts,
    reported: list[Shortcut],
    status: Status,
    lift: float,
) -> Finding:
    shortcut, *others = reported
    k = int(shortcut.lift.argmax())

    def value(row: Row) -> str:
        facts = scan.facts[row]
        if shortcut.is_column:  # Its cells may be private.
            return ""
        size = f"{facts['width']} x {facts['height']}"
        encoding, quality = f"{facts['format']} {facts['mode']}", f"quality {facts['jpeg_quality']}"
        stated = (size, size, encoding, quality)
        return dict(zip(FILE_SHORTCUTS, stated, strict=True)).get(shortcut.name, "")

    message = (
        f"Using only {_name(shortcut)}, a classifier tells {shortcuts.classes[k]} from the other "
        f"classes with {wording.percent(shortcut.accuracy)} balanced accuracy (chance is 50%)."
    )
    also = [name for j, name in enumerate(shortcuts.classes) if j != k and shortcut.lift[j] >= lift]
    if also and len(shortcuts.classes) > 2:
        message += f" It also identifies {wording.listing(also)}."
    if others:
        message += f" Other features that predict the label: {wording.listing(map(_name, others))}."
    if status is Status.WARNED:
        message += " A model may learn this shortcut instead of what the image shows."
        fix = "Make this feature the same in every class, or collect each class from every source."
    else:
        fix = "This may be real signal. It is a shortcut only if it will not hold in production."
    sides = {
        shortcuts.classes[k]: shortcut.examples,
        "Other classes": shortcuts.rows[~shortcuts.present[:, k]],
    }
    strips = [
        Strip([tile(samples, row, caption=value(row)) for row in rows[:MOST_TILES]], title)
        for title, rows in sides.items()
    ]
    exhibit = gallery("This class beside the others", strips)
    return Finding(status, shortcut.name, message, fix, exhibits=[exhibit])
