from auditor.checks.setup._shared import FROZEN_SHARE
from auditor.evidence.setup.loop import Loop, located
from auditor.results import Finding, Outcome, Status

# The share of the model's tensors that a load must fill. Over pretrained weights, a partial load
# may be on purpose.
MIN_LOADED, MIN_LOADED_IF_PRETRAINED = 0.5, 0.1

RENAME_KEYS = """state = {key.removeprefix("module."): value for key, value in state.items()}
model.load_state_dict(state)"""
LOAD_PRETRAINED = (
    'import timm\n\n# torchvision: weights="DEFAULT"\n'
    "model = timm.create_model(name, pretrained=True, num_classes=num_classes)"
)


def check(loop: Loop, symmetric: bool) -> Outcome:
    """Were pretrained weights really loaded?

    Why it matters: on a small dataset a randomly initialized backbone scores tens of points less,
    and no error tells you that it is random.

    How it is measured: from the weights before the first update: trained weight matrices have a few
    dominant directions, and random ones do not. It fails if a `strict=False` load fills under half
    of the model, or if a random backbone is frozen. A library's architecture with random weights
    warns. Your own architecture is assumed to be trained from scratch on purpose.

    When it is wrong: you may be training a library's architecture from scratch on purpose.

    How to fix it: pass `pretrained=True` or `weights=...`, and load checkpoints with `strict=True`.
    """
    weights, findings = loop.weights, []
    min_loaded = MIN_LOADED_IF_PRETRAINED if weights.trained else MIN_LOADED
    failed_loads = [load for load in loop.loads if load.loaded < min_loaded * load.wanted]
    starts_frozen = weights.frozen_share > FROZEN_SHARE
    if failed_loads and (failed_loads[-1].example or not weights.trained):
        load = failed_loads[-1]
        message = (
            f"`load_state_dict(..., strict=False)`{located(load.where)} loaded only {load.loaded} "
            f"of the model's {load.wanted} tensors, and silently skipped the rest."
        )
        if load.example:
            message += f" The checkpoint's keys look like {load.example!r}."
        fix = "Rename the keys to match the model's, and load with `strict=True`."
        findings.append(Finding(Status.FAILED, "loaded-nothing", message, fix, RENAME_KEYS))
    elif not weights.trained and not symmetric and (weights.stock or starts_frozen):
        if starts_frozen and not weights.ever_unfrozen:
            status, detail = Status.FAILED, "and its backbone is frozen, so they stay random"
        elif weights.stock:
            status, detail = Status.WARNED, "although its library has pretrained ones"
        else:
            status, detail = Status.WARNED, "yet its backbone is frozen at first, as if pretrained"
        message = (
            f"The model{loop.at('model', 'head', 'forward')} starts from random weights, {detail}."
        )
        fix = "Start from pretrained weights."
        findings.append(Finding(status, "random", message, fix, LOAD_PRETRAINED))
    origin = f" ({weights.origin})" if weights.origin else ""
    summary = f"The model starts from pretrained weights{origin}."
    if not weights.trained:
        summary = "The model starts from random weights."
    return Outcome(summary, {"pretrained": int(weights.trained)}, findings)
