import json
from pathlib import Path

import pytest

import auditor.runner
from auditor import __version__, registry
from auditor.cli import main
from fixtures import datasets

NO_MODEL = ["--select", "data/unreadable-files"]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(folder):
    return json.loads(Path(folder, "report.json").read_text())


def test_alone_it_prints_help(capsys):
    assert main([]) == 0
    out = capsys.readouterr().out
    assert all(word in out for word in ("audit DATA", "audit demo", "--backbone", "exit status"))


def test_version(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert __version__ in capsys.readouterr().out


def test_checks_lists_every_check(capsys):
    assert main(["checks"]) == 0
    listed = [line.split()[0] for line in capsys.readouterr().out.splitlines()]
    assert listed == list(registry.own_checks())


def test_checks_explains_each_one(capsys):
    for check in registry.own_checks().values():
        assert main(["checks", check.id]) == 0
        out = capsys.readouterr().out
        assert all(part in out for part in (check.manual, *check.thresholds))


def test_healthy_data_passes_and_leaves_a_report_under_its_name(healthy, capsys):
    assert main([str(healthy), *NO_MODEL]) == 0
    assert str(Path("reports/healthy/report.html")) in capsys.readouterr().out
    assert [check["status"] for check in saved("reports/healthy")["checks"]] == ["passed"]


@pytest.mark.parametrize(("gate", "status"), [("failed", 0), ("warned", 1)])
def test_the_gate_decides_the_exit_status(gate, status):
    damaged = datasets.truncate(datasets.healthy("data"))
    assert main(["data", *NO_MODEL, "--fail-on", gate, "--out", "out"]) == status
    assert saved("out")["dataset"]["unreadable"] == damaged


def test_the_current_folder_can_be_audited_twice(tmp_path, monkeypatch):
    monkeypatch.chdir(datasets.healthy(tmp_path / "pets", splits=False))
    assert [main([".", *NO_MODEL]) for _ in range(2)] == [0, 0]
    assert saved("../reports/pets")["dataset"]["classes"] == list(datasets.CLASSES)
    assert sorted(path.name for path in Path().iterdir()) == sorted(datasets.CLASSES)


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("nowhere", "nowhere"),
        ("empty", "image"),
        ("single", "class"),
        ("data --seed many", "whole number"),
        ("data --sed 1", "--sed"),
        ("data --select data/unredable-files", "did you mean data/unreadable-files"),
        ("data --out taken/report", "taken"),
        ("--seed 1", "DATA"),
        ("checks nothing", "nothing"),
    ],
)
def test_unusable_input_gets_one_line_and_status_2(line, named, capsys):
    datasets.healthy("data")
    datasets.healthy("single", classes=["fish"])
    Path("empty").mkdir()
    Path("taken").touch()
    assert main(line.split()) == 2
    out, err = capsys.readouterr()
    assert named in err.splitlines()[-1]
    assert err.splitlines()[-1].startswith("audit: ")
    assert "Traceback" not in out + err


@pytest.mark.parametrize(("error", "status"), [(RuntimeError, 3), (KeyboardInterrupt, 130)])
def test_a_bug_shows_its_traceback_and_ctrl_c_does_not(error, status, monkeypatch, capsys):
    def interrupted(*_):
        raise error

    monkeypatch.setattr(auditor.runner, "run", interrupted)
    assert main(["data"]) == status
    assert ("Traceback" in capsys.readouterr().err) == (error is RuntimeError)


@pytest.mark.parametrize("options", [[], ["--no-cache"]])
def test_the_demo_succeeds_despite_its_findings(options, capsys):
    Path("pyproject.toml").write_text('[tool.auditor]\nout = "mine"')
    assert main(["demo", *NO_MODEL, "--fail-on", "warned", *options]) == 0
    assert "a JPEG cut off halfway" in capsys.readouterr().out
    assert len(saved("reports/demo")["dataset"]["unreadable"]) == 1
    assert not Path("mine").exists()


def test_a_ray_address_without_the_engine_is_refused(healthy, tmp_path, capsys):
    out = ["--out", str(tmp_path / "out")]
    assert main([str(healthy), "--ray-address", "auto", *out]) == 2
    assert "only with --engine ray" in capsys.readouterr().err
