import numpy as np

from auditor.errors import NotApplicable
from auditor.evidence.setup.loop import Loop, located
from auditor.results import Finding, Outcome, Status

CODE = """scaler.scale(loss).backward()
scaler.unscale_(optimizer)
torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
scaler.step(optimizer)
scaler.update()"""


def check(loop: Loop) -> Outcome:
    """Is mixed precision (autocast and GradScaler) used correctly?

    Why it matters: small float16 gradients round to zero, so a scaler multiplies the loss by about
    65,536. Whatever uses the gradients before they are divided again is off by that factor.

    How it is measured: from the order of the calls, as the script asks for them, so it holds on a
    CPU too. Clipping or stepping with scaled gradients fails. Float16 autocast without a scaler
    warns, and so do float16 weights under Adam, which fail once the loss is NaN.

    When it is wrong: you scale the loss, or the clipping threshold, by hand. Precision that the
    script turns on only when it finds a GPU is not seen without one.

    How to fix it: scale, go backward, unscale, clip, then call the scaler's `step` and `update`.
    """
    seen, findings = loop.habits.precision, []
    loop.need_own_loop()
    if not (seen.half or seen.scaled or seen.half_weights):
        raise NotApplicable("The training does not use float16.")
    if seen.stepped_scaled:
        message = (
            f"The optimizer steps{located(seen.stepped_scaled)} past the scaler, on gradients "
            "that are about 65,536 times too large and may be infinite."
        )
        findings.append(
            Finding(Status.FAILED, "bypassed", message, "Step through the scaler.", CODE)
        )
    elif seen.clipped_scaled:
        message = (
            f"Gradients are clipped{located(seen.clipped_scaled)} while they are still scaled, so "
            "after unscaling they are about 65,536 times too small."
        )
        findings.append(
            Finding(Status.FAILED, "clipped-scaled", message, "Unscale before clipping.", CODE)
        )
    if loop.overflows:
        message = (
            "The weights are float16, in which the epsilon of "
            f"{loop.updates.optimizer}{loop.at('optimizer')} rounds to zero, so its updates "
            "become NaN."
        )
        findings.append(
            Finding(
                Status.WARNED if np.isfinite(loop.updates.losses).all() else Status.FAILED,
                "half-weights",
                message,
                "Keep the weights in float32, and use autocast.",
            )
        )
    elif seen.half and not seen.scaled:
        message = (
            f"Training runs in float16{located(seen.half)} without a GradScaler, so small "
            "gradients round to zero."
        )
        code = f'scaler = torch.amp.GradScaler("cuda")  # Once, before the loop.\n{CODE}'
        findings.append(
            Finding(Status.WARNED, "no-scaler", message, "Use a scaler, or bfloat16.", code)
        )
    return Outcome(
        findings[0].message if findings else "The scaler is used in the right order.",
        findings=findings,
    )
