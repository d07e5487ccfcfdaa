from auditor.errors import NotApplicable
from auditor.evidence.setup.habits import BestSoFar
from auditor.evidence.setup.loop import Loop, located
from auditor.results import Finding, Outcome, Status

SLIPS = {
    "reversed": (
        "is true when the score gets worse, so the worst epoch counts as the best",
        "Turn the comparison round.",
    ),
    "never-updated": (
        "compares with a `{best}` that is never updated, so a worse epoch overwrites a better one",
        "Set `{best} = {score}` in that branch.",
    ),
    "reset": (
        "compares with a `{best}` that is reset in each epoch, so every epoch counts as the best",
        "Set `{best}` once, before the loop.",
    ),
    "unreachable": (
        "can never be true, given the value that `{best}` starts at",
        "Start a best loss at infinity, and a best accuracy at 0.",
    ),
    "patience": (
        "does not reset the count of bad epochs when the score improves, so training stops too "
        "early",
        "Set the counter to 0 in that branch.",
    ),
}


def check(loop: Loop) -> Outcome:
    """Are the best weights really those that are kept and tested?

    Why it matters: nothing tells you that the checkpoint called best is that of the last epoch, or
    of the worst. `state_dict()` returns the model's own tensors, which go on changing.

    How it is measured: from the code of each comparison with the best score so far. It warns if
    the weights are kept there without a copy, if the comparison is the wrong way round, if the best
    score is never updated or always reset, and if early stopping never resets its counter. It also
    warns if the final test runs without the best weights being loaded.

    When it is wrong: the direction of a score is told from its name. You may want to test the last
    weights, or save the kept ones elsewhere before the next step.

    How to fix it: keep `copy.deepcopy(model.state_dict())`, and load it before the test.
    """
    loop.need_own_loop()
    habits, kept = loop.habits, loop.habits.selections.get("checkpoint", "")
    findings = list({one.slip: _slip(one) for one in habits.best if one.slip}.values())
    if where := habits.by_reference:
        message = (
            f"The best weights{located(where)} are kept by reference, so they go on changing and "
            "end as those of the last epoch."
        )
        code = "import copy\n\nbest_weights = copy.deepcopy(model.state_dict())"
        findings.append(Finding(Status.WARNED, "by-reference", message, "Keep a deep copy.", code))
    test = next((one for one in habits.held_out if one.is_late and one.role == "test"), None)
    if kept and test and not habits.restored and not findings:
        message = (
            f"The best weights{located(kept)} are kept but not loaded again, so the final "
            f"test{located(test.where)} scores those of the last epoch."
        )
        code = "model.load_state_dict(best_weights)"
        findings.append(
            Finding(Status.WARNED, "not-restored", message, "Load them before the test.", code)
        )
    if not findings and not kept:
        raise NotApplicable("No best weights were seen to be kept.")
    summary = f"The best weights{located(kept)} are saved or copied."
    return Outcome(findings[0].message if findings else summary, findings=findings)


def _slip(one: BestSoFar) -> Finding:
    effect, fix = (text.format(best=one.best, score=one.score) for text in SLIPS[one.slip])
    return Finding(Status.WARNED, one.slip, f"`{one.test}`{located(one.where)} {effect}.", fix)
