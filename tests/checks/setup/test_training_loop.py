"""What the checks of the loop and the optimizer conclude from evidence that is made by hand."""

import math
from dataclasses import replace

import pytest

from auditor.checks.setup import (
    freezing,
    learning_rate,
    loss_input,
    optimizer_coverage,
    regularization,
    runs_through,
    seed,
    stale_gradients,
    train_eval_mode,
)
from auditor.errors import NotApplicable, Unavailable
from auditor.evidence.setup.loop import CUT_SHORT, Schedule
from fixtures.audits import kinds
from fixtures.setup_evidence import (
    LAYERS,
    STEPS,
    loop,
    loss_call,
    modes,
    phases,
    ratios,
    updates,
    weights,
)

TRACEBACK = 'Traceback (most recent call last):\n  File "train.py"\nKeyError: <Image at 0x7f>\n'
DECAYING = [1e-4 * 0.9**step for step in range(STEPS)]


def stepping(**changes):
    return loop(updates=updates(**changes))


@pytest.mark.parametrize(
    "module",
    [
        loss_input,
        optimizer_coverage,
        regularization,
        runs_through,
        seed,
        stale_gradients,
        train_eval_mode,
    ],
)
def test_a_healthy_loop_passes(module):
    outcome = module.check(stepping(rates=DECAYING))
    assert (outcome.findings, outcome.unchecked) == ([], "")


@pytest.mark.parametrize(
    ("adaptive", "rate", "status"),
    [
        (True, 9e-4, "noted"),
        (True, 1e-3, "warned"),
        (False, 0.04, "noted"),
        (False, 0.05, "warned"),
    ],
)
def test_a_random_head_on_an_unfrozen_backbone(adaptive, rate, status):
    outcome = freezing.check(stepping(adaptive=adaptive, backbone_rate=rate, peak_rate=rate))
    assert (kinds(outcome), outcome.metrics["backbone_rate"]) == ({"unfrozen": status}, rate)
    assert ("safe" in outcome.summary) == (status == "noted")


def test_a_warm_up_to_a_high_rate_is_not_called_safe():
    assert kinds(freezing.check(stepping(peak_rate=0.01))) == {"unfrozen": "warned"}
    outcome = freezing.check(stepping(peak_rate=0.005))
    assert kinds(outcome) == {"unfrozen": "noted"}
    assert outcome.summary.endswith("The highest learning rate is 0.005.")


@pytest.mark.parametrize(
    ("evidence", "expected"),
    [
        (loop(weights=weights(frozen_share=0.9)), {"unfrozen": "noted"}),
        (loop(weights=weights(frozen_share=0.91)), {"frozen": "noted"}),
        (stepping(backbone_rate=0, uncovered=LAYERS[:-1]), {"frozen": "noted"}),
        (loop(weights=weights(frozen_share=1.0, ever_unfrozen=True)), {}),
        (loop(weights=weights(head_trained=True)), {}),
    ],
)
def test_a_frozen_backbone(evidence, expected):
    assert kinds(freezing.check(evidence)) == expected


@pytest.mark.parametrize(
    ("changes", "kind"),
    [
        ({"ratios": ratios(0.29)}, None),
        ({"ratios": ratios(0.31)}, "too-high"),
        ({"ratios": ratios(5.9, layers=1)}, None),
        ({"ratios": ratios(6.1, layers=1)}, "too-high"),
        ({"ratios": ratios(0.31, layers=1), "losses": [1.1, 7.9]}, None),
        ({"ratios": ratios(0.31, layers=1), "losses": [1.1, 8.1]}, "too-high"),
        ({"ratios": ratios(0.31, layers=1), "losses": [1.1, math.nan]}, "too-high"),
        ({"losses": [1.1, 50]}, None),  # With such small updates, the rate is not the cause.
        ({"ratios": ratios(4e-5)}, None),
        ({"ratios": ratios(2e-5)}, "too-low"),
        ({"ratios": ratios(2e-5), "peak_rate": 1e-3}, None),
        ({"ratios": ratios(2e-5), "rates": DECAYING[::-1]}, None),
        ({"ratios": ratios(2e-5), "head_covered": False}, None),
        ({"ratios": ratios(0), "rates": [0] * STEPS, "peak_rate": 0}, "too-low"),
    ],
)
def test_the_size_of_the_updates(changes, kind):
    evidence = stepping(**changes)
    outcome = learning_rate.check(evidence, False)
    assert kinds(outcome) == ({kind: "warned"} if kind else {})
    assert outcome.metrics["update_ratio"] == evidence.updates.ratios[0, 0]


