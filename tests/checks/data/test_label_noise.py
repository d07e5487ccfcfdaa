import auditor
from fixtures import datasets
from fixtures.audits import flagged, run_check, run_report

CHECK = "data/label-noise"


def test_wrong_labels_are_found_with_the_right_one(data):
    wrong = datasets.mislabel(data, 3)
    report = run_report(CHECK, data)
    assert flagged(report[CHECK]) == set(wrong)
    rows = report.samples.set_index("path")
    assert set(rows.loc[wrong, "suggested_label"]) == {datasets.CLASSES[0]}
    chance = rows["label_error_probability"]
    assert chance[wrong].min() > 0.5 > chance.drop(wrong).max()


def test_copies_do_not_vouch_for_each_other(data):
    (wrong,) = datasets.mislabel(data, 1)
    copies = [datasets.copy(data, wrong, f"{wrong}_{n}.jpg", "flipped") for n in range(4)]
    assert flagged(run_report(CHECK, data)[CHECK]) == {wrong, *copies}


def test_labels_that_all_went_one_way_are_found_by_a_weak_embedder(tmp_path):
    data = datasets.healthy(tmp_path, {"train": 70, "test": 20})
    moved = datasets.mislabel(data, 6)
    result = run_check("data/label-noise", data, embedder="resnet18", look="quick")
    assert flagged(result) == set(moved)


def test_a_lone_suspect_in_a_clean_set_is_not_relabelled_unasked(tmp_path):
    data = datasets.healthy(tmp_path / "data", {"train": 70, "test": 20})
    moved = datasets.mislabel(data, 1)
    report = run_report("data/label-noise,data/duplicates,data/split-leakage", data)
    assert flagged(report["data/label-noise"]) == set(moved)
    assert not auditor.fix(report, tmp_path / "fixed", relabel_above=0.9).changes
