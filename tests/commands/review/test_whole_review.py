import json
import shlex
import shutil
from pathlib import Path

import pytest

from auditor.cli import main
from fixtures import datasets
from fixtures.audits import run_report
from fixtures.serving import reviewing
from fixtures.tabs import open_tab

CHECKS = "data/duplicates,data/split-leakage,data/label-noise"
SAVED = "Saved to decisions.json"


def start(tab, check):
    tab.choose("#filter-check", check)
    tab.click("#suspects [data-review]")
    tab.wait_for("#viewer[open] .path", ".jpg")


@pytest.mark.parametrize("browser", ["chromium", "firefox"])
def test_a_review_is_interrupted_audited_again_handed_over_and_applied(
    browser, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    data, wrong = datasets.with_wrong_labels(tmp_path / "data")
    source = datasets.pictures(data, "train/balloon")[-1]
    leak = datasets.copy(data, source, "test/balloon/leak.jpg")
    run_report(CHECKS, data, out="reports/data")

    with open_tab(browser, tmp_path) as tab, reviewing("reports/data") as url:
        tab.goto(url)
        start(tab, "data/label-noise")
        tab.wait_for("#viewer .reason", "chance that the label is wrong")
        first = tab.text("#viewer .path")
        tab.type("d")
        tab.wait_for("#viewer .tally", f"1 to drop. {SAVED}")
    assert [
        one["path"]
        for one in json.loads(Path("reports/data/decisions.json").read_text())["decisions"]
    ] == [first]

    (data / "train/kite").mkdir()
    shutil.move(data / datasets.pictures(data, "train/fish")[-1], data / "train/kite/new.jpg")
    run_report(CHECKS, data, out="reports/data")
    with open_tab(browser, tmp_path) as tab, reviewing("reports/data") as url:
        tab.goto(url)
        tab.wait_for("#suspects .tally", "1 to drop")
        start(tab, "data/label-noise")
        second = tab.text("#viewer .path")
        tab.type("rkite\n")
        tab.wait_for("#viewer .tally", f"1 to relabel, 1 to drop. {SAVED}")
        tab.click("#viewer .close")
        start(tab, "data/split-leakage")
        assert all(path in tab.text("#viewer") for path in (source, leak))
        tab.type("s")
        tab.wait_for("#viewer .tally", f"2 to drop. {SAVED}")
        command = tab.text(".steps code")

    assert {first, second} <= set(wrong) and first != second
    assert main(shlex.split(command)[1:]) == 0
    written = {
        one["source"]: one["labels"]["label"]
        for one in json.loads(Path("data-fixed/manifest.json").read_text())["images"]
    }
    expected = {
        path: [path.split("/")[1]]
        for path in datasets.pictures(data)
        if path not in (first, source)
    }
    assert written == expected | {second: ["kite"]}


@pytest.mark.parametrize("browser", ["chromium", "firefox"])
def test_the_offline_page_keeps_choices_through_an_audit_and_imports_others(browser, tmp_path):
    data, wrong = datasets.with_wrong_labels(tmp_path / "data")
    twin = shutil.copytree(data, tmp_path / "other" / "data")
    report = run_report(CHECKS, data, out=tmp_path / "report")
    run_report(CHECKS, twin, out=tmp_path / "twin")
    theirs = [
        {
            **report.samples.set_index("path").loc[path, ["content_hash", "label"]],
            "path": path,
            "action": "keep",
        }
        for path in wrong
    ]
    (tmp_path / "theirs.json").write_text(json.dumps({"version": 1, "decisions": theirs}))
    with open_tab(browser, tmp_path) as tab:
        tab.goto(report.saved_to.as_uri())
        start(tab, "data/label-noise")
        first = tab.text("#viewer .path")
        tab.type("d")
        tab.goto((tmp_path / "twin/report.html").as_uri())
        assert tab.text("#suspects .tally") == "No choices yet."
        (data / "train/kite").mkdir()
        (data / datasets.pictures(data, "train/fish")[-1]).rename(data / "train/kite/new.jpg")
        tab.goto(run_report(CHECKS, data, out=tmp_path / "report").saved_to.as_uri())
        tab.upload("#suspects input[type=file]", tmp_path / "theirs.json")
        tab.wait_for("#notice", f"{first}: yours ✕ Drop, theirs ✓ Keep")
        assert "2 to keep, 0 to relabel, 1 to drop" in tab.text("#suspects .tally")
