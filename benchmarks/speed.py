"""The audit beside the peer pipeline, CleanVision and the bare forward pass, on the same photos."""

import shutil
import tempfile
from pathlib import Path

from benchmarks import photos as sets
from benchmarks.common import parser, print_table
from benchmarks.timing import Run, audit, by_stage, cold_audit, hold_to_avx2, machine, peer, python

FILE_CHECKS = "data/unreadable-files,data/loader-mismatch,data/image-quality"


def first_finding(photos):
    """Of a damaged file."""
    (damaged := next(photos.iterdir()) / "damaged.jpg").write_bytes(b"\xff\xd8\xff")
    try:
        with tempfile.TemporaryDirectory() as out:
            command = ("-m", "auditor", photos, "--no-cache", "--out", out)
            return Run(*python(*command, until="data/unreadable-files"), {})
    finally:
        damaged.unlink()


def timed(photos, batch, is_brief):
    with tempfile.TemporaryDirectory(dir=photos.parent) as cache:
        yield "Audit, cold", audit(photos, cache)
        yield "Peer pipeline", peer("recipe", photos, batch)
        yield "First finding", first_finding(photos)
        if is_brief:
            return
        yield "Audit, unchanged", audit(photos, cache)
        added = sets.mosaics(photos, photos, len(list(photos.glob("*/*"))) // 100)
        try:
            yield "Audit, 1% new", audit(photos, cache)
        finally:
            for file in added:
                file.unlink()
    yield "Bare forward pass", peer("forward", photos)
    yield "File-level checks", cold_audit(photos, "--select", FILE_CHECKS)
    yield "CleanVision", peer("cleanvision", photos)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("work", type=Path, help="a folder for the merged photos")
    arguments.add_argument("--only", metavar="SET", help="one set of class folders instead")
    arguments.add_argument("--avx2", action="store_true", help="hide the newer instructions")
    arguments.add_argument("--brief", action="store_true", help="only the cold audit and its peer")
    options, runs = arguments.parse_args(), {}
    if options.only:
        photos = options.work / options.only
        shutil.copytree(options.data / options.only, photos, dirs_exist_ok=True)
    else:
        photos = sets.merged(options.data, options.work / "photos")
    if options.avx2:
        hold_to_avx2(options.work)
    for file in photos.glob("*/*"):  # So that neither side waits for the disk.
        file.read_bytes()
    per_image = peer("batches", photos).stages
    batch = min(per_image, key=per_image.get)
    print(f"{len(list(photos.glob('*/*'))):,} photos on {machine()}; the peer's batch is {batch}.")
    for name, runs[name] in timed(photos, batch, options.brief):
        print(f"{name}: {runs[name].seconds:.1f} s", flush=True)
    rows = [[n, f"{r.seconds:.1f}", f"{r.gigabytes:.2f}", by_stage(r)] for n, r in runs.items()]
    print_table(["", "Seconds", "Peak GB", "Seconds by stage"], rows)

    took, cold = {name: run.seconds for name, run in runs.items()}, runs["Audit, cold"]
    ratios = {"The cold audit's speed, against the peer's": took["Peer pipeline"] / cold.seconds}
    if not options.brief:
        bare = runs["Bare forward pass"].stages["forward"]
        ratios |= {
            "The model pass's rate, of the bare forward rate": bare / cold.stages["embeddings"],
            "An unchanged rerun's time, of the cold time": took["Audit, unchanged"] / cold.seconds,
            "The same with 1% new images": took["Audit, 1% new"] / cold.seconds,
            "The file checks' speed, against CleanVision's": (
                took["CleanVision"] / took["File-level checks"]
            ),
        }
    print_table(["Ratio", ""], [[name, f"{ratio:.3f}"] for name, ratio in ratios.items()])


if __name__ == "__main__":
    main()
