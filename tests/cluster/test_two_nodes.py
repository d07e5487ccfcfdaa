"""It needs a process of its own, since Ray never forgets whether to ask for a token."""

import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import auditor
from auditor.compute import knn
from auditor.evidence.duplicates import matches
from auditor.progress import Progress
from fixtures import datasets
from fixtures.cluster import OPTIONS, findings, workers

ADDRESS = "127.0.0.1:6390"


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
