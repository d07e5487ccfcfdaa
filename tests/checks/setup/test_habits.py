"""The checks of what a loop does beside training, on evidence made by hand."""

from dataclasses import replace

import pytest

from auditor.checks.setup import class_weights, labels, model_selection, split_overlap, worker_seeds
from auditor.errors import Unavailable
from auditor.evidence.setup.habits import Habits, HeldOut, Seeding
from fixtures.audits import kinds
from fixtures.setup_evidence import loop, phases

VAL = HeldOut("train.py:11", "val", "val", 200, 0)


def with_loaders(*changes, **habits):
    return loop(habits=Habits(held_out=[replace(VAL, **one) for one in changes], **habits))


@pytest.mark.parametrize(
    ("loaders", "expected"),
    [
        ([{}], {}),
        ([{"shared": 1}], {"shared": "failed"}),
        ([{"copies": 1}], {"copies": "noted"}),
        ([{"copies": 4}], {"copies": "warned"}),
        ([{"copies": 40}], {"copies": "failed"}),
        ([{"shared": 200, "role": ""}], {"shared": "warned"}),
        ([{"shared": 200, "role": ""}, {}], {}),
        ([{"shared": 200, "role": "train"}, {}], {}),
        ([{"shared": 200}, {"role": "test"}], {"shared": "failed"}),
    ],
)
def test_overlap(loaders, expected):
    assert kinds(split_overlap.check(with_loaders(*loaders))) == expected


def test_a_loader_that_cannot_be_traced_does_not_pass():
    with pytest.raises(Unavailable):
        split_overlap.check(with_loaders({"shared": None}))


@pytest.mark.parametrize(
    ("loaders", "expected"),
    [
        ([{}], {}),
        ([{"role": "test"}], {}),
        ([{"role": "test", "folder": ""}], {"on-test": "warned"}),
        ([{"folder": "test"}], {"on-test": "noted"}),
        ([{"folder": "test", "unused_val": "valid"}], {"on-test": "warned"}),
        ([{"role": "test", "folder": "test"}, {}], {}),
    ],
)
def test_selection(loaders, expected):
    seen = with_loaders(*loaders, selections={"checkpoint": "train.py:50"})
    assert kinds(model_selection.check(seen)) == expected


@pytest.mark.parametrize(
    ("weights", "expected"), [([1, 2, 9], {}), ([1, 1, 1], {}), ([9, 2, 1], {"order": "warned"})]
)
def test_class_weights(weights, expected):
    habits = Habits(class_weights=weights, class_sizes={0: 90, 1: 45, 2: 10})
    assert kinds(class_weights.check(loop(habits=habits))) == expected


def test_folders_that_are_no_classes_say_nothing_of_labels():
    by_patient = {"filed": [(f"patient{n % 2}", n % 3) for n in range(40)]}
    with pytest.raises(Unavailable, match="class folders"):
        labels.check(loop(phases=phases(by_patient, by_patient)))


def test_seeds_that_repeat_only_between_epochs_are_a_note():
    seen = loop(phases=phases({"workers": 2}), habits=Habits(seeding=Seeding(False, True)))
    assert kinds(worker_seeds.check(seen)) == {"repeated": "noted"}
