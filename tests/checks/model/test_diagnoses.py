"""What the checks that explain a model's errors conclude from evidence that is made by hand."""

from types import SimpleNamespace

import numpy as np
import pytest

from auditor.checks.model import calibration, confusions, feature_map, fit, forgetting, weak_slices
from auditor.checks.model import test_time_augmentation as tta
from auditor.evidence.images.layout import Layout
from auditor.evidence.setup.loop import Epoch
from fixtures import model_evidence as evidence
from fixtures.audits import kinds

DATA = evidence.samples(train=1, val=(20, 100, 880))
BIRDS, CATS, DOGS = (evidence.rows_in(DATA, f"val/{name}") for name in evidence.CLASSES)


def wrong_on(wrong, **options):
    return evidence.predictions(DATA, wrong, **options)


def before_and_after(images, wrong_before, wrong_after):
    return [wrong_on(wrong, rows=DOGS[:images]) for wrong in (wrong_before, wrong_after)]


@pytest.mark.parametrize(
    ("confidence", "chance", "expected"),
    [
        (0.829, 0.02, {}),
        (0.831, 0.02, {"overconfident": "noted"}),
        (0.879, 0.02, {"overconfident": "noted"}),
        (0.881, 0.02, {"overconfident": "warned"}),
        (0.881, 0.1, {}),
        (0.6, 0.02, {"underconfident": "noted"}),
    ],
)
def test_calibration_of_a_model_with_80_percent_accuracy(confidence, chance, expected):
    outcome = calibration.check(evidence.calibration(confidence, 0.8, chance))
    assert kinds(outcome) == expected
    assert outcome.metrics["ece"] == pytest.approx(abs(confidence - 0.8))
    assert all(finding.code.endswith("/ 1.50") for finding in outcome.findings)


@pytest.mark.parametrize(
    ("wrong", "pair"),
    [
        ([], ""),
        (BIRDS[:4], ""),
        (BIRDS[:5], "bird for cat (5 of 20)"),
        (CATS[:14], ""),
        (CATS[:15], "cat for dog (15 of 100)"),
    ],
)
def test_a_confused_pair_needs_a_count_and_a_share(wrong, pair):
    outcome = confusions.check(DATA, evidence.mistakes(wrong_on(wrong)))
    assert kinds(outcome) == ({"pairs": "noted"} if pair else {})
    assert outcome.metrics == {"errors": len(wrong)}
    for finding in outcome.findings:
        assert finding.message == f"The linear probe often mistakes {pair}."
        assert finding.cost == len(wrong) / 1000


@pytest.mark.parametrize(
    ("confidence", "probe", "verdict"),
    [
        (0.7, (0.2, 0.7), confusions.LABEL),
        (0.69, (0.2, 0.7), confusions.AMBIGUOUS),
        (0.9, (0.2, 0.69), confusions.AMBIGUOUS),
        (0.9, (0.49, 0.4), confusions.AMBIGUOUS),
        (0.9, (0.5, 0.4), confusions.MODEL),
        (0.9, (np.nan, np.nan), confusions.AMBIGUOUS),
    ],
)
def test_the_probe_tells_a_label_error_from_a_model_error(confidence, probe, verdict):
    mistakes = evidence.mistakes(wrong_on(CATS[:1], confidence=confidence), probe)
    outcome = confusions.check(DATA, mistakes)
    assert outcome.metrics["label_errors"] == (verdict == confusions.LABEL)
    assert outcome.metrics["model_errors"] == (verdict == confusions.MODEL)
    assert outcome.exhibits[-1].strips[0].caption == f"Predicted dog at {confidence:.0%}: {verdict}"


def test_the_feature_map_only_shows():
    layout = Layout("PCA", np.arange(3), np.array([[0, 1], [2, 3], [4, 5]]))
    outcome = feature_map.check({"Pretrained": layout, "Trained": layout})
    assert (outcome.findings, outcome.metrics) == ([], {"points": 3})
    assert [(plot.x, plot.y) for plot in outcome.exhibits] == [([0, 2, 4], [1, 3, 5])] * 2


