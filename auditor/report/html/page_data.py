"""What the page's scripts know of the images. Names are exact here, and made printable there."""

import hashlib
from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd

from auditor.constants import DECISIONS_VERSION
from auditor.exhibits import Scatter
from auditor.report.html.pictures import Pictures
from auditor.report.html.place import Served
from auditor.report.queue import PICTURED_MEMBERS, Queue, reasons_of
from auditor.results import Results, TargetSummary

MOST_NEIGHBOURS = 5


def page_data(
    results: Results, pictures: Pictures, queue: Queue, home: int | None, served: Served | None
) -> dict[str, Any]:
    """Call it after the galleries are rendered, as it refers to the pictures that they hold."""
    blind = [int(row) for row in results.blind_sample if pictures.reserve(row)]
    rows = {*queue.rows, *pictures.shown_rows, *blind}
    for row in _map_rows(results):
        pictures.reserve(row)
        rows.add(row)
    neighbours = {}
    for row in dict.fromkeys([*queue.rows, *pictures.shown_rows]):
        nearest = results.neighbours.get(row, [])[:MOST_NEIGHBOURS]
        neighbours[row] = [int(n) for n in nearest if pictures.withheld or pictures.reserve(n)]
        rows.update(neighbours[row])
    images = ImageRecords(results).of(sorted(rows))
    for image in images:
        image |= {
            "picture": pictures.source(image["row"]),
            "near": neighbours.get(image["row"], []),
        }
    place = {case: n for n, case in enumerate(queue.cases)}
    return {
        "name": results.name,
        # Of the data's place, which outlasts new images and classes, and which its name may share.
        "key": hashlib.sha256(ascii(results.location or results.name).encode()).hexdigest()[:8],
        "home": home,
        "served": served and vars(served),
        "version": DECISIONS_VERSION,
        "targets": [vars(target) for target in results.dataset.targets],
        "splits": list(results.dataset.splits),
        "images": images,
        "queue": queue.cases,
        "members": PICTURED_MEMBERS,
        "flagged": queue.flagged,
        "blind": blind,
        "findings": [
            {"check": check.id, "queue": [place[case] for case in offered]}
            for (check, _), offered in zip(results.ranked_findings(), queue.by_finding, strict=True)
        ],
        "tallies": _tallies(results),
    }


class ImageRecords:
    def __init__(self, results: Results) -> None:
        self._results = results
        self._reasons = [reasons_of(one) for _, one in results.ranked_findings()]
        self._flagged_by, table = _flagged_by(results), results.samples
        self._copies = Counter(zip(table.get("content_hash", ()), table["label"], strict=False))

    def of(self, rows: list[int]) -> list[dict[str, Any]]:
        table = self._results.samples.iloc[rows]
        columns = [table[name].tolist() for name in table]
        return [
            self._image(row, dict(zip(table.columns, values, strict=True)))
            for row, *values in zip(rows, *columns, strict=True)
        ]

    def _image(self, row: int, record: dict[str, Any]) -> dict[str, Any]:
        dataset, digest = self._results.dataset, record.get("content_hash", "")
        chance, confidence = (
            record.get(name, np.nan) for name in ("label_error_probability", "confidence")
        )
        return {
            "row": row,
            "path": record["path"],
            "hash": digest,
            "label": record["label"],
            "sole": self._copies[digest, record["label"]] == 1,  # So it is known under a new name.
            "split": record["split"],
            "prediction": record["prediction"] or "",
            "confidence": None if pd.isna(confidence) else round(confidence, 3),
            "chance": None if pd.isna(chance) else round(chance, 5),
            "labels": [record.get(f"target:{target.name}") or [] for target in dataset.targets],
            "suggested": [
                _classes(record.get(f"suggested_label{dataset.ending(target)}"), target)
                for target in dataset.targets
            ],
            "reasons": [[n, self._reasons[n].get(row, "")] for n in self._flagged_by.get(row, ())],
        }


def _flagged_by(results: Results) -> dict[int, list[int]]:
    found = defaultdict(list)
    for n, (_, finding) in enumerate(results.ranked_findings()):
        for row in finding.rows:
            found[int(row)].append(n)
    return found


def _map_rows(results: Results) -> list[int]:
    exhibits = [exhibit for check in results.checks for exhibit in check.exhibits]
    exhibits += [exhibit for _, f in results.ranked_findings() for exhibit in f.exhibits]
    return [int(row) for each in exhibits if isinstance(each, Scatter) for row in each.rows]


def _classes(text: object, target: TargetSummary) -> list[str] | None:
    if not text or not isinstance(text, str):
        return None
    return names if target.allows(names := target.parse(text)) else None


def _tallies(results: Results) -> list[list]:
    """All flagged images by findings, split and classes, so that filters count past the caps."""
    table, targets = results.samples, results.dataset.targets
    splits, labels = table["split"].tolist(), [table[f"target:{t.name}"].tolist() for t in targets]
    numbers = [{name: k for k, name in enumerate(target.classes)} for target in targets]
    counts = Counter(
        (
            tuple(findings),
            splits[row],
            tuple(
                tuple(known[name] for name in own[row] or ())
                for known, own in zip(numbers, labels, strict=True)
            ),
        )
        for row, findings in _flagged_by(results).items()
    )
    return [[*key, count] for key, count in counts.items()]
