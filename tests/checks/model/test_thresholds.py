from dataclasses import replace

import numpy as np
import pytest
from sklearn import metrics

import auditor
from auditor.checks.model import thresholds
from auditor.compute.metrics import Predictions
from auditor.evidence.model.columns import chosen_columns
from auditor.inputs.samples import Target
from fixtures import datasets, models
from fixtures.audits import run_check
from fixtures.model_evidence import samples, trained
from fixtures.tables import as_csv


@pytest.mark.parametrize("is_multilabel", [False, True])
def test_a_threshold_is_chosen_on_val_and_measured_on_test(is_multilabel):
    data, rng = samples(val=200, test=200), np.random.default_rng(0)
    yes = rng.beta(0.4, 0.4, (1200, 2))
    truth = rng.random(yes.shape) < yes
    chances, labels = (
        (yes, truth) if is_multilabel else (np.c_[1 - yes[:, 0], yes[:, 0]], truth[:, 0] * 1)
    )
    target = Target("label", ("no", "yes"), labels, np.ones(1200, bool))
    scored = Predictions(target, np.arange(1200), chances, "on val and test")
    found = thresholds.check(
        replace(data, targets=[target]), trained(scored), precision=0.9
    ).metrics
    val, test = (
        (scored.confidence >= found["threshold"]) & (data.splits == s) for s in ("val", "test")
    )
    assert 0.9 <= scored.right[val].mean() < 0.905
    assert (found["coverage"], found["precision"]) == pytest.approx(
        (test.sum() / 600, scored.right[test].mean())
    )
    hot = labels if is_multilabel else np.eye(2)[labels]
    assert found["auroc"] == pytest.approx(metrics.roc_auc_score(hot, chances))
    assert found["average_precision"] == pytest.approx(
        metrics.average_precision_score(hot, chances)
    )


def test_scores_by_a_column(data):
    rows = [
        [path, path.split("/")[1], "north" if "0.jpg" in path else "south"]
        for path in datasets.pictures(data)
    ]
    (data / "labels.csv").write_text(as_csv([["path", "label", "site"], *rows]))
    table = models.predictions(data, lambda path: "0.jpg" in path)
    result = run_check("model/by-column", data, predictions=table, score_by="site")
    assert result.metrics == {"accuracy:site=north": 0, "accuracy:site=south": 1}
    with pytest.raises(auditor.AuditError, match=r"no column 'sight'.*it has site"):
        run_check("model/by-column", data, predictions=table, score_by="sight")


def test_a_measure_is_cut_into_ranges():
    found = chosen_columns({"age": [*map(str, range(50)), ""]}, ["age"])["age"]
    assert found[[0, 49, 50]].tolist() == ["0 to 9", "40 to 49", "(blank)"]
