import json
import math
import runpy
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import auditor
from auditor.cli import main
from auditor.commands.plan.learning_curve import LearningCurve
from auditor.commands.plan.presentation import _more_data
from auditor.commands.plan.settings import balance, input_size
from auditor.compute.metrics import Predictions
from auditor.evidence.images.facts import FACTS
from auditor.inputs.models.pretrained import resolve
from auditor.inputs.samples import Target
from auditor.inputs.tasks import SINGLE_LABEL
from fixtures import datasets
from fixtures.audits import run_check, run_report
from fixtures.tables import as_csv

SMALL = "mobilenetv3_small_100"


def plan(data, out, backbones=SMALL):
    """With a budget that is spent at once, so that the machine's speed decides nothing."""
    options = ["--budget", "0.01", "--size", "64", "--backbones", backbones, "--out", str(out)]
    assert main(["plan", str(data), *options]) == 0
    return json.loads((out / "report.json").read_text())


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    root = tmp_path_factory.mktemp("plan")
    data = datasets.healthy(root / "it's data")
    datasets.thin_out(data, 8)
    datasets.leak(data, 2, edit="flipped")
    (root / "out").mkdir()
    (root / "out/train.py").write_text("mine")
    return data, root / "out", plan(data, root / "out", f"{SMALL},resnet18,no_such_model")


def test_the_plan_names_what_it_skipped_and_overwrites_nothing(planned):
    _, out, report = planned
    assert (out / "train.py").read_text() == "mine"
    assert report["plan"]["script"] == "train-2.py"
    assert "no_such_model was skipped" in report["checks"][0]["summary"]
    assert "auditor" not in (out / "train-2.py").read_text()


def test_the_saved_split_keeps_the_test_set_and_drops_its_copies_from_train(planned):
    data, out, _ = planned
    split = json.loads((out / "split-2.json").read_text())
    assert [path for path, _ in split["test"]] == datasets.pictures(data, "test")
    assert [path for path, _ in split["train"]] == datasets.pictures(data, "train")[2:]


def test_the_script_trains_from_any_folder_and_its_checkpoint_is_read(
    planned, tmp_path, monkeypatch, capsys
):
    data, out, _ = planned
    monkeypatch.chdir(tmp_path)
    with auditor.watch() as run:
        runpy.run_path(str(out / "train-2.py"), run_name="__main__")
    printed = float(capsys.readouterr().out.split("accuracy ")[-1].partition(";")[0])
    assert [c.id for c in run.report.checks if c.status in ("failed", "warned", "crashed")] == []
    result = run_check("model/performance", data, checkpoint=out / "best-2.pt", backbone=None)
    assert result.metrics["accuracy_test"] == pytest.approx(printed, abs=0.001)
    assert printed > 0.75


def test_multi_label_data_without_splits(tmp_path, capsys):
    data = datasets.healthy(tmp_path / "data", splits=False)
    tags = dict(zip(datasets.CLASSES, ("a", "a|b", "b"), strict=True))
    rows = [[path, tags[path.split("/")[0]]] for path in datasets.pictures(data)]
    (data / "labels.csv").write_text(as_csv([["path", "tags"], *rows]))
    plan(data, tmp_path / "out")
    runpy.run_path(str(tmp_path / "out/train.py"), run_name="__main__")
    assert float(capsys.readouterr().out.split("test score ")[1][:5]) > 0.75
    report = run_report(
        "model/performance", data, checkpoint=tmp_path / "out/best.pt", backbone=None
    )
    split = json.loads((tmp_path / "out/split.json").read_text())
    assert report.dataset.splits["test"] == len(split["test"])


def test_a_zip_is_refused_with_the_way_out(healthy, tmp_path, capsys):
    archive = shutil.make_archive(tmp_path / "data", "zip", healthy)
    assert main(["plan", archive, "--out", str(tmp_path / "out")]) == 2
    assert "audit fix" in capsys.readouterr().err


def test_the_size_follows_the_data():
    def size(width, height, name="resnet18"):
        facts = np.zeros(5, FACTS)
        facts["width"], facts["height"] = width, height
        return input_size(resolve(name, ""), facts, None)

    assert [size(32, 32), size(160, 160), size(900, 800)] == [(128, 128), (160, 160), (224, 224)]
    assert size(1600, 400) == (112, 448)
    assert size(1600, 400, "vit_tiny_patch16_224") == (224, 224)


def test_the_bias_matches_the_weighted_loss():
    assert balance(np.array([90, 10]), 100, SINGLE_LABEL) == ([0.556, 5.0], [0.0, 0.0])
    weights, bias = balance(np.array([55, 45]), 100, SINGLE_LABEL)
    assert weights is None
    assert bias[0] - bias[1] == pytest.approx(math.log(55 / 45), abs=0.002)


def test_a_gain_within_its_margin_is_called_uncertain():
    rows = np.arange(20)
    target = Target("label", ("a", "b"), rows % 2, rows >= 0)
    half, whole = (
        Predictions(target, rows, np.eye(2)[(rows + wrong) % 2], "")
        for wrong in (rows < 6, rows > 16)
    )
    result = _more_data(LearningCurve([10, 20], [half, whole]), SimpleNamespace(rows=rows, pool=20))
    assert "too uncertain" in result.findings[0].message
