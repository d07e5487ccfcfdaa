"""What data/duplicates and data/split-leakage decide, given which images are copies."""

from dataclasses import replace

import pytest

from auditor.checks.data import duplicates, split_leakage
from auditor.errors import Unavailable
from auditor.evidence.data.leakage import leaks
from auditor.evidence.data.leakage_cost import AccuracyCost
from fixtures.audits import kinds
from fixtures.data_evidence import (
    as_sample_of,
    make_copies,
    make_samples,
    make_scan,
    pairs,
    rows_of,
)

UNSPLIT = make_samples(train=(500, 500))
SPLIT = make_samples(train=(100, 100), val=(25, 25), test=(25, 25))
DOGS, VAL, TEST = 500, 200, 250  # The first such row of each dataset.


def find_duplicates(samples=UNSPLIT, **alike):
    return duplicates.check(samples, make_scan(samples), make_copies(samples, **alike))


def find_leaks(samples=SPLIT, costs=None, **alike):
    scan, copies = make_scan(samples), make_copies(samples, **alike)
    return split_leakage.check(samples, scan, copies, leaks(samples, scan, copies), costs or {})


def with_patients(patient, labelled=("train", "val", "test")):
    """`patient(split, row)` gives each image's group."""
    groups = [patient(split, row) for row, split in enumerate(SPLIT.splits)]
    target = SPLIT.targets[0]
    target = replace(target, labelled=target.labelled & [s in labelled for s in SPLIT.splits])
    return replace(SPLIT, targets=[target], groups=groups, group_name="patient")


def test_unique_images_pass_both_checks():
    assert (kinds(find_duplicates()), kinds(find_leaks())) == ({}, {})
    assert find_duplicates().summary == "There are no duplicates."
    assert find_leaks().summary == "0 of 100 held-out images are also in train."


@pytest.mark.parametrize(("count", "status"), [(4, "noted"), (5, "warned")])
def test_duplicates_warn_from_half_a_percent(count, status):
    outcome = find_duplicates(exact=pairs(count)[:1], near=pairs(count)[1:])
    assert kinds(outcome) == {"repeats": status}
    assert set(rows_of(outcome, "repeats")) == {row for pair in pairs(count) for row in pair}
    assert f"1 exact duplicate and {count - 1} near-duplicates" in outcome.findings[0].message
    assert outcome.metrics["surplus_copies"] == count
    assert outcome.summary == f"{count} images have duplicates ({2 * count} files in all)."


def test_certain_and_possible_duplicates_count_together():
    assert kinds(find_duplicates(possible=pairs(2))) == {"look-alikes": "noted"}
    outcome = find_duplicates(possible=pairs(2), exact=pairs(3, 10, 60))
    assert kinds(outcome) == {"repeats": "warned", "look-alikes": "warned"}
    assert outcome.metrics["possible_copies"] == 2


@pytest.mark.parametrize(("count", "status"), [(24, "warned"), (25, "failed")])
def test_conflicting_labels_fail_from_five_percent(count, status):
    outcome = find_duplicates(exact=pairs(count, second=DOGS))
    assert kinds(outcome) == {"conflicting-labels": status}
    assert "the first is labelled cat and dog" in outcome.findings[0].message


@pytest.mark.parametrize(("count", "status"), [(9, "warned"), (10, "failed")])
def test_a_few_conflicts_do_not_fail_a_small_dataset(count, status):
    outcome = find_duplicates(make_samples(train=(20, 20)), exact=pairs(count, second=20))
    assert kinds(outcome) == {"conflicting-labels": status}


def test_conflicting_labels_come_first():
    outcome = find_duplicates(exact=[*pairs(3), (9, DOGS)])
    assert list(kinds(outcome)) == ["conflicting-labels", "repeats"]
    assert rows_of(outcome, "conflicting-labels") == [9, DOGS]


def test_possible_duplicates_never_fail():
    assert kinds(find_duplicates(possible=pairs(100, second=DOGS))) == {"look-alikes": "warned"}


@pytest.mark.parametrize(("count", "status"), [(24, "noted"), (25, "warned")])
def test_shots_of_one_scene_warn_from_five_percent_without_splits(count, status):
    assert kinds(find_duplicates(scene=pairs(count))) == {"same-scene": status}
    assert kinds(find_duplicates(SPLIT, scene=pairs(count))) == {}


def test_duplicates_across_splits_are_left_to_the_leakage_check():
    outcome = find_duplicates(SPLIT, exact=pairs(12, second=VAL))
    assert kinds(outcome) == {}
    assert outcome.summary == (
        "There are no duplicates within a split. "
        "12 images are in more than one split; see data/split-leakage."
    )


