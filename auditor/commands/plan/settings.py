"""The values for the training script, each from a measurement on the pick or on the data."""

import io
import math
import time
from dataclasses import dataclass

import numpy as np
import psutil
import torch
from PIL import Image, ImageOps

from auditor.commands.plan.backbones import Comparison
from auditor.commands.plan.clock import Clock
from auditor.commands.plan.split import Split
from auditor.commands.plan.tuning import BATCH, Tuner
from auditor.compute.networks.device import Device
from auditor.compute.threads import cores
from auditor.evidence.deployment.corruptions import CORRUPTIONS
from auditor.evidence.images.scan import Scan
from auditor.evidence.store import Store
from auditor.inputs.models.pretrained import Weights
from auditor.inputs.models.rng import seeded
from auditor.inputs.tasks import Task

WEAKNESS, MOST_AUGMENTATIONS = 0.08, 3
WANTED_STEPS = 300


@dataclass(frozen=True)
class Settings:
    weights: Weights
    size: tuple[int, int]  # Height and width.
    data_size: tuple[int, int]  # The medians.
    aspect: float
    rate: float
    range_test: tuple[np.ndarray, np.ndarray]
    fits: int
    batch: int
    accumulation: int
    has_batch_norm: bool
    decode_seconds: float  # Per image, and the same for training.
    train_seconds: float
    workers: int
    on_cpu: bool
    class_weights: list[float] | None
    bias: list[float]
    weaknesses: dict[str, float]  # The true label's probability that each corruption costs.
    flip: bool
    head_epochs: int
    epochs: int
    seed: int

    @property
    def augmentations(self) -> dict[str, str]:
        code = {corruption.name: corruption.augmentation for corruption in CORRUPTIONS}
        worst = sorted(self.weaknesses, key=lambda name: -self.weaknesses[name])
        return {
            name: code[name]
            for name in worst[:MOST_AUGMENTATIONS]
            if self.weaknesses[name] >= WEAKNESS
        }


