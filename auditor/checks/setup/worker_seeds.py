from auditor import wording
from auditor.errors import NotApplicable, Unavailable
from auditor.evidence.setup.loop import Loop, located
from auditor.results import Finding, Outcome, Status

CODE = """import random

import numpy


def seed_worker(worker_id):
    seed = torch.initial_seed() % 2**32  # Differs by worker and by epoch.
    numpy.random.seed(seed)
    random.seed(seed)"""


def check(loop: Loop) -> Outcome:
    """Does each DataLoader worker draw its own random augmentations?

    Why it matters: workers that start from one seed apply the same augmentations, in every epoch,
    so training sees much less variety than it should.

    How it is measured: if the loader has a `worker_init_fn`, or the dataset a generator of its own,
    two workers are started for two epochs. It warns if a generator that reading an item uses is in
    the same state in both workers. The same state in both epochs is a note.

    When it is wrong: with shuffling, the repeated numbers meet other images, which limits the harm.

    How to fix it: derive each seed from `torch.initial_seed()`, or leave the seeding to torch.
    """
    train, seeding = loop.phases.get("train"), loop.habits.seeding
    if not train or not train.workers or train.random is False:
        raise NotApplicable("No worker process augments the training images.")
    if seeding is None:
        raise Unavailable("The loader's workers could not be started apart from the script.")
    if not seeding.same_in_workers and not seeding.same_in_epochs:
        return Outcome("Each worker draws other random numbers, in each epoch.")
    repeats = ["in every worker"] * seeding.same_in_workers + [
        "in every epoch"
    ] * seeding.same_in_epochs
    message = (
        f"The training loader{located(train.where)} draws the same random augmentations "
        f"{wording.listing(repeats)}."
    )
    status = Status.WARNED if seeding.same_in_workers else Status.NOTED
    fix = "Give this as `worker_init_fn`, and use no generator that the dataset holds."
    return Outcome(message, findings=[Finding(status, "repeated", message, fix, CODE)])
