"""Turns pictures into a frozen network's features, through the cache."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from auditor.cache import Cache, code_version
from auditor.evidence.device import Device
from auditor.evidence.parallel import chunks, threaded
from auditor.evidence.scan import Scan
from auditor.inputs.recipe import Recipe
from auditor.progress import Progress

if TYPE_CHECKING:
    from auditor.evidence.forward import FastNetwork
    from auditor.inputs.weights import Weights

SHARD = 256


class Encoder:
    def __init__(
        self, weights: "Weights", recipe: Recipe, device: Device, cache: Cache, progress: Progress
    ) -> None:
        self.weights, self.recipe, self.device, self.progress = weights, recipe, device, progress
        code = code_version("evidence/forward.py", "inputs/recipe.py", "torch", "timm", "pillow")
        model = (weights.sha256, weights.architecture, weights.arguments)
        self._shelf = cache.shelf("features", code, model, recipe, device.precision)

    @cached_property
    def _network(self) -> "FastNetwork":
        from auditor.evidence.forward import FastNetwork

        example = self.recipe(Image.radial_gradient("L").convert("RGB"))[None]
        return FastNetwork(self.weights.build(0, self.recipe.size), example, self.device)

    def rows(self, scan: Scan, rows: Sequence[int] | np.ndarray, title: str) -> np.ndarray:
        keys = [key.decode() for key in scan.facts["copy_hash"][rows]]
        return self.encode(keys, lambda n: self.recipe(scan.picture(rows[n])), title)

    def encode(
        self, keys: Sequence[str], prepare: Callable[[int], np.ndarray], title: str
    ) -> np.ndarray:
        """One feature vector per key. `prepare(n)` makes the input that the nth key stands for."""
        first = {key: n for n, key in reversed(list(enumerate(keys)))}
        found = {key: value for key in first if (value := self._shelf.get(key))}
        missing = sorted(n for key, n in first.items() if key not in found)
        if missing:
            with self.progress.track(title, len(missing)) as advance:
                vectors = zip(missing, self._stream(missing, prepare, advance), strict=True)
                for shard in chunks(vectors, SHARD):
                    new = {keys[n]: vector.astype(np.float16).tobytes() for n, vector in shard}
                    self._shelf.put(new)
                    found.update(new)
        joined = np.frombuffer(b"".join(found[key] for key in keys), np.float16)
        return joined.reshape(len(keys), -1).astype(np.float32)

    def _stream(
        self,
        items: Iterable[int],
        prepare: Callable[[int], np.ndarray],
        advance: Callable[[int], None],
    ) -> Iterator[np.ndarray]:
        """Threads decode the next batches while the network runs."""
        batches = chunks(items, self.device.batch)
        for batch in threaded(lambda part: np.stack([prepare(n) for n in part]), batches):
            yield from self._network(batch)
            advance(len(batch))
