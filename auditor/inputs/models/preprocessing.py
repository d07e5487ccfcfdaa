"""The preprocessing that a set of weights was trained with."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from auditor import wording

Channels = tuple[float, ...]
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # Mean and std.


@dataclass(frozen=True)
class Preprocessing:
    mean: Channels
    std: Channels
    size: int
    crop: float = 1.0  # The share of the shorter side that is kept; 0 squashes the whole picture.
    interpolation: str = "bicubic"

    @classmethod
    def from_timm(cls, config: Mapping[str, Any]) -> "Preprocessing":
        """From a `pretrained_cfg`."""
        return cls(
            mean=tuple(config["mean"]),
            std=tuple(config["std"]),
            size=config["input_size"][-1],
            crop=0.0 if config.get("crop_mode") == "squash" else config.get("crop_pct") or 0.875,
            interpolation=config.get("interpolation") or "bicubic",
        )

    def fit(self, image: Image.Image) -> np.ndarray:
        """The 8-bit square that the network sees."""
        box = None
        if self.crop:
            half, x, y = min(image.size) * min(self.crop, 1) / 2, image.width / 2, image.height / 2
            box = (x - half, y - half, x + half, y + half)
        resampling = Image.Resampling[self.interpolation.upper()]
        return np.asarray(image.resize((self.size, self.size), resampling, box))

    def normalize(self, squares: np.ndarray) -> np.ndarray:
        """8-bit channels-last in, float channels-first out."""
        mean, std = np.array(self.mean, np.float32), np.array(self.std, np.float32)
        planes = np.moveaxis(squares, -1, -3).astype(np.float32, order="C")
        return (planes / 255 - mean[:, None, None]) / std[:, None, None]

    def __call__(self, image: Image.Image) -> np.ndarray:
        return self.normalize(self.fit(image))

    @property
    def normalizing_code(self) -> str:
        mean, std = wording.numbers(self.mean), wording.numbers(self.std)
        return (
            "from torchvision import transforms\n\n"
            "# End every transform with these, after its own resizing and augmentation.\n"
            f"last_steps = [transforms.ToTensor(), transforms.Normalize({mean}, {std})]"
        )

    @property
    def code(self) -> str:
        mode = f"interpolation=transforms.InterpolationMode.{self.interpolation.upper()}"
        resize = int(self.size / self.crop) if self.crop else (self.size, self.size)
        crop = f"    transforms.CenterCrop({self.size}),\n" if self.crop else ""
        mean, std = wording.numbers(self.mean), wording.numbers(self.std)
        return (
            "from torchvision import transforms\n\n"
            f"transform = transforms.Compose([\n    transforms.Resize({resize}, {mode}),\n{crop}"
            "    transforms.ToTensor(),\n"
            f"    transforms.Normalize({mean}, {std}),\n])"
        )


TORCHVISION = Preprocessing(*IMAGENET, 224, 0.875, "bilinear")


def with_channels(batch: np.ndarray, channels: int | None) -> np.ndarray:
    """For a model of one channel, grey as Pillow makes it."""
    if channels != 1 or batch.shape[1] != 3:
        return batch
    return (batch * np.array([0.299, 0.587, 0.114], np.float32)[:, None, None]).sum(
        1, keepdims=True
    )
