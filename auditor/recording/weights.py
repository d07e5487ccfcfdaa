"""What the model is made of, and in which state its weights start."""

from typing import Any

import torch
from torch import nn

from auditor.evidence.setup.experiments import weight_layers
from auditor.evidence.setup.loop import Architecture, WeightsState, located
from auditor.inputs.models.preprocessing import Preprocessing
from auditor.recording import provenance
from auditor.recording.hooks.built import Built
from auditor.recording.hooks.passes import Start


def weights_of(
    start: Start, names: dict[nn.Module, str], head_name: str | None, built: Built
) -> tuple[WeightsState, Preprocessing | None]:
    model = start.copy or start.live
    layers = weight_layers(model, frozen_too=True)
    head = layers.pop(head_name or "", None)
    trained = provenance.shows_training(list(layers.values()))
    origin, preprocessing = (
        provenance.recognise(model, built.torchvision_weights) if trained else ("", None)
    )
    sizes = {name: layer.numel() for name, layer in layers.items()}
    frozen = sum(sizes[name] for name, layer in layers.items() if not layer.requires_grad)
    now = weight_layers(start.live)
    state = WeightsState(
        trained=trained,
        origin=origin,
        stock=provenance.is_stock(model),
        constant_layers=[n for n, w in layers.items() if len(w) > 1 and bool((w == w[:1]).all())],
        hidden_layers=len(layers),
        activations={
            names[m]: spread for m, spread in start.inspection.spreads.items() if m in names
        },
        frozen_share=frozen / max(sum(sizes.values()), 1),
        ever_unfrozen=any(
            name in now and not layer.requires_grad for name, layer in layers.items()
        ),
        head_trained=head is not None and provenance.shows_training([head]),
        dropout_before_head=start.inspection.dropped_out,
        dropout=max(
            (
                (m.p, built.modules.get(m, ""))
                for m in start.inspection.called
                if isinstance(m, nn.Dropout)
            ),
            default=(0.0, ""),
        ),
        has_batch_norm=any(isinstance(m, nn.modules.batchnorm._BatchNorm) for m in model.modules()),
        statistics_moved=any(
            not torch.equal(before.running_mean, after.running_mean)
            for before, after in zip(model.modules(), start.live.modules(), strict=False)
            if isinstance(before, nn.BatchNorm2d) and isinstance(after, nn.BatchNorm2d)
            if before.running_mean is not None and after.running_mean is not None
            if after.affine and not after.weight.requires_grad
        ),
    )
    return state, preprocessing


def architecture_of(start: Start, built: Built, optimizers: list[Any]) -> Architecture:
    """Only layers that the user put together are judged."""
    seen, names = start.inspection, {module: name for name, module in start.live.named_modules()}
    names |= {module: name for name, module in start.first.model.named_modules()}
    updated = {id(p) for one in optimizers for group in one.param_groups for p in group["params"]}

    def named(module: nn.Module) -> str:
        is_named = names.get(module, "").strip("0123456789.")
        name = f"`{names[module]}`" if is_named else f"a {type(module).__name__} layer"
        return f"{name}{located(built.modules.get(module, ''))}"

    def learns(module: nn.Module) -> list[int]:
        return [id(p) for p in module.parameters(recurse=False) if p.requires_grad]

    is_own = built.by_hand.__contains__
    return Architecture(
        linear_pairs=[
            " and ".join(map(named, pair))
            for pair in seen.wiring.linear_pairs
            if all(map(is_own, pair))
        ],
        after_head=seen.wiring.after_head,
        unregistered=[
            named(module)
            for module in dict.fromkeys(seen.ran)
            if module not in names and set(learns(module)) - updated and is_own(module)
        ],
        unused=[named(module) for module in names if is_own(module) and module not in seen.called],
    )
