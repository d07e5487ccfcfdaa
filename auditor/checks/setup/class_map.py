from contextlib import suppress

from auditor import wording
from auditor.errors import Unavailable
from auditor.evidence.setup.loop import Loop, located
from auditor.exhibits import Table
from auditor.inputs.spelling import tidy
from auditor.results import Finding, Outcome, Status


def check(loop: Loop) -> Outcome:
    """Do train and validation give each class the same index?

    Why it matters: ImageFolder numbers the classes of each split separately. One class that is
    missing from validation shifts every later index, and a good model then scores near zero.

    How it is measured: each dataset's `class_to_idx` or `classes` is read, and verified against the
    labels that it really returns for the files of each folder. It fails if a class has two
    different indices, and warns if a subset leaves a class without training images.

    When it is wrong: the loop may remap the labels after the loader has returned them.

    How to fix it: build the class-to-index map once, from train, and use it everywhere.
    """
    if finding := _never_served(loop):
        return Outcome(finding.message, findings=[finding])
    if "validation" not in loop.phases:
        raise loop.without_validation()
    outcome = _compare(loop, "validation")
    if "test" in loop.phases and not outcome.findings:
        with suppress(Unavailable):  # A test set may have no labels.
            return test if (test := _compare(loop, "test")).findings else outcome
    return outcome


def _compare(loop: Loop, other: str) -> Outcome:
    maps = [loop.phases[name].classes for name in ("train", other) if name in loop.phases]
    if len(maps) == 2 and not set(maps[0]) >= set(maps[1]):
        maps = [{tidy(name).casefold(): k for name, k in own.items()} for own in maps]
    shared = sorted(set(maps[0]) & set(maps[1])) if len(maps) == 2 else []
    if not shared:
        raise Unavailable("This needs class names for both a training and a validation loader.")
    shifted = [
        (name, maps[0][name], maps[1][name]) for name in shared if maps[0][name] != maps[1][name]
    ]
    if not shifted:
        summary = f"All {len(shared)} shared classes have the same index in train and validation."
        return Outcome(summary, {"shifted": 0})
    name, in_train, in_val = shifted[0]
    message = (
        f"{name} is class {in_train} in train but {in_val} in "
        f"{other}{located(loop.phases[other].where)}. "
        f"In all, {wording.count(len(shifted), 'class', 'classes')} will be scored against the "
        "wrong model output."
    )
    code = "val.samples = [(path, train.class_to_idx[val.classes[k]]) for path, k in val.samples]"
    table = Table("Class indices", ("Class", "In train", f"In {other}"), shifted)
    fix = f"Use the training set's class indices for {other} too."
    finding = Finding(Status.FAILED, "shifted", message, fix, code, exhibits=[table])
    return Outcome(message, {"shifted": len(shifted)}, [finding])


def _never_served(loop: Loop) -> Finding | None:
    """A class that the head has an output for."""
    train, sizes = loop.phases.get("train"), loop.habits.class_sizes
    if (
        not train
        or not sizes
        or loop.habits.sampler_reach
        or len(sizes) >= sum(loop.output_widths[:1])
    ):
        return None
    if not (absent := [name for name, index in train.stated_classes.items() if index not in sizes]):
        return None
    message = (
        f"The training loader{located(train.where)} serves no image of {wording.listing(absent)}, "
        f"so the model cannot learn {'it' if len(absent) == 1 else 'them'}."
    )
    fix = (
        "A dataset lists one class after another, so shuffle its indices before you take a subset."
    )
    return Finding(Status.WARNED, "never-served", message, fix, subjects=absent)
