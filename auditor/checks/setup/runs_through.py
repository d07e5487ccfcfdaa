import re

from auditor.evidence.observed import Loop
from auditor.results import Finding, Outcome, Status

COUNTS_ON_ALL = re.compile(r"sklearn.metrics|^ZeroDivisionError", re.MULTILINE)


def check(loop: Loop) -> Outcome:
    """Does the code get through training and validation without an error?

    Why it matters: a crash at the end of the first epoch costs that whole epoch.

    How it is measured: the code runs with epochs of a few batches. If it raises, this fails with
    its traceback, and the other checks report on what came before.

    When it is wrong: code that counts on seeing every batch, say to fill an array, may fail only
    because its epoch was cut short. After a cut validation, an error in scikit-learn's metrics or a
    division by zero is therefore only a note.

    How to fix it: read the traceback.
    """
    if loop.crash:
        message = f"The code stopped with {loop.crash.strip().splitlines()[-1]}"
        fix, status = "Mend that; the other checks cover what ran before it.", Status.FAILED
        val = loop.phases.get("validation")
        if val and val.cut and COUNTS_ON_ALL.search(loop.crash):
            fix, status = (
                "Ignore this if the code counts on the whole validation set.",
                Status.NOTED,
            )
        return Outcome(message, findings=[Finding(status, "crash", message, fix, loop.crash)])
    validated = "and validation" if "validation" in loop.phases else "and no validation"
    return Outcome(
        f"Saw {loop.updates.steps} optimizer steps {validated}.", {"steps": loop.updates.steps}
    )
