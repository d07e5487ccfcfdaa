import numpy as np

from auditor.errors import Unavailable
from auditor.evidence.observed import Loop, located
from auditor.results import Finding, Outcome, Status

CODE = "DataLoader(train_set, batch_size, shuffle=True)"


def check(loop: Loop) -> Outcome:
    """Do batches arrive sorted by class?

    Why it matters: image folders list one class after another. Unshuffled, each batch holds one
    class, BatchNorm learns to cheat, and the model ends each epoch knowing only the last.

    How it is measured: the labels of the first training batches. It fails if the loader reads in
    order and they come in runs of one class. In order but mixed is a note.

    When it is wrong: a list that is almost all one class can look sorted.

    How to fix it: pass `shuffle=True`.
    """
    train = loop.phases.get("train")
    if train is None:
        raise Unavailable("No DataLoader fed the training.")
    changes, classes = int((np.diff(train.labels) != 0).sum()), len(np.unique(train.labels))
    metrics = {"label_changes": changes}
    if not train.sequential:
        return Outcome("The training loader draws its images at random.", metrics)
    if len(train.labels) >= 8 and changes < classes <= len(train.labels) / 3:
        message = (
            f"The training loader{located(train.where)} does not shuffle, and its first "
            f"{len(train.labels)} images come sorted by class."
        )
        return Outcome(
            message, metrics, [Finding(Status.FAILED, "sorted", message, "Shuffle it.", CODE)]
        )
    message = f"The training loader{located(train.where)} gives the same batches in every epoch."
    return Outcome(
        message, metrics, [Finding(Status.NOTED, "in-order", message, "Shuffle it.", CODE)]
    )
