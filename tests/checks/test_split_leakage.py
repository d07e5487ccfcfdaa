import pytest

from fixtures import datasets
from fixtures.audits import flagged, kinds, run_check

CHECK = "data/split-leakage"


@pytest.mark.parametrize("edit", ["exact", "resized", "flipped"])
def test_the_held_out_copies_get_the_flag(data, edit):
    leaked = datasets.leak(data, edit=edit) + datasets.leak(data, 1, "val", datasets.CLASSES[1])
    result = run_check(CHECK, data)
    assert kinds(result) == {"pictures": "failed"}
    assert flagged(result) == set(leaked)
    assert {"accuracy_with", "accuracy_without"} <= set(result.metrics)


def test_a_picture_in_val_and_test_only_warns(data):
    label = datasets.CLASSES[0]
    copies = datasets.duplicate(data, 2, f"val/{label}", f"test/{label}")
    result = run_check(CHECK, data)
    assert kinds(result) == {"val_to_test": "warned"}
    assert flagged(result) == set(copies)
