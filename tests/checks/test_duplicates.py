import pytest

from fixtures import datasets
from fixtures.audits import flagged, kinds, run_check, run_report

CHECK = "data/duplicates"


@pytest.mark.parametrize("edit", ["exact", *datasets.EDITS])
def test_copies_are_grouped_with_their_originals(data, edit):
    copies = datasets.duplicate(data, edit=edit)
    report = run_report(CHECK, data)
    groups = report.samples.dropna(subset="duplicate_group").groupby("duplicate_group")["path"]
    expected = [{copy, copy.replace(f"{edit}_", "")} for copy in copies]
    assert sorted(map(sorted, groups.agg(list))) == sorted(map(sorted, expected))
    assert kinds(report[CHECK]) == {"repeats": "warned"}


def test_conflicting_labels_come_first(data):
    datasets.duplicate(data, folder=f"train/{datasets.CLASSES[2]}")
    (copy,) = datasets.duplicate(data, 1, into=f"train/{datasets.CLASSES[1]}")
    result = run_check(CHECK, data)
    assert result.findings[0].kind == "conflicting-labels"
    assert flagged(result, "conflicting-labels") == {copy, datasets.pictures(data, "train")[0]}


def test_a_leak_is_left_to_the_leakage_check(data):
    datasets.leak(data)
    assert run_check(CHECK, data).status == "passed"
