"""What changes in a large set, tried on a small one by lowering the limits."""

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_image

from auditor import cli, registry
from auditor.cache import Cache, cache_folder
from auditor.compute import knn, linear_probe
from auditor.config import Config
from auditor.evidence.data import label_noise
from auditor.evidence.images import working_copies
from auditor.evidence.images.embeddings import unit
from auditor.evidence.store import Store
from auditor.inputs.readers import read_dataset
from auditor.inputs.tables import match_files
from auditor.inputs.tables.match_files import Namesakes
from auditor.progress import Progress
from auditor.run_checks import measure
from benchmarks.common import evidence
from fixtures import datasets
from fixtures.audits import flagged, later_side, run_report
from fixtures.cached import CachedSet


def test_a_large_set_is_searched_and_fitted_in_part_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(knn, "MOST_EXACT", 500)
    monkeypatch.setattr(linear_probe, "MOST_FITTED", 1000)
    monkeypatch.setattr(label_noise, "MOST_CELLS", 10_000)
    planted = CachedSet(3000, 10)
    planted.fill(tmp_path)
    store = planted.store(tmp_path)
    checks = registry.selected(("data/duplicates", "data/label-noise"), ())
    results = {result.id: result for result in measure(checks, store).results}
    picture = store.get("copies").picture
    assert (picture[planted.copies] == picture[planted.originals]).mean() >= 0.95
    assert len(set(picture)) >= 3000 - len(planted.copies)
    assert "approximate search" in results["data/duplicates"].summary
    noise = results["data/label-noise"]
    rows, wrong = {r for f in noise.findings for r in f.rows}, set(np.flatnonzero(planted.wrong))
    assert len(rows & wrong) >= 0.95 * len(rows | wrong)
    assert "a sample of about 1,000" in noise.summary


@pytest.mark.parametrize("distinct", [1, 3, 2000])
def test_the_approximate_search_gives_real_others_however_alike_the_vectors(distinct, monkeypatch):
    monkeypatch.setattr(knn, "MOST_EXACT", 0)
    vectors = unit(np.random.default_rng(0).standard_normal((distinct, 16), np.float32))
    vectors = vectors[np.arange(2000) % distinct]
    found, scores = knn.Index(vectors, np.arange(2000), visited=1).neighbours(20)
    assert found.min() >= 0 and (found != np.arange(2000)[:, None]).all()
    assert all(len(set(row)) == 20 for row in found.tolist())
    assert scores == pytest.approx((vectors[:, None] * vectors[found]).sum(2), abs=0.03)


def test_worker_processes_read_as_threads_do(data, tmp_path, monkeypatch):
    def scan(cache):
        return evidence(data, cache_dir=tmp_path / cache).get("scan")

    home = data / "train" / datasets.CLASSES[0]
    (home / "cut.jpg").write_bytes(next(home.iterdir()).read_bytes()[:900])
    (home / "empty.jpg").touch()
    Image.new("L", (2100, 2100), 90).save(home / "vast.png")
    Image.fromarray(np.arange(4096, dtype=np.uint16).reshape(64, 64)).save(home / "deep.png")
    by_threads, sent, send = scan("a"), [], working_copies.in_a_process
    monkeypatch.setattr(working_copies, "LEAST_CORES", 0)
    monkeypatch.setattr(working_copies, "LEAST_SENT", 0)
    monkeypatch.setattr(
        working_copies, "in_a_process", lambda *a: sent.append(send(*a)) or sent[-1]
    )
    monkeypatch.setattr(working_copies, "threaded", lambda work, parts, _: map(work, parts))
    by_processes = scan("b")
    assert by_processes.facts.tobytes() == by_threads.facts.tobytes()
    assert by_processes.errors == by_threads.errors and len(by_threads.errors) == 2
    assert sum(part.count(None) for part in sent) == 3  # The vast one stays here too.


def test_a_sampled_fit_keeps_a_rare_class(monkeypatch):
    monkeypatch.setattr(linear_probe, "MOST_FITTED", 100)
    labels = np.r_[np.zeros(5000, int), np.ones(10, int)]
    features = np.eye(2, dtype=np.float32)[labels]
    model = linear_probe.fit_rows(features, np.arange(len(labels)), labels, 2)
    assert (model(features).argmax(1) == labels).all()


def test_every_look_finds_the_same(data):
    wrong, leaked = datasets.mislabel(data), datasets.leak(data, edit="flipped")
    for look, taken in (("auto", "medium"), ("quick", "quick"), ("close", "close")):
        report = run_report("data/label-noise,data/split-leakage", data, look=look, device="cpu")
        assert report.run.look == taken
        assert flagged(report["data/label-noise"]) == set(wrong)
        assert later_side(report["data/split-leakage"]) == set(leaked)


def test_an_audit_keeps_to_the_look_of_its_baseline(data, tmp_path):
    def look(**options):
        return run_report("data/duplicates", data, device="cpu", **options).run.look

    def accepted(**options):
        look(out=tmp_path / "out", **options)
        assert cli.main(["accept", str(tmp_path / "out"), "--baseline", str(file)]) == 0
        return file

    file = tmp_path / "known.json"
    assert look(baseline=accepted(look="quick")) == "quick"
    assert look(baseline=accepted(look="close")) == "close"
    file.write_text('{"version": 1, "datasets": {"data": {"findings": [], "kept": []}}}')
    assert look(baseline=file) == "close"


def test_a_quick_look_puts_strangers_on_the_scale_of_a_close_one(data, tmp_path):
    def scores(look):
        config = Config.load({"look": look, "device": "cpu"})
        samples, cache = read_dataset(data, config), Cache(cache_folder(config))
        store = Store(config=config, samples=samples, cache=cache, progress=Progress())
        return store.get("outlier_scores").score[[("stranger" in path) for path in samples.paths]]

    for name in ("china.jpg", "flower.jpg"):
        picture = Image.fromarray(load_sample_image(name))
        picture.save(data / "train" / datasets.CLASSES[0] / f"stranger-{name}")
    for look in ("quick", "medium"):
        assert scores(look).mean() == pytest.approx(scores("close").mean(), abs=0.04)


def test_namesakes_are_told_apart_without_comparing_each_with_all(monkeypatch):
    files, looked_at = Namesakes([f"p{n}/slice.png" for n in range(500)]), []
    folders = match_files._folders
    monkeypatch.setattr(
        match_files, "_folders", lambda path: looked_at.append(path) or folders(path)
    )
    assert files.choose("t.csv", "slice.png", None, {"patient": "P7"}) == ["p7/slice.png"]
    assert set(looked_at) == {"p7/slice.png"}
