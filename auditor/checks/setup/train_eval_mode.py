from auditor.errors import Unavailable
from auditor.evidence.observed import Loop
from auditor.results import Finding, Outcome, Status


def check(loop: Loop) -> Outcome:
    """Is each phase in the right mode?

    Why it matters: in train mode, validation drops units at random and leaks its statistics into
    BatchNorm. In eval mode, training loses dropout and stops BatchNorm from adapting.

    How it is measured: the mode of the dropout and BatchNorm layers in each forward pass.
    Validation in train mode fails, as does training that stays in eval mode after validation.
    Training that is never in train mode warns, or with a frozen backbone is a note.

    When it is wrong: Monte Carlo dropout validates in train mode on purpose.

    How to fix it: call `model.train()` at the top of each epoch, and `model.eval()` to validate.
    """
    modes, findings = loop.modes, []
    if not loop.is_users:
        raise Unavailable("A Setup has no loop of yours; use `audit script` or `auditor.watch()`.")
    if not modes.trained:
        return Outcome("The model has no dropout or BatchNorm, so its mode changes nothing.")
    if modes.validated_in_train_mode:
        message = (
            f"Validation{loop.at('validation')} runs in train mode, so its score is noisy "
            "and changes the model."
        )
        code = "model.eval()\nwith torch.no_grad():\n    ..."
        findings.append(
            Finding(Status.FAILED, "no-eval", message, "Switch before you validate.", code)
        )
    fix, code = "Switch at the top of each epoch.", "for epoch in range(epochs):\n    model.train()"
    if 0 < modes.trained_in_eval_mode < modes.trained:
        message = (
            f"After validation, training{loop.at('forward')} goes on in eval mode, without "
            "dropout and with BatchNorm fixed."
        )
        findings.append(Finding(Status.FAILED, "no-return", message, fix, code))
    elif modes.trained_in_eval_mode:
        message = (
            f"Training{loop.at('forward')} runs in eval mode from the start, without "
            "dropout and "
            "with BatchNorm fixed."
        )
        status = Status.NOTED if loop.weights.frozen_share > 0.9 else Status.WARNED
        findings.append(Finding(status, "never-train", message, fix, code))
    summary = f"Saw {modes.trained} training and {modes.validated} validation passes."
    return Outcome(summary, {"validation_passes": modes.validated}, findings)