@pytest.mark.parametrize(
    ("name", "horizon", "advances", "expected"),
    [
        ("OneCycleLR", 500, STEPS, {}),
        ("OneCycleLR", 500, 2, {"per-epoch": "failed"}),
        ("OneCycleLR", 100, 2, {"per-epoch": "failed"}),  # Two epochs of 50 batches.
        ("OneCycleLR", 30, 2, {}),
        ("CosineAnnealingLR", 30, 2, {}),
        ("CosineAnnealingLR", 49, STEPS, {"per-batch": "warned"}),
        ("CosineAnnealingLR", 50, STEPS, {}),
        ("CosineAnnealingLR", 30, 0, {"never-stepped": "warned"}),
    ],
)
def test_how_often_the_scheduler_is_stepped(name, horizon, advances, expected):
    schedule = Schedule(
        name, horizon, name == "OneCycleLR", advances, "train.py:21", advances == STEPS
    )
    outcome = learning_rate.check(stepping(schedules=[schedule]), False)
    assert (kinds(outcome), outcome.unchecked) == (expected, "")


@pytest.mark.parametrize(
    ("changes", "unchecked"),
    [
        (
            {"schedules": [Schedule("StepLR", 5, False, 1, "")] * 2},
            "the learning-rate schedule",
        ),
        (
            {"schedules": [Schedule("LambdaLR", None, False, STEPS, "", each_batch=True)]},
            "the learning-rate schedule",
        ),
        ({"peak_rate": 1.0, "adaptive": False}, "the peak learning rate"),
    ],
)
def test_a_rate_that_was_not_seen_is_named(changes, unchecked):
    outcome = learning_rate.check(stepping(**changes), False)
    assert (outcome.findings, outcome.unchecked) == ([], unchecked)


@pytest.mark.parametrize(
    ("evidence", "symmetric"),
    [
        (loop(), True),
        (stepping(ratios=ratios(0)[:0]), False),
        (stepping(cleared_before_step=True), False),
        (stepping(losses=[math.nan]), False),
    ],
)
def test_the_learning_rate_is_not_blamed_for_another_fault(evidence, symmetric):
    with pytest.raises(Unavailable):
        learning_rate.check(evidence, symmetric)


@pytest.mark.parametrize(
    ("function", "accepted"),
    [
        ("cross_entropy", {"logits", "log-probabilities"}),
        ("nll_loss", {"log-probabilities"}),
        ("binary_cross_entropy_with_logits", {"logits", "log-probabilities"}),
    ],
)
@pytest.mark.parametrize("gets", ["logits", "log-probabilities", "probabilities", "sigmoids"])
def test_what_each_loss_accepts(function, accepted, gets):
    outcome = loss_input.check(loop(losses=[loss_call(function=function, gets=gets)] * 2))
    found = [(finding.kind, finding.status) for finding in outcome.findings]
    assert found == ([] if gets in accepted else [(function, "failed")])


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"head_trainable": False}, {"frozen-head": "failed"}),
        ({"steps": 0}, {"no-step": "failed"}),
        ({"cleared_before_step": True}, {"cleared": "failed"}),
        ({"head_covered": False, "uncovered": ["fc"]}, {"head": "failed"}),
        ({"uncovered": LAYERS[:4]}, {"layers": "warned"}),
        ({"uncovered": LAYERS[:5]}, {"wasted": "noted"}),
        ({"uncovered": LAYERS[:1], "backbone_rate": 0}, {"wasted": "noted"}),
    ],
)
def test_what_the_optimizer_does_not_update(changes, expected):
    outcome = optimizer_coverage.check(stepping(**changes))
    assert kinds(outcome) == expected
    assert outcome.metrics == {"uncovered": len(changes.get("uncovered", ()))}


def test_a_replaced_head_is_named_as_the_cause():
    outcome = optimizer_coverage.check(stepping(head_covered=False, uncovered=["fc"], orphans=2))
    assert "(train.py:20) was not given fc" in outcome.summary
    assert "earlier head" in outcome.summary


def test_no_step_in_a_short_epoch_fails_only_if_gradients_were_thrown_away():
    cut = phases({"cut": True})
    with pytest.raises(Unavailable, match="accumulation"):
        optimizer_coverage.check(loop(phases=cut, updates=updates(steps=0)))
    outcome = optimizer_coverage.check(loop(phases=cut, updates=updates(steps=0, discarded=1)))
    assert kinds(outcome) == {"no-step": "failed"}


