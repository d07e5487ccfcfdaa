"""Tells from a model's numbers whether it was trained, and from which weights."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import constants, hf_hub_download
from safetensors import safe_open
from torch import nn

from auditor.inputs.models.preprocessing import TORCHVISION, Preprocessing

STRONG_DIRECTION = 1.15  # Times the strongest in the same matrix with its entries shuffled.
LIBRARIES = ("timm.", "torchvision.models", "transformers.")


def is_stock(model: nn.Module) -> bool:
    """Most of its weights sit in a whole architecture from a library."""
    total = sum(p.numel() for p in model.parameters())
    return any(
        type(module).__module__.startswith(LIBRARIES)
        and sum(p.numel() for p in module.parameters()) > total / 2
        for module in model.modules()
    )


def shows_training(weights: list[torch.Tensor]) -> bool:
    """Training leaves strong directions in a matrix, which shuffling its entries destroys."""
    generator, votes = torch.Generator().manual_seed(0), []
    large = [weight for weight in weights if min(weight.flatten(1).shape) >= 8 and weight.std() > 0]
    for weight in large[:: max(1, len(large) // 12)]:
        matrix = weight.detach().flatten(1)[:256, :1024].float().cpu().nan_to_num()
        matrix = matrix - matrix.mean()
        shuffled = matrix.flatten()[torch.randperm(matrix.numel(), generator=generator)]
        both = torch.stack([matrix, shuffled.view(matrix.shape)]).double()
        top, chance = torch.linalg.eigvalsh(both @ both.mT)[:, -1].sqrt()  # Quicker than an SVD.
        # A small random matrix has a strong direction now and then.
        needed = STRONG_DIRECTION + 2 / min(matrix.shape) * (len(large) < 4)
        votes.append(bool(top > needed * chance))
    return bool(votes) and sum(votes) > len(votes) / 2


def recognise(model: nn.Module, fetched: Any = None) -> tuple[str, Preprocessing | None]:
    """The name and preprocessing of pretrained weights: by their numbers, else by their library's
    record. `fetched` are the weights that torchvision was asked for."""
    first = next((m.weight for m in model.modules() if isinstance(m, nn.Conv2d)), None)
    if first is not None and (name := _in_hub_cache(first.detach().float().cpu())):
        import timm

        with suppress(RuntimeError, AttributeError):
            described: Any = timm.models.get_pretrained_cfg(name)
            return name, Preprocessing.from_timm(described.to_dict())
    for module in model.modules():
        library = type(module).__module__
        if isinstance(config := getattr(module, "pretrained_cfg", None), dict) and "mean" in config:
            return ".".join(
                filter(None, (config.get("architecture"), config.get("tag")))
            ), Preprocessing.from_timm(config)
        if library.startswith("transformers.") and (name := getattr(module, "name_or_path", "")):
            return Path(name).name, _from_processor(name)
        if library.startswith("torchvision.models") and fetched is not None:
            given = fetched.transforms()
            if hasattr(given, "crop_size") and getattr(module, "transform_input", None) is None:
                size, crop = given.crop_size[0], given.crop_size[0] / given.resize_size[0]
                return f"torchvision's {fetched}", Preprocessing(
                    tuple(given.mean), tuple(given.std), size, crop, given.interpolation.value
                )
        # Inception and GoogLeNet may normalize again inside.
        if library.startswith("torchvision.models") and not hasattr(module, "transform_input"):
            return f"torchvision's {library.rpartition('.')[2]}", TORCHVISION
        if hasattr(module, "transform_input"):
            break
    return "", None


def _in_hub_cache(first: torch.Tensor) -> str | None:
    for file in Path(constants.HF_HUB_CACHE).glob("models--timm--*/snapshots/*/model.safetensors"):
        with suppress(Exception), safe_open(file, "pt") as saved:  # Any of them may be damaged.
            for key in saved.keys():  # noqa: SIM118
                same_shape = saved.get_slice(key).get_shape() == list(first.shape)
                if same_shape and torch.allclose(saved.get_tensor(key).float(), first, atol=1e-3):
                    return file.parents[2].name.removeprefix("models--timm--")
    return None


def _from_processor(name: str) -> Preprocessing | None:
    with suppress(Exception):  # Without that file, the preprocessing is simply unknown.
        file = Path(name, "preprocessor_config.json")
        file = file if file.exists() else Path(hf_hub_download(name, file.name))
        config = json.loads(file.read_bytes())
        size = config.get("crop_size") or config["size"]
        size = size if isinstance(size, int) else next(iter(size.values()))
        if not config.get("do_rescale", True):
            return None
        if not config.get("do_normalize", True):
            return Preprocessing((0.0,) * 3, (1.0,) * 3, size, 0.875)
        return Preprocessing(tuple(config["image_mean"]), tuple(config["image_std"]), size, 0.875)
    return None
