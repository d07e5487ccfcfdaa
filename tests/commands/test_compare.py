import shutil
from pathlib import Path

import pytest
from PIL import Image, ImageFilter

import auditor
from auditor.cli import main
from fixtures import datasets, models
from fixtures.audits import kinds, run_report

CHECKS = "data/duplicates,data/split-leakage"
V1 = Path(__file__).parents[2] / "fixtures/released/v1"


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_changes_are_known_by_content(data):
    run_report(CHECKS, data, out="old")
    fish, val = datasets.pictures(data, "train/fish"), datasets.pictures(data, "val/fish")
    for path in val[:4]:
        (data / path).unlink()
    for path, folder in zip(
        fish, ["train/house", "train/house", "test/fish", "train/fish"], strict=False
    ):
        (data / path).rename(data / folder / f"new-{Path(path).name}")
    datasets.copy(data, fish[5], "test/fish/leak.jpg")
    run_report(CHECKS, data, out="new")
    assert main(["compare", "old", "new"]) == 1
    report = auditor.load("new-compare")
    assert report["compare/dataset"].metrics == {
        "added": 1,
        "removed": 4,
        "relabelled": 2,
        "moved": 1,
    }
    assert (
        f"Val lost 4 of its {len(val)} fish images" in report["compare/dataset"].findings[0].message
    )
    assert kinds(report["compare/findings"])["data/split-leakage:pictures"] == "failed"
    assert report["compare/model"].status == "skipped"
    assert "data:image/jpeg" in Path("new-compare/report.html").read_text()
    assert auditor.compare("new", "old").resolved[0].startswith("data/split-leakage")
    same = auditor.compare("new", "new")
    assert (same.verdict, same.exit_status) == ("The data is the same", 0)


@pytest.mark.parametrize("is_blurred", [False, True])
def test_added_images_that_differ_are_told_from_more_of_the_same(tmp_path, is_blurred):
    data = datasets.healthy(tmp_path / "data", {"train": 36})
    late = {data / path: Image.open(data / path).copy() for path in datasets.pictures(data)[::3]}
    for path in late:
        path.unlink()
    old = run_report("data/duplicates", data)
    for path, image in late.items():
        image.filter(ImageFilter.GaussianBlur(4 * is_blurred)).save(path, quality=90)
    result = auditor.compare(old, run_report("data/duplicates", data))["compare/new-images"]
    assert result.status == ("warned" if is_blurred else "passed")


def test_models_are_compared_on_what_both_scored(tmp_path):
    data = datasets.healthy(tmp_path / "data", {"train": 12, "test": 40})

    def audit(out, digits):
        table = models.predictions(data, lambda path: path[-5] in digits)
        return run_report("model/performance,model/calibration", data, predictions=table, out=out)

    audit("good", "0"), audit("equal", "1")
    for path in data.glob("test/*/*9.jpg"):
        path.unlink()
    audit("bad", "123")
    main(["accept", "good"])
    shutil.rmtree(data)
    assert auditor.compare("good", "equal").verdict == "The two models tie"
    assert auditor.compare("bad", "good").verdict.startswith("The new model is better")
    for old in ("good", "audit-baseline.json"):
        report = auditor.compare(old, "bad", out="out")
        found = report["compare/model"].metrics
        assert (found["fixed"], found["broken"], found["difference"]) == (
            12,
            36,
            pytest.approx(-24 / 108),
        )
        assert found["low"] < found["difference"] < found["high"] < 0
        assert report.exit_status == 1 and report.verdict.startswith("The new model is worse")
    assert main(["accept", "out"]) == 2


def test_what_cannot_be_compared_is_refused(data, capsys):
    run_report(CHECKS, data, out="whole")
    run_report("data/class-imbalance", data, out="some", sample=20)
    for path in datasets.pictures(data):
        Image.open(data / path).save(data / path, quality=50)
    run_report("data/class-imbalance", data, out="other")
    for words, cause in [
        (["some"], "only a sample"),
        (["other"], "share no image"),
        (["whole", "--out", "whole"], "holds one of the two"),
        (["absent"], "Cannot read"),
    ]:
        assert main(["compare", "whole", *words]) == 2
        assert cause in capsys.readouterr().err
    assert auditor.load("whole").run.compared is None


def test_the_first_releases_report_and_baseline_can_be_compared():
    data = shutil.copytree(V1 / "data", "data")
    next(Path(data).glob("val/fish/*")).unlink()
    run_report(CHECKS, data, out="new")
    report = auditor.compare(V1 / "report", "new")
    assert report["compare/dataset"].metrics == {
        "added": 0,
        "removed": 1,
        "relabelled": 0,
        "moved": 0,
    }
    for old in (V1 / "report", V1 / "audit-baseline.json"):
        assert auditor.compare(old, "new")["compare/findings"].metrics["new"] == 0
