from auditor.checks.setup._shared import FROZEN_SHARE
from auditor.errors import NotApplicable, Unavailable
from auditor.evidence.setup.loop import Loop, located
from auditor.results import Finding, Outcome, Status


def check(loop: Loop) -> Outcome:
    """Is the model in train mode for training, and in eval mode for validation?

    Why it matters: validation in train mode applies dropout, and leaks validation statistics into
    BatchNorm. Training in eval mode has no dropout, and BatchNorm cannot adapt.

    How it is measured: from the mode of the dropout and BatchNorm layers in each forward pass. It
    fails if validation runs in train mode, if the model is random even in eval mode, or if training
    stays in eval mode after validation. Training that starts in eval mode warns, or is a note if
    the backbone is frozen. It passes only once training has been seen to resume after validation,
    or to end in one.

    When it is wrong: Monte Carlo dropout validates in train mode on purpose.

    How to fix it: call `model.train()` at the start of each epoch, and `model.eval()` before
    validation.
    """
    modes, findings = loop.modes, []
    loop.need_own_loop()
    if modes.random_in_eval:
        message = (
            f"The model{located(modes.random_at) or loop.at('model', 'forward')} gives random "
            "outputs even in eval mode, so its validation score is noisy and too low."
        )
        fix = "Apply its dropout or noise only when `self.training` is true."
        code = "x = torch.nn.functional.dropout(x, 0.5, training=self.training)"
        return Outcome(message, findings=[Finding(Status.FAILED, "random", message, fix, code)])
    if modes.matter is None:
        raise Unavailable("A copy of the model could not be run, to see whether its mode matters.")
    if not modes.matter:
        raise NotApplicable("The model has no dropout or BatchNorm, so its mode changes nothing.")
    if any(modes.validation):
        message = (
            f"Validation{loop.at('validation')} runs in train mode, so its score is noisy, and "
            "any BatchNorm layer learns from the validation images."
        )
        code = "model.eval()\nwith torch.no_grad():\n    logits = model(images)"
        fix = "Call `model.eval()` before validation."
        findings.append(Finding(Status.FAILED, "no-eval", message, fix, code))
    fix = "Call `model.train()` at the start of each epoch."
    code = "for epoch in range(epochs):\n    model.train()"
    if modes.training != sorted(modes.training):  # Eval mode came after train mode.
        message = (
            f"After validation, training{loop.at('forward')} continues in eval mode, without "
            "dropout and with BatchNorm's statistics frozen."
        )
        findings.append(Finding(Status.FAILED, "no-return", message, fix, code))
    elif not all(modes.training):
        message = (
            f"Training{loop.at('forward')} runs in eval mode from the start, without dropout and "
            "with BatchNorm's statistics frozen."
        )
        status = Status.NOTED if loop.weights.frozen_share > FROZEN_SHARE else Status.WARNED
        findings.append(Finding(status, "never-train", message, fix, code))
    is_whole = modes.came_back or modes.ends_in_validation
    if not findings and not is_whole:
        raise Unavailable("Training was not seen to resume after a validation.")
    summary = (
        f"The mode was checked in {len(modes.training)} training and {len(modes.validation)} "
        "validation forward passes."
    )
    unchecked = "" if is_whole else "the mode after validation"
    metrics = {"validation_passes": len(modes.validation)}
    return Outcome(summary, metrics, findings, unchecked=unchecked)
