import numpy as np
import pytest

import auditor
from auditor.inputs.class_names import near_words, placeholders, same_words
from fixtures import datasets
from fixtures.audits import flagged, kinds, run_check, run_report

CHECK = "data/class-names"
FIRST, SECOND, THIRD = datasets.CLASSES


def test_what_names_give_away():
    assert placeholders(["cat", "Not sure", "dog", "SKIP", "other", "?"]) == [1, 3, 5]
    assert placeholders(["skip", "hop"]) == []
    assert same_words(["T-Shirt", "tshirts", "A", "a", "C", "C++", "v1.1", "v11"]) == [(0, 1)]
    assert near_words(["daisy", "diasy", "grade 1", "grade 2", "cat", "cap"]) == [(0, 1)]


def test_real_classes_pass(healthy):
    assert run_check(CHECK, healthy).status == "passed"


def move(data, label, into, step=2):
    for path in np.random.default_rng(0).permutation(sorted(data.glob(f"*/{label}/*")))[::step]:
        (folder := path.parent.with_name(into)).mkdir(exist_ok=True)
        path.rename(folder / f"{label}_{path.name}")


def test_a_placeholder_is_no_rare_class_and_the_fix_leaves_it_out(data):
    move(data, FIRST, "Not sure", 12)
    report = run_report([CHECK, "data/class-imbalance"], data)
    assert flagged(report[CHECK], "placeholder") == {
        p for p in datasets.pictures(data) if "Not" in p
    }
    assert "--drop-classes 'Not sure'" in report[CHECK].findings[0].fix
    assert report["data/class-imbalance"].status == "passed"
    assert run_check(CHECK, data, drop_classes="Not sure").status == "passed"


@pytest.mark.parametrize(
    ("name", "kind"), [(f"{FIRST.title()}s", "spellings"), ("zeppelin", "mixed")]
)
def test_one_class_under_two_names(tmp_path, name, kind):
    data = datasets.healthy(tmp_path / "data", {"train": 100})
    move(data, FIRST, name)
    result = run_check(CHECK, data)
    assert kinds(result) == {kind: "warned"}
    assert result.findings[0].subjects == sorted([FIRST, name])


def test_names_that_are_alike_pass_where_the_images_differ(healthy):
    assert (
        run_check(CHECK, healthy, rename_classes={FIRST: "horse", THIRD: "house"}).status
        == "passed"
    )


def test_swapped_classes_are_one_finding(tmp_path):
    data = datasets.healthy(tmp_path / "data", {"train": 32, "val": 16})
    for old, new in ((FIRST, "x"), (SECOND, FIRST), ("x", SECOND)):
        (data / "val" / old).rename(data / "val" / new)
    report = auditor.audit(data, select=[CHECK, "data/split-shift", "data/label-noise"])
    assert [(c.id, f.kind) for c, f in report.ranked_findings()] == [(CHECK, "swapped-in-val")]


def test_a_class_under_another_name_in_val(tmp_path):
    data = datasets.healthy(tmp_path / "data", {"train": 60, "val": 40})
    (data / "val" / FIRST).rename(data / "val" / "zeppelin")
    assert kinds(run_check(CHECK, data)) == {"spellings": "warned"}
