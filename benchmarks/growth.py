"""What more images and larger images cost, and what the approximate search misses."""

from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from auditor.cache import Cache
from auditor.compute import knn
from benchmarks import photos as sets
from benchmarks.common import evidence, parser, print_table
from benchmarks.speed import FILE_CHECKS
from benchmarks.timing import audit, cold_audit, machine, own_memory


def larger_images(photos, work):
    for size in ((400, 300), (4000, 3000)):
        folder = sets.resized(photos, work / f"{size[0]}px", 200, size)
        for name, options in (("", ()), (", file-level checks", ("--select", FILE_CHECKS))):
            run = cold_audit(folder, *options)
            yield f"200 photos of {size[0]} x {size[1]}{name}", run


def more_images(data, work):
    for count in (10_000, 100_000):
        folder, cache = work / f"{count}-files", work / f"{count}-cache"
        if cache.exists():
            raise SystemExit(f"{cache} is left from an earlier run; remove it.")
        with own_memory() as own:
            run = audit(sets.drawn(data / "tiny", folder, count), cache)
        stored = sum(file.stat().st_size for file in cache.rglob("*.shard")) / count / 1e3
        notes = f"{stored:.1f} kB of cache each; {max(own):.2f} GB without mapped files"
        yield f"{count:,} small images ({notes})", run


def approximate_search(data):
    """cifair is small enough for the exact search, which gives the truth."""
    truth = pd.read_csv(data / "cifair/truth.csv").query("judgment == 'near-duplicate'")
    exact = evidence(data / "cifair/data").get("neighbours").rows
    with (
        mock.patch.object(knn, "MOST_EXACT", 0),
        mock.patch.object(Cache, "remember", lambda self, kind, key, compute: compute()),
    ):
        store = evidence(data / "cifair/data")
        found, picture = store.get("neighbours").rows, store.get("copies").picture
    group = pd.Series(picture, store.get("samples").paths)
    same = group[truth.test].to_numpy() == group[truth.train].to_numpy()
    hit = (exact[:, :, None] == found[:, None]).any(2)
    print(
        f"\nWith the approximate search forced on cifair: {hit[:, 0].mean():.1%} of the nearest "
        f"neighbours, "
        f"{hit.mean():.1%} of the nearest 20, and {np.mean(same):.1%} of the near-duplicates."
    )


def main():
    arguments = parser(__doc__)
    arguments.add_argument("work", type=Path, help="a folder for the photos and their caches")
    options = arguments.parse_args()
    photos, rows = sets.merged(options.data, options.work / "photos"), []
    print(machine())
    for trial in (larger_images(photos, options.work), more_images(options.data, options.work)):
        for name, run in trial:
            stages = ", ".join(f"{s} {spent:.0f}" for s, spent in run.stages.items() if spent >= 5)
            rows.append([name, f"{run.seconds:.1f}", f"{run.gigabytes:.2f}", stages])
            print(*rows[-1], flush=True)
    print_table(["Cold audit", "Seconds", "Peak GB", "Stages of 5 s or more"], rows)
    approximate_search(options.data)


if __name__ == "__main__":
    main()
