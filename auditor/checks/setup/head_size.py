from auditor import wording
from auditor.errors import Unavailable
from auditor.evidence.setup.loop import Loop, LossCall, located
from auditor.results import Finding, Outcome, Status

IMAGENET_WIDTHS = (1000, 21841, 21843)
IMAGENET_USED_SHARE = 0.1  # If the labels use less of such a head, it was never replaced.
P_VALUE = 1e-6  # That the labels would miss the last outputs by chance.


def check(loop: Loop) -> Outcome:
    """Does the model have one output per class?

    Why it matters: a head that kept its 1,000 ImageNet outputs still trains without an error, but
    it starts from a high loss and can predict classes that do not exist.

    How it is measured: the number of outputs of each head is compared with the dataset's list of
    classes or, if it has none, with the labels that were seen. Too few outputs fail. Too many fail
    if the classes are known, or if the head is clearly the original ImageNet one. Otherwise it
    warns if a large enough sample of labels never uses the last outputs.

    When it is wrong: you may keep spare outputs for classes that you will add later.

    How to fix it: build the model with `num_classes` equal to the number of classes.
    """
    if not loop.output_widths:
        raise Unavailable("No tensor of logits was found in the model's output.")
    train, findings, unchecked = loop.phases.get("train"), [], ""
    # Mixup calls the loss twice on one head, so heads are told apart by their widths.
    calls = [call for call in loop.losses if call.outputs in loop.output_widths] or loop.losses
    one_head = len({call.outputs for call in calls} or set(loop.output_widths)) == 1
    stated = train.class_count if train and one_head else None
    labels = [*train.labels, *train.sampled_labels] if train and one_head else []
    unlabelled = LossCall("", "", loop.output_widths[0], -1, 0, "")
    # A binary loss needs a label for each output, so it raises on a mismatch by itself.
    heads = {c.outputs: c for c in calls or [unlabelled] if not c.function.startswith("binary")}
    for outputs, call in heads.items():
        highest = max(own.highest_label for own in calls or [call] if own.outputs == outputs)
        if highest < 0 or max(labels, default=outputs) < outputs:  # The loop may renumber them.
            highest = int(max([highest, *labels]))
        representative = not train or train.shuffles or bool(labels and train.sampled_labels)
        seen = max(call.labels_seen, len(labels)) if representative and highest >= 0 else 0
        is_stock = (
            outputs in IMAGENET_WIDTHS and seen > 0 and highest < IMAGENET_USED_SHARE * outputs
        )
        if outputs > 1 and (highest >= outputs or (outputs > stated if stated else is_stock)):
            status = Status.FAILED
        elif outputs in (stated, highest + 1) or (outputs == 1 and (stated or highest + 1) == 2):
            continue
        elif highest < outputs - 1 and ((highest + 1) / outputs) ** seen < P_VALUE:
            status = Status.WARNED
        else:
            unchecked = "head size"
            continue
        count = highest + 1 if status is Status.WARNED else max(stated or 0, highest + 1)
        classes = wording.count(count, "class", "classes")
        fact = f"the data has {classes}" if count == stated else f"the labels span {classes}"
        message = (
            "The head has "
            f"{wording.count(outputs, 'output')}{loop.at('head') or located(call.where)}, but "
            f"{fact}."
        )
        code = (
            "import timm\n\n"
            f"model = timm.create_model(name, pretrained=True, num_classes={count})\n"
            f"# torchvision: model.fc = torch.nn.Linear(model.fc.in_features, {count})"
        )
        fix = "Give the head one output per class."
        findings.append(Finding(status, "width", message, fix, code))
    summary = f"The model has {wording.listing(loop.output_widths)} outputs"
    if unchecked and not findings:
        raise Unavailable(
            f"{summary}, and the labels that were seen do not show how many it needs."
        )
    summary += f" for {stated} classes." if stated else "."
    return Outcome(summary, {"outputs": sum(loop.output_widths)}, findings, unchecked=unchecked)
