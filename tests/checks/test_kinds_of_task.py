import math

import pytest

from fixtures import datasets
from fixtures.audits import flagged, kinds, later_side, run_check, run_report
from fixtures.tables import as_csv, lay

FIRST, SECOND, THIRD = datasets.CLASSES


def with_table(data, header, cells):
    """`cells(number, class)` gives the rest of an image's row."""
    paths = datasets.pictures(data)
    rows = [[path, *cells(number, path.split("/")[1])] for number, path in enumerate(paths)]
    (data / "labels.csv").write_text(as_csv([["path", *header], *rows]))
    return paths


def test_two_targets_are_each_audited_and_compared(data):
    with_table(data, ["species", "alive"], lambda _, kind: [kind, kind == SECOND])
    report = run_report(None, data, label_column=["species", "alive"])
    assert report["data/target-association"].metrics["species->alive"] == 1
    assert report["data/baseline"].metrics["probe_accuracy:alive"] > 0.9
    assert report["setup/initial-loss"].metrics["expected:alive"] == pytest.approx(math.log(2))
    assert {"label:alive", "prediction:alive"} <= set(report.samples)


def test_multi_label_data(data):
    tags = {FIRST: "sky", SECOND: "water", THIRD: "sky|ground"}
    paths = with_table(data, ["tags"], lambda n, kind: ["sky" if n == 80 else tags[kind]])
    report = run_report(None, data)
    assert flagged(report["data/label-noise"]) == {paths[80]}
    assert report.samples["suggested_label"][80] == "ground|sky"
    assert report["setup/initial-loss"].metrics["loss"] == pytest.approx(math.log(2), rel=0.1)
    assert report["data/baseline"].metrics["probe_macro_f1"] > 0.9
    assert report["model/confusions"].status == "skipped"


def test_a_group_on_both_sides_fails(data):
    paths = with_table(
        data, ["label", "patient"], lambda n, kind: [kind, "p" if n in (0, 30) else n]
    )
    result = run_check("data/split-leakage", data, group_column="patient")
    assert (kinds(result), later_side(result)) == ({"groups": "failed"}, {paths[0]})


def test_tiny_classes_are_named_as_unassessed(tmp_path):
    sizes = dict(zip(datasets.KINDS, (30, 1, 2, 4), strict=False))
    data = datasets.healthy(tmp_path, {"train": sizes}, list(sizes), splits=False)
    report = run_report("data,model", data)
    assert report["data/label-noise"].status == "skipped"
    assert report["data/class-imbalance"].status == "warned"


def test_a_thousand_classes_finish(tmp_path):
    data = lay(tmp_path / "data", [f"c{n // 2}/{n}.png" for n in range(2000)])
    small = {"backbone": "mobilenetv3_small_100", "embedder": "mobilenetv3_small_100"}
    report = run_report(
        None, data, ignore="data/embedding-map,setup", look="quick", out=tmp_path / "out", **small
    )
    assert len(report.dataset.classes) == 1000
    assert "needs two classes" in report["data/label-noise"].summary


def test_split_design(data):
    assert kinds(run_check("data/split-design", data)) == {"small": "noted"}
    datasets.thin_out(data, 0, f"test/{FIRST}")
    assert kinds(run_check("data/split-design", data))["absent-in-test"] == "warned"
