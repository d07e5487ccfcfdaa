"""How quickly the review answers at 100,000 images: `python -m benchmarks.review`.

The report is made up, and its rows share a few thousand files by hard links.
"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np

from auditor.inputs.files import content_hash
from auditor.report.save import save
from benchmarks.common import print_table
from benchmarks.report import IMAGES, large_results, picture
from fixtures.browser import chromium
from fixtures.serving import reviewing

FILES = 2000


def write_report(root):
    results, random = large_results(), np.random.default_rng(0)
    contents, table = [picture(random, 512) for _ in range(FILES)], results.samples
    paths, digests = (
        [root / "data" / path for path in table["path"]],
        list(map(content_hash, contents)),
    )
    for row, path in enumerate(paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents[row]) if row < FILES else os.link(paths[row % FILES], path)
    table["content_hash"] = [digests[row % FILES] for row in range(IMAGES)]
    table["label_error_probability"] = random.random(IMAGES)
    results.location = str(root / "data")
    results.sketch = random.integers(-30, 30, (IMAGES, 64), np.int8)
    return save(results, root / "report").parent


def main():
    rows, last = [], [0.0]

    def lap(step):
        rows.append([step, f"{time.perf_counter() - last[0]:.2f}"])
        last[0] = time.perf_counter()

    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        report, page = write_report(Path(folder)), browser.new_page()

        def until(selector, text):
            page.wait_for_function(
                "([s, t]) => document.querySelector(s)?.textContent.includes(t)",
                arg=[selector, text],
                timeout=120_000,
            )

        last[0] = time.perf_counter()
        with reviewing(report) as url:
            lap("Start the server")
            page.goto(url)
            until("#browse-count", "100,000")
            lap("Open the page")
            page.select_option("[name=split]", label="val")
            until("#browse-count", "20,000")
            lap("Filter")
            page.evaluate("browse.only({like: 7}, 'alike')")
            until("#browse-count", "alike")
            lap("Sort by likeness")
            lasso = {"rows": list(range(200)), "mapped": list(range(1500))}
            page.evaluate("query => browse.only(query, 'lasso')", lasso)
            until("#browse-count", "lasso")
            lap("Lasso")
            for size in (0, IMAGES):
                page.evaluate(f"browse.only({{}}, 'again {size}')")
                until("#browse-count", f"again {size}")
                page.evaluate("viewer.open([[0], [1]])")
                page.locator("#viewer .large img").wait_for()
                last[0] = time.perf_counter()
                page.keyboard.press("k")
                until(
                    "#viewer .tally",
                    f"1 to keep, 0 to relabel, {max(size - 1, 0):,} to drop. Saved",
                )
                lap(f"Save a choice, beside {size:,} others")
                page.keyboard.press("Escape")
                if not size:
                    page.click("#browse-all")
                    page.click("#browse-drop")
                    until("#browse .tally", "100,000 to drop. Saved")
                    lap("Drop all the images at once")
    print_table(["", "Seconds"], rows)


if __name__ == "__main__":
    main()
