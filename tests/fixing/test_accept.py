import json
from pathlib import Path

import pytest

import auditor
from auditor.cli import main
from fixtures import datasets
from fixtures.audits import run_report

CHECKS = "data/split-leakage,data/duplicates,data/label-noise,data/class-imbalance"
BASELINE = Path("audit-baseline.json")


@pytest.fixture
def audit(data, monkeypatch):
    """Of a faulty dataset whose findings have been accepted."""
    monkeypatch.chdir(data.parent)
    datasets.leak(data, 2)
    datasets.mislabel(data, 2)
    datasets.thin_out(data, 2, f"train/{datasets.CLASSES[2]}")

    def run():
        return run_report(CHECKS, data, out="report", fail_on="warned")

    assert run().exit_status == 1
    assert main(["accept", "report"]) == 0
    return run


def at_gate(report):
    return {check.id: finding for check in report.checks for finding in report.at_gate(check)}


def test_only_a_new_leak_fails_and_renaming_changes_nothing(data, audit):
    (data / datasets.pictures(data, "test")[0]).rename(data / f"test/{datasets.CLASSES[0]}/zz.jpg")
    assert audit().exit_status == 0
    new = datasets.copy(
        data, datasets.pictures(data, "train")[0], f"val/{datasets.CLASSES[0]}/new.jpg"
    )
    failing = at_gate(audit())
    assert list(failing) == ["data/split-leakage"]
    assert failing["data/split-leakage"].samples[0] == new
    assert failing["data/split-leakage"].note == f"New since the baseline: {new}."


def test_a_finding_that_grows_fails_again(data, audit):
    datasets.thin_out(data, 1, f"train/{datasets.CLASSES[2]}")
    assert "Worse" in at_gate(audit())["data/class-imbalance"].note


def test_what_is_resolved_is_said_and_reasons_survive(data, audit):
    BASELINE.write_text(BASELINE.read_text().replace('"reason": ""', '"reason": "known"'))
    for path in data.rglob("exact_*"):
        path.unlink()
    report = audit()
    assert [line.partition(":")[0] for line in report.resolved] == ["data/split-leakage"]
    assert main(["accept", "report"]) == 0
    findings = json.loads(BASELINE.read_text())["datasets"]["data"]["findings"]
    assert {f["check"]: f["reason"] for f in findings} == {
        "data/class-imbalance": "known",
        "data/label-noise": "known",
    }


def test_a_baseline_from_a_later_release_is_refused(audit):
    BASELINE.write_text(BASELINE.read_text().replace('"version": 1', '"version": 2'))
    with pytest.raises(auditor.AuditError, match="format 2"):
        audit()
