"""What the deployment checks decide from given evidence."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from auditor.checks.deployment import expected_accuracy, novel_inputs, robustness, shift
from auditor.compute.networks.device import Device
from auditor.config import Config
from auditor.evidence.deployment.corruptions import STRENGTHS
from auditor.evidence.deployment.expected_accuracy import ExpectedAccuracy
from auditor.evidence.deployment.production_scores import ProductionScores
from auditor.evidence.deployment.robustness import Robustness, Trial, _plans
from auditor.evidence.deployment.shift import ProductionShift
from auditor.evidence.images.embeddings import Embeddings
from auditor.inputs.models.preprocessing import Preprocessing
from fixtures.audits import kinds
from fixtures.data_evidence import (
    make_difference,
    make_model,
    make_production,
    make_samples,
    make_scan,
)

PETS = make_samples(train=(50, 50))


def expect(estimate, high, lost=0.0, independent=True, lead=0.0, minimum=None, **model):
    found = ExpectedAccuracy(estimate, estimate - 0.05, high, lost, independent, lead)
    config = Config(min_accuracy=minimum)
    return expected_accuracy.check(make_production(), found, make_model(**model), config)


def novel(scores, outliers_in_dataset=0):
    """`scores` are those of the first production images. Only the very first is confident."""
    own = np.where(np.arange(1000) < outliers_in_dataset, 0.1, 1.0)
    score = np.array([*scores, *[1.0] * (100 - len(scores))])
    outlier_scores = SimpleNamespace(of=lambda *vectors: score, of_references=own)
    probabilities = np.array([(0.9, 0.1), *[(0.89, 0.11)] * 99])
    return novel_inputs.check(
        make_production(),
        outlier_scores,
        Embeddings(None, None, "close", None, ""),
        make_model(),
        ProductionScores(probabilities, probabilities),
    )


def stress(blur=(0, 0, 0), errors=None, size=100, **model):
    """`blur` and `errors` give how many of the images turn wrong; all are right when clean."""
    broken = {("blur", strength): count for strength, count in zip(STRENGTHS, blur, strict=True)}
    broken |= {(name, ""): count for name, count in (errors or {}).items()}
    trials = [Trial(*key, np.arange(size) >= count, []) for key, count in broken.items()]
    return robustness.check(Robustness(np.ones(size, bool), trials), make_model(**model))


def drift(embedded=(0.5, 0.5), properties=(0.5, 0.5), cats=0.5, mix_p_value=0.001, **production):
    """`embedded` and `properties` are each test's p-value and AUC."""
    mix = np.array([(0.5, 0.5), (cats, 1 - cats)])
    difference = make_difference(90, *embedded)
    found = ProductionShift(np.arange(100), difference, *properties, mix, mix_p_value)
    return shift.check(PETS, make_scan(PETS), make_production(**production), found)


@pytest.mark.parametrize(
    ("estimate", "high", "warns"), [(0.86, 0.88, False), (0.84, 0.89, True), (0.7, 0.9, False)]
)
def test_a_fall_in_accuracy_must_be_large_and_outside_the_interval(estimate, high, warns):
    outcome = expect(estimate, high)
    assert kinds(outcome) == ({"drop": "warned"} if warns else {})
    assert [finding.cost for finding in outcome.findings] == pytest.approx([0.06] * warns)
    assert (outcome.metrics["held_out_accuracy"], outcome.metrics["reliable"]) == (0.9, 1)


@pytest.mark.parametrize(
    ("high", "is_probe", "status"),
    [(0.79, False, "failed"), (0.8, False, "warned"), (0.79, True, "warned")],
)
def test_only_a_model_whose_whole_interval_is_under_the_minimum_fails(high, is_probe, status):
    assert kinds(expect(0.7, high, minimum=0.8, is_probe=is_probe)) == {"drop": status}


@pytest.mark.parametrize(
    ("given", "doubt"),
    [
        ({"lost": 0.15}, None),
        ({"lost": 0.16}, "far from the training distribution"),
        ({"lost": 0.03, "independent": False, "lead": 0.1}, None),
        ({"lost": 0.04, "independent": False}, "no independent model"),
        ({"lost": 0.04, "lead": 0.03}, None),
        ({"lost": 0.04, "lead": 0.04}, "more accurate than the probe"),
        ({"seen_in_training": True}, "may have trained on"),
    ],
)
def test_an_unreliable_estimate_says_why(given, doubt):
    outcome = expect(0.9, 0.95, **given)
    assert outcome.metrics["reliable"] == (doubt is None)
    assert doubt in outcome.summary if doubt else "unreliable" not in outcome.summary


