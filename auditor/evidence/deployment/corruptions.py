"""What happens to pictures between a dataset and production, each at three strengths."""

import functools
import io
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch.nn import functional

from auditor.evidence.images.facts import LONG_SIDE, SHORT_SIDE
from auditor.inputs.images.decoding import encode_jpeg

STRENGTHS = ("mild", "moderate", "strong")

Pixels = torch.Tensor  # Height, width and RGB, in floats from 0 to 255.


@dataclass(frozen=True)
class Corruption:
    name: str
    edit: Callable[[Pixels, float], Pixels] | None  # None for JPEG, which is the codec's work.
    levels: tuple[float, float, float]
    augmentation: str  # For torchvision.transforms.v2.

    def apply(self, picture: Image.Image, level: float, device: str) -> Image.Image:
        """To a working copy."""
        if self.edit is None:
            return Image.open(io.BytesIO(encode_jpeg(picture, int(level)))).convert("RGB")
        edited = self.edit(torch.from_numpy(np.array(picture)).to(device).float(), level)
        return Image.fromarray(edited.clamp_(0, 255).round_().byte().contiguous().cpu().numpy())


def _blur(pixels: Pixels, share: float) -> Pixels:
    height, width, _ = pixels.shape
    down, across = (
        _blurring(n, share * min(height, width), pixels.device) for n in (height, width)
    )
    return (down @ pixels.permute(2, 0, 1) @ across.T).permute(1, 2, 0)


def _blurring(length: int, sigma: float, device: torch.device) -> torch.Tensor:
    places = torch.arange(length, device=device) / sigma
    # Far weights are cut off, since a CPU is slow with numbers that are nearly zero.
    distances = (places[:, None] - places).square_()
    return distances.masked_fill_(distances > 25, math.inf).mul_(-0.5).softmax(1)


@functools.cache
def _static(device: torch.device) -> torch.Tensor:
    """NumPy's, as each device's own generator gives other numbers."""
    values = np.random.default_rng(0).standard_normal(LONG_SIDE * SHORT_SIDE * 3, np.float32)
    return torch.from_numpy(values).to(device)


def _noise(pixels: Pixels, sigma: float) -> Pixels:
    return pixels.add_(_static(pixels.device)[: pixels.numel()].view(pixels.shape), alpha=sigma)


def _cast(pixels: Pixels, strength: float) -> Pixels:
    return pixels.mul_(pixels.new_tensor([1 + strength, 1, 1 - strength]))


def _warp(pixels: Pixels, degrees: float, zoom: float) -> Pixels:
    """With the edge continued, so that black corners are not what is measured."""
    height, width, _ = pixels.shape
    cosine, sine = (of(math.radians(degrees)) / zoom for of in (math.cos, math.sin))
    y, x = (torch.linspace(-1, 1, n, device=pixels.device) for n in (height, width))
    y, tall = y[:, None], height / width
    grid = torch.stack([cosine * x - sine * tall * y, sine / tall * x + cosine * y], 2)
    planes = pixels.permute(2, 0, 1)[None]
    warped = functional.grid_sample(planes, grid.clamp_(-1, 1)[None], align_corners=True)
    return warped[0].permute(1, 2, 0)


def _cover(pixels: Pixels, share: float) -> Pixels:
    height, width, _ = pixels.shape
    left, top = round(0.2 * width), round(0.25 * height)
    pixels[top : top + round(share * height), left : left + round(share * width)] = 128
    return pixels


CORRUPTIONS = (
    Corruption(
        "blur", _blur, (0.004, 0.01, 0.02), "v2.RandomApply([v2.GaussianBlur(9, (0.1, 3))])"
    ),
    Corruption("noise", _noise, (8, 20, 40), "v2.RandomApply([v2.GaussianNoise(sigma=0.08)])"),
    Corruption("JPEG", None, (50, 20, 8), "v2.RandomApply([v2.JPEG((10, 90))])"),
    Corruption(
        "low light",
        torch.mul,
        (0.7, 0.4, 0.2),
        "v2.ColorJitter(brightness=(0.3, 1.3), contrast=0.3)",
    ),
    Corruption("colour cast", _cast, (0.1, 0.25, 0.45), "v2.ColorJitter(saturation=0.4, hue=0.05)"),
    Corruption(
        "rotation", lambda pixels, d: _warp(pixels, d, 1), (10, 25, 45), "v2.RandomRotation(30)"
    ),
    Corruption(
        "zooming out",
        lambda pixels, zoom: _warp(pixels, 0, zoom),
        (0.8, 0.6, 0.4),
        "v2.RandomAffine(0, scale=(0.5, 1.1))",
    ),
    Corruption("occlusion", _cover, (0.2, 0.35, 0.5), "v2.RandomErasing()"),
)
