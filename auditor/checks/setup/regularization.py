from collections.abc import Iterator

from auditor import wording
from auditor.errors import Unavailable
from auditor.evidence.setup.loop import Loop, located
from auditor.results import Finding, Outcome, Status

WEIGHT_DECAY, DROPOUT = "weight decay", "dropout before the head"
CLIPPING, SCHEDULE = "gradient clipping", "a learning-rate schedule"
MOST_DROPOUT, MOST_SMOOTHING, MOST_DECAY, MOST_DECOUPLED_DECAY = 0.8, 0.4, 0.05, 1.0
LEAST_CLIP = 0.01
CODE = {
    WEIGHT_DECAY: "optimizer = torch.optim.AdamW(model.parameters(), lr, weight_decay=0.05)",
    DROPOUT: "head = torch.nn.Sequential(torch.nn.Dropout(0.2), head)",
    CLIPPING: "torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)",
    SCHEDULE: "scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, lr, total_steps=steps)",
}


def check(loop: Loop) -> Outcome:
    """Does training use weight decay, dropout, gradient clipping and a learning-rate schedule?

    Why it matters: each is cheap, and together they often add a point or two of accuracy on a small
    dataset.

    How it is measured: from the optimizer's settings, the layers that ran and the functions that
    were called. Dropout counts if it comes before the head. Their absence is a note. It warns of
    values that keep a model from learning: dropout from 0.8, label smoothing from 0.4, weight decay
    from 0.05 (from 1 where it is decoupled, as in AdamW), and clipping that is tiny or not between
    the backward pass and the step.

    When it is wrong: a model that underfits needs none of them.

    How to fix it: add them one at a time, and keep what helps.
    """
    updates = loop.updates
    if not updates.optimizer:
        raise Unavailable("No torch optimizer was seen.")
    if harmful := list(_harmful(loop)):
        return Outcome(harmful[0].message, findings=harmful)
    used = {WEIGHT_DECAY: updates.weight_decay, DROPOUT: loop.weights.dropout_before_head}
    if loop.is_users:
        used[CLIPPING] = updates.clipping
        used[SCHEDULE] = bool(updates.schedules) or len(set(updates.rates)) > 1
    absent = [name for name, is_used in used.items() if not is_used]
    if not absent:
        return Outcome(f"Training uses {wording.listing(used)}.", {"absent": 0})
    message = f"Training runs without {wording.listing(absent)}."
    code = "\n".join(CODE[name] for name in absent)
    finding = Finding(Status.NOTED, "absent", message, "Try them if the model overfits.", code)
    return Outcome(message, {"absent": len(absent)}, [finding])


def _harmful(loop: Loop) -> Iterator[Finding]:
    updates, (dropout, dropout_at) = loop.updates, loop.weights.dropout
    if updates.decay >= (MOST_DECOUPLED_DECAY if updates.decoupled else MOST_DECAY):
        message = (
            f"A weight decay of {updates.decay:g} in {updates.optimizer}{loop.at('optimizer')} "
            "pulls the weights to zero, so the model underfits."
        )
        yield Finding(Status.WARNED, "decay", message, "Use about 1e-4, or AdamW with 0.05.")
    if dropout >= MOST_DROPOUT:
        message = (
            f"Dropout{located(dropout_at)} drops {dropout:.0%} of its inputs; torch's `p` is the "
            "share that is dropped, and not kept."
        )
        yield Finding(Status.WARNED, "dropout", message, "Use 0.5 or less.")
    for call in loop.losses[:1]:
        if call.smoothing >= MOST_SMOOTHING:
            message = (
                f"Label smoothing of {call.smoothing:g}{located(call.where)} spreads that share "
                "of each label over all classes."
            )
            yield Finding(Status.WARNED, "smoothing", message, "Use about 0.1.")
    if not updates.clipped_in_time and updates.steps:
        message = (
            f"Gradients are clipped{loop.at('clip')} before the backward pass or after the step, "
            "where it has no effect."
        )
        yield Finding(
            Status.WARNED,
            "clip-order",
            message,
            "Clip between the two.",
            f"loss.backward()\n{CODE[CLIPPING]}\noptimizer.step()",
        )
    elif (
        updates.clip_limit is not None and updates.clip_limit < LEAST_CLIP and not updates.adaptive
    ):
        message = (
            f"Gradients are clipped to {updates.clip_limit:g}{loop.at('clip')}, so "
            f"{updates.optimizer} barely moves the weights."
        )
        yield Finding(Status.WARNED, "clip-size", message, "Clip to about 1.", CODE[CLIPPING])
