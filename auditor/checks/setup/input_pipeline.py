from auditor import wording
from auditor.errors import Unavailable
from auditor.evidence.setup.loop import Loop, located
from auditor.results import Finding, Outcome, Share, Status

NEGLIGIBLE_SECONDS = 0.005  # Of waiting per batch.
CPU_STARVED_SHARE = 0.5  # Of the time; waiting for less than that on a CPU is only a note.
MAX_WORKERS = 16  # That the fix suggests.


def check(loop: Loop, *, share: Share = 0.3, starved_seconds: float = 0.15) -> Outcome:
    """Is data loading the bottleneck of training?

    Why it matters: a GPU that waits for JPEG decoding half of the time makes every epoch twice as
    long.

    How it is measured: the time spent waiting for each training batch, except the first of an
    epoch, is compared with the time spent training on it. On a GPU it warns when waiting takes
    `share` of the time. On a CPU, where loading competes for the same cores, that is only a note,
    unless waiting takes most of the time and at least `starved_seconds` per batch. In a shortened
    epoch the workers have prefetched the batches, so the wait is estimated from the time to read
    one item.

    When it is wrong: a cold disk cache adds waiting that later epochs do not have.

    How to fix it: raise the DataLoader's `num_workers`, and resize large images once, before
    training.
    """
    train = loop.phases.get("train")
    if train is None or not train.work:
        raise Unavailable("Fewer than two batches came from a training DataLoader.")
    wait = train.wait
    if train.workers and (train.cut or not loop.is_users):
        if train.item_seconds is None:
            raise Unavailable(
                "The workers had prefetched the batches, and reading an item could not be timed."
            )
        wait = max(wait, train.item_seconds * train.batch_size / train.workers - train.work)
    waiting = wait / (wait + train.work)
    summary = (
        f"Training waits for its loader{located(train.where)} {waiting:.0%} of the time, "
        f"{1000 * wait:.0f} ms per batch, with {wording.count(train.workers, 'worker')}."
    )
    if waiting < share or wait < NEGLIGIBLE_SECONDS:
        return Outcome(summary, {"waiting": waiting})
    starved = not loop.on_cpu or (waiting > CPU_STARVED_SHARE and wait >= starved_seconds)
    workers = min(MAX_WORKERS, max(2, round(max(train.workers, 1) * (1 + wait / train.work))))
    code = (
        "train_loader = torch.utils.data.DataLoader(\n    train_set, batch_size, shuffle=True,\n"
        f"    num_workers={workers}, persistent_workers=True, "
        "pin_memory=True\n)"
    )
    fix = "Raise `num_workers`, and do slow work such as resizing once, before training."
    finding = Finding(Status.WARNED if starved else Status.NOTED, "waiting", summary, fix, code)
    return Outcome(summary, {"waiting": waiting}, [finding])
