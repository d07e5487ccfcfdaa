"""Real Ray clusters on this machine. `make test-ray` runs these."""

import os
import subprocess
import sys
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil
import pytest

import auditor
from auditor.cache import Cache
from auditor.compute import ray_engine
from auditor.config import Config
from auditor.evidence.images.working_copies import Reading
from auditor.inputs.readers import read_dataset
from auditor.progress import Progress
from fixtures import datasets

CHECKS = "data/unreadable-files,data/duplicates,data/split-leakage,data/label-noise,data/outliers"
OPTIONS = {"select": CHECKS, "embedder": "resnet18", "look": "quick"}


@pytest.fixture(autouse=True)
def small_shards_and_no_network(monkeypatch):
    up = [name for name, state in psutil.net_if_stats().items() if state.isup]
    assert up == ["lo"], "Ray is tested only where it can reach nothing: run `make test-ray`."
    monkeypatch.setattr(ray_engine, "SHARD", 32)


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    data = datasets.healthy(tmp_path_factory.mktemp("data"), {"train": 70, "test": 20})
    datasets.leak(data, edit="flipped")
    datasets.duplicate(data)
    datasets.mislabel(data, 6)
    datasets.truncate(data, folder=f"train/{datasets.CLASSES[2]}")
    return data


@pytest.fixture(scope="module")
def by_threads(faulty):
    found = findings(auditor.audit(faulty, no_cache=True, **OPTIONS))
    assert {check for check, *_ in found} >= set(CHECKS.split(",")[:4])
    return found


def findings(report):
    assert not [check.traceback for check in report.checks if check.traceback]
    return [
        (check.id, finding.status, finding.message, sorted(finding.samples))
        for check in report.checks
        for finding in check.findings
    ]


def workers():
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if "MapWorker" in " ".join(process.cmdline()):
                yield process


class Killer(Progress):
    """Kills the workers of the model pass when its first shard is in."""

    def __init__(self, cache):
        self.cache, self.killed = cache, []

    @contextmanager
    def track(self, title, total):
        def advance(done):
            if title == "Embedding images" and not self.killed:
                self.killed = list(workers())
                for process in self.killed:
                    process.kill()

        yield advance
        self.attempts = [tally.stat().st_size for tally in self.cache.glob("arrays/*/*")]


def test_ray_finds_what_threads_do_though_its_workers_are_killed(faulty, by_threads, tmp_path):
    killer = Killer(tmp_path)
    report = auditor.audit(faulty, engine="ray", cache_dir=tmp_path, progress=killer, **OPTIONS)
    assert killer.killed and max(killer.attempts) > 1
    assert findings(report) == by_threads
    assert not list(workers())


@pytest.fixture
def address(monkeypatch, tmp_path):
    """Of a cluster that was started as a user would start one."""
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    command = [Path(sys.executable).with_name("ray"), "start", "--head", "--port=6390", "--block"]
    command += ["--include-dashboard=false", "--disable-usage-stats"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as head:
        try:
            assert any("Ray runtime started" in line for line in head.stdout)
            yield "127.0.0.1:6390"
        finally:
            for process in [*psutil.Process(head.pid).children(recursive=True), head]:
                with suppress(psutil.Error):
                    process.kill()


def test_the_command_uses_a_running_cluster_and_threads_use_its_shards(
    faulty, by_threads, address, tmp_path
):
    options = [f"--{name}={value}" for name, value in OPTIONS.items()]
    options += ["--engine=ray", f"--ray-address={address}", f"--cache-dir={tmp_path / 'cache'}"]
    command = [sys.executable, "-m", "auditor", faulty, f"--out={tmp_path / 'out'}", *options]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1, done.stderr
    shards = set((tmp_path / "cache").glob("f*/*.shard"))
    assert findings(auditor.audit(faulty, cache_dir=tmp_path / "cache", **OPTIONS)) == by_threads
    assert shards == set((tmp_path / "cache").glob("f*/*.shard")) != set()


def test_a_file_that_kills_every_worker_ends_the_audit(faulty, tmp_path):
    config, cache = Config.load({}), Cache(tmp_path)
    with (
        ray_engine.RayEngine(config, read_dataset(faulty, config), cache) as engine,
        pytest.raises(auditor.AuditError, match="died 4 times on the same"),
    ):
        list(engine.run(Reading(cache), [partial(os._exit, 1)]))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("127.0.0.1:6391", "Cannot reach Ray at 127.0.0.1:6391"),
        ("localhost", "as HOST:PORT"),
        ("localhost:port", "as HOST:PORT"),
        ("ray://localhost:10001", "as HOST:PORT"),
    ],
)
def test_an_address_without_a_cluster_is_a_clear_error(faulty, given, message):
    with pytest.raises(auditor.AuditError, match=message):
        auditor.audit(faulty, engine="ray", ray_address=given, no_cache=True, **OPTIONS)
