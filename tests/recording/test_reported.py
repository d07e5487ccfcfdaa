"""What a script shows, against what its outputs and labels give."""

import numpy as np
import pytest

from auditor.recording.hooks.isolation import Hooks
from auditor.recording.hooks.reported import ReportWatch
from auditor.recording.readings import Scored, Tally

SIZES = np.array([30.0, 30, 11])
VAL = Tally(SIZES, np.array([0.912, 1.347, 0.655]), np.array([20.0, 17, 9]), {"top-3": SIZES - 1})
TRAIN = Tally(SIZES, np.array([1.71, 1.52, 1.49]), np.array([8.0, 11, 5]), {})
SCORED = {"train": Scored(True, [TRAIN], 13, {371}), "val": Scored(False, [VAL], 3, {71})}


@pytest.mark.parametrize(
    ("line", "causes"),
    [
        (f"val loss {VAL.losses @ SIZES / 71:.4f}, val acc: {4600 / 71:.2f}%", []),
        (f"Val loss: {VAL.losses.mean():.4f} | train loss: {TRAIN.losses[-1]:.4f}", []),
        (f"val top-3 accuracy {68 / 71:.4f}", []),
        ("val loss 0.7777, val acc 0.3333", []),
        (f"Test accuracy on 71 images: {68 / 71:.4f}", ["top-3"]),
        (f"val acc {46 / 371:.4f}", ["denominator"]),
        (f"val loss {VAL.losses.sum() / 71:.4f}", ["divided-twice"]),
        (f"val loss {VAL.losses @ SIZES / 3:.4f}", ["per-batch"]),
        (f"val loss {VAL.losses[-1]:.4f}", ["last-batch"]),
        (f"val loss {TRAIN.losses @ SIZES / 71:.4f}", ["training"]),
        (f"test cost {VAL.losses @ 3.0 ** np.arange(-3, 0):.4f}", ["divided-in-loop"]),
        (f"train acc {2400 / 64 / 13:.4f}", ["batch-size"]),
    ],
)
def test_only_an_explained_difference_counts(line, causes):
    watch = ReportWatch(lambda: SCORED)
    with Hooks(pytest.fail) as hooks:
        watch.observe(hooks)
        print(line)
    assert [one.cause for one in watch.misreports] == causes
