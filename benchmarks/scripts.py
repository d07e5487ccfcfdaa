"""How many planted bugs does `audit script` diagnose, and how quiet is it on healthy scripts?"""

import argparse
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.common import print_table
from fixtures.zoo import BUGS, HEALTHY, Verdict, on_gpu, run_case, verdict
from fixtures.zoo.in_process import run_here

CASES = BUGS | HEALTHY | on_gpu.BUGS | on_gpu.HEALTHY


def judge(name, run):
    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        try:
            result = verdict(CASES[name], run(CASES[name], folder))
        except (RuntimeError, subprocess.TimeoutExpired) as error:
            result = Verdict(False, [], [], ["the run"], [], [str(error)])
    seconds = time.monotonic() - start
    line = (
        f"{'ok' if result.ok else 'WRONG':5} {name:32} {seconds:4.0f} s  {' '.join(result.found)}"
    )
    print("\n        ".join([line, *result.messages]), flush=True)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="cases, or 'gpu', 'bugs' or 'healthy' (default: the last two)"
    )
    parser.add_argument("--jobs", type=int, default=1, help="cases to run at once")
    parser.add_argument(
        "--in-process", action="store_true", help="one at a time, without the guard"
    )
    options = parser.parse_args()
    groups = {"bugs": BUGS, "healthy": HEALTHY, "gpu": on_gpu.HEALTHY | on_gpu.BUGS}
    words = options.names or ("bugs", "healthy")
    names = [name for word in words for name in groups.get(word, [word])]
    if unknown := sorted(set(names) - set(CASES)):
        parser.error(f"no case {', '.join(unknown)}; choose from {', '.join(CASES)}")

    with ThreadPoolExecutor(options.jobs) as pool:
        each, run = (map, run_here) if options.in_process else (pool.map, run_case)
        results = dict(zip(names, each(partial(judge, run=run), names), strict=True))
    rows = []
    for title, group in (("One bug", BUGS | on_gpu.BUGS), ("Healthy", HEALTHY | on_gpu.HEALTHY)):
        if own := [result for name, result in results.items() if name in group]:
            counts = [(r.ok, len(r.failed), len(r.crashed), len(r.warned)) for r in own]
            rows.append([title, len(own), *map(sum, zip(*counts, strict=True))])
    print_table(["Scripts", "Run", "Right", "Wrong failures", "Crashes", "Stray warnings"], rows)


if __name__ == "__main__":
    main()
