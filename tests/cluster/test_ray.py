"""Real Ray clusters on this machine. `make test-ray` runs these."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import auditor
from auditor.cache import Cache
from auditor.compute import knn, ray_engine
from auditor.config import Config
from auditor.evidence.duplicates import matches
from auditor.evidence.images.working_copies import Reading
from auditor.inputs.readers import read_dataset
from auditor.progress import Progress
from fixtures import datasets

CHECKS = "data/unreadable-files,data/duplicates,data/split-leakage,data/label-noise,data/outliers"
ADDRESS = "127.0.0.1:6390"
OPTIONS = {"select": CHECKS, "embedder": "resnet18", "look": "quick"}


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(ray_engine, "SHARD", 16)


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


def workers(parent=None):
    for process in (parent or psutil.Process()).children(recursive=True):
        with suppress(psutil.Error):
            if "ray::_call" in " ".join(process.cmdline()):
                yield process


class Killer(Progress):
    """Kills the workers of the model pass when its first shard is in."""

    def __init__(self):
        self.killed = []

    @contextmanager
    def track(self, title, total):
        def advance(done):
            if title == "Embedding images" and not self.killed:
                self.killed = list(workers())
                for process in self.killed:
                    process.kill()

        yield advance


def test_ray_finds_what_threads_do_though_its_workers_are_killed(faulty, by_threads, tmp_path):
    killer = Killer()
    report = auditor.audit(faulty, engine="ray", cache_dir=tmp_path, progress=killer, **OPTIONS)
    assert killer.killed
    assert findings(report) == by_threads
    assert not list(workers())


@pytest.fixture
def nodes(monkeypatch):
    """Two of one core each, started as a user would start them."""
    monkeypatch.setenv("RAY_AUTH_MODE", "disabled")
    command = [Path(sys.executable).with_name("ray"), "start", "--block", "--num-cpus=1"]
    head = ["--head", "--port=6390", "--include-dashboard=false", "--disable-usage-stats"]
    started = []
    try:
        for own in (head, [f"--address={ADDRESS}"]):
            started.append(subprocess.Popen([*command, *own], stdout=subprocess.PIPE, text=True))
            assert any("Ray runtime started" in line for line in started[-1].stdout)
        yield [psutil.Process(node.pid) for node in started]
    finally:
        for node in started:
            for process in [*psutil.Process(node.pid).children(recursive=True), node]:
                with suppress(psutil.Error):
                    process.kill()
            node.wait()


class Watcher(Progress):
    """Notes which nodes work in the model pass."""

    def __init__(self, nodes):
        self.nodes, self.busy = nodes, set()

    @contextmanager
    def track(self, title, total):
        def advance(done):
            if title == "Embedding images" and len(self.busy) < 2:
                self.busy |= {node.pid for node in self.nodes if any(workers(node))}

        yield advance


def test_two_nodes_find_in_an_archive_what_one_does(faulty, nodes, tmp_path, monkeypatch):
    archive = shutil.make_archive(tmp_path / "data", "gztar", faulty)
    monkeypatch.setattr(knn, "MOST_EXACT", 100)
    monkeypatch.setattr(knn, "QUERIES", 100)
    alone = findings(auditor.audit(archive, no_cache=True, **OPTIONS))
    monkeypatch.setattr(matches, "LEAST_SPREAD", 1)
    options, watcher = {"cache_dir": tmp_path / "cache", **OPTIONS}, Watcher(nodes)
    report = auditor.audit(archive, engine="ray", ray_address=ADDRESS, progress=watcher, **options)
    assert findings(report) == alone and len(watcher.busy) == 2
    shards = set((tmp_path / "cache").glob("[af]*/*.shard"))
    assert findings(auditor.audit(archive, **options)) == alone
    assert shards == set((tmp_path / "cache").glob("[af]*/*.shard")) != set()

    images = [{"bytes": (faulty / path).read_bytes()} for path in datasets.pictures(faulty, "test")]
    table = pa.table({"image": images, "label": [n % 2 for n in range(len(images))]})
    pq.write_table(table, file := tmp_path / "rows.parquet")
    command = [sys.executable, "-m", "auditor", file, f"--out={tmp_path / 'out'}", "--engine=ray"]
    command += [f"--ray-address={ADDRESS}", "--select=data/unreadable-files", "--no-cache"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert auditor.load(tmp_path / "out").samples["readable"].sum() == len(images)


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
