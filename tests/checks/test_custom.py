"""People's own checks get all that ours do."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import auditor
from auditor.cli import main
from fixtures import models

ID = "custom/enough-images"
ENOUGH = """
    def check(samples, *, least=1000):
        'Are there enough images?'
        if len(samples) < least:
            yield Finding(Status.FAILED, "few", f"Only {len(samples)}.", "Add more.", rows=[0, 1])
"""
SMALL = "mobilenetv3_small_100"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(code, name="enough_images"):
        (path := tmp_path / f"rules/{name}.py").parent.mkdir(exist_ok=True)
        path.write_text("from auditor import *\n" + textwrap.dedent(code))
        return path

    return write


def run(data, path, **options):
    return auditor.audit(data, checks=path, **{"select": "custom", **options})


def test_it_reaches_the_gate_the_files_and_the_baseline(write, healthy):
    command = [str(healthy), "--checks", str(write(ENOUGH)), "--select", "custom", "--out", "out"]
    assert main(command) == 1
    (check,) = json.loads(Path("out/report.json").read_text())["checks"]
    assert (check["id"], check["status"]) == (ID, "failed")
    assert Path("out/samples.csv").read_text().count(ID) == 2
    assert "The flagged images" in Path("out/report.html").read_text()
    assert main(["accept", "out"]) == 0
    assert main(command) == 0


def test_pyproject_names_a_folder_and_sets_thresholds(
    write, healthy, tmp_path, monkeypatch, capsys
):
    write(ENOUGH)
    write("LIMIT = 1", "_helper")
    settings = f'[tool.auditor]\nchecks = ["rules"]\n[tool.auditor.thresholds."{ID}"]\nleast = 5'
    Path("pyproject.toml").write_text(settings)
    monkeypatch.chdir("rules")
    assert auditor.audit(healthy, select=ID)[ID].status == "passed"
    assert main(["checks", ID]) == 0
    assert (
        "Are there enough images?" in (said := capsys.readouterr().out) and "least = 1000" in said
    )
    assert sorted(path.name for path in Path().iterdir()) == ["_helper.py", "enough_images.py"]
    (tmp_path / "pyproject.toml").write_text(settings.replace("least", "lest"))
    with pytest.raises(auditor.AuditError, match="has no threshold 'lest'"):
        auditor.audit(healthy, select=ID)


def test_it_is_a_test_of_its_own_in_pytest(write, healthy, pytester):
    options = ["--audit-checks", write(ENOUGH), "--audit-select", "custom,data/unreadable-files"]
    result = pytester.runpytest("--audit", healthy, *options)
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines([f"*{ID} failed: Only*"])


def test_it_runs_again_when_our_results_are_replayed(write, healthy):
    select = "custom,data/unreadable-files"
    assert run(healthy, write(ENOUGH), select=select).exit_status == 1
    assert run(healthy, write(ENOUGH.replace("1000", "1")), select=select).exit_status == 0


def test_the_documented_evidence(write, healthy):
    write("SIDE = 0", "_sizes")
    path = write("""
        from _sizes import SIDE

        def check(samples, target, image_facts, embeddings, predictions, side=SIDE):
            assert len(samples) == len(samples.labels) == len(image_facts) == len(target.labels)
            assert samples.labels[0] == target.classes[target.labels[0]]
            assert (image_facts["width"] > side).all() and image_facts["readable"].all()
            assert (predictions.scored == (samples.splits != "train")).all()
            assert ((predictions.predicted == samples.labels) == predictions.scored).all()
            assert not predictions.wrong.any()
            metrics = {"width": embeddings.vectors.shape[1], "accuracy": predictions.accuracy}
            return Outcome("Fine.", metrics, columns={"path": image_facts["brightness"]})
    """)
    report = run(healthy, path, embedder=SMALL, predictions=models.predictions(healthy))
    assert report[ID].metrics == {"width": 1024, "accuracy": 1.0}
    assert report.samples[f"{ID}:path"].between(0, 1).all()
    assert report.run.weights["embedder"].name.startswith(SMALL)
    without = run(healthy, path, embedder=SMALL, select="custom,data/unreadable-files")
    assert without.verdict.endswith("not checked: enough images")
    write("SIDE = 10**6", "_sizes")
    assert (
        run(healthy, path, embedder=SMALL, predictions=models.predictions(healthy)).exit_status == 3
    )


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("return 1 / 0", "ZeroDivisionError in enough_images.py:3"),
        ("raise AuditError('mine')", "enough_images.py:3: mine"),
        ("raise SystemExit(0)", "SystemExit in enough_images.py:3"),
        ("import no_such_module", "no_such_module"),
        ("pass", "in enough_images.py: A check returns an Outcome"),
        ("yield Finding('passed', 'a', 'b', 'c')", "failed, warned or noted"),
        ("yield Finding('failed', 'a', 'b', 'c', rows=[10**6])", "distinct numbers from 0"),
        ("yield Finding('failed', 'a', 'b', 'c', rows=[0, 1, 0, 0])", "distinct numbers from 0"),
        ("return Outcome([Finding('failed', 'a', 'b', 'c')])", "takes a sentence, a dict"),
        ("return {}", "returned a dict"),
        ("return Outcome('', {'a': 'text'})", "'a' is no number"),
        ("samples.splits[:] = 'val'", "read-only"),
    ],
)
def test_one_that_raises_is_crashed_and_names_its_file(body, said, write, healthy, tmp_path):
    path = write(f"def check(samples):\n    {body}")
    report = run(healthy, path, select="custom,data/unreadable-files", out="out")
    assert [check.status for check in report.checks] == ["passed", "crashed"]
    assert said in report[ID].summary and report.exit_status == 3
    assert "a bug in enough_images.py" in Path("out/junit.xml").read_text()
    assert str(tmp_path) not in report[ID].traceback


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("def check(sample): pass", "did you mean samples"),
        ("def check(sample=None): pass", "did you mean samples"),
        ("def check(): pass\ndef check_size(): pass", "check_size .* would never run"),
        ("def chek(samples): pass", "has no plain `def check"),
        ("def check(:", "enough_images.py, line 2"),
    ],
)
def test_a_mistake_in_the_file_is_refused_at_once(code, said, write):
    with pytest.raises(auditor.AuditError, match=said):
        run("no such data", write(code))


def test_a_baseline_tells_findings_of_one_kind_apart(write, healthy):
    path = write(
        "def check(*, said='ab'): return [Finding('failed', 'k', one, '') for one in said]"
    )
    run(healthy, path, out="out")
    main(["accept", "out"])
    report = run(healthy, path, thresholds={ID: {"said": "cab"}})
    assert {f.message: f.accepted for f in report.findings} == {"c": False, "a": True, "b": True}


@pytest.mark.parametrize(
    ("body", "rows"),
    [
        ("return found([3])\n    yield", [3]),
        ("yield found([3])\n    raise Unavailable('No more.')", [3]),
        ("yield found(np.where(np.arange(9) == 3))", [3]),
        ("yield found(np.where(np.arange(9) < 0))", []),
        ("yield found(pd.Series(np.arange(9))[::-1] == 3)", [3]),
        ("yield found(samples.paths == samples.paths[3])", [3]),
    ],
)
def test_a_failure_is_never_lost_nor_put_on_other_rows(body, rows, write, healthy):
    start = "import numpy as np, pandas as pd\n"
    start += "found = lambda rows: Finding('failed', 'a', '', '', rows=rows)"
    (finding,) = run(healthy, write(f"{start}\ndef check(samples):\n    {body}")).findings
    assert (finding.status, finding.rows) == ("failed", rows)


def test_an_installed_package_adds_its_checks(healthy, tmp_path, monkeypatch):
    package = Path(__file__).parents[2] / "fixtures/plugin"
    options = ["--quiet", "--no-index", "--no-build-isolation", "--target", tmp_path]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, package], check=True)
    monkeypatch.syspath_prepend(tmp_path)
    thresholds = {"custom/wide-enough": {"pixels": 5000}}
    report = auditor.audit(healthy, select="custom", thresholds=thresholds)
    assert len(report["custom/wide-enough"].findings[0].samples) == len(report.samples)
    assert auditor.audit(healthy, select="custom").exit_status == 0


def test_the_commands_quick_exit_loses_nothing_that_a_check_wrote(healthy, write):
    code = """
        import os
        def check(samples):
            os.left_open = open("log.txt", "w")
            os.left_open.write("seen")
            yield from ()
    """
    options = ["--checks", write(code), "--select", "custom", "--out", "out"]
    subprocess.run([sys.executable, "-m", "auditor", healthy, *options], check=True)
    assert Path("log.txt").read_text() == "seen"