def test_out_of_distribution_images_are_named_and_the_most_unusual_comes_first():
    assert kinds(novel([0.4])) == {}
    outcome = novel([0.39, 0.1, 0.4])
    assert outcome.findings[0].samples == ["live_1.jpg", "live_0.jpg"]
    assert outcome.metrics == {"novel": 2, "novel_share": 0.02, "confident": 1}


@pytest.mark.parametrize(
    ("count", "in_dataset", "status"), [(2, 0, "noted"), (3, 0, "warned"), (3, 30, "noted")]
)
def test_they_warn_beyond_the_outlier_rate_of_the_dataset(count, in_dataset, status):
    outcome = novel([0.1] * count, in_dataset)
    assert (kinds(outcome), bool(outcome.risk)) == ({"novel": status}, status == "warned")


@pytest.mark.parametrize(
    ("given", "status"),
    [
        ({"blur": (14, 14, 14)}, None),
        ({"blur": (14, 16, 50)}, "noted"),
        ({"blur": (16, 30, 50)}, "warned"),
        ({"blur": (16, 30, 50), "is_probe": True}, "noted"),
        ({"blur": (3, 3, 3), "size": 10}, None),  # Within chance.
        ({"blur": (4, 4, 4), "size": 10}, "warned"),
    ],
)
def test_only_a_mild_corruption_of_a_trained_model_warns(given, status):
    assert kinds(stress(**given)) == ({"fragile": status} if status else {})


def test_the_mildest_harmful_strength_is_named_with_its_augmentation():
    outcome = stress(blur=(0, 20, 50))
    assert outcome.risk == (
        "With moderate blur, the accuracy of your model falls from 100% to 80% on a sample of 100."
    )
    assert "GaussianBlur" in outcome.findings[0].code
    assert outcome.metrics["drop:strong blur"] == 0.5


def test_preprocessing_errors_are_a_risk_and_no_finding():
    outcome = stress(errors={"BGR channels": 20, "no normalization": 65, "another resize": 1})
    assert kinds(outcome) == {}
    assert outcome.risk.endswith(
        "If your server skips normalization, accuracy falls from 100% to 35%; "
        "if it passes BGR instead of RGB, to 80%."
    )


def test_every_preprocessing_error_that_is_tried_has_its_words():
    model = replace(make_model(), preprocessing=Preprocessing((0.5,) * 3, (0.5,) * 3, 224))
    tried = {
        name for name, strength, *_ in _plans(model, Device("cpu", "float32"))[1:] if not strength
    }
    assert tried == set(robustness.SERVING_ERRORS)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, {}),
        ({"embedded": (0.005, 0.65)}, {"appearance": "warned"}),
        ({"embedded": (0.006, 0.9)}, {}),
        ({"embedded": (0.001, 0.64)}, {}),
        ({"properties": (0.0025, 0.75)}, {"appearance": "warned"}),
        ({"properties": (0.003, 0.9)}, {}),
        ({"properties": (0.001, 0.74)}, {}),
        ({"cats": 0.66}, {"class-mix": "noted"}),
        ({"cats": 0.64}, {}),
        ({"cats": 0.9, "mix_p_value": 0.006}, {}),
        ({"cats": 0.9, "embedded": (0.001, 0.9)}, {"appearance": "warned"}),
    ],
)
def test_drift_must_be_significant_and_large(given, expected):
    assert kinds(drift(**given)) == expected


def test_drift_says_what_differs_and_how_clearly():
    message = drift((0.5, 0.99), (0.001, 0.8), brightness=0.2).findings[0].message
    assert "darker" in message and "AUC of 0.80" in message


def test_unreadable_production_files_are_named_and_not_vouched_for():
    outcome = drift(unreadable=[3])
    assert (kinds(outcome), outcome.findings[0].samples) == (
        {"unreadable": "noted"},
        ["live_3.jpg"],
    )
    assert outcome.unchecked == "1 unreadable production file"
