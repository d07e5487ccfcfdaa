"""Builds the user's trained model, with every weight in place or not at all."""

import copy
import inspect
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import timm
import torch
import torchvision
from torch import nn

from auditor import wording
from auditor.errors import AuditError
from auditor.inputs.models.checkpoints import Checkpoint
from auditor.inputs.models.pretrained import Weights
from auditor.inputs.models.rng import seeded
from auditor.inputs.models.transformers_weights import TransformersWeights

State = dict[str, torch.Tensor]
NOT_THE_MODEL = re.compile(r"loss|criterion|metric|n_averaged")
# torchvision switches it on with the pretrained weights, and no state dict records that.
WITH_TRANSFORM_INPUT = ("inception_v3", "googlenet")
HEAD = re.compile(r"(^|\.)(fc|head|last_linear|\w*classifier).*\.weight$")
SIDE_HEAD = re.compile(r"(^|\.)(AuxLogits|aux[12])\.")


def build_trained(made: Any, backbone: "Weights | str", checkpoint: Checkpoint | None) -> nn.Module:
    """A copy of our own, in evaluation mode. `made` is what `--model` gives, if anything."""
    with seeded(0):
        name = backbone if isinstance(backbone, str) else backbone.architecture
        if made is not None:
            model = _from_user(made)
            model = _load([model], checkpoint, type(model).__name__) if checkpoint else model
        elif checkpoint and checkpoint.module:
            model = checkpoint.module
        elif checkpoint and isinstance(backbone, TransformersWeights):
            model = _load([backbone.classifier(_outputs(checkpoint.state))], checkpoint, name)
        else:
            assert checkpoint
            model = _from_libraries(name, checkpoint)
    return model.float().eval().requires_grad_(False)


def is_prediction_function(made: Any) -> bool:
    """As against a model, or something that builds one without arguments."""
    if not callable(made) or isinstance(made, nn.Module | type):
        return False
    try:
        inspect.signature(made).bind()
    except (TypeError, ValueError):
        return True
    return False


def fits(name: str, checkpoint: Checkpoint) -> bool:
    """Tried without memory for the weights, except where a library computes with tensors."""
    try:
        with (
            seeded(0),
            warnings.catch_warnings(action="ignore"),
            torch.device("cpu" if "regnet" in name else "meta"),
        ):
            _from_libraries(name, checkpoint)
    except (AuditError, RuntimeError, TypeError, AssertionError):
        return False
    return True


def _from_libraries(name: str, checkpoint: Checkpoint) -> nn.Module:
    if name in WITH_TRANSFORM_INPUT:  # Their side heads serve only in training.
        state = {k: v for k, v in checkpoint.state.items() if not SIDE_HEAD.search(k)}
        checkpoint = replace(checkpoint, state=state)
    return _load(_candidates(name, checkpoint.state), checkpoint, name)


def _outputs(state: State) -> int:
    """By shapes, as safetensors sorts the keys. SqueezeNet's head is a convolution."""
    named = {key: HEAD.search(key) for key, value in state.items() if value.ndim > 1}
    depths = {key: key.count(".", 0, found.start(2)) for key, found in named.items() if found}
    # Blocks have layers of such names too, but deeper.
    head = [state[key].shape for key in depths if depths[key] == min(depths.values())]
    last = [shape for shape in head if all(shape[0] != other[1] for other in head)] or head
    return last[-1][0] if last else 1000


def _from_user(made: Any) -> nn.Module:
    try:
        model = made if isinstance(made, nn.Module) else made()
        while isinstance(model, nn.DataParallel) or hasattr(model, "_orig_mod"):
            model = getattr(model, "_orig_mod", None) or model.module
        if isinstance(model, nn.Module):
            return copy.deepcopy(model)
    except Exception as error:
        raise AuditError(
            f"--model cannot be built ({wording.first_line(error)}); give a model, or a function "
            "without arguments that returns one."
        ) from None
    raise AuditError(f"--model gives a {type(model).__name__}; it must give a torch.nn.Module.")


