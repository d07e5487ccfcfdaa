from auditor import wording
from auditor.checks.setup._shared import STEP_CODE
from auditor.errors import Unavailable
from auditor.evidence.setup.loop import Loop, located
from auditor.results import Finding, Outcome, Status

REBUILD = "optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)  # After the last change."
DISCARDED_SHARE = 1 / 16  # Of backward passes. If fewer are cleared unused, they may accumulate.
BACKBONE_SHARE = 0.5  # If more of the layers are left out, that is taken to be on purpose.


def check(loop: Loop) -> Outcome:
    """Does the optimizer update every trainable parameter?

    Why it matters: a head that is replaced after the optimizer was created stays random, while the
    loss still falls a little.

    How it is measured: the layers that get gradients are compared with those in the optimizer. It
    fails if the head is left out or frozen, if no step is taken, or if the gradients are cleared
    before each step. It warns if the optimizer is rebuilt in each epoch, or steps only once in
    each. Other layers that are left out warn, unless only the head is trained, which is a note.

    When it is wrong: layers that you leave out of the optimizer on purpose get a warning.

    How to fix it: create the optimizer after the last change to the model, and call
    `optimizer.step()`.
    """
    updates, train = loop.updates, loop.phases.get("train")
    if not updates.optimizer and (not loop.is_users or updates.backward_passes):
        raise Unavailable("No torch optimizer was seen.")

    def outcome(status: Status, kind: str, message: str, fix: str, code: str) -> Outcome:
        finding = Finding(status, kind, message, fix, code)
        return Outcome(message, {"uncovered": len(updates.uncovered)}, [finding])

    if not updates.head_trainable:
        message = "The head is frozen, so the model cannot learn your classes."
        fix = "Unfreeze the head, or freeze the backbone before you add the head."
        return outcome(Status.FAILED, "frozen-head", message, fix, "head.requires_grad_(True)")
    if not updates.steps:
        if loop.crash:
            raise Unavailable("The code stopped before its first optimizer step.")
        if train and train.cut and updates.discarded < DISCARDED_SHARE * updates.backward_passes:
            raise Unavailable(
                "No optimizer step came in the shortened epochs, perhaps because of gradient "
                "accumulation."
            )
        passes = wording.count(updates.backward_passes, "backward pass", "backward passes")
        message = (
            f"After {passes}{loop.at('backward', 'forward')}, `optimizer.step()` has not updated "
            "any weight, so the model does not learn."
        )
        fix = "Call `optimizer.step()` after each backward pass."
        return outcome(Status.FAILED, "no-step", message, fix, STEP_CODE)
    if updates.cleared_before_step:
        message = (
            f"The gradients are cleared before `optimizer.step()`{loop.at('step')} can use them, "
            "so the model does not learn."
        )
        fix = "Call `optimizer.zero_grad()` before the backward pass."
        return outcome(Status.FAILED, "cleared", message, fix, STEP_CODE)

    if updates.wasted_batches >= max(2, updates.steps):
        message = (
            "The gradients of most batches are cleared before "
            f"`optimizer.step()`{loop.at('step')}, so the model learns from only a few of them."
        )
        fix = "Step after each batch. To accumulate, clear the gradients only after a step."
        return outcome(Status.FAILED, "batches-lost", message, fix, STEP_CODE)
    if updates.outside_batches and train and (train.batches or 0) > 1:
        message = (
            f"`optimizer.step()`{loop.at('step')} comes after the loop over batches, so the model "
            "is updated once per epoch."
        )
        return outcome(Status.WARNED, "per-epoch", message, "Move it into that loop.", STEP_CODE)
    if updates.rebuilt == "optimizer":
        message = (
            f"The optimizer{located(updates.rebuilt_at)} is built anew in each epoch, which "
            "throws away its momentum and any change to its learning rate."
        )
        return outcome(
            Status.WARNED, "rebuilt", message, "Build it once, before the loop.", REBUILD
        )

    uncovered = updates.uncovered
    left_out = f"The optimizer{loop.at('optimizer')} was not given {wording.listing(uncovered, 3)}"
    if updates.orphans and len(uncovered) == len(updates.layers) > 1:
        message = (
            f"The optimizer{loop.at('optimizer')} holds the weights of another model than the one "
            "that runs, so nothing trains."
        )
        return outcome(Status.FAILED, "head", message, "Give it this model's parameters.", REBUILD)
    if not updates.head_covered:
        message = f"{left_out}, so the head never trains."
        if updates.orphans:
            message += (
                " It holds an earlier head, which was replaced after the optimizer was created."
            )
        fix = "Create the optimizer after the last change to the model."
        return outcome(Status.FAILED, "head", message, fix, REBUILD)
    if (uncovered and not updates.backbone_rate) or len(uncovered) > BACKBONE_SHARE * len(
        updates.layers
    ):
        message = f"{left_out}. Those layers never change, but their gradients are still computed."
        fix = "Freeze them, to train faster."
        return outcome(Status.NOTED, "wasted", message, fix, "backbone.requires_grad_(False)")
    if uncovered:
        message = f"{left_out}. Those layers get gradients but are never updated."
        fix = "Add them to the optimizer, or freeze them."
        return outcome(Status.WARNED, "layers", message, fix, REBUILD)
    summary = f"{updates.optimizer} updates every layer that gets a gradient."
    return Outcome(summary, {"uncovered": 0})
