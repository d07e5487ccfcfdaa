"""Times whole processes, from their start to their exit."""

import json
import os
import platform
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import NamedTuple

import psutil

from auditor.compute.threads import cores


class Run(NamedTuple):
    seconds: float
    gigabytes: float  # The peak resident memory of its largest process.
    stages: dict


def python(*arguments, fine=(0,), cwd=None, until=None):
    """Seconds and gigabytes, up to its exit or a line that holds `until`. Only on Linux, where the
    peak is reported in kilobytes."""
    start, lines = time.perf_counter(), []
    command, pipes = [sys.executable, *map(str, arguments)], {"stdout": PIPE, "stderr": STDOUT}
    with subprocess.Popen(command, cwd=cwd, text=True, errors="replace", **pipes) as process:
        for line in process.stdout:
            lines.append(line)
            if until and until in line:
                process.kill()
                fine = (-9,)
                break
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
    if process.returncode not in fine or (until and fine != (-9,)):
        sys.exit(f"{arguments} failed:\n{''.join(lines)[-3000:]}")
    return seconds, usage.ru_maxrss * 1024 / 1e9


@contextmanager
def own_memory():
    """Yields a list for readings, in gigabytes, of what a child process cannot give back: its
    resident memory without the mapped files."""
    readings, done = [0.0], threading.Event()

    def watch():
        while not done.wait(0.1):
            for child in psutil.Process().children():
                with suppress(psutil.Error):
                    memory = child.memory_info()
                    readings.append((memory.rss - memory.shared) / 1e9)

    threading.Thread(target=watch).start()
    try:
        yield readings
    finally:
        done.set()


def audit(photos, cache, *options):
    with tempfile.TemporaryDirectory() as out:
        command = ("-m", "auditor", photos, "--cache-dir", cache, "--out", out, *options)
        seconds, gigabytes = python(*command, fine=(0, 1))
        stages = json.loads(Path(out, "report.json").read_text())["timings"]
    del stages["total"]
    return Run(seconds, gigabytes, stages)


def cold_audit(photos, *options):
    with tempfile.TemporaryDirectory(dir=photos.parent) as cache:
        return audit(photos, cache, *options)


def peer(name, photos, *more):
    with tempfile.NamedTemporaryFile() as result:
        seconds, gigabytes = python("-m", "benchmarks.peers", name, photos, result.name, *more)
        return Run(seconds, gigabytes, json.loads(result.read()))


def machine():
    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    # Not in this process: Linux would count torch's memory in the peak of every child.
    asked = "from auditor.compute.networks.device import choose; print(choose('auto'))"
    device = subprocess.check_output([sys.executable, "-c", asked], text=True).strip()
    return f"{named[1] if named else platform.machine()}, {cores()} cores; {device}"


def hold_to_avx2(work):
    """For every process that is started from now on. It needs gcc."""
    library, source = work.absolute() / "avx2_only.so", Path(__file__).with_name("avx2_only.c")
    subprocess.run(["gcc", "-O2", "-shared", "-fPIC", "-o", library, source], check=True)
    os.environ["LD_PRELOAD"] = str(library)


def by_stage(run, least=1):
    shown = {stage: spent for stage, spent in run.stages.items() if spent >= least}
    shown |= {"the rest": run.seconds - sum(shown.values())} if shown else {}
    return ", ".join(f"{stage} {spent:.1f}" for stage, spent in shown.items())
