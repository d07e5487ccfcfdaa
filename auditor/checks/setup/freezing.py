from auditor.checks.setup._shared import FROZEN_SHARE, HIGH_RATIO
from auditor.errors import NotApplicable, Unavailable
from auditor.evidence.setup.loop import Loop
from auditor.results import Finding, Outcome, Status

WARMED_UP = 10
TWO_STAGES = """model.requires_grad_(False)
head.requires_grad_(True)  # Train this for an epoch or two, then:
model.requires_grad_(True)  # Continue at a tenth of the learning rate."""


def check(loop: Loop, *, adaptive_rate: float = 1e-3, sgd_rate: float = 0.05) -> Outcome:
    """Is the pretrained backbone fine-tuned too fast at the start, or never unfrozen?

    Why it matters: the first gradients from a randomly initialized head are noise. At a high
    learning rate they destroy the pretrained features (catastrophic forgetting) before the head has
    learned anything.

    How it is measured: from the backbone's learning rate at the first step, so that warm-up counts.
    With a new head, it warns from `adaptive_rate` for Adam and other adaptive optimizers, and from
    `sgd_rate` for SGD. After a warm-up, it warns from ten times those. A lower rate is a note,
    as is a backbone that stays frozen, or whose BatchNorm statistics move while it is.

    When it is wrong: the note on a frozen backbone covers only the epochs that were recorded, and
    your code may unfreeze it later.

    How to fix it: train the head first, then unfreeze the backbone at a lower learning rate.
    """
    weights, updates = loop.weights, loop.updates
    if not weights.trained:
        raise NotApplicable("A model that starts from random weights has nothing to freeze.")
    if not updates.steps:
        raise Unavailable("No optimizer step was seen.")
    if updates.typical_ratio > HIGH_RATIO and weights.frozen_share < FROZEN_SHARE:
        raise NotApplicable("The learning rate is far too high anyway; see setup/learning-rate.")
    rate = updates.backbone_rate
    metrics = {"frozen_share": weights.frozen_share, "backbone_rate": rate}
    if weights.ever_unfrozen or weights.head_trained:
        return Outcome("The head is trained before the backbone is fine-tuned.", metrics)
    if weights.frozen_share > FROZEN_SHARE or (not rate and updates.uncovered):
        message = "The backbone stays frozen in the recorded epochs, which is safe and fast."
        fix = "Unfreezing it at a low learning rate often adds a few points of accuracy."
        notes = [Finding(Status.NOTED, "frozen", message, fix, TWO_STAGES)]
        return Outcome(message, metrics, notes + [_moving_statistics()] * weights.statistics_moved)

    limit = adaptive_rate if updates.adaptive else sgd_rate
    if rate >= limit:
        status, effect = Status.WARNED, "That is high enough to damage the pretrained features."
    elif (
        peak := updates.peak_rate * (min(1, rate / updates.rates[0]) if updates.rates[0] else 1)
    ) >= WARMED_UP * limit:
        status = Status.WARNED
        effect = (
            f"It rises to {peak:.2g}, which damages the pretrained features even after a warm-up."
        )
    elif updates.peak_rate < limit:
        status, effect = Status.NOTED, "That is low enough to be safe."
    else:
        status, effect = Status.NOTED, f"The highest learning rate is {updates.peak_rate:.2g}."
    message = (
        "The backbone is fine-tuned from the first step, while the head is still random, at a "
        f"learning rate of {rate:.2g}{loop.at('optimizer')}. {effect}"
    )
    fix = "Train the head first, then unfreeze the backbone at a lower learning rate."
    return Outcome(message, metrics, [Finding(status, "unfrozen", message, fix, TWO_STAGES)])


def _moving_statistics() -> Finding:
    message = (
        "The frozen backbone's BatchNorm layers run in train mode, so their statistics still "
        "change, and with them its features."
    )
    code = (
        "for module in model.modules():  # After each model.train().\n"
        "    if isinstance(module, torch.nn.BatchNorm2d):\n"
        "        module.eval()"
    )
    return Finding(
        Status.NOTED, "batch-norm", message, "To keep it truly fixed, put them in eval mode.", code
    )
