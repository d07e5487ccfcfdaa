"""Labels, class names and hidden groups over real sets from many domains.

Each set is judged as it is, and with 5% of its labels flipped: at random, and to the class that
looks most like their own. One way, 15% of the largest class go to its look-alike. `--sheets` draws
the natural flags, to be judged by eye.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from auditor import registry
from auditor.evidence.images.embeddings import unit
from auditor.evidence.store import Store
from auditor.run_checks import measure
from benchmarks.common import evidence, parser, print_table

TUNED = {
    **{name: {} for name in ("signs", "solar", "flowers", "office/amazon", "bone-xray")},
    "objects": {"label_column": "label", "split_column": "split_by_object"},
    "clothing": {"label_column": "label"},
    **{name: {} for name in ("brain-mri", "magnetic-tile", "caltech101", "coffee-leaf")},
}
# Chosen before any tuning, and never looked at for it.
SET_ASIDE = {
    name: {}
    for name in ("grocery", "trashnet", "odir-retina", "neu-steel", "rsscn7", "chars74k-hand")
}
WAYS = ("random", "look-alike", "one way")
FLIPPED, SURE, MOST_SHOWN = 0.05, 0.9, 16


def run(store, *names):
    measured = measure(registry.selected([f"data/{name}" for name in names], ()), store)
    return {
        result.id.removeprefix("data/"): result for result in measured.results
    }, measured.columns


def suspects(result):
    return [row for one in result.findings if one.kind == "suspects" for row in one.rows]


def flipped(store, way):
    """A store of the same images with other labels, and the rows that were changed."""
    samples, picture = store.get("samples"), store.get("copies").picture
    target, rng = samples.targets[0], np.random.default_rng(WAYS.index(way))
    pictures = np.unique(picture[store.get("scan").readable & target.labelled])
    rows = rng.choice(pictures, round(FLIPPED * len(pictures)), replace=False)
    if way == "one way" and target.task.exclusive:
        own = pictures[target.labels[pictures] == np.bincount(target.labels[pictures]).argmax()]
        rows = rng.choice(own, round(3 * FLIPPED * len(own)), replace=False)
    labels, classes = target.labels.copy(), len(target.classes)
    if not target.task.exclusive:
        labels[rows, rng.integers(0, classes, len(rows))] ^= True
    elif way != "random":
        vectors = store.get("features").vectors
        means = unit(np.stack([vectors[labels == k].mean(0) for k in range(classes)]))
        labels[rows] = (means @ means.T - 9 * np.eye(classes)).argmax(1)[labels[rows]]
    else:
        labels[rows] = (labels[rows] + rng.integers(1, classes, len(rows))) % classes
    is_flipped = np.isin(picture, rows)
    labels[is_flipped] = labels[picture[is_flipped]]
    given = {
        name: store.get(name) for name in ("config", "cache", "progress", "embeddings", "shapes")
    }
    changed = replace(samples, targets=[replace(target, labels=labels)])
    return Store(samples=changed, **given), is_flipped


def sheet(store, rows, columns, file):
    """Each suspect, beside a typical image of its own class and one of the suggested."""
    scan, target, side = store.get("scan"), store.get("samples").targets[0], 130
    texts, vectors = np.array(store.get("samples").labels), store.get("features").vectors
    image = Image.new("RGB", (side * 12, (2 * side + 26) * -(-len(rows) // 4)), "white")
    for n, row in enumerate(rows):
        x, y = n % 4 * side * 3, n // 4 * (2 * side + 26)
        other, chance = columns["suggested_label"][row], columns["label_error_probability"][row]
        image.paste(scan.picture(row).resize((2 * side - 4,) * 2), (x, y + 24))
        for k, name in enumerate((target.text(row), other)):
            like = np.setdiff1d(np.flatnonzero(texts == name), rows)
            if len(like):
                typical = like[(vectors[like] @ vectors[like].mean(0)).argmax()]
                image.paste(
                    scan.picture(typical).resize((side - 8,) * 2), (x + 2 * side, y + 24 + k * side)
                )
        ImageDraw.Draw(image).text(
            (x, y + 4), f"{n}: {target.text(row)} > {other} {chance:.0%}", "red", font_size=16
        )
    image.save(file)


def judge(name, store, sheets):
    results, columns = run(store, "label-noise", "class-names", "hidden-groups")
    noise, natural = results["label-noise"], suspects(results["label-noise"])
    distinct = list({store.get("copies").picture[row]: row for row in natural}.values())
    if sheets and distinct:
        shown = distinct[:: -(-len(distinct) // MOST_SHOWN)]
        sheet(store, shown, columns, sheets / f"{name.replace('/', '-')}.png")
    scores, sure = [], np.zeros(2, int)
    for way in WAYS:
        changed, is_wrong = flipped(store, way)
        found, columns = run(changed, "label-noise")
        rows = suspects(found["label-noise"])
        scores.append(2 * is_wrong[rows].sum() / (len(rows) + is_wrong.sum()))
        claimed = [row for row in rows if columns["label_error_probability"][row] >= SURE]
        sure += is_wrong[claimed].sum(), len(claimed)
    others = [
        f"{check}: {one.kind}"
        for check in ("class-names", "hidden-groups")
        for one in results[check].findings
    ]
    size = len(np.unique(store.get("copies").picture))
    cells = [
        name,
        f"{noise.metrics['probe_strength']:.2f}",
        f"{len(distinct)} ({len(distinct) / size:.1%})",
    ]
    cells += [*(f"{score:.2f}" for score in scores), f"{sure[0]} of {sure[1]}", "; ".join(others)]
    return cells, scores, sure


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--sets", choices=("tuned", "aside", "all"), default="all")
    arguments.add_argument("--sheets", type=Path)
    given = arguments.parse_args()
    for part, sets in (("tuned", TUNED), ("aside", SET_ASIDE)):
        if given.sets in (part, "all"):
            found = [
                judge(name, evidence(given.data / name, **options), given.sheets)
                for name, options in sets.items()
            ]
            rows, scores, sure = zip(*found, strict=True)
            totals = [*(f"{x:.2f}" for x in np.median(scores, 0)), "{} of {}".format(*sum(sure))]
            header = [
                part,
                "Strength",
                "Flagged as it is",
                *(f"F1, {way}" for way in WAYS),
                "Right at 90%",
                "Other findings",
            ]
            print_table(header, [*rows, ["Median, or sum", "", "", *totals, ""]])


if __name__ == "__main__":
    main()