@pytest.mark.parametrize(
    ("train", "held_out", "size", "expected"),
    [
        (0.17, 0.2, 2000, {}),
        (0.19, 0.2, 2000, {"underfit": "warned"}),
        (0.19, 0.2, 20, {}),
        (0.19, 0.5, 2000, {"underfit": "warned"}),
        (0.05, 0.14, 2000, {}),
        (0.05, 0.16, 2000, {"overfit": "warned"}),
        (0.05, 0.16, 20, {}),
        (0.0, 0.105, 2000, {"overfit": "noted"}),  # It is as good as the linear probe.
    ],
)
def test_underfitting_and_overfitting(train, held_out, size, expected):
    outcome = fit.check(evidence.fit(train, held_out, size))
    assert kinds(outcome) == expected
    assert all(finding.cost == pytest.approx(held_out - 0.1) for finding in outcome.findings)


def watched(train_error, held_out_error, losses):
    curves = {
        "train": [Epoch(0.1, 1 - train_error, 2000)] * 2,
        "validation": [Epoch(loss, 1 - held_out_error, 2000) for loss in losses],
    }
    return evidence.fit(train_error, held_out_error, reachable=0.3, by_probe=False, curves=curves)


@pytest.mark.parametrize(
    ("losses", "status"),
    [([2, 1, 1.24], "noted"), ([2, 1, 1.26], "warned"), ([2, 0.1, 0.19], "noted")],
)
def test_overfitting_warns_if_the_validation_loss_has_risen(losses, status):
    outcome = fit.check(watched(0.0, 0.2, losses))
    assert kinds(outcome) == {"overfit": status}
    assert ("evaluation 2 of 3" in outcome.findings[0].message) == (status == "warned")


@pytest.mark.parametrize(("held_out", "expected"), [(0.1, {}), (0.5, {"underfit": "warned"})])
def test_a_high_training_curve_alone_is_not_underfitting(held_out, expected):
    assert kinds(fit.check(watched(0.5, held_out, [1, 1]))) == expected


def test_a_single_held_out_split_is_a_note():
    assert kinds(fit.check(evidence.fit(0.05, 0.08, only_split="val"))) == {"chosen-on": "noted"}


@pytest.mark.parametrize(
    ("images", "lost", "expected"),
    [(880, 43, {}), (880, 45, {"forgot": "warned"}), (20, 6, {}), (20, 7, {"forgot": "warned"})],
)
def test_forgetting_must_be_large_and_significant(images, lost, expected):
    outcome = forgetting.check(
        before_and_after(images, [], DOGS[:lost]), SimpleNamespace(name="resnet18")
    )
    assert kinds(outcome) == expected
    assert all(finding.cost == pytest.approx(lost / images) for finding in outcome.findings)


@pytest.mark.parametrize(
    ("images", "gained", "expected"),
    [(880, 8, {}), (880, 9, {"gain": "noted"}), (20, 4, {}), (20, 5, {"gain": "noted"})],
)
def test_a_gain_from_flipping_must_be_large_and_significant(images, gained, expected):
    outcome = tta.check(before_and_after(images, DOGS[:gained], []))
    assert kinds(outcome) == expected
    assert outcome.metrics["gain"] == pytest.approx(gained / images)


@pytest.mark.parametrize(
    ("changes", "is_weak"),
    [
        ({"p_value": 0.02}, True),
        ({"p_value": 0.021}, False),
        ({"accuracy": 0.74}, True),
        ({"accuracy": 0.76}, False),
    ],
)
def test_a_weak_slice_must_be_much_worse_and_significant(changes, is_weak):
    outcome = weak_slices.check(DATA, [evidence.weak_slice(**changes)])
    assert kinds(outcome) == ({"images that are dark": "warned"} if is_weak else {})
    assert (bool(outcome.risk), outcome.metrics) == (is_weak, {"slices": is_weak})


def test_slices_with_one_name_get_different_kinds_and_flag_their_images():
    first, second = weak_slices.check(DATA, [evidence.weak_slice()] * 2).findings
    assert first.kind != second.kind
    assert (list(first.rows), first.cost) == (list(range(12)), 0.1)
