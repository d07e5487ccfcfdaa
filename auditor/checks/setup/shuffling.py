import numpy as np

from auditor import wording
from auditor.errors import Unavailable
from auditor.evidence.setup.loop import Loop, located
from auditor.results import Finding, Outcome, Status

CODE = "train_loader = torch.utils.data.DataLoader(train_set, batch_size, shuffle=True)"
FIX = "Shuffle the training data."
MIN_BATCHES = 4  # A trainer that is told to shorten its epochs reads more.
MIN_LABELS = 8  # Fewer say nothing about the order.
MIN_RUN_LENGTH = 3  # The mean number of images per class, for their order to count as sorted.
P_VALUE = 0.01  # That shuffled labels would come in such runs.


def check(loop: Loop) -> Outcome:
    """Is the training data shuffled, or do batches arrive sorted by class?

    Why it matters: image folders list one class after another. Without shuffling, each batch holds
    a single class, BatchNorm's batch statistics give the label away, and the model ends each epoch
    biased towards the last class.

    How it is measured: from the sampler and the labels of the first training batches. It fails if
    the loader reads in order and the labels come in runs of one class. It warns if such runs could
    be chance, or come from a custom sampler. A fixed order with mixed classes is a note. A
    DistributedSampler whose epoch is never set warns, as do a shuffle that repeats and a loop that
    leaves its loader at once.

    When it is wrong: a sampler that groups each batch by class on purpose gets a warning.

    How to fix it: pass `shuffle=True` to the training DataLoader.
    """
    train = loop.phases.get("train")
    if train is None:
        raise Unavailable("No training DataLoader was seen.")
    labels, loader = train.labels, f"The training loader{located(train.where)}"
    changes, classes = int((np.diff(labels) != 0).sum()), len(np.unique(labels))
    metrics = {"label_changes": changes}
    if train.ignores_epoch:
        message = (
            f"{loader} has a DistributedSampler whose `set_epoch` is never called, so every epoch "
            "has the same batches."
        )
        fix = "Call it at the start of each epoch."
        return Outcome(
            message,
            metrics,
            [
                Finding(
                    Status.WARNED,
                    "set-epoch",
                    message,
                    fix,
                    "train_loader.sampler.set_epoch(epoch)",
                )
            ],
        )
    if train.stops_after and train.stops_after < MIN_BATCHES and loop.modes.came_back:
        message = (
            f"{loader} is left after {wording.count(train.stops_after, 'batch', 'batches')} of "
            f"{train.batches:,} in each epoch, so most images are not trained on."
        )
        fix = "Look for a `break`, or a `return` inside the loop."
        return Outcome(message, metrics, [Finding(Status.WARNED, "left-early", message, fix)])
    if train.shuffles and train.repeats:
        message = (
            f"{loader} gives the same batches in each epoch, as it does when the seed is set "
            "inside the loop."
        )
        fix = "Set the seed once, before the loop."
        return Outcome(message, metrics, [Finding(Status.WARNED, "reseeded", message, fix)])
    if train.shuffles:
        return Outcome("The training loader shuffles its images.", metrics)
    if len(labels) >= MIN_LABELS and changes < classes <= len(labels) / MIN_RUN_LENGTH:
        # Where one class is nearly all of the data, consecutive labels match by chance.
        counts = np.unique(train.sampled_labels or labels, return_counts=True)[1]
        chance = ((counts / counts.sum()) ** 2).sum() ** (len(labels) - 1 - changes)
        is_certain = train.shuffles is False and chance < P_VALUE
        cause = "does not shuffle, and " if train.shuffles is False else ""
        message = (
            f"{loader} {cause}gives its first {len(labels)} images sorted by class, which biases "
            "the model towards the class that it saw last."
        )
        status = Status.FAILED if is_certain else Status.WARNED
        return Outcome(message, metrics, [Finding(status, "sorted", message, FIX, CODE)])
    if train.shuffles is None:
        raise Unavailable(
            f"{loader} has an IterableDataset or a custom sampler, which may not shuffle."
        )
    message = f"{loader} does not shuffle, so every epoch has the same batches."
    finding = Finding(Status.NOTED, "in-order", message, FIX, CODE)
    unchecked = "" if len(labels) >= MIN_LABELS else "the order of the classes"
    return Outcome(message, metrics, [finding], unchecked=unchecked)
