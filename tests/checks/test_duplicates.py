import pytest
from PIL import Image

from benchmarks import edits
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


def test_every_kind_of_altered_copy_is_found(data):
    planted = edits.plant(data, 2)
    groups = run_report(CHECK, data).samples.set_index("path")["duplicate_group"].dropna()
    assert len(groups) == 2 * len(planted)
    assert all(groups[original] == groups[copy] for _, original, copy in planted)


def test_a_thousand_copies_are_one_group_and_one_finding(data):
    source = datasets.pictures(data, "train")[0]
    for number in range(1000):
        datasets.copy(data, source, f"{source}_{number}.jpg")
    result = run_check(CHECK, data)
    assert (len(result.findings), result.metrics["surplus_copies"]) == (1, 1000)


def test_a_lossless_copy_of_a_large_jpeg_is_identical(data):
    path = data / datasets.pictures(data, "train")[0]
    Image.open(path).resize((1000, 1000)).save(path)
    Image.open(path).save(path.with_suffix(".png"))
    assert "1 identical, 0 altered" in run_check(CHECK, data).findings[0].message
