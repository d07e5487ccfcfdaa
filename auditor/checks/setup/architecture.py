from auditor import wording
from auditor.evidence.setup.loop import Loop
from auditor.results import Finding, Outcome, Status


def check(loop: Loop) -> Outcome:
    """Are the model's layers connected so that each of them can do its work?

    Why it matters: two linear layers with no activation between them can learn no more than one.
    A ReLU or dropout on the logits throws class scores away. A layer in a plain list never trains.

    How it is measured: from the autograd graph of the first forward pass, for the layers that your
    own code creates. It fails if a layer that ran is in neither the model nor an optimizer. It
    warns of two linear layers or two plain convolutions with no activation between them, and of an
    activation or dropout after the last linear layer. A layer that never runs is a note.

    When it is wrong: a low-rank bottleneck is two linear layers on purpose.

    How to fix it: put an activation after each hidden layer, and nothing after the last one.
    """
    found, findings = loop.architecture, []
    if found.unregistered:
        message = (
            f"The forward pass calls {wording.listing(dict.fromkeys(found.unregistered), 2)}, "
            "which is not among the model's modules, so it is never trained or saved."
        )
        fix = "Create each layer in `__init__`, and keep lists of layers in a ModuleList."
        code = "self.layers = torch.nn.ModuleList(layers)"
        findings.append(Finding(Status.FAILED, "unregistered", message, fix, code))
    if pairs := found.linear_pairs:
        more = f" The same goes for {wording.count(len(pairs) - 1, 'more pair')}." * (
            len(pairs) > 1
        )
        message = (
            f"There is no activation between {pairs[0]}, so they learn little more than one layer "
            f"would.{more}"
        )
        code = "x = torch.relu(x)"
        findings.append(
            Finding(Status.WARNED, "no-activation", message, "Put one between them.", code)
        )
    if step := found.after_head:
        message = (
            f"The output of the last layer{loop.at('head')} goes through {step}, which distorts "
            "the class scores that the loss gets."
        )
        fix = "Return the last layer's output as it is."
        findings.append(Finding(Status.WARNED, "after-head", message, fix))
    if found.unused:
        message = f"The forward pass never calls {wording.listing(found.unused, 3)}."
        findings.append(
            Finding(Status.NOTED, "unused", message, "Call it in `forward`, or remove it.")
        )
    return Outcome("The layers that your code creates are properly connected.", findings=findings)