def choose_settings(
    comparison: Comparison, split: Split, store: Store, clock: Clock, wanted: int
) -> Settings:
    scan, device, config = map(store.get, ("scan", "device", "config"))
    pick, train, target = comparison.candidates[0], split.rows["train"], split.target
    tuner = pick.tuner
    assert tuner
    store.get("progress").say(f"Measuring the settings for {pick.weights.name}.")
    facts = scan.facts[train]
    data_size = int(np.median(facts["height"])), int(np.median(facts["width"]))
    aspect = float(np.median(facts["width"] / facts["height"]))
    size = input_size(pick.weights, facts, config.size)
    growth = size[0] * size[1] / tuner.preprocessing.size**2

    steps = int(np.clip(clock.share(0.55) / (1.4 * BATCH * pick.training_seconds), 6, 30))
    rates, known = np.geomspace(1e-6, 1e-2, steps), comparison.tuned_on[:512]
    with seeded(config.seed):
        losses = tuner.range_test(
            tuner.squares([scan.picture(row) for row in known]), target.labels[known], rates
        )
    count = int(np.clip(clock.share(0.7) / ((pick.seconds_when_small + 0.004) * 10), 4, 100))
    weaknesses = _weaknesses(tuner, scan, comparison.judged_on[:count], split)

    fits = _largest_batch(tuner.bytes_per_image() * growth, pick.parameters, device)
    # A small set needs more steps than batches of that size give, but BatchNorm needs 16 images.
    wanted = min(wanted, max(16, len(train) // 8), len(train))
    accumulation = math.ceil(wanted / fits)
    decode, training = _decode_seconds(scan, train[:12], size), pick.training_seconds * growth
    class_weights, bias = balance(target.counts(train), len(train), target.task)
    return Settings(
        weights=pick.weights,
        size=size,
        data_size=data_size,
        aspect=aspect,
        rate=_rate(rates, losses, tuner.usual_rate),
        range_test=(rates[: len(losses)], losses),
        fits=fits,
        batch=math.ceil(wanted / accumulation),
        accumulation=accumulation,
        has_batch_norm=any(isinstance(m, torch.nn.BatchNorm2d) for m in tuner.model.modules()),
        decode_seconds=decode,
        train_seconds=training,
        # On a CPU the workers would only take cores from training.
        workers=0
        if device.is_cpu and decode < training / 4
        else min(cores(), math.ceil(2 * decode / training) + 1),
        on_cpu=device.is_cpu,
        class_weights=class_weights,
        bias=bias,
        flip=weaknesses.pop("mirror") < 2 * WEAKNESS,
        weaknesses=weaknesses,
        head_epochs=int(np.clip(WANTED_STEPS / 5 * wanted / len(train), 2, 6)),
        epochs=int(np.clip(WANTED_STEPS * wanted / len(train), 5, 15)),
        seed=config.seed,
    )


def input_size(weights: Weights, facts: np.ndarray, stated: int | None) -> tuple[int, int]:
    """No larger than the data, within 128 and the weights' size; oblong if nearly all of it is."""
    own = float(np.median(np.sqrt(1.0 * facts["width"] * facts["height"])))
    side = weights.preprocessing_at(stated or int(np.clip(32 * round(own / 32), 128, 224))).size
    low, aspect, high = np.quantile(facts["width"] / facts["height"], (0.1, 0.5, 0.9))
    if weights.config.get("fixed_input_size") or (low < 1.2 and high > 1 / 1.2):
        return side, side
    stretch = np.sqrt(np.clip(aspect, 1 / 4, 4))
    return max(32, 16 * round(side / stretch / 16)), max(32, 16 * round(side * stretch / 16))


def _rate(rates: np.ndarray, losses: np.ndarray, usual: float) -> float:
    """A tenth of the rate at which the loss takes off, and near the usual one."""
    rises = losses > 1.5 * np.minimum.accumulate(losses) + 0.15
    calm = np.flatnonzero(~rises)[-1]
    return float(f"{np.clip(rates[min(calm + 1, len(rates) - 1)] / 10, usual / 3, usual * 2):.0e}")


def _weaknesses(tuner: Tuner, scan: Scan, rows: np.ndarray, split: Split) -> dict[str, float]:
    pictures, labels = [scan.picture(row) for row in rows], split.target.labels[rows]

    def confidence(shown: list[Image.Image]) -> float:
        found = tuner.predict(tuner.squares(shown), split.target.task)
        return float(split.target.task.confidence(found, labels).mean())

    clean = confidence(pictures)
    drops = {
        c.name: clean - confidence([c.apply(p, c.levels[1], tuner.device) for p in pictures])
        for c in CORRUPTIONS
    }
    return drops | {
        "mirror": clean - confidence([ImageOps.mirror(picture) for picture in pictures])
    }


def _largest_batch(bytes_per_image: float, parameters: int, device: Device) -> int:
    """A power of two, with room for AdamW's state and as much again for passing buffers."""
    if device.name.startswith("cuda"):
        memory = 0.9 * torch.cuda.get_device_properties(device.name).total_memory
    else:
        memory = 0.5 * psutil.virtual_memory().total
    return int(
        2 ** math.floor(math.log2(max(2, (memory - 16 * parameters) / (2 * bytes_per_image))))
    )


def _decode_seconds(scan: Scan, rows: np.ndarray, size: tuple[int, int]) -> float:
    """As the script will do it."""
    began = time.perf_counter()
    for row in rows:
        image = Image.open(io.BytesIO(scan.samples.read(row)))
        image.draft("RGB", (2 * max(size),) * 2)
        image.convert("RGB").resize(size[::-1], Image.Resampling.BICUBIC)
    return (time.perf_counter() - began) / len(rows)


def balance(counts: np.ndarray, total: int, task: Task) -> tuple[list[float] | None, list[float]]:
    """The loss's weights, and the bias at which an untrained head has the least such loss."""
    weights = task.class_weights(counts, total)
    bias = np.log(weights / task.balancing_weights(counts, total)[0])
    bias = bias - bias.mean() if task.exclusive else bias
    is_even = (weights == 1).all()
    return None if is_even else weights.round(3).tolist(), (bias.round(3) + 0.0).tolist()
