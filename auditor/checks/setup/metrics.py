from collections.abc import Iterator

from auditor import wording
from auditor.errors import NotApplicable, Unavailable
from auditor.evidence.setup.habits import HeldOut, Misreport
from auditor.evidence.setup.loop import Loop, located
from auditor.results import Finding, Outcome, Status

DROPPED_SHARE = 0.01  # Leaving out fewer of the images is only a note.
AVERAGE = (
    "Add up over the images, and divide by their number.",
    "total += loss.item() * len(labels)\ncorrect += (logits.argmax(1) == labels).sum().item()\n"
    "seen += len(labels)\nmean_loss, accuracy = total / seen, correct / seen",
)
RESET = "Set the sums to zero before each loop over a loader.", "total = correct = seen = 0"
TOP_1 = "Count the first guess alone.", "correct += (logits.argmax(1) == labels).sum().item()"
BINARY = "Compare the logit with 0.", "guesses = (logits[:, 0] > 0).long()"
CAUSES = {
    "denominator": ("is divided by the size of another loader", AVERAGE),
    "divided-twice": ("adds up each batch's mean and divides by the number of images", AVERAGE),
    "per-batch": ("is a sum over images, divided by the number of batches", AVERAGE),
    "batch-size": ("is divided by a batch size that the loader does not have", AVERAGE),
    "last-batch": ("is that of the last batch alone", AVERAGE),
    "not-summed": ("divides the last batch's value as if it were the sum of all", AVERAGE),
    "divided-in-loop": ("is divided inside the loop, once for each batch", AVERAGE),
    "not-reset": ("still includes the earlier epochs", RESET),
    "carried-over": ("still includes the training batches", RESET),
    "training": ("is really that of the training images", ("Show the held-out value.", "")),
    "broadcast": ("compares every guess with every label, as their shapes differ", TOP_1),
    "threshold": ("compares logits, and not probabilities, with 0.5", BINARY),
    "one-column": ("takes the argmax of a single output, which is always 0", BINARY),
    **{f"top-{k}": (f"is really the top-{k} accuracy", TOP_1) for k in (2, 3, 5)},
}


def check(loop: Loop) -> Outcome:
    """Are the accuracy and loss that the script shows the true ones?

    Why it matters: a wrong metric makes a good model look bad, or the reverse.

    How it is measured: the true values are known from the outputs and labels. They are compared
    with what the script prints or logs after each loader, and with its variables then. It warns
    only if a known slip explains the difference each time: a wrong denominator, the last batch
    alone, sums that are not reset, top-k, or a wrong threshold. It also warns if a held-out loader
    drops images, draws them with replacement, or is read for one batch only.

    When it is wrong: another number happens to have that very value.

    How to fix it: add up over all held-out images, and divide by their number.
    """
    habits = loop.habits
    loop.need_own_loop()
    by_cause: dict[str, list[Misreport]] = {}
    for wrong in sorted(habits.misreports, key=lambda one: one.phase):
        by_cause.setdefault(wrong.cause, []).append(wrong)
    findings = [_misreported(own) for own in by_cause.values()]
    partial = {f.kind: f for one in habits.held_out if one.role != "train" for f in _coverage(one)}
    findings += partial.values()
    if not findings and not habits.accuracy_seen:
        reason = Unavailable if loop.modes.validation else NotApplicable
        raise reason("No validation accuracy was recognised in what the script shows.")
    summary = "The validation accuracy that the script shows fits its outputs and labels."
    return Outcome(findings[0].message if findings else summary, findings=findings)


def _misreported(wrong: list[Misreport]) -> Finding:
    first, (cause, (fix, code)) = wrong[0], CAUSES[wrong[0].cause]
    others = {(one.phase, one.metric): one for one in wrong[::-1]}
    del others[first.phase, first.metric]
    message = (
        f"The {first.phase} {first.metric}{located(first.where)}, here {first.shown:.4g}, {cause}."
    )
    if others:
        names = (f"the {one.phase} {one.metric}{located(one.where)}" for one in others.values())
        message += f" The same goes for {wording.listing(names)}."
    return Finding(Status.WARNED, first.cause, message, fix, code)


def _coverage(one: HeldOut) -> Iterator[Finding]:
    loader = f"The held-out loader{located(one.where)}"
    if one.dropped:
        message = (
            f"{loader} has `drop_last`, so {one.dropped:,} of its {one.size:,} images are not "
            "scored."
        )
        status = Status.WARNED if one.dropped >= DROPPED_SHARE * one.size else Status.NOTED
        yield Finding(status, "drop-last", message, "Give `drop_last` to the training loader only.")
    if one.resampled:
        message = (
            f"{loader} draws its images with replacement, so its score is noisy and not that of "
            "the set."
        )
        yield Finding(
            Status.WARNED, "resampled", message, "Give the sampler to the training loader only."
        )
    if one.one_batch:
        message = f"{loader} is read for one batch only in each epoch, so its score is noisy."
        yield Finding(Status.WARNED, "one-batch", message, "Score all of its batches.")
