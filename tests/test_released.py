"""What the first release stored still opens whole. Its files are in fixtures/released/v1."""

import json
import shutil
from pathlib import Path

import pytest
import safetensors.torch
import timm

from auditor.cli import main
from auditor.report.decisions import read_decisions
from auditor.report.files.manifest import read_manifest
from fixtures.audits import flagged, run_report

V1 = Path(__file__).parent.parent / "fixtures/released/v1"
CHECKS = "data/unreadable-files,data/duplicates,data/split-leakage,data/label-noise"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(V1, tmp_path / "project"))


def loaded(path):
    return json.loads(Path(path).read_text())


def test_the_manifest_has_every_row_and_column():
    manifest = read_manifest(Path("report/manifest.parquet"))
    assert set(manifest.samples.path) == {
        p.relative_to("data").as_posix() for p in Path("data").rglob("*.jpg")
    }
    assert {"content_hash", "picture_group", "target:label"} <= set(manifest.samples)
    assert manifest.targets[0].classes == loaded("report/report.json")["dataset"]["classes"]


def test_its_report_and_decisions_give_the_same_fixed_dataset():
    options = ["--data", "data", "--decisions", "decisions.json", "--out", "again"]
    assert main(["fix", "report", *options]) == 0
    assert loaded("again/manifest.json") == loaded("fixed/manifest.json")


def test_its_report_gives_the_same_baseline():
    assert (
        main(["accept", "report", "--decisions", "decisions.json", "--baseline", "new.json"]) == 0
    )
    old, new = (loaded(name)["datasets"]["data"] for name in ("audit-baseline.json", "new.json"))
    assert {key: new[key] for key in old} == old


def test_its_baseline_accepts_what_it_knew_and_no_more():
    report = run_report(CHECKS, "data", fail_on="warned")
    assert [finding.accepted for _, finding in report.ranked_findings()] == [True] * 4
    assert (report.exit_status, report.resolved[1:]) == (0, [])
    next(Path("data").rglob("empty.jpg")).rename("data/train/fish/another.jpg")
    assert run_report(CHECKS, "data", fail_on="warned").exit_status == 1


def test_its_fixed_dataset_is_read_as_its_manifest_says():
    report = run_report(CHECKS, "fixed")
    found = report.samples[["path", "content_hash", "split", "label"]].to_numpy().tolist()
    assert sorted(found) == sorted(
        [image["path"], image["content_hash"], image["split"], *image["labels"]["label"]]
        for image in loaded("fixed/manifest.json")["images"]
        if image["split"] != "set-aside"
    )
    kept = {one.path for one in read_decisions(Path("fixed/.auditor-decisions.json"))}
    assert kept and not kept & flagged(report["data/label-noise"])


def test_its_planned_checkpoint_scores_as_it_did_on_its_split():
    backbone = "./test_efficientnet.safetensors"  # The training began with random weights.
    safetensors.torch.save_file(timm.create_model("test_efficientnet").state_dict(), backbone)
    report = run_report("model/performance", "data", checkpoint="plan/best.pt", backbone=backbone)
    split, predicted = loaded("plan/split.json"), report.samples.set_index("path").prediction
    right = [predicted[path] == split["classes"][label] for path, label in split["test"]]
    assert (sum(right), len(right)) == (5, 10)
    assert report["model/performance"].metrics["accuracy_val"] == 5 / 9