@pytest.mark.parametrize(("is_users", "absent"), [(True, 4), (False, 2)])
def test_clipping_and_a_schedule_are_asked_only_of_the_users_own_loop(is_users, absent):
    plain = updates(weight_decay=False, clipping=False)
    evidence = loop(is_users=is_users, updates=plain, weights=weights(dropout_before_head=False))
    outcome = regularization.check(evidence)
    assert (kinds(outcome), outcome.metrics) == ({"absent": "noted"}, {"absent": absent})
    assert len(outcome.findings[0].code.splitlines()) == absent


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"crash": TRACEBACK}, "failed"),
        ({"crash": TRACEBACK, "doubt": CUT_SHORT}, "warned"),
        ({"caught": TRACEBACK}, "warned"),
    ],
)
def test_only_a_certain_crash_fails(changes, status):
    outcome = runs_through.check(loop(**changes))
    assert (kinds(outcome), outcome.unchecked) == ({"crash": status}, "the rest of the code")
    assert outcome.findings[0].subjects == ["KeyError: <Image"]


def test_code_that_was_not_seen_to_run_is_named():
    outcome = runs_through.check(loop(modes=modes(validation=[]), other_models=True))
    assert outcome.unchecked == "validation, every model but the first"


def test_no_seed_is_a_note():
    assert kinds(seed.check(loop(seeded=False))) == {"unseeded": "noted"}


@pytest.mark.parametrize(
    ("changes", "batch_size", "expected"),
    [
        ({"stale": True}, 32, {"stale": "failed"}),
        ({"accumulation": 4}, 32, {"unscaled": "noted"}),
        ({"accumulation": 4, "loss_scale": 0.25}, 16, {}),
        ({"accumulation": 4, "loss_scale": 0.25}, 15, {"batch-norm": "noted"}),
        ({}, 2, {}),
    ],
)
def test_zeroing_and_accumulation(changes, batch_size, expected):
    evidence = loop(updates=updates(**changes), phases=phases({"batch_size": batch_size}))
    assert kinds(stale_gradients.check(evidence)) == expected


@pytest.mark.parametrize(
    ("changes", "frozen_share", "expected"),
    [
        ({"random_in_eval": True}, 0, {"random": "failed"}),
        ({"validation": [False, True]}, 0, {"no-eval": "failed"}),
        ({"training": [True, False]}, 0, {"no-return": "failed"}),
        ({"training": [False, False]}, 0.9, {"never-train": "warned"}),
        ({"training": [False, False]}, 0.91, {"never-train": "noted"}),
    ],
)
def test_the_wrong_mode(changes, frozen_share, expected):
    evidence = loop(modes=modes(**changes), weights=weights(frozen_share=frozen_share))
    assert kinds(train_eval_mode.check(evidence)) == expected


@pytest.mark.parametrize(
    ("module", "evidence", "reason"),
    [
        (freezing, loop(weights=weights(trained=False)), NotApplicable),
        (freezing, stepping(steps=0), Unavailable),
        (loss_input, loop(losses=[]), Unavailable),
        (optimizer_coverage, stepping(optimizer=""), Unavailable),
        (optimizer_coverage, loop(updates=updates(steps=0), crash=TRACEBACK), Unavailable),
        (regularization, stepping(optimizer=""), Unavailable),
        (runs_through, stepping(steps=0), Unavailable),
        (seed, loop(is_users=False), NotApplicable),
        (stale_gradients, loop(is_users=False), NotApplicable),
        (stale_gradients, stepping(stale=None), Unavailable),
        (train_eval_mode, loop(is_users=False), NotApplicable),
        (train_eval_mode, loop(modes=modes(matter=False)), NotApplicable),
        (train_eval_mode, loop(modes=modes(matter=None)), Unavailable),
        (train_eval_mode, loop(modes=modes(came_back=False)), Unavailable),
    ],
)
def test_a_skip_is_kept_from_the_headline_only_if_there_is_nothing_to_measure(
    module, evidence, reason
):
    with pytest.raises(Unavailable) as raised:
        module.check(evidence)
    assert raised.type is reason


@pytest.mark.parametrize(
    ("name", "horizon", "gamma", "expected"),
    [
        ("StepLR", 7, 0.1, {}),
        ("StepLR", 2, 0.1, {"too-steep": "warned"}),
        ("StepLR", 30, 0.1, {"never-reached": "noted"}),
        ("ExponentialLR", None, 0.9, {}),
        ("ExponentialLR", None, 1.1, {"growing": "warned"}),
        ("CosineAnnealingLR", 25, None, {}),
        ("CosineAnnealingLR", 5, None, {"rises-again": "warned"}),
        ("CosineAnnealingLR", 25 * 50, None, {"per-epoch": "warned"}),
    ],
)
def test_a_schedule_against_the_planned_epochs(name, horizon, gamma, expected):
    schedule = Schedule(name, horizon, False, 1, "train.py:21", gamma=gamma)
    evidence = replace(stepping(schedules=[schedule]), planned_epochs=25)
    assert kinds(learning_rate.check(evidence, False)) == expected
