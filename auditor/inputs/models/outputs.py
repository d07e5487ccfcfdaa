"""Reads a model's outputs as logits for each target, whatever form they come in."""

from collections.abc import Mapping, Sequence
from typing import Any

from auditor import wording
from auditor.errors import AuditError
from auditor.inputs.samples import Target
from auditor.inputs.spelling import tidy


def heads_of(output: Any, names: Sequence[str] = ()) -> list[Any]:
    """The tensors in an output: a tensor, a tuple, a dict by target, or Hugging Face's record."""
    output = getattr(output, "logits", output)
    if isinstance(output, Mapping):
        by_name = names and all(name in output for name in names)
        output = (
            [output[name] for name in names]
            if by_name
            else output.get("logits", [*output.values()])
        )
    parts = output if isinstance(output, list | tuple) else [output]
    return [part.reshape(len(part), -1) for part in parts if getattr(part, "ndim", 0) > 0]


def widths_for(total: int, targets: Sequence[Target]) -> list[int]:
    """A target of two classes may have a single output."""
    full = [len(target.classes) for target in targets]
    short = [1 if n == 2 and t.task.exclusive else n for n, t in zip(full, targets, strict=True)]
    for widths in (full, short):
        if sum(widths) == total:
            return widths
    raise AuditError(
        f"The model has {wording.count(total, 'output')} and the data has "
        f"{wording.listing(full)} classes; list the model's classes in order with --classes."
    )


def _first_synonym(name: str) -> str:
    return tidy(name.partition(",")[0].replace("_", " ")).casefold()


def columns_for(target: Target, model_classes: Sequence[str], option: str) -> list[int]:
    """For each of the data's classes, its place among the model's."""
    for same in (tidy, lambda name: tidy(name).casefold(), _first_synonym):
        places = {same(name): k for k, name in enumerate(model_classes)}
        absent = [name for name in target.classes if same(name) not in places]
        if not absent and len(set(map(same, target.classes))) == len(target.classes):
            return [places[same(name)] for name in target.classes]
    raise AuditError(
        f"{option} lacks the data's classes {wording.listing(absent)}, and has "
        f"{wording.listing(model_classes)}; spell them as the data does."
    )
