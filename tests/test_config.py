from argparse import ArgumentParser
from pathlib import Path

import pytest

from auditor import AuditError, catalog
from auditor.arguments import add_options, bind_numbers, given_options, with_default_out
from auditor.config import Config


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def parse(line):
    parser = ArgumentParser()
    parser.add_argument("data")
    add_options(parser.add_argument)
    return Config.load(given_options(parser.parse_args(bind_numbers(line.split()))))


def configure(table):
    Path("pyproject.toml").write_text(f"[tool.auditor]\n{table}\n")


def test_without_options_the_defaults_hold():
    assert parse("data") == Config()


@pytest.mark.parametrize("mean", ["0.5 0.5 0.5", "0.5,0.5,0.5", "0.5", "[0.5, 0.5, 0.5]"])
@pytest.mark.parametrize("line", ["data --mean {}", "--mean {} data", "--mean={} data"])
def test_a_mean_can_be_written_in_several_ways(line, mean):
    assert parse(line.format(mean)).mean == (0.5, 0.5, 0.5)


def test_selections_add_up():
    assert parse("data --select a,b --select c").select == ("a", "b", "c")


def test_the_command_line_overrides_pyproject_option_by_option():
    configure('seed = 3\nfail-on = "warned"\nno-cache = true')
    assert parse("data --seed 0") == Config(seed=0, fail_on="warned", no_cache=True)


def test_pyproject_is_found_from_below_and_anchors_its_paths(tmp_path):
    configure('out = "audits"')
    assert Config.load({}, tmp_path / "deep" / "below").out == tmp_path / "audits"


def test_thresholds_are_set_by_check():
    check = next(check for check in catalog.all_checks().values() if check.thresholds)
    name = next(iter(check.thresholds))
    configure(f'thresholds."{check.id}".{name.replace("_", "-")} = 2')
    assert Config.load({}).thresholds == {check.id: {name: 2}}


@pytest.mark.parametrize(
    ("table", "complaint"),
    [
        ('backbon = "resnet18"', "did you mean backbone"),
        ("seed = -1", "whole number"),
        ("size = true", "whole number"),
        ("mean = [0.5, 0.5]", "one number or three"),
        ("mean = nan", "one number or three"),
        ("std = 0", "above zero"),
        ('fail-on = "noted"', "failed or warned"),
        ('no-cache = "yes"', "true or false"),
        ('thresholds."data/nothing".share = 1', "No check is named"),
        ('thresholds."data/unreadable-files".nothing = 1', "has no threshold"),
        ("seed = ", "Cannot read"),
    ],
)
def test_a_mistake_in_pyproject_is_named(table, complaint):
    configure(table)
    with pytest.raises(AuditError, match=complaint):
        Config.load({})


@pytest.mark.parametrize(
    ("data", "name"),
    [(".", "pets.v2"), ("../pets.v2/", "pets.v2"), ("cats/..", "pets.v2"), ("dogs.zip", "dogs")],
)
def test_the_report_is_named_after_the_data(tmp_path, monkeypatch, data, name):
    (tmp_path / "pets.v2" / "cats").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "pets.v2")
    assert with_default_out(Config(), data).out == Path("reports", name)


def test_a_given_out_is_kept():
    assert with_default_out(Config(out=Path("mine")), "data").out == Path("mine")
