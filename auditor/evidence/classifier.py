"""The trained model with its preprocessing, run through the cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from auditor import words
from auditor.cache import Arrays, Cache, code_version
from auditor.config import Config
from auditor.errors import AuditError
from auditor.evidence.parallel import chunks, threaded
from auditor.evidence.scan import Scan
from auditor.inputs.pixels import decode
from auditor.inputs.recipe import IMAGENET, Recipe
from auditor.inputs.samples import Samples
from auditor.progress import Progress
from auditor.shelf import Shelf

if TYPE_CHECKING:
    from auditor.evidence.pipeline import Pipeline
    from auditor.evidence.trained_network import TrainedNetwork
    from auditor.inputs.checkpoints import Checkpoint
    from auditor.inputs.transforms import Transform
    from auditor.inputs.weights import Weights

USUAL = Recipe(*IMAGENET, 224, 0.875, "bilinear")


@dataclass(frozen=True)
class Classifier:
    network: "TrainedNetwork"
    transform: "Transform"
    pipeline: "Pipeline"
    how: str  # A sentence on which preprocessing was used, and why.
    shelf: Shelf
    progress: Progress

    def files(
        self, scan: Scan, rows: np.ndarray, title: str
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """From the files themselves, as a working copy would change the score a little."""

        def prepare(n: int) -> np.ndarray:
            return self.transform(decode(scan.samples.read(rows[n])).image)

        return self.run([scan.digests[row] for row in rows], prepare, title)

    def run(
        self, keys: Sequence[str], prepare: Callable[[int], np.ndarray], title: str
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Logits for each target, and features. `prepare(n)` makes the nth key's input."""
        found = {key: value for key in set(keys) if (value := self.shelf.get(key))}
        missing = sorted({key: n for n, key in enumerate(keys) if key not in found}.values())
        # Without a fixed size, images cannot share a batch.
        batches = chunks(missing, self.network.device.batch if self.pipeline.size else 1)
        with self.progress.track(title, len(missing)) as advance:
            made = threaded(lambda part: (part, np.stack([prepare(n) for n in part])), batches)
            for shard in chunks(((part, *self.network(batch)) for part, batch in made), 16):
                new = {
                    keys[n]: np.concatenate([[len(raw)], raw, features], dtype=np.float32).tobytes()
                    for outputs in shard
                    for n, raw, features in zip(*outputs, strict=True)
                }
                self.shelf.put(new)
                found.update(new)
                advance(len(new))
        joined = np.frombuffer(b"".join(found[key] for key in keys), np.float32).reshape(
            len(keys), -1
        )
        raw, features = np.split(joined[:, 1:], [int(joined[0, 0])], axis=1)
        return self.network.logits(raw), features


def _saved(preprocessing: dict[str, Any]) -> "Transform":
    """The whole picture, resized to a height and width, as the script of `audit plan` has it."""
    height, width = np.broadcast_to(preprocessing["size"], 2).tolist()
    recipe = Recipe(tuple(preprocessing["mean"]), tuple(preprocessing["std"]), height)
    resize = Image.Resampling.BICUBIC
    return lambda image: recipe.normalize(np.asarray(image.resize((width, height), resize)))


def measure(
    samples: Samples,
    scan: Scan,
    network: "TrainedNetwork | None",
    checkpoint: "Checkpoint | None",
    backbone: "Weights | None",
    user_transform: "Transform | None",
    config: Config,
    cache: Cache,
    progress: Progress,
) -> Classifier | None:
    if network is None:
        return None
    from auditor.evidence.pipeline import describe
    from auditor.evidence.recipe_search import search

    transform: Transform
    if user_transform:
        transform, how = user_transform, "It was run with your transform."
    elif checkpoint and checkpoint.recipe and not (config.mean or config.std or config.size):
        transform, how = (
            _saved(checkpoint.recipe),
            "It was run with its checkpoint's preprocessing.",
        )
    else:
        start = backbone.recipe_at(384) if backbone else USUAL

        def compute() -> Arrays:
            progress.say(f"Trying likely preprocessing on {network.name}; --transform spares this.")
            best = search(network, samples, scan, start, config).recipe
            return {"numbers": np.array([*best.mean, *best.std, best.size, best.crop])}

        stated = (config.mean, config.std, config.size, config.seed, network.classes)
        key = (network.key, scan.digests, samples.splits, samples.targets[0].labels, start, stated)
        *numbers, size, crop = cache.remember("recipe", key, compute)["numbers"].tolist()
        transform = Recipe(
            tuple(numbers[:3]), tuple(numbers[3:]), int(size), crop, start.interpolation
        )
        framing = f"the central {crop:.0%}" if crop else "the whole picture"
        how = (
            f"Its preprocessing was inferred from training images: {framing} at {int(size)} px, "
            f"mean {words.numbers(transform.mean)}, std {words.numbers(transform.std)}."
        )
        progress.say(how)
    pipeline = describe(transform)
    if pipeline.random:
        raise AuditError(
            "The transform is random, so scores would be too; give your evaluation one."
        )
    # What the two make of one picture stands for their code, which cannot be hashed.
    noise = np.random.default_rng(0).integers(0, 256, (333, 411, 3), np.uint8)
    probe = transform(Image.fromarray(noise))
    try:
        answer = network(probe[None])[0]
    except Exception as error:
        raise AuditError(
            f"{network.name} fails on an input of shape {probe.shape} ({words.first_line(error)}); "
            "give the transform that it was trained with."
        ) from None
    network.logits(answer)
    code = code_version("evidence", "inputs/pixels.py", "torch")
    shelf = cache.shelf("outputs", code, network.key, probe, answer.round(3))
    return Classifier(network, transform, pipeline, how, shelf, progress)
