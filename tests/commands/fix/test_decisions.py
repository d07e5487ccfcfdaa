"""What a person decided is what `audit fix` does, however it arrives."""

import json
import re
import shlex
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import pytest

import auditor
from auditor.cli import main
from fixtures import datasets
from fixtures.audits import flagged, run_report

CHECKS = "data/duplicates,data/split-leakage,data/label-noise"


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def decide(report, file, **actions):
    """Each keyword is an action, with its paths."""
    rows = report.samples.set_index("path")
    made = [
        {**rows.loc[path, ["content_hash", "label"]], "path": path}
        | ({"action": "keep", "distinct": True} if action == "distinct" else {"action": action})
        for action, paths in actions.items()
        for path in paths
    ]
    Path(file).write_text(json.dumps({"version": 1, "decisions": made}))
    return file


def written(folder="data-fixed"):
    return {
        one["source"]: one["labels"]["label"][0]
        for one in json.loads(Path(folder, "manifest.json").read_text())["images"]
        if one["split"] != "set-aside"
    }


def test_keep_holds_and_what_that_leaves_is_said(data, capsys):
    leak, repeat, conflict = datasets.pictures(data, "train/fish")[:3]
    copies = [
        datasets.copy(data, *pair)
        for pair in (
            (leak, "test/fish/a.jpg"),
            (repeat, "train/fish/z.jpg"),
            (conflict, "train/house/c.jpg"),
        )
    ]
    report = run_report(CHECKS, data, out="r")
    assert flagged(report["data/split-leakage"]) == {leak, copies[0]}
    decide(report, "r/decisions.json", keep=[leak, repeat, conflict, *copies[1:]])
    assert main(["fix", "r"]) == 0
    said = capsys.readouterr().out
    assert set(written()) == set(datasets.pictures(data))
    assert all(
        part in said
        for part in ("review in r/decisions.json", "a leak remains", "a conflict remains")
    )
    assert [one.kind for one in run_report("data/duplicates", "data-fixed").findings] == [
        "conflicting-labels"
    ]
    assert main(["fix", "r"]) == 0 and Path("data-fixed-2").exists()
    told_apart = decide(report, "apart.json", distinct=[conflict, copies[2]])
    assert not flagged(
        run_report(CHECKS, data, decisions=told_apart)["data/duplicates"], "conflicting-labels"
    )


def test_files_merge_and_a_conflict_is_named(data, capsys):
    report, (a, b, c, d) = (
        run_report(CHECKS, data, out="r"),
        datasets.pictures(data, "train/fish")[:4],
    )
    Path("more.csv").write_text(f"\ufeffpath;label\r\n{b};fish\r\n{data / c}; House\r\n{d};\r\n")
    options = [
        "--decisions",
        decide(report, "ann.json", drop=[a], keep=[b]),
        "--decisions",
        "more.csv",
    ]
    assert main(["fix", "r", *options]) == 0
    assert [written().get(path) for path in (a, b, c, d)] == [None, "fish", "house", "fish"]
    assert main(["fix", "r", *options, "--decisions", decide(report, "bo.json", keep=[a])]) == 2
    assert f"{a} (ann.json says drop, and bo.json says keep)" in capsys.readouterr().err
    Path("typo.csv").write_text(f"path,label\n{a},huose\n")
    assert main(["fix", "r", "--decisions", "typo.csv"]) == 2
    assert "did you mean house" in capsys.readouterr().err


def by_label_studio(folder, answers):
    choices = [one.get("value") for one in ElementTree.parse(folder / "config.xml").iter("Choice")]
    tasks = json.loads((folder / "tasks.json").read_text())
    for task, answer in zip(tasks, answers, strict=False):
        assert (folder / task["data"]["image"].partition("?d=")[2]).is_file() and answer in choices
        result = [{**task["predictions"][0]["result"][0], "value": {"choices": [answer]}}]
        task |= {
            "predictions": [7],
            "annotations": [{"completed_by": 1, "was_cancelled": False, "result": result}],
        }
    (file := Path("project-1.json")).write_text(json.dumps(tasks))
    return file


def by_cvat(folder, answers):
    root = ElementTree.fromstring(
        zipfile.Path(folder / "dataset.zip", "annotations.xml").read_bytes()
    )
    for image, answer in zip(root.iter("image"), answers, strict=False):
        assert zipfile.Path(folder / "dataset.zip", f"images/{image.get('name')}").exists()
        assert answer in [name.text for name in root.iter("name")]
        image.find("tag").set("label", answer)
    with zipfile.ZipFile(file := Path("task.zip"), "w") as archive:
        archive.writestr("annotations.xml", ElementTree.tostring(root))
    return file


