import pytest

from fixtures import datasets
from fixtures.audits import run_report


def alarms(report):
    return [(c.id, f.message) for c in report.checks for f in c.findings if f.status != "noted"]


def test_every_check_is_quiet_on_a_healthy_dataset(healthy):
    report = run_report(None, healthy)
    assert alarms(report) == []
    assert report.exit_status == 0
    assert report["data/split-leakage"].status == "passed"
    assert report.dataset.splits == {"train": 60, "val": 24, "test": 24}


def test_without_splits_the_figures_are_cross_validated(tmp_path):
    report = run_report("data,model", datasets.healthy(tmp_path, splits=False))
    assert alarms(report) == []
    assert "cross-validation" in report["data/baseline"].summary
    assert report["data/split-leakage"].status == "skipped"
    assert (report.samples["prediction"] != "").all()


@pytest.mark.parametrize(
    "backbone", ["mobilenetv3_small_100", "convnext_atto", "vit_tiny_patch16_224"]
)
def test_stock_backbones_raise_no_alarm(healthy, backbone):
    report = run_report("setup", healthy, backbone=backbone)
    assert alarms(report) == []
    assert report["setup/overfit-batch"].metrics["accuracy"] == 1