def _candidates(name: str, state: State) -> Iterator[nn.Module]:
    """timm and torchvision share some names, with different layouts."""
    in_torchvision = name in torchvision.models.list_models(torchvision.models)
    if not in_torchvision and not timm.is_model(name):
        hint = wording.did_you_mean(name, timm.list_models() + torchvision.models.list_models())
        raise AuditError(
            f"Unknown model {name!r}{hint}; give a timm or torchvision name, or --model."
        )
    outputs = _outputs(state)
    if name in WITH_TRANSFORM_INPUT:
        yield torchvision.models.get_model(
            name, num_classes=outputs, aux_logits=False, init_weights=False, transform_input=True
        )
    if timm.is_model(name):
        arguments: dict[str, Any] = {"num_classes": outputs}
        if next((value.shape[1] for value in state.values() if value.ndim == 4), 3) == 1:
            arguments["in_chans"] = 1
        positions = next((value for key, value in state.items() if key.endswith("pos_embed")), None)
        if positions is not None and (patch := re.search(r"patch(\d+)", name)):
            arguments["img_size"] = math.isqrt(positions.shape[1]) * int(patch[1])
        yield timm.create_model(name, **arguments)
    if in_torchvision and name not in WITH_TRANSFORM_INPUT:
        yield torchvision.models.get_model(name, num_classes=outputs)


def _load(candidates: Iterable[nn.Module], checkpoint: Checkpoint, name: str) -> nn.Module:
    attempts = []
    for model in candidates:
        wanted = model.state_dict()
        for state, strays in _readings(checkpoint.state, wanted):
            missing = [
                k for k in wanted if k not in state and not k.endswith("num_batches_tracked")
            ]
            unexpected = [key for key in state if key not in wanted] + strays
            misshapen = [
                f"{key} is {tuple(value.shape)}, not {tuple(wanted[key].shape)}"
                for key, value in state.items()
                if key in wanted and value.shape != wanted[key].shape
            ]
            if not (missing or unexpected or misshapen):
                model.load_state_dict({**wanted, **state})
                return model
            attempts.append({"missing": missing, "unexpected": unexpected, "misshapen": misshapen})
    nearest = min(attempts, key=lambda faults: sum(map(len, faults.values())))
    faults = "; ".join(
        f"{kind}: {wording.listing(keys, 2)}" for kind, keys in nearest.items() if keys
    )
    raise AuditError(
        f"{checkpoint.name} does not fit {name} ({faults}); name its architecture with --backbone, "
        "or build it with --model module:factory."
    )


def _readings(saved: State, wanted: Mapping[str, Any]) -> Iterator[tuple[State, list[str]]]:
    """The state under each wrapper's prefix in turn, with the keys that this would leave out."""
    state = {re.sub(r"(^|(?<=\.))_orig_mod\.", "", key): value for key, value in saved.items()}
    parts = [key.split(".") for key in state]
    prefixes = {"".join(f"{part}." for part in key[:depth]) for key in parts for depth in range(4)}
    for prefix in sorted(prefixes, key=len):
        inside = {key.removeprefix(prefix): v for key, v in state.items() if key.startswith(prefix)}
        if not prefix or len(inside) > len(state) / 2:
            inside = {k: v for k, v in inside.items() if k in wanted or not NOT_THE_MODEL.search(k)}
            strays = [k for k in state if not k.startswith(prefix) and not NOT_THE_MODEL.search(k)]
            yield _without_head_dropout(inside, wanted), strays


def _without_head_dropout(state: State, wanted: Mapping[str, Any]) -> State:
    """`Sequential(Dropout(), Linear())` in place of a head computes the same once in eval mode."""
    extra = [key for key in state if key not in wanted]
    renamed = {key: re.sub(r"\.[01]\.(weight|bias)$", r".\1", key) for key in extra}
    if len(extra) <= 2 and all(new in wanted and new not in state for new in renamed.values()):
        return {renamed.get(key, key): value for key, value in state.items()}
    return state
