"""Learns what a transform does by feeding it probe images, whatever library it comes from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from auditor.inputs.models.preprocessing import Channels

TRIALS = 15
SHAPE = (320, 256)


@dataclass(frozen=True)
class Pipeline:
    """The output is (pixel / 255 - mean) / std, with channels in this order."""

    mean: Channels
    std: Channels
    order: str = "RGB"  # Or "BGR", and so on, or "grey".
    size: tuple[int, int] | None = None  # Height and width; None where they follow the image's.
    random: bool = False
    affine: bool = True  # False if each image is normalized on its own; mean and std are then void.
    order_known: bool = True  # False where "RGB" is only assumed.
    pads: bool = False  # A border is added to an image that is not square.
    error: float = 0.0  # How far augmentation leaves black and white in doubt, in output units.

    def gap(self, mean: Channels, std: Channels) -> float:
        """The largest sure change to a pixel against that normalization, in the latter's units."""
        ends = np.array([[0.0], [1.0]])
        largest = float(np.abs((ends - self.mean) / self.std - (ends - mean) / std).max())
        return max(0.0, largest - self.error)

    def differs(self, other: "Pipeline", tolerance: float = 0.15) -> bool:
        return self.order != other.order or self.gap(other.mean, other.std) > tolerance

    def undo(self, batch: np.ndarray) -> np.ndarray:
        """From a batch of inputs to RGB from 0 to 1, both channels first."""
        pixels = batch * np.reshape(self.std, (3, 1, 1)) + np.reshape(self.mean, (3, 1, 1))
        return np.asarray(pixels[:, [max(0, self.order.find(channel)) for channel in "RGB"]])

    def redo(self, pixels: np.ndarray) -> np.ndarray:
        if self.order == "grey":
            pixels = pixels.mean(1, keepdims=True)
        else:
            pixels = pixels[:, ["RGB".index(channel) for channel in self.order]]
        batch = (pixels - np.reshape(self.mean, (3, 1, 1))) / np.reshape(self.std, (3, 1, 1))
        return np.asarray(batch, np.float32)

    def picture(self, inputs: np.ndarray) -> Image.Image:
        """A network's input with the normalization undone."""
        pixels = np.moveaxis(inputs, 0, -1)[..., :3] * np.array(self.std) + self.mean
        if not self.affine:
            pixels = (pixels - pixels.min()) / max(np.ptp(pixels), 1e-9)
        return Image.fromarray((np.nan_to_num(pixels).clip(0, 1) * 255).round().astype(np.uint8))


def describe(transform: Callable[[Image.Image], np.ndarray]) -> Pipeline:
    from auditor.inputs.models.rng import seeded

    rng = np.random.default_rng(0)
    noise = Image.fromarray(rng.integers(0, 256, (12, 16, 3), np.uint8))
    with seeded(0):
        outputs = [transform(noise.resize(SHAPE)) for _ in range(TRIALS)]
        random = any(not np.array_equal(output, outputs[0], equal_nan=True) for output in outputs)
        shape, other = outputs[0].shape, transform(noise.resize((300, 420))).shape

        def response(colour: str) -> np.ndarray:
            """(trials, 3). The median passes over padding and erased patches."""
            image = Image.new("RGB", SHAPE, colour)
            seen = (transform(image) for _ in range(TRIALS if random else 1))
            return np.array([np.resize(np.median(x[:, ::4, ::4], axis=(1, 2)), 3) for x in seen])

        (black, doubt), (white, more) = (
            _commonest(response("black"), -1),
            _commonest(response("white"), 1),
        )
        wide = transform(Image.new("RGB", (480, 240), "#c08040"))
        reds, greens, blues = (response(colour) for colour in ("#ff0000", "#00ff00", "#0000ff"))
    size = (shape[1], shape[2]) if shape == other else None
    span = white - black
    if not np.isfinite(span).all() or np.abs(span).min() < 1e-6:
        return Pipeline((0.0,) * 3, (1.0,) * 3, "RGB", size, random, affine=False)
    mixing = np.array([np.median((seen - black) / span, axis=0) for seen in (reds, greens, blues)])
    is_grey = np.ptp(mixing, axis=1).max() < 0.05
    order = "grey" if is_grey else "".join("RGB"[k] for k in mixing.argmax(0))
    return Pipeline(
        tuple((-black / span).tolist()),
        tuple((1 / span).tolist()),
        order,
        size,
        random,
        pads=not random and bool((np.ptp(wide, axis=(1, 2)) > 0.1 * np.abs(span).min()).any()),
        error=max(doubt, more),
    )


def _commonest(responses: np.ndarray, side: int) -> tuple[np.ndarray, float]:
    """Random brightness or colour moves a response inward or leaves it clipped at the true value,
    so that value is the one that repeats. Failing that, the outermost is nearest to it, and the
    responses' range is the error, which is returned too."""
    values, counts = np.unique(responses.astype(float).round(4), axis=0, return_counts=True)
    if counts.max() < len(responses) / 4:  # Two 8-bit values are often equal by chance.
        return values[(side * values.sum(1)).argmax()], float(np.ptp(values, axis=0).max())
    return values[np.lexsort((side * values.sum(1), counts))[-1]], 0.0
