from auditor import wording
from auditor.errors import Unavailable
from auditor.evidence.setup.loop import Loop
from auditor.results import Finding, Outcome, Status


def check(loop: Loop) -> Outcome:
    """Does the code get through training and validation without an error?

    Why it matters: a crash at the end of the first epoch wastes that whole epoch.

    How it is measured: the code runs with each epoch shortened to a few batches. If it raises, this
    check fails with the traceback, and the other checks report on what ran before. Code may rely on
    seeing every batch, so a script that crashes after a shortened epoch is run again with a full
    validation, and then with full epochs. The error only warns if that would take too long, or if
    it names a file whose writing the audit redirected. It also warns if the code catches and prints
    an error and then stops training, or if a name or attribute does not exist after the training.

    When it is wrong: an error that first occurs in a later epoch is not seen.

    How to fix it: read the traceback.
    """
    if traceback := loop.crash or loop.caught:
        error = wording.error_line(traceback)
        message = f"The code stopped with {error}"
        fix, status = (
            "Fix that error; the other checks cover only what ran before it.",
            Status.FAILED,
        )
        if not loop.crash:
            message = f"The code caught an error and then stopped training: {error}"
            fix, status = "Fix that error, unless training had already finished.", Status.WARNED
        elif loop.doubt:
            message = f"{message.rstrip('.')}. The audit may be the cause, because {loop.doubt}."
            fix, status = "Fix that error, unless a real run gets past this line.", Status.WARNED
        finding = Finding(status, "crash", message, fix, traceback)
        finding.subjects = [error.partition(" at 0x")[0]]  # An address differs in each run.
        return Outcome(message, findings=[finding], unchecked="the rest of the code")
    if loop.late_crash:
        message = f"After the training, the code stopped with {wording.error_line(loop.late_crash)}"
        finding = Finding(
            Status.WARNED, "late-crash", message, "Fix that before a long run.", loop.late_crash
        )
        return Outcome(message, findings=[finding], unchecked="the rest of the code")
    if not loop.updates.steps:
        raise Unavailable("No optimizer step was seen.")
    gaps = ["validation"] * (loop.is_users and not loop.modes.validation)
    unreached = [f"`{one.name}`" for one in loop.habits.unread if not loop.finished]
    gaps += unreached[:1] + ["every model but the first"] * loop.other_models
    gaps = gaps or ["the end of the script"] * (loop.finished is False)
    validated = "validation" if loop.modes.validation else "no validation"
    how = f", {wording.listing(loop.adapted)}" if loop.adapted else ""
    summary = (
        f"The code ran {wording.count(loop.updates.steps, 'optimizer step')} and {validated}{how}."
    )
    drawing = f"A cell that only draws stops with {wording.error_line(loop.passed_over)}"
    skipped = Finding(
        Status.WARNED,
        "cell-crash",
        drawing,
        "Fix or remove it; the other cells were run.",
        loop.passed_over,
    )
    notes = [skipped] * bool(loop.passed_over) + [
        Finding(
            Status.NOTED,
            "adapted",
            f"The code was run {wording.listing(loop.adapted)}, so faults of memory, speed or "
            "several devices are not seen.",
            "Watch the first steps of the real run.",
        )
    ] * bool(loop.adapted)
    return Outcome(summary, {"steps": loop.updates.steps}, notes, unchecked=", ".join(gaps))
