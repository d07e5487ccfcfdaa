"""What model/performance and its minimum scores conclude from evidence that is made by hand."""

import numpy as np
import pytest

from auditor.checks.model.performance import check
from auditor.config import Config
from auditor.errors import AuditError
from auditor.evidence.model.scores import Reordering
from fixtures.audits import kinds
from fixtures.model_evidence import copies, predictions, rows_in, samples, scan, trained

DATA = samples(train=20, val=20)
VAL, CATS, DOGS = (rows_in(DATA, prefix) for prefix in ("val", "val/cat", "val/dog"))


def judge(model, data=DATA, leaked=(), unreadable=(), baselines=None, **gates):
    config = Config(**gates)
    return check(data, scan(data, unreadable), model, baselines or {}, copies(data, leaked), config)


def wrong_on(rows, data=DATA):
    return trained(predictions(data, rows))


def test_a_good_model_passes_with_its_scores():
    probe = predictions(DATA, CATS[:12])
    outcome = judge(wrong_on(CATS[:6]), baselines={"probe": probe})
    assert (outcome.findings, outcome.unchecked, outcome.score) == ([], "", 0.9)
    expected = {"accuracy_val": 0.9, "lowest_recall": 0.7, "probe_accuracy": 0.8}
    assert {name: outcome.metrics[name] for name in expected} == expected
    assert outcome.exhibits[1].rows[0][:2] == ("cat", 20)
    assert outcome.columns["prediction"][CATS[[0, -1]]].tolist() == ["dog", "cat"]


def test_a_class_is_weak_only_if_its_recall_is_significantly_low():
    assert not judge(wrong_on(CATS[:13])).findings
    outcome = judge(wrong_on(CATS[:14]))
    assert kinds(outcome) == {"weak-classes": "warned"}
    assert (outcome.findings[0].subjects, outcome.findings[0].cost) == (["cat"], 14 / 60)
    assert "cat (6 of 20 correct)" in outcome.findings[0].message


@pytest.mark.parametrize(("per_class", "fails"), [(10, True), (9, False)])
def test_guessing_fails_given_enough_images(per_class, fails):
    data = samples(train=1, val=per_class)
    wrong = [row for row in rows_in(data, "val") if row % 3]
    assert (kinds(judge(wrong_on(wrong, data), data)).get("chance") == "failed") == fails


@pytest.mark.parametrize(
    ("as_stated", "reordered", "kind"),
    [(0.25, 0.6, "class-order"), (0.26, 0.6, "chance"), (0.25, 0.59, "chance")],
)
def test_another_class_order_must_be_far_better(as_stated, reordered, kind):
    reorderings = {"label": Reordering(np.array([1, 2, 0]), as_stated, reordered)}
    outcome = judge(trained(predictions(DATA, VAL), reorderings=reorderings))
    assert kinds(outcome) == {kind: "failed"}
    if kind == "class-order":
        assert outcome.findings[0].code == "classes = ['dog', 'bird', 'cat']"
        assert outcome.findings[0].cost == 1


def test_images_without_a_prediction_are_named():
    outcome = judge(trained(predictions(DATA, rows=VAL[2:]), missing=VAL[:2]))
    assert kinds(outcome) == {"missing-rows": "warned"}
    assert outcome.unchecked == "accuracy on 2 held-out images"


def test_scores_on_training_images_warn_and_meet_no_minimum():
    data = samples(train=20)
    model = trained(predictions(data, rows=rows_in(data, "train")), is_held_out=False)
    outcome = judge(model, data)
    assert kinds(outcome) == {"not-held-out": "warned"}
    assert outcome.unchecked == "accuracy on held-out images"
    with pytest.raises(AuditError, match="never measured on training images"):
        judge(model, data, min_accuracy=0.5)


@pytest.mark.parametrize(
    ("mistakes", "gates", "failed"),
    [
        (6, {"min_accuracy": 0.9}, []),
        (7, {"min_accuracy": 0.9}, ["min-accuracy"]),
        (6, {"min_recall": 0.7}, []),
        (7, {"min_recall": 0.7}, ["min-recall"]),
        (
            20,
            {"min_accuracy": 0.9, "min_recall": 0.7},
            ["min-accuracy", "min-recall", "never-predicted"],
        ),
    ],
)
def test_a_minimum_score(mistakes, gates, failed):
    assert kinds(judge(wrong_on(CATS[:mistakes]), **gates)) == dict.fromkeys(failed, "failed")


@pytest.mark.parametrize(("split", "expected"), [("val", {}), ("test", {"min-accuracy": "failed"})])
def test_a_minimum_applies_to_test_rather_than_val(split, expected):
    data = samples(train=1, val=20, test=20)
    model = wrong_on(rows_in(data, split)[::4], data)
    assert kinds(judge(model, data, min_accuracy=0.8)) == expected


def test_leaked_images_do_not_help_to_meet_a_minimum():
    outcome = judge(wrong_on(CATS[:6]), leaked=DOGS, min_accuracy=0.9)
    assert (outcome.metrics["accuracy"], outcome.metrics["accuracy_without_leaks"]) == (0.9, 0.85)
    assert kinds(outcome) == {"min-accuracy": "failed"}
    assert outcome.findings[0].cost == pytest.approx(0.05)
    assert kinds(judge(wrong_on([]), leaked=VAL, min_accuracy=0.9)) == {"all-leaked": "failed"}


@pytest.mark.parametrize(
    ("birds", "leaked", "cause"),
    [
        (0, "none", "there is no image of bird"),
        (20, "val/dog", "every image of dog is also in train"),
        (0, "val/dog", "there is no image of bird, and every image of dog is also in train"),
    ],
)
def test_a_recall_that_cannot_be_measured_fails_and_says_why(birds, leaked, cause):
    data = samples(train=1, val=(birds, 20, 20))
    outcome = judge(wrong_on([], data), data, rows_in(data, leaked), min_recall=0.5)
    assert kinds(outcome) == {"recall-unmeasured": "failed"}
    assert outcome.findings[0].message == f"The minimum recall cannot be measured on val: {cause}."


def test_a_minimum_needs_the_whole_split():
    model = trained(predictions(DATA, rows=VAL[1:]))
    with pytest.raises(AuditError, match="missing 1 of its 60 images, such as val/bird/0"):
        judge(model, min_accuracy=0.5)
    with pytest.raises(AuditError, match="1 of its 60 images cannot be read, such as val/bird/0"):
        judge(model, unreadable=VAL[:1], min_accuracy=0.5)
