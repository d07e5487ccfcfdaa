"""A trained model's first screen, and its gate against the model that was accepted."""

import json
import shutil
from pathlib import Path

import pytest

import auditor
from auditor.cli import main
from fixtures import datasets, models
from fixtures.audits import kinds, run_report

CHECKS, FISH = "model/performance,model/regression,model/confusions", "/fish/"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return datasets.healthy(tmp_path_factory.mktemp("large") / "data", {"train": 15, "test": 60})


@pytest.fixture
def audit(large, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(is_wrong=lambda _: False, out="r", **options):
        return run_report(
            CHECKS, large, predictions=models.predictions(large, is_wrong), out=out, **options
        )

    return run


def every(step, start=0):
    return lambda path: int(path[-7:-4]) % step == start


@pytest.mark.parametrize(
    ("options", "decision", "verdict"),
    [
        ({}, "no criteria given", "No criteria given for shipping; no failure found"),
        ({"min_accuracy": 0.9, "min_recall": 0.9}, "ship", "Ship: it meets both criteria"),
        ({"min_accuracy": 0.96}, "do not ship", "Do not ship: its accuracy is under 96.0%"),
    ],
)
def test_ship_it(audit, options, decision, verdict):
    report = audit(every(20), **options)
    assert report.verdict.startswith(verdict) and report.to_dict()["ship"] == decision
    assert auditor.load("r").to_dict() == report.to_dict()
    for name in ("summary.md", "report.html"):
        text = Path("r", name).read_text()
        assert all(
            part in text for part in ("95.0%", "Worst class", report.run.data_sha256[:16], "dinov2")
        )
        assert ("at least" in text) == bool(options) or name == "report.html"


def test_a_class_that_is_never_predicted_is_the_headline(audit):
    assert audit(lambda path: FISH in path).verdict == "Do not ship: it never predicts fish"


def test_a_model_far_under_the_probe_is_the_headline(audit):
    assert audit(every(4), min_accuracy=0.7).verdict.endswith("points under a linear probe")


def test_a_drop_fails_until_it_is_accepted_and_a_tie_passes(audit):
    assert audit(every(20))["model/regression"].status == "skipped"
    assert main(["accept", "r"]) == 0
    tie = audit(every(20, 1))
    assert (tie.exit_status, tie.to_dict()["ship"]) == (0, "ship")
    assert tie["model/regression"].summary.startswith("The two models tie")
    worse = audit(every(5))
    result = worse["model/regression"]
    assert worse.verdict == "Do not ship: it is worse than the old model"
    assert [result.metrics[name] for name in ("difference", "fixed", "broken")] == pytest.approx(
        [-0.15, 0, 27]
    )
    assert main(["accept", "r"]) == 0
    assert audit(every(5)).exit_status == 0
    assert kinds(audit(lambda path: every(5)(path) or every(5, 1)(path))["model/regression"]) == {
        "worse": "failed"
    }


def test_a_class_that_falls_fails_though_another_makes_up_for_it(audit):
    audit(lambda path: FISH in path and every(4)(path))
    main(["accept", "r"])
    result = audit(lambda path: "/house/" in path and every(4)(path))["model/regression"]
    assert kinds(result)["worse-classes"] == "failed" and result.metrics["difference"] == 0


def test_accepting_the_data_alone_keeps_the_model_and_no_shared_image_fails(audit, large):
    audit()
    main(["accept", "r"])
    run_report("data/class-imbalance", large, out="r")
    main(["accept", "r"])
    content = json.loads((file := Path("audit-baseline.json")).read_text())
    assert (
        sum(map(len, content["datasets"]["data"]["model"]["predictions"]["label"].values()))
        == 180 * 12
    )
    content["datasets"]["data"]["model"]["predictions"]["label"] = {"fish": "0" * 12}
    file.write_text(json.dumps(content))
    assert kinds(audit()["model/regression"]) == {"unmeasured": "failed"}


def test_the_gate_outlasts_a_new_name_and_says_what_is_gone(audit, large):
    audit(every(20), min_accuracy=0.99)
    main(["accept", "r"])
    assert not audit(every(20)).resolved  # The minimum was not asked for this time.
    renamed = shutil.copytree(large, Path("v2"))
    for path in sorted(renamed.glob("test/fish/*"))[:40]:
        path.unlink()
    report = run_report(CHECKS, renamed, predictions=models.predictions(renamed, every(4)))
    assert kinds(report["model/regression"]) == {"worse": "failed", "images-gone": "warned"}
