"""Accuracy on a bounded sample under corruptions and under preprocessing errors in serving code."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from PIL import Image

from auditor.cache import code_version
from auditor.compute.networks.device import Device
from auditor.config import Config
from auditor.errors import Unavailable
from auditor.evidence.deployment.model_or_probe import PROBE_SAMPLE, ModelOrProbe
from auditor.evidence.images.scan import Scan
from auditor.evidence.providers import provider
from auditor.inputs.images.decoding import encode_jpeg
from auditor.inputs.samples import Target

CPU_SAMPLE, GPU_SAMPLE, LEAST = 50, 500, 10
SHOWN = 6

Edit = Callable[[Image.Image], Image.Image]
Prepare = Callable[[Image.Image], np.ndarray]


@dataclass(frozen=True)
class Trial:
    name: str
    strength: str  # Empty for a preprocessing error.
    right: np.ndarray
    broken: list[tuple[bytes, str]]  # Some images that it turns wrong, with the new prediction.


@dataclass(frozen=True)
class Robustness:
    clean: np.ndarray  # Whether each image of the sample is right, untouched.
    trials: list[Trial]


@provider
def robustness(
    target: Target, scan: Scan, model_or_probe: ModelOrProbe, device: Device, config: Config
) -> Robustness:
    size = PROBE_SAMPLE if model_or_probe.is_probe else CPU_SAMPLE if device.is_cpu else GPU_SAMPLE
    among = np.isin(np.arange(len(scan.readable)), model_or_probe.held_out.rows)
    rows = scan.sample(among, size, config.seed)
    if len(rows) < LEAST:
        raise Unavailable(f"This needs {LEAST} labelled images to try.")
    pictures, plans = [scan.picture(row) for row in rows], _plans(model_or_probe, device)
    code = code_version(
        "auditor.evidence.deployment.robustness", "auditor.evidence.deployment.corruptions"
    )
    keys = [f"{scan.keys[row]} {code} {plan[:2]}" for plan in plans for row in rows]

    def prepare(n: int) -> np.ndarray:
        _, _, edit, finish = plans[n // len(rows)]
        return finish(edit(pictures[n % len(rows)]))

    found = model_or_probe.predict(
        keys, prepare, f"Testing the robustness of {model_or_probe.name}", True
    )
    predicted = np.split(target.task.decide(found), len(plans))
    clean, trials = target.task.correct(predicted[0], target.labels[rows]), []
    for (name, strength, edit, _), own in zip(plans[1:], predicted[1:], strict=True):
        right, broken = target.task.correct(own, target.labels[rows]), []
        for n in np.flatnonzero(clean & ~right)[:SHOWN]:
            shown = edit(pictures[n]).copy()
            shown.thumbnail((160, 160))
            caption = (
                f"{target.text(rows[n])} as "
                f"{'|'.join(model_or_probe.held_out.target.decode(own[n])) or 'none'}"
            )
            broken.append((encode_jpeg(shown), caption))
        trials.append(Trial(name, strength, right, broken))
    return Robustness(clean, trials)


def _plans(model_or_probe: ModelOrProbe, device: Device) -> list[tuple[str, str, Edit, Prepare]]:
    """The untouched picture comes first. On a CPU, the probe gets only the strongest level."""
    from auditor.evidence.deployment.corruptions import CORRUPTIONS, STRENGTHS

    usual, preprocessing = model_or_probe.transform, model_or_probe.preprocessing

    def same(image: Image.Image) -> Image.Image:
        return image

    plans: list[tuple[str, str, Edit, Prepare]] = [("clean", "", same, usual)]
    for corruption in CORRUPTIONS:
        levels = list(zip(STRENGTHS, corruption.levels, strict=True))
        for strength, level in levels[-1:] if model_or_probe.is_probe and device.is_cpu else levels:
            edit = partial(corruption.apply, level=level, device=device.name)
            plans.append((corruption.name, strength, edit, usual))
    plans.append(("BGR channels", "", lambda image: Image.merge("RGB", image.split()[::-1]), usual))
    if preprocessing:
        mean, std = (
            np.array(values, np.float32)[:, None, None]
            for values in (preprocessing.mean, preprocessing.std)
        )
        plans.append(("no normalization", "", same, lambda image: usual(image) * std + mean))
        if not model_or_probe.is_probe:
            crude = replace(preprocessing, crop=0.0, interpolation="nearest")
            plans.append(("another resize", "", same, crude))
    return plans
