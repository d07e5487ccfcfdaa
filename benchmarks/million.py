"""The embedding-based checks and their report, on a million made-up images in the cache."""

import argparse
import json
from pathlib import Path

from benchmarks.common import print_table
from benchmarks.timing import machine, own_memory, python


def audit(planted, work):
    from auditor import registry
    from auditor.report.accepted import Baseline
    from auditor.report.build import assemble
    from auditor.run_checks import measure
    from auditor.runner import describe_run

    store = planted.store(work / "cache")
    measured = measure(registry.selected(store.get("config").select, ()), store)
    report = assemble("cached", measured, store, Baseline(), {})
    report.run = describe_run(store, measured.run, sum(store.timings.values()))
    report.save(work / "report")
    assert report.exit_status < 2, [check.traceback for check in report.checks]
    near, picture = store.get("neighbours").rows, store.get("copies").picture
    flagged = report.samples["flags"].str.contains("label-noise").to_numpy(bool)
    return {
        "Copies with their original among the 20 neighbours": (
            (near[planted.copies] == planted.originals[:, None]).any(1).mean()
        ),
        "Copies reported": (picture[planted.copies] == picture[planted.originals]).mean(),
        "Wrong labels flagged": flagged[planted.wrong].mean(),
        "Flagged labels that are wrong": planted.wrong[flagged].mean(),
    }


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("work", type=Path, help="a new folder, with 4 kB free for each image")
    arguments.add_argument("--images", type=int, default=1_000_000)
    arguments.add_argument("--classes", type=int, default=100)
    arguments.add_argument("--step", choices=("fill", "audit"), help=argparse.SUPPRESS)
    options = arguments.parse_args()
    work, shares = options.work.absolute(), options.work / "shares.json"
    if options.step:
        from fixtures.cached import CachedSet

        planted = CachedSet(options.images, options.classes)
        if options.step == "fill":
            planted.fill(work / "cache")
        else:
            shares.write_text(json.dumps(audit(planted, work)))
        return
    work.mkdir(parents=True)
    step = ("-m", "benchmarks.million", work, "--images", options.images)
    step += ("--classes", options.classes, "--step")
    python(*step, "fill")
    with own_memory() as own:
        seconds, gigabytes = python(*step, "audit")
    timings = json.loads((work / "report/report.json").read_text())["timings"]
    del timings["total"]
    rows = [["Seconds", f"{seconds:.0f}"], ["Peak GB, with the mapped files", f"{gigabytes:.2f}"]]
    rows += [["Peak GB, without them", f"{max(own):.2f}"]]
    rows += [[name, f"{share:.1%}"] for name, share in json.loads(shares.read_text()).items()]
    stages = (f"{stage} {spent:.0f}" for stage, spent in timings.items() if spent > seconds / 100)
    print(f"{options.images:,} images of {options.classes} classes on {machine()}")
    print_table(["", ""], [*rows, ["Seconds by stage", ", ".join(stages)]])


if __name__ == "__main__":
    main()
