"""Real Ray clusters on this machine. `make test-ray` runs these."""

import os
from contextlib import contextmanager
from functools import partial

import pytest

import auditor
from auditor.cache import Cache
from auditor.compute import ray_engine
from auditor.config import Config
from auditor.evidence.images.working_copies import Reading
from auditor.inputs.readers import read_dataset
from auditor.progress import Progress
from fixtures.cluster import CHECKS, OPTIONS, findings, workers


@pytest.fixture(scope="module")
def by_threads(faulty):
    found = findings(auditor.audit(faulty, no_cache=True, **OPTIONS))
    assert {check for check, *_ in found} >= set(CHECKS.split(",")[:4])
    return found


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
