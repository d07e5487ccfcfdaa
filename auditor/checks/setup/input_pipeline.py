from auditor.errors import Unavailable
from auditor.evidence.observed import Loop, located
from auditor.results import Finding, Outcome, Status


def check(loop: Loop, *, share: float = 0.3, starved_seconds: float = 0.15) -> Outcome:
    """Does the model wait for the loader?

    Why it matters: a GPU that waits for JPEGs half of the time makes every epoch twice as long.

    How it is measured: the time spent waiting for each training batch, except an epoch's first,
    against the time spent on it. On a GPU it warns from `share`. On a CPU, where loading competes
    for the same cores, that is a note, unless waiting takes most of the time and `starved_seconds`
    a batch.

    When it is wrong: in a short run, workers have their first batches ready, which hides some
    waiting; a cold disk cache adds some.

    How to fix it: add loader workers, and resize large images once, ahead of training.
    """
    train = loop.phases.get("train")
    if train is None or not train.work:
        raise Unavailable("Fewer than two batches came from a training DataLoader.")
    waiting = train.wait / (train.wait + train.work)
    summary = (
        f"Training waits for its loader{located(train.where)} {waiting:.0%} of the time, "
        f"{1000 * train.wait:.0f} ms a batch, with {train.workers} workers."
    )
    if waiting < share or train.wait < 0.005:
        return Outcome(summary, {"waiting": waiting})
    starved = not loop.on_cpu or (waiting > 0.5 and train.wait >= starved_seconds)
    workers = min(16, max(2, round(max(train.workers, 1) * (1 + train.wait / train.work))))
    code = (
        f"DataLoader(train_set, ..., num_workers={workers}, persistent_workers=True, "
        "pin_memory=True)"
    )
    fix = "Add workers, and do slow work such as resizing once, ahead of training."
    finding = Finding(Status.WARNED if starved else Status.NOTED, "waiting", summary, fix, code)
    return Outcome(summary, {"waiting": waiting}, [finding])
