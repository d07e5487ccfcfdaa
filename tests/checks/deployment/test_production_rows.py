import shutil

import numpy as np
import pandas as pd
import pytest

import auditor
from auditor.evidence.deployment.expected_accuracy import ExpectedAccuracy, narrowed
from auditor.evidence.deployment.labelling import diverse
from fixtures import datasets, models
from fixtures.audits import run_report

ESTIMATE = "deployment/expected-accuracy"


@pytest.fixture
def audit(healthy, tmp_path):
    live = shutil.copytree(healthy / "test", tmp_path / "live")
    first = datasets.pictures(live)[0]
    shutil.copy(live / first, live / first.replace("/", "/=copy-"))
    (live / "-empty.jpg").touch()

    def run(**options):
        given = {
            "model": models.fine_tuned(healthy),
            "transform": models.transform(),
            "deploy": live,
        }
        thresholds = {"deployment/to-label": {"count": 10}}
        return run_report(
            [ESTIMATE, "deployment/to-label"],
            healthy,
            out=tmp_path / "out",
            thresholds=thresholds,
            **given | options,
        )

    return run


def test_every_image_has_a_row_and_labels_that_come_back_settle_the_estimate(audit, tmp_path):
    before = audit()
    table = pd.read_csv(tmp_path / "out/production.csv")
    assert len(table) == len(datasets.pictures(tmp_path / "live"))
    assert table.label_next[:11].fillna(0).tolist() == [*range(1, 11), 0]
    assert table.query("prediction.isna()").path.tolist() == ["'-empty.jpg"]
    assert (
        table.confidence.dropna().between(1 / 3, 1).all()
        and table.novelty.dropna().between(0, 1).all()
    )
    assert "-empty.jpg" in auditor.load(tmp_path / "out").production.path.tolist()

    table = table.dropna(subset="prediction")
    table["label"] = table.path.str.partition("/")[0].str.upper()
    table[:10].to_csv(tmp_path / "some.csv", index=False, sep=";", encoding="utf-8-sig")
    after = audit(deploy_labels=tmp_path / "some.csv")
    assert not set(after.production.path[:10]) & set(before.production.path[:10])
    assert "rests on 10 labels" in after[ESTIMATE].summary

    table.loc[table.path.str.startswith("fish"), "label"] = "kite"
    table.to_csv(tmp_path / "all.csv", index=False)
    table, result = (
        table[~table.path.str.contains("copy")],
        audit(deploy_labels=tmp_path / "all.csv")[ESTIMATE],
    )
    truth = (table.prediction == table.label.str.lower()).mean()
    assert [result.metrics[name] for name in ("low", "estimate", "high")] == pytest.approx(
        [truth] * 3
    )
    assert "no class kite" in result.summary


def test_an_old_table_does_not_outlive_its_audit_unless_it_was_edited(audit, tmp_path):
    file = tmp_path / "out/production.csv"
    audit()
    audit(deploy=None)
    assert not file.exists()
    audit()
    file.write_text(edited := file.read_text() + "mine")
    audit(deploy=None)
    with pytest.raises(auditor.AuditError, match="has been edited"):
        audit()
    assert file.read_text() == edited


def test_the_picks_cover_each_cluster_before_any_twice():
    vectors = np.eye(4)[np.arange(40) // 10]
    picks = diverse(vectors, np.linspace(1, 0.3, 40), np.arange(40) == 35, 3)
    assert sorted(picks // 10) == [0, 1, 2]


def test_labels_for_the_doubtful_images_narrow_the_estimate_without_bias():
    rng, widths, errors = np.random.default_rng(0), [], []
    for _ in range(20):
        chances = rng.beta(4, 1, 500)
        is_right = rng.random(500) < chances**2
        is_known = chances + rng.normal(0, 0.2, 500) < 0.55
        found = narrowed(ExpectedAccuracy(0.8, 0.65, 0.95, 0, True, 0, chances), is_known, is_right)
        widths.append(found.high - found.low), errors.append(found.estimate - is_right.mean())
    assert np.mean(widths) < 0.22 and abs(np.mean(errors)) < 0.04
