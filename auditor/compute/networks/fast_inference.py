"""A network made fast for inference."""

import copy
import threading
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from auditor.compute.networks.batches import ShrinkingBatches
from auditor.compute.networks.device import Device
from auditor.inputs.models.preprocessing import Preprocessing


class FastNetwork:
    """Takes over `model`: folded, channels-last, in the device's precision. Thread-safe."""

    def __init__(self, model: nn.Module, preprocessing: Preprocessing, device: Device) -> None:
        self.device, self.dtype = device, getattr(torch, device.precision)
        example = preprocessing(Image.radial_gradient("L").convert("RGB"))[None]
        # torch's annotations lack this form of `to`.
        folded: Any = fold_batch_norm(model.eval(), torch.from_numpy(example))
        self.model = folded.to(device.name, self.dtype, memory_format=torch.channels_last)
        self._normalized = normalizer(preprocessing, device)
        self._batches = ShrinkingBatches(device)
        # A GPU takes one batch at a time, while the other threads decode and pin the next.
        self._turn = nullcontext() if device.is_cpu else threading.Lock()

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        """Of normalized inputs, or of 8-bit squares, which are a quarter as much to send."""
        inputs = torch.from_numpy(batch)
        if self.device.name.startswith("cuda"):
            inputs = inputs.pin_memory()
        with self._turn, torch.inference_mode():
            return np.concatenate(self._batches.map(self._forward, inputs))

    def _forward(self, inputs: Tensor) -> np.ndarray:
        inputs = inputs.to(self.device.name, non_blocking=True)
        if inputs.dtype == torch.uint8:
            inputs = self._normalized(inputs)
        outputs = self.model(inputs.to(self.dtype, memory_format=torch.channels_last))
        return np.asarray(outputs.float().cpu().numpy())


def normalizer(preprocessing: Preprocessing, device: Device) -> Callable[[Tensor], Tensor]:
    """For 8-bit squares that are on the device."""
    mean, std = (
        255 * torch.tensor(values, device=device.name).view(-1, 1, 1)
        for values in (preprocessing.mean, preprocessing.std)
    )
    return lambda squares: (squares.permute(0, 3, 1, 2) - mean) / std


@torch.no_grad()
def fold_batch_norm(model: nn.Module, example: Tensor) -> nn.Module:
    """Merges each BatchNorm into the convolution that feeds it, if the outputs stay the same."""
    if not any(isinstance(module, nn.BatchNorm2d) for module in model.modules()):
        return model
    folded = copy.deepcopy(model)
    expected, pairs = _convolution_norm_pairs(folded, example)
    for convolution, name, norm in pairs:
        convolution.weight, convolution.bias = nn.utils.fuse_conv_bn_weights(
            convolution.weight,
            convolution.bias,
            norm.running_mean,
            norm.running_var,
            norm.eps,
            norm.weight,
            norm.bias,
        )
        folded.set_submodule(
            name, getattr(norm, "act", nn.Identity())
        )  # timm's norms activate too.
    same = (folded(example) - expected).abs().max() <= 1e-3 * expected.abs().max()
    return folded if same else model


def _convolution_norm_pairs(model: nn.Module, example: Tensor) -> tuple[Tensor, list]:
    names = {module: name for name, module in model.named_modules()}
    latest: list = [None, None]
    pairs = []

    def note(module: nn.Module, inputs: tuple, output: Tensor) -> None:
        if isinstance(module, nn.Conv2d):
            latest[:] = module, output
        elif inputs[0] is latest[1] and module.running_mean is not None:
            pairs.append((latest[0], names[module], module))

    watched = [module for module in names if isinstance(module, nn.Conv2d | nn.BatchNorm2d)]
    hooks = [module.register_forward_hook(note) for module in watched]
    output = model(example)
    for hook in hooks:
        hook.remove()
    return output, pairs