@pytest.mark.parametrize("find", [find_duplicates, find_leaks])
def test_a_sample_gives_no_all_clear(find):
    with pytest.raises(Unavailable, match="A sample cannot rule out"):
        find(as_sample_of(UNSPLIT, SPLIT))


def test_a_duplicate_of_a_training_image_fails():
    outcome = find_leaks(exact=[(0, VAL)], near=pairs(2, 1, TEST))
    (finding,) = outcome.findings
    assert (finding.kind, finding.status, finding.remedy) == ("pictures", "failed", "audit-fix")
    assert rows_of(outcome, "pictures") == [VAL, TEST, TEST + 1, 0, 1, 2]
    assert finding.message == (
        "1 of 50 val images (2.0%) and 2 of 50 test images (4.0%) are also in train: "
        "1 exact duplicate and 2 near-duplicates."
    )
    assert (outcome.metrics["leaked"], outcome.metrics["leaked_share"]) == (3, 0.03)


def test_a_class_that_has_leaked_entirely_is_named():
    message = find_leaks(exact=pairs(25, second=VAL)).findings[0].message
    assert message.endswith("val has no images of cat left.")


@pytest.mark.parametrize(
    ("without", "control", "cost", "said"),
    [
        (0.8, 0.88, 0.08, "A linear probe scores 90.0% on val, and 80.0% once"),
        (0.9, 0.9, 0, "gains nothing from this overlap"),
        (0.85, 0.84, 0, "84.0% if as many random images are removed"),
    ],
)
def test_a_leak_costs_only_what_random_images_do_not(without, control, cost, said):
    costs = {"pictures": AccuracyCost("on val", 0.9, without, control, 3)}
    outcome = find_leaks(costs=costs, exact=pairs(3, second=VAL))
    assert outcome.findings[0].cost == pytest.approx(cost)
    assert said in outcome.findings[0].message
    assert (outcome.metrics["accuracy_with"], outcome.metrics["accuracy_without"]) == (0.9, without)


@pytest.mark.parametrize(
    ("alike", "status"),
    [
        ({"scene": pairs(1, second=VAL)}, "noted"),
        ({"scene": pairs(2, second=VAL)}, "warned"),
        ({"possible": pairs(1, second=VAL)}, "warned"),
    ],
)
def test_shared_scenes_warn_from_two_percent_and_a_possible_duplicate_always(alike, status):
    assert kinds(find_leaks(**alike)) == {"scenes": status}


@pytest.mark.parametrize(("how", "remedy"), [("exact", "audit-fix"), ("possible", "manual")])
def test_an_image_in_val_and_test_only_warns(how, remedy):
    outcome = find_leaks(**{how: pairs(2, VAL, TEST)})
    assert (kinds(outcome), outcome.findings[0].remedy) == ({"val_to_test": "warned"}, remedy)
    assert rows_of(outcome, "val_to_test") == [TEST, TEST + 1, VAL, VAL + 1]


@pytest.mark.parametrize("shared", [("train", "val"), ("train", "test"), ("val", "test")])
def test_a_group_in_two_splits_fails_and_is_not_named(shared):
    outcome = find_leaks(with_patients(lambda s, row: "Jane Doe" if s in shared else f"p{row}"))
    (finding,) = outcome.findings
    assert (finding.kind, finding.status, outcome.unchecked) == ("groups", "failed", "")
    assert list(SPLIT.splits[finding.rows]) == [*[shared[1]] * 50, shared[0]]
    assert f"a patient that is also in {shared[0]} (1 group)" in finding.message
    assert outcome.summary == "Of 100 held-out images, 50 have a patient that is in another split."
    assert "jane" not in repr(vars(finding)).lower()


@pytest.mark.parametrize(
    ("is_blank", "labelled", "status"),
    [
        (lambda split, row: split == "test", ("train", "val", "test"), "failed"),
        (lambda split, row: split == "train", ("train", "val", "test"), "failed"),
        (lambda split, row: row == 0, ("train", "val", "test"), "warned"),
        (lambda split, row: split == "test", ("train", "val"), "warned"),
    ],
)
def test_blank_groups_do_not_pass(is_blank, labelled, status):
    samples = with_patients(lambda s, row: "" if is_blank(s, row) else f"p{row}", labelled)
    outcome = find_leaks(samples)
    assert (kinds(outcome), outcome.unchecked) == ({"missing-groups": status}, "leaks by patient")
