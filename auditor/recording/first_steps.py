"""The trace of the first steps, with the experiments on a copy of the model."""

import numpy as np
from torch import Tensor

from auditor.evidence.setup.experiments import weight_layers
from auditor.evidence.setup.loop import Loop
from auditor.evidence.setup.pipeline import Pipeline
from auditor.evidence.setup.trace import BATCH, Gradients, Overfit, Trace
from auditor.recording.hooks.passes import Start
from auditor.recording.hooks.recorder import Recorder
from auditor.recording.phases import pictures
from auditor.recording.tensors import as_labels, labels_in
from auditor.recording.trials import Trials, attempt


def _labels(start: Start) -> list[Tensor]:
    """For each head: from the loss that was taken of it, or else from the batch."""
    first, unused, labels = start.first, list(start.first.taken), []
    for head in first.heads:
        taken = next((one for one in unused if one.values.shape == head.shape), None)
        if taken:
            unused = [one for one in unused if one is not taken]
            labels.append(as_labels(taken.target, head, taken.binary))
        elif not labels and first.feed and first.feed.labels and not first.taken:
            target = labels_in(first.feed.labels[0]).to(head.device)  # type: ignore[union-attr]
            is_binary = target.numel() == head.numel() and not bool(
                (target.float().reshape(head.shape).sum(1) - 1).abs().max() < 0.01
            )
            labels.append(as_labels(target, head, is_binary or head.shape[1] == 1))
        else:
            break
    return labels


def trace_of(
    recorder: Recorder, start: Start, trials: Trials | None, loop: Loop, pipeline: Pipeline
) -> Trace:
    labels, overfit = attempt(lambda: _labels(start)) or [], None
    first_losses = trials and labels and attempt(lambda: trials.first_losses(labels))
    is_sound = first_losses and np.isfinite(first_losses[0].loss)
    if (
        trials
        and is_sound
        and (run := attempt(lambda: trials.overfit(labels, loop.weights.trained)))
    ):
        named = (
            {index: name for name, index in loop.phases["train"].classes.items()}
            if "train" in loop.phases
            else {}
        )
        captions = [
            named.get(one, f"class {one}") if isinstance(one, int) else "several"
            for one in labels[0][:BATCH].tolist()
        ]
        overfit = Overfit([*pictures(start.images[:BATCH], pipeline)], captions, *run)

    ran = {id(p) for module in start.inspection.ran for p in module.parameters(recurse=False)}
    steps, initial = recorder.steps, weight_layers(start.copy or start.live)
    judged = [
        n
        for n, (name, layer) in enumerate(steps.layers.items())
        if name in initial and (id(layer) in ran or not ran)
    ]
    norms = np.array(steps.norms).reshape(len(steps.norms), len(steps.layers))[:, judged]
    if steps.scaler_factor != 1 and (finite := np.isfinite(norms).all(1)).any():
        norms = norms[finite]  # A scaler overflows on purpose, and skips those steps.
    head = recorder.head
    name = trials.head_name if trials else None
    spread = weight_layers(start.copy, frozen_too=True).get(name or "") if start.copy else None
    path = "".join(
        f"[{part}]" if part.isdecimal() else f".{part}" for part in (name or "head").split(".")
    )
    return Trace(
        model=loop.weights.origin or type(start.live).__name__,
        head=f"model{path}",
        stock_head=head is None
        or spread is None
        or loop.weights.head_trained
        or float(spread.detach().std()) <= max(0.1, 0.7 / len(spread) ** 0.5),
        first_losses=first_losses or [],
        gradients=Gradients([list(steps.layers)[n] for n in judged], norms, steps.count > 1),
        overfit=overfit,
        explained=_explained(loop),
        finite_inputs=bool(start.images.isfinite().all()),
    )


def _explained(loop: Loop) -> str:
    if loop.overflows:
        return "The weights are float16; see setup/mixed-precision."
    if loop.architecture.after_head:
        return f"The logits go through {loop.architecture.after_head}; see setup/architecture."
    return ""
