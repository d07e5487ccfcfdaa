from auditor import wording
from auditor.errors import NotApplicable
from auditor.evidence.setup.loop import Loop, located
from auditor.results import Finding, Outcome, Status


def check(loop: Loop) -> Outcome:
    """Are checkpoints and the schedule chosen on validation data, and not on the test set?

    Why it matters: the best of many test scores is higher than what new data will give, so a test
    set that picks the checkpoint no longer estimates anything.

    How it is measured: it sees weights that are kept under a comparison with the best score so far,
    and the steps of a ReduceLROnPlateau. It warns if the only loader that is scored is named as the
    test set, or reads a test folder beside an unused validation folder. A test folder that is
    openly used as validation is a note. It also warns if the best epoch is chosen by a training
    score, or if a validation or test loader is built and another is scored in its place.

    When it is wrong: what you call test is your validation set, and you hold out another.

    How to fix it: select on a validation split, and score the test set once at the end.
    """
    loop.need_own_loop()
    if finding := _by_name(loop) or _unread(loop):
        return Outcome(finding.message, findings=[finding])
    choices = dict(loop.habits.selections)
    if "schedule" in choices and any("train" in one.watches for one in loop.updates.schedules):
        del choices["schedule"]
    scored = [one for one in loop.habits.held_out if one.role != "train" and not one.is_late]
    if not choices or not scored:
        raise NotApplicable("Nothing was seen to be chosen by a held-out score.")
    what = wording.listing(f"the {name}{located(where)}" for name, where in choices.items())
    what = f"{what[0].upper()}{what[1:]} {wording.are(len(choices))}"
    tests = [
        one
        for one in scored
        if one.folder == "test" or (one.role == "test" and one.folder != "val")
    ]
    if len(tests) < len(scored):
        return Outcome(f"{what} chosen with a validation set at hand.")
    test = tests[0]
    message = f"{what} chosen on the test set{located(test.where)}, so the test score is too high."
    is_open = test.role == "val" and not test.unused_val
    fix = (
        f"Select on {test.unused_val}/"
        if test.unused_val
        else "Select on a part of train that you hold out"
    )
    finding = Finding(
        Status.NOTED if is_open else Status.WARNED,
        "on-test",
        message,
        f"{fix}, and score the test set once.",
    )
    return Outcome(message, findings=[finding])


def _by_name(loop: Loop) -> Finding | None:
    """Where several loaders are scored in each epoch, the compared variable tells which counts."""
    roles = {one.role for one in loop.habits.held_out if not one.is_late}
    scores = [one.score.lower() for one in loop.habits.best]
    if not scores:
        return None
    chosen = (
        "The best epoch is chosen by "
        f"`{loop.habits.best[0].test}`{located(loop.habits.best[0].where)}"
    )
    if roles - {"train"} and all("train" in score for score in scores):
        message = f"{chosen}, a training score, which keeps improving while the model overfits."
        return Finding(Status.WARNED, "on-train", message, "Compare the validation score.")
    if roles >= {"val", "test"} and all("test" in score for score in scores):
        message = f"{chosen}, on the test set, so the test score is too high."
        return Finding(Status.WARNED, "on-test", message, "Compare the validation score.")
    return None


def _unread(loop: Loop) -> Finding | None:
    habits = loop.habits
    for unread in habits.unread if loop.finished else ():
        never = f"`{unread.name}`{located(unread.where)} is never read"
        fix = f"Score `{unread.name}` there."
        in_loop = {one.role for one in habits.held_out if not one.is_late}
        if (
            unread.role == "val"
            and in_loop <= {"train", "test"}
            and (in_loop or habits.scores_train)
        ):
            instead = "test set" if "test" in in_loop else "training images"
            message = f"{never}: each epoch is validated on the {instead} instead."
            return Finding(
                Status.WARNED, "unread", message, fix, headline=f"it validates on the {instead}"
            )
        if unread.role == "test" and habits.rescored:
            message = f"{never}: the final score is that of the {habits.rescored} images instead."
            return Finding(Status.WARNED, "unread", message, fix)
    return None
