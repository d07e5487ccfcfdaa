"""Trains copies of the objects in a `Setup` for a few steps, in a plain loop of our own."""

import copy
import itertools
import sys
from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch import nn

from auditor import wording
from auditor.errors import AuditError
from auditor.guard import child
from auditor.inputs.import_training import TrainingOnImport, stopping_training
from auditor.inputs.models.rng import seeded
from auditor.inputs.setup import Setup
from auditor.inputs.user_code import REMEDY, import_object, would_import
from auditor.recording.conclusions import conclude
from auditor.recording.hooks.recorder import Recorder
from auditor.recording.hooks.shortened import STEPS, VALIDATION_BATCHES
from auditor.recording.items import private_copy
from auditor.recording.tensors import images_in, labels_in, mapped


def record_setup(given: Any, seed: int, allow: Collection[str] = ()) -> dict[str, Any]:
    """`given` is a `Setup`, a function that returns one, or the `module:name` of either."""
    if not (module := would_import(given, "--setup")):
        return _record(import_object(given, "--setup")[0], seed)
    job = f"{__name__}:{record_guarded.__name__}"
    answer = child.call(module, job, given, seed, sys.path, allow=allow)
    if answer.refused and (answer.problem or getattr(answer.value["loop"], "crash", "")):
        raise AuditError(answer.refusal(module))
    if answer.problem:
        raise AuditError(answer.problem)
    return dict(answer.value)


def record_guarded(_: child.Child, spec: str, seed: int, path: list[str]) -> dict[str, Any]:
    """A module that is imported for the audit runs behind the write guard, as a script does."""
    sys.path[:] = path
    try:
        with stopping_training():
            return _record(import_object(spec, "--setup", for_workers=True)[0], seed)
    except TrainingOnImport as stop:
        raise AuditError(f"{stop}, and {spec} imports it; {REMEDY}.") from None


def _record(setup: Any, seed: int) -> dict[str, Any]:
    with seeded(seed), torch.enable_grad():
        try:
            setup = setup() if callable(setup) else setup
        except Exception as error:
            raise AuditError(
                f"The function of --setup fails ({wording.first_line(error)}); give one without "
                "arguments that returns an auditor.Setup."
            ) from error
        if not isinstance(setup, Setup):
            raise AuditError(
                f"--setup gives a {type(setup).__name__}; it must give an auditor.Setup."
            )
        try:
            # Copied together, so that the optimizer's copy holds the parameters of the model's.
            model, optimizer, loss = copy.deepcopy((setup.model, setup.optimizer, setup.loss))
        except Exception as error:
            raise AuditError(
                f"The model cannot be copied ({wording.first_line(error)}); use `auditor.watch()`."
            ) from None
        train, val = _private(setup.train_loader), _private(setup.val_loader)
        crash = ""
        with Recorder() as recorder:
            try:
                _run(setup, model, loss or nn.CrossEntropyLoss(), optimizer, train, val)
            except Exception as error:
                crash = f"{type(error).__name__}: {wording.first_line(error)}"
    if crash and recorder.start is None and not recorder.hooks.failure:
        raise AuditError(
            f"A training step fails ({crash}); give the Setup a `step` function that takes the "
            "model and a batch, and returns the loss."
        )
    return conclude(recorder, crash, is_users=False)


def _private(loader: Any) -> Any:
    """The same data, without the user's generators and persistent workers."""
    if not isinstance(loader, torch.utils.data.DataLoader):
        return loader
    own, dataset = copy.copy(loader), private_copy(loader.dataset, keeps_cache=True)
    parts = {name: getattr(loader, name) for name in ("sampler", "batch_sampler", "generator")}
    vars(own).update(
        copy.deepcopy(parts, {id(loader.dataset): dataset}),
        dataset=dataset,
        _iterator=None,
        persistent_workers=False,
    )
    return own


def _run(setup: Setup, model: nn.Module, loss: Any, optimizer: Any, train: Any, val: Any) -> None:
    device = next(model.parameters()).device

    def step(batch: Any) -> torch.Tensor:
        batch = mapped(batch, lambda tensor: tensor.to(device))
        if setup.step:
            return setup.step(model, batch)
        output = model(images_in(batch))
        target = labels_in(batch) if isinstance(batch, Mapping) or len(batch) != 2 else batch[1]
        return loss(getattr(output, "logits", output), target)

    # A backbone that the user keeps in eval mode inside a training model stays so.
    if not model.training:
        model.train()
    for batch in itertools.islice(train, 2 * STEPS):
        model.zero_grad()
        step(batch).backward()
        if optimizer:
            optimizer.step()
    model.eval()
    with torch.no_grad():
        for batch in itertools.islice(val or (), VALIDATION_BATCHES):
            step(batch)
