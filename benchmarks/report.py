"""The page's size and load time for 100,000 images: `python -m benchmarks.report`."""

import io
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from auditor.exhibits import Gallery, Scatter, Strip, Tile
from auditor.report.html.page import render_page
from auditor.results import (
    CheckResult,
    DatasetSummary,
    Finding,
    Results,
    Run,
    Status,
    TargetSummary,
)
from fixtures.browser import chromium, visit

IMAGES, CLASSES, MAP_POINTS = 100_000, 1000, 1500
FLAGGED = (40_000, 25_000, 12_000, 5000, 3000, 2000, 1000, 500)  # By each finding.
PICTURED, STRIPS = 50, 24  # Of each finding.
MOST_MEGABYTES, MOST_SECONDS = 15, 2


def picture(random: np.random.Generator, side: int) -> bytes:
    """Enlarged noise, which weighs about as much as a detailed photograph."""
    noise = Image.fromarray(random.integers(0, 256, (side // 8, side // 8, 3), np.uint8))
    noise.resize((side, side)).save(buffer := io.BytesIO(), "JPEG", quality=75)
    return buffer.getvalue()


def sample_table(classes: list[str]) -> pd.DataFrame:
    rows = range(IMAGES)
    labels = [classes[row % CLASSES] for row in rows]
    splits = ["train" if row < 0.8 * IMAGES else "val" for row in rows]
    columns = {
        "path": [f"{splits[row]}/{labels[row]}/photograph_{row:08}.jpg" for row in rows],
        "split": splits,
        "label": labels,
        "flags": [""] * IMAGES,
        "suggested_label": [classes[(row + 1) % CLASSES] for row in rows],
        "prediction": labels,
        "content_hash": [f"{row:064x}" for row in rows],
        "target:label": [[label] for label in labels],
    }
    table = pd.DataFrame({name: pd.Series(cells, dtype=object) for name, cells in columns.items()})
    return table.assign(readable=True, duplicate_group=pd.array([None] * IMAGES, "Int64"))


def large_results() -> Results:
    random = np.random.default_rng(0)
    classes = [f"class number {n:04}" for n in range(CLASSES)]
    table = sample_table(classes)
    checks, neighbours = [], {}
    for n, size in enumerate(FLAGGED):
        rows = random.choice(IMAGES, size, replace=False).tolist()
        neighbours |= {row: random.choice(IMAGES, 4).tolist() for row in rows[:PICTURED]}
        table.loc[rows, "flags"] += f" data/check-{n}"
        strips = [
            Strip([Tile(row, "flagged", suspect=True), *map(Tile, neighbours[row])])
            for row in rows[:STRIPS]
        ]
        finding = Finding(Status.WARNED, "cause", f"{size:,} images are flagged.", "Look at them.")
        finding.rows, finding.samples = rows, table["path"][rows].tolist()
        finding.exhibits = [Gallery("Flagged images", strips, size)]
        checks.append(CheckResult(f"data/check-{n}", "", Status.WARNED, "", findings=[finding]))
    points, blind = (random.choice(IMAGES, size, False).tolist() for size in (MAP_POINTS, 50))
    x, y = random.normal(size=(2, MAP_POINTS)).tolist()
    scatter = Scatter("Map", points, x, y)
    checks.append(CheckResult("data/map", "", Status.PASSED, "A map.", exhibits=[scatter]))
    large = {*blind, *neighbours, *(row for near in neighbours.values() for row in near)}
    thumbnails = {
        row: picture(random, 224 if row in neighbours else 96 if row in large else 48)
        for row in {*points, *large}
    }
    splits = table["split"].value_counts().to_dict()
    targets = [TargetSummary("label", classes, False)]
    dataset = DatasetSummary("class folders", IMAGES, classes, splits, {}, [], targets)
    return Results(
        "large", checks, dataset, table, thumbnails, None, Run(), "failed", neighbours, blind
    )


def load_seconds(path: Path) -> float:
    """From the request to the first frame after every script has run; the median of three."""
    painted = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"
    times = []
    with chromium() as browser:
        for _ in range(3):
            with visit(browser, path) as seen:
                times.append(seen.page.evaluate(f"{painted}.then(() => performance.now())") / 1000)
                assert not seen.errors, seen.errors
    return statistics.median(times)


def main() -> int:
    results = large_results()
    start = time.perf_counter()
    page = render_page(results)
    print(f"Rendered {IMAGES:,} images in {time.perf_counter() - start:.1f} s")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "report.html")).write_bytes(page)
        megabytes, seconds = len(page) / 1e6, load_seconds(path)
    print(f"Size: {megabytes:.1f} MB (limit {MOST_MEGABYTES})")
    print(f"Load: {seconds:.2f} s (limit {MOST_SECONDS})")
    return int(megabytes >= MOST_MEGABYTES or seconds >= MOST_SECONDS)


if __name__ == "__main__":
    sys.exit(main())
