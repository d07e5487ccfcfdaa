from auditor import wording
from auditor.errors import Unavailable
from auditor.evidence.setup.loop import Loop, located
from auditor.results import Finding, Outcome, Status

SOFTMAX_TWICE = (
    "It expects logits and applies softmax itself, so the loss can never get low and the "
    "gradients are weak."
)
NOT_LOG_PROBABILITIES = (
    "It expects log-probabilities, so the result is not cross-entropy and can go negative."
)
SIGMOID_TWICE = (
    "It expects logits and applies a sigmoid itself, so it never sees a probability under 0.5."
)
CROSS_ENTROPY = "loss = torch.nn.functional.cross_entropy(logits, labels)  # No softmax before it."
BINARY = (
    "loss = torch.nn.functional.binary_cross_entropy_with_logits(logits, labels)  # No sigmoid."
)
MISTAKES = {
    ("cross_entropy", "probabilities"): (SOFTMAX_TWICE, CROSS_ENTROPY),
    ("cross_entropy", "sigmoids"): (SOFTMAX_TWICE, CROSS_ENTROPY),
    ("nll_loss", "logits"): (NOT_LOG_PROBABILITIES, CROSS_ENTROPY),
    ("nll_loss", "probabilities"): (NOT_LOG_PROBABILITIES, CROSS_ENTROPY),
    ("nll_loss", "sigmoids"): (NOT_LOG_PROBABILITIES, CROSS_ENTROPY),
    ("binary_cross_entropy_with_logits", "sigmoids"): (SIGMOID_TWICE, BINARY),
    ("binary_cross_entropy_with_logits", "probabilities"): (SIGMOID_TWICE, BINARY),
}


def check(loop: Loop) -> Outcome:
    """Does the loss function get the input that it expects, such as logits?

    Why it matters: with softmax applied twice, or raw logits passed to NLLLoss, the model still
    learns a little, so the bug looks like a hard dataset.

    How it is measured: from the values that reach torch's classification losses: rows that sum to
    one are probabilities, wherever the softmax was applied. LogSoftmax before cross-entropy changes
    nothing, and passes. An `ignore_index` that is one of the classes warns.

    When it is wrong: a loss term that you wrote by hand, beside one of torch's losses, is not seen.

    How to fix it: let the model return raw logits, and use cross-entropy.
    """
    if not loop.losses:
        raise Unavailable("None of torch's classification losses was called.")
    findings = []
    for call in {(call.function, call.gets): call for call in loop.losses}.values():
        if mistake := MISTAKES.get((call.function, call.gets)):
            effect, code = mistake
            message = f"`{call.function}`{located(call.where)} gets {call.gets}. {effect}"
            fix = "Pass the model's raw logits to a loss that expects them."
            findings.append(Finding(Status.FAILED, call.function, message, fix, code))
    first = loop.losses[0]
    if first.ignored is not None and 0 <= first.ignored < first.outputs:
        message = (
            f"The loss{located(first.where)} has `ignore_index={first.ignored}`, so the model "
            "never learns that class."
        )
        findings.append(Finding(Status.WARNED, "ignored-class", message, "Remove `ignore_index`."))
    pairs = dict.fromkeys(f"{call.function} gets {call.gets}" for call in loop.losses)
    return Outcome(f"{wording.listing(pairs)}.", findings=findings)
