"""What changes in a large set, tried on a small one by lowering the limits."""

import numpy as np
import pytest

from auditor import catalog
from auditor.evidence import embeddings, label_audit, linear, search
from auditor.evidence.embeddings import unit
from auditor.measuring import measure
from fixtures import datasets
from fixtures.audits import flagged, run_report
from fixtures.cached import CachedSet


def test_a_large_set_is_searched_and_fitted_in_part_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "MOST_EXACT", 500)
    monkeypatch.setattr(linear, "MOST_FITTED", 1000)
    monkeypatch.setattr(label_audit, "MOST_CELLS", 10_000)
    planted = CachedSet(3000, 10)
    planted.fill(tmp_path)
    store = planted.store(tmp_path)
    checks = catalog.selected(("data/duplicates", "data/label-noise"), ())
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
    monkeypatch.setattr(search, "MOST_EXACT", 0)
    vectors = unit(np.random.default_rng(0).standard_normal((distinct, 16), np.float32))
    vectors = vectors[np.arange(2000) % distinct]
    found, scores = search.Index(vectors, np.arange(2000), visited=1).neighbours(20)
    assert found.min() >= 0 and (found != np.arange(2000)[:, None]).all()
    assert all(len(set(row)) == 20 for row in found.tolist())
    assert scores == pytest.approx((vectors[:, None] * vectors[found]).sum(2), abs=0.03)


def test_a_sampled_fit_keeps_a_rare_class(monkeypatch):
    monkeypatch.setattr(linear, "MOST_FITTED", 100)
    labels = np.r_[np.zeros(5000, int), np.ones(10, int)]
    features = np.eye(2, dtype=np.float32)[labels]
    model = linear.fit_rows(features, np.arange(len(labels)), labels, 2)
    assert (model(features).argmax(1) == labels).all()


def test_a_quick_look_finds_what_a_close_one_does(data, tmp_path, monkeypatch):
    wrong, leaked = datasets.mislabel(data), datasets.leak(data, edit="flipped")
    monkeypatch.setattr(embeddings, "MOST_SEEN_CLOSELY", 100)
    for look, size in (("auto", "112 px"), ("close", "168 px")):
        report = run_report("data/label-noise,data/split-leakage", data, look=look, device="cpu")
        assert report.run["look"].startswith(size)
        assert flagged(report["data/label-noise"]) == set(wrong)
        assert flagged(report["data/split-leakage"]) == set(leaked)
