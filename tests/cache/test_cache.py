import os
import re
import shutil
import time
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image

import auditor
from auditor import cache, cli
from auditor.cache import shards
from auditor.cache.shards import Shards
from auditor.progress import Progress
from fixtures import datasets
from fixtures.weights import edited_resnet18

SMALL = "mobilenetv3_small_100"


class Work(Progress):
    """Records how much each model pass had to do."""

    def __init__(self):
        self.done = {}

    @contextmanager
    def track(self, title, total):
        if title.startswith(("Embedding", "Probing")):
            self.done[title.split()[0]] = total
        yield lambda done: None


@pytest.fixture
def run(tmp_path):
    data = datasets.healthy(tmp_path / "data", {"train": 8})

    def audit(**options):
        defaults = {"backbone": "resnet18", "embedder": SMALL, "cache_dir": tmp_path / "cache"}
        audit.report = auditor.audit(
            data, select="data/baseline", progress=(work := Work()), **{**defaults, **options}
        )
        return work.done

    audit.data = data
    assert audit() == {"Embedding": 24, "Probing": 24}
    return audit


def test_renaming_and_relabelling_recompute_no_embedding(run):
    datasets.mislabel(run.data)
    (run.data / "train" / datasets.CLASSES[2]).rename(run.data / "train" / "renamed")
    assert run() == {}
    assert "renamed" in run.report.dataset.classes


def test_changed_content_and_changed_weights_are_recomputed(run, tmp_path):
    path = run.data / datasets.pictures(run.data)[0]
    Image.open(path).rotate(45).save(path)
    assert run() == {"Embedding": 1, "Probing": 1}
    other = edited_resnet18(tmp_path, lambda state: state["conv1.weight"].mul_(0.9))
    assert run(backbone=other) == {"Probing": 24}


def test_a_damaged_cache_is_recomputed(run, tmp_path):
    before = run.report["data/baseline"].metrics
    for number, shard in enumerate(sorted((tmp_path / "cache").rglob("*.shard"))):
        content = shard.read_bytes()
        shard.write_bytes(content[:-500] + bytes(500) if number % 2 else content[:9])
    assert run()
    assert run.report["data/baseline"].metrics == before
    assert run() == {}


def test_no_cache_neither_reads_nor_writes(run, tmp_path):
    assert run(no_cache=True) == {"Embedding": 24, "Probing": 24}
    shutil.rmtree(tmp_path / "cache")
    run(no_cache=True)
    assert not (tmp_path / "cache").exists()


def test_a_shelf_returns_what_another_process_put(tmp_path):
    Shards(tmp_path).put({"a": b"one\n", "b": b""})
    (tmp_path / "interrupted.part").write_bytes(b'[["c", 3, 0]]\n')
    shards = Shards(tmp_path)
    assert [shards.get(key) for key in "abc"] == [b"one\n", b"", None]


@pytest.mark.parametrize("least_sorted", [0, 30, 10_000])
def test_the_later_of_two_values_counts_however_the_index_is_kept(
    tmp_path, monkeypatch, least_sorted
):
    monkeypatch.setattr(shards, "LEAST_SORTED", least_sorted)
    shelf, expected, rng = Shards(tmp_path), {}, np.random.default_rng(0)
    for _ in range(40):
        values = {str(key): rng.bytes(4) for key in rng.integers(200, size=12)}
        shelf.put(values)
        expected |= values
    keys = [str(key) for key in range(250)]
    for one in (shelf, Shards(tmp_path)):
        assert [one.get(key) for key in keys] == [expected.get(key) for key in keys]


def test_the_command_shows_and_clears_only_what_audits_wrote(run, tmp_path, capsys):
    def command(*words):
        assert cli.main(["cache", *words, "--cache-dir", str(tmp_path / "cache")]) == 0
        return capsys.readouterr().out

    own = [tmp_path / "cache/notes.txt", next(tmp_path.glob("cache/facts-*")) / "mine.shard"]
    for file in own:
        file.write_text("mine")
    assert re.search(r"kB  working copies of images\n.*kB  embeddings", command(), re.DOTALL)
    assert command("clear").startswith("Cleared")
    assert "is empty" in command()
    assert {file for file in tmp_path.glob("cache/**/*") if file.is_file()} == set(own)
    assert run() == {"Embedding": 24, "Probing": 24}


def test_large_arrays_are_mapped_and_leave_no_file(run, tmp_path, monkeypatch):
    before = run.report["data/baseline"].metrics
    monkeypatch.setattr(cache, "MOST_BYTES_IN_MEMORY", 0)
    assert isinstance(cache.Cache(tmp_path).zeros((2, 3)).base, np.memmap)
    run(cache_dir=tmp_path / "other")
    assert run.report["data/baseline"].metrics == before
    assert not list((tmp_path / "other/arrays").iterdir())


def test_the_cache_keeps_what_was_used_last_within_its_limit(run, tmp_path):
    def shards():
        return set(tmp_path.glob("cache/pictures-*/*.shard"))

    used = shards()
    cache.Cache(tmp_path / "cache").shards("pictures", "another set").put({"a": bytes(10**6)})
    assert run(cache_limit=0.001) == {}
    assert shards() == used
    run(cache_limit=0)
    assert not shards()


def test_images_that_no_audit_has_used_for_a_month_leave_the_cache(run, tmp_path):
    other = cache.Cache(tmp_path / "cache").shards("pictures", "another set")
    other.put({"a": b"picture"})
    for shard in (tmp_path / "cache").rglob("*.shard"):
        os.utime(shard, (0, time.time() - 31 * 86_400))
    assert run() == {}
    assert not list(other.folder.iterdir())


@pytest.mark.parametrize("name", ["auditor.evidence.moved_away", "evidence", "torhc"])
def test_a_key_that_names_no_module_or_library_raises(name):
    with pytest.raises(ModuleNotFoundError, match=name):
        cache.code_version("auditor.errors", name)


def test_a_key_follows_the_source_of_a_module_and_of_a_package(tmp_path, monkeypatch):
    (source := tmp_path / "auditor/part/module.py").parent.mkdir(parents=True)
    monkeypatch.setattr(cache, "PACKAGE", tmp_path / "auditor")
    keys = set()
    for text in ("A = 1", "A = 2"):
        source.write_text(text)
        keys.add(cache.code_version.__wrapped__("auditor.part.module"))
        assert cache.code_version.__wrapped__("auditor.part") in keys
    assert len(keys) == 2
