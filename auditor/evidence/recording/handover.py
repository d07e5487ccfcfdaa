"""Trains copies of the objects in a `Setup` for a few steps, in a plain loop of our own."""

import copy
import itertools
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from auditor import words
from auditor.errors import AuditError
from auditor.evidence.recording.conclusions import conclude
from auditor.evidence.recording.recorder import Recorder
from auditor.evidence.recording.shortened import STEPS, VALIDATION_BATCHES
from auditor.evidence.recording.tensors import images_in, labels_in, mapped
from auditor.inputs.setup import Setup
from auditor.inputs.torch_state import seeded
from auditor.inputs.user_code import load_object


def record_setup(given: Any, seed: int) -> dict[str, Any]:
    """`given` is a `Setup`, a function that returns one, or the `module:name` of either."""
    with seeded(seed), torch.enable_grad():
        setup = load_object(given, "--setup")
        setup = setup() if callable(setup) else setup
        if not isinstance(setup, Setup):
            raise AuditError(
                f"--setup gives a {type(setup).__name__}; it must give an auditor.Setup."
            )
        try:
            # Copied together, so that the optimizer's copy holds the parameters of the model's.
            model, optimizer, loss = copy.deepcopy((setup.model, setup.optimizer, setup.loss))
        except Exception as error:
            raise AuditError(
                f"The model cannot be copied ({words.first_line(error)}); use `auditor.watch()`."
            ) from None
        train, val = _private(setup.train_loader), _private(setup.val_loader)
        crash = ""
        with Recorder() as recorder:
            try:
                _run(setup, model, loss or nn.CrossEntropyLoss(), optimizer, train, val)
            except Exception as error:
                crash = f"{type(error).__name__}: {words.first_line(error)}"
    if crash and recorder.start is None:
        raise AuditError(
            f"A training step fails ({crash}); give the Setup a `step` function that takes the "
            "model and a batch, and returns the loss."
        )
    return conclude(recorder, crash, is_users=False)


def _private(loader: Any) -> Any:
    """The same data, without the user's generators and persistent workers."""
    if not isinstance(loader, torch.utils.data.DataLoader):
        return loader
    own, dataset = copy.copy(loader), loader.dataset
    parts = {name: getattr(loader, name) for name in ("sampler", "batch_sampler", "generator")}
    vars(own).update(
        copy.deepcopy(parts, {id(dataset): dataset}), _iterator=None, persistent_workers=False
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
