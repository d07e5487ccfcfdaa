from auditor import words
from auditor.errors import Unavailable
from auditor.evidence.observed import Loop, located
from auditor.results import Finding, Outcome, Status

STOCK_WIDTHS = (1000, 21841, 21843)


def check(loop: Loop) -> Outcome:
    """Do the model's outputs match the classes?

    Why it matters: a head that kept its 1,000 ImageNet outputs still trains, so nothing complains,
    but it starts from a high loss and can answer with classes that do not exist.

    How it is measured: each head's width against the dataset's own list of classes, or without one
    against the labels that the loss got. Too few outputs fail, and so do too many where the classes
    are known or the head is plainly the stock one.

    When it is wrong: outputs that you keep for classes to come.

    How to fix it: build the model with `num_classes` equal to the number of classes.
    """
    if not loop.output_widths:
        raise Unavailable("The model's output holds no tensor of scores.")
    train, findings = loop.phases.get("train"), []
    stated = (
        train.class_count if train and max(len(loop.losses), len(loop.output_widths)) == 1 else None
    )
    seen = int(train.labels.max()) if train and len(train.labels) else -1
    heads = [
        (c.outputs, c.highest_label, c.where)
        for c in loop.losses
        if not c.function.startswith("binary")
    ]
    for outputs, highest, where in heads if loop.losses else [(loop.output_widths[0], seen, "")]:
        is_stock = (
            outputs in STOCK_WIDTHS
            and 0 <= highest < outputs / 10
            and not (train and train.sequential)
        )
        if outputs > 1 and (highest >= outputs or (outputs > stated if stated else is_stock)):
            classes = max(stated or 0, highest + 1)
            message = (
                f"The head has {words.count(outputs, 'output')}{located(where)}, but the data has "
                f"{'' if stated else 'labels for '}{words.count(classes, 'class', 'classes')}."
            )
            code = (
                f"model = timm.create_model(name, pretrained=True, num_classes={classes})\n"
                f"# torchvision: model.fc = torch.nn.Linear(model.fc.in_features, {classes})"
            )
            findings.append(
                Finding(Status.FAILED, "width", message, "Give it one output per class.", code)
            )
    summary = f"The model has {words.listing(loop.output_widths)} outputs" + (
        f" for {stated} classes." if stated else "."
    )
    return Outcome(summary, {"outputs": sum(loop.output_widths)}, findings)