def by_fiftyone(folder, answers):
    samples = json.loads((folder / "samples.json").read_text())["samples"]
    for sample, answer in zip(samples, answers, strict=False):
        assert (folder / sample["filepath"]).is_file()
        sample |= {"_id": {"$oid": "1"}, "filepath": f"/elsewhere/{sample['filepath']}"}
        sample |= (
            {"tags": ["drop"]}
            if answer == "(drop)"
            else {"label": sample["label"] | {"label": answer}}
        )
    (file := Path("samples.json")).write_text(json.dumps({"samples": samples}))
    return file


@pytest.mark.parametrize(
    ("tool", "work"),
    [("label-studio", by_label_studio), ("cvat", by_cvat), ("fiftyone", by_fiftyone)],
)
def test_suspects_go_to_a_tool_and_come_back(tmp_path, tool, work):
    data, _ = datasets.with_wrong_labels(tmp_path / "data")
    first, second, untouched = run_report(CHECKS, data, out="r").findings[0].samples
    assert main(["export", "r", "--to", tool]) == 0
    back = work(Path(f"data-{tool}"), [own := Path(first).stem.removeprefix("moved_"), "(drop)"])
    auditor.fix("r", decisions=back)
    assert [written().get(path) for path in (first, second, untouched)] == [
        own,
        None,
        untouched.split("/")[1],
    ]
    assert untouched in flagged(run_report(CHECKS, data, decisions=back)["data/label-noise"])


def test_production_images_go_out_and_come_back_as_labels(healthy):
    options = {"select": "deployment/expected-accuracy", "deploy": healthy / "test", "out": "r"}
    run_report(data=healthy, **options)
    assert main(["export", "r", "--to", "label-studio", "--production", "--out", "out"]) == 0
    report = run_report(
        data=healthy, deploy_labels=by_label_studio(Path("out"), ["fish"] * 5), **options
    )
    assert "rests on 5 labels" in report[options["select"]].summary


def test_the_pages_command_works_where_only_new_splits_will_do(data):
    for path in datasets.pictures(data, "train/fish"):
        datasets.copy(data, path, path.replace("train/", "test/"))
    page = run_report(CHECKS, data, out="my reports/data").saved_to.read_text()
    shown = re.search(r"<code>audit (fix .*?)</code>", page)[1]
    words = shlex.split(re.sub("<.*?>", "", shown).replace("&#39;", "'"))
    assert words == ["fix", "my reports/data", "--resplit"] and main(words) == 0


def test_reports_of_one_project_link_to_each_other(data):
    for name in ("data", "other & <b>"):
        run_report("data/class-imbalance", data, out=f"reports/{name}")
    assert (
        '<a href="../other%20%26%20%3Cb%3E/report.html">Data: other &amp; &lt;b&gt;</a>'
        in Path("reports/data/report.html").read_text()
    )
    assert '"../data/report.html"' in Path("reports/other & <b>/report.html").read_text()
    run_report("data/class-imbalance", data, out="reports/data")  # Its page still counts as ours.


def test_a_table_of_two_rows_is_read_as_written(data, capsys):
    run_report("data/duplicates", data, out="r")
    Path("c.csv").write_text("path,label\ntrain/fish/train_000.jpg,house\nnope.jpg,(drop)\n")
    assert main(["fix", "r", "--decisions", "c.csv"]) == 0
    said = capsys.readouterr().out
    assert written()["train/fish/train_000.jpg"] == "house"
    assert "nope.jpg" in said and "fish/nope.jpg" not in said


def test_an_export_names_the_match_and_leaves_out_what_is_decided(data):
    copy = datasets.copy(data, "train/fish/train_000.jpg", "test/fish/a.jpg")
    report = run_report("data/split-leakage", data, out="r")
    decide(report, "r/decisions.json", drop=["train/fish/train_000.jpg"])
    assert main(["export", "r", "--to", "fiftyone", "--out", "to"]) == 0
    (sample,) = json.loads(Path("to/samples.json").read_text())["samples"]
    assert sample["about"] == f"{copy}: It matches train/fish/train_000.jpg."
    sample["label"]["tags"] = ["drop"]
    Path("samples.json").write_text(json.dumps({"samples": [sample]}))
    assert main(["fix", "r", "--decisions", "samples.json"]) == 0
    assert copy not in written()
