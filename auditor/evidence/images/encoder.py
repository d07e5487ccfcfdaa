"""Turns pictures into a frozen network's features, through the cache."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from auditor.cache import Cache, code_version
from auditor.cache.shards import Shards
from auditor.compute.engine import Engine
from auditor.compute.networks.device import Device
from auditor.compute.processes import in_a_process
from auditor.compute.threads import chunks
from auditor.config import DEFAULT_EMBEDDER
from auditor.evidence.images.scan import Scan
from auditor.evidence.images.working_copies import WorkingCopy, squares_of
from auditor.inputs.models.preprocessing import Preprocessing
from auditor.progress import Progress

if TYPE_CHECKING:
    from auditor.inputs.models.pretrained import Weights

CODE = (
    "auditor.compute.networks.fast_inference",
    "auditor.compute.networks.int8_vit",
    "auditor.evidence.images.encoder",
    "auditor.evidence.images.working_copies",
    "auditor.inputs.models.preprocessing",
)
CPU_BATCH_PIXELS = 8 * 112**2  # The activations of so many stay in the processor's cache.
LEAST_SENT = 128  # A GPU's batch.
Input = WorkingCopy | Callable[[], np.ndarray]


def is_default(weights: "Weights") -> bool:
    return weights.architecture == DEFAULT_EMBEDDER.partition(".")[0] and not weights.arguments


@dataclass(frozen=True)
class Encoder:
    """Called, it is the job of a model pass."""

    weights: "Weights"
    preprocessing: Preprocessing
    device: Device
    cache: Cache

    def __reduce__(self) -> tuple:
        return Encoder, tuple(getattr(self, field.name) for field in fields(self))

    @property
    def files(self) -> list[Path]:
        return [self.weights.file]

    @property
    def precision(self) -> str:
        """What 8 bits cost in accuracy is measured for the default embedder alone."""
        return "int8" if self.device.is_cpu and is_default(self.weights) else self.device.precision

    @property
    def batch(self) -> int:
        return (
            max(2, CPU_BATCH_PIXELS // self.preprocessing.size**2)
            if self.device.is_cpu
            else self.device.batch
        )

    @cached_property
    def shards(self) -> Shards:
        code = code_version(*CODE, "torch", "timm", "pillow", "onnxruntime")
        model = (self.weights.sha256, self.weights.architecture, self.weights.arguments)
        return self.cache.shards("features", code, model, self.preprocessing, self.precision)

    @cached_property
    def network(self) -> Callable[[np.ndarray], np.ndarray]:
        """It takes a batch of normalized inputs, or of the 8-bit squares that they come from."""
        size, normalize = self.preprocessing.size, self.preprocessing.normalize
        if self.precision == "int8":
            from auditor.compute.networks.int8_vit import Int8Vit

            vit = Int8Vit(self.weights.file, size)
            return lambda batch: vit(normalize(batch) if batch.dtype == np.uint8 else batch)
        from auditor.compute.networks.fast_inference import FastNetwork

        return FastNetwork(self.weights.build(0, size), self.preprocessing, self.device)

    def __call__(self, items: Iterable[tuple[str, Input]]) -> Iterator[bytes]:
        from auditor.compute.networks.batches import side_by_side

        network = self.network

        def run(batch: list[tuple[str, Input]]) -> list[tuple[str, bytes]]:
            vectors = network(self._stacked([one for _, one in batch])).astype(np.float16)
            return [(key, one.tobytes()) for (key, _), one in zip(batch, vectors, strict=True)]

        with self.shards.filling() as add:
            batches, is_torch = chunks(items, self.batch), self.precision != "int8"
            for done in side_by_side(run, batches, self.device, is_torch):
                for key, vector in done:
                    add(key, vector)
                    yield vector

    def _stacked(self, inputs: list[Input]) -> np.ndarray:
        if copies := [one for one in inputs if isinstance(one, WorkingCopy)]:
            return self.squares(copies)
        return np.stack([prepare() for prepare in inputs if callable(prepare)])

    def squares(self, copies: Iterable[WorkingCopy]) -> np.ndarray:
        """The 8-bit pixels that the network sees."""
        stored = [one.stored() for one in copies]
        if len(stored) >= LEAST_SENT:  # Threads could not decode as fast as a GPU takes them.
            return in_a_process(squares_of, stored, self.preprocessing)
        return squares_of(stored, self.preprocessing)

    def rows(
        self,
        scan: Scan,
        rows: Sequence[int] | np.ndarray,
        title: str,
        progress: Progress,
        engine: Engine | None = None,
    ) -> np.ndarray:
        """One feature vector for each of these rows; zeros for an unreadable one."""

        keys = [key.decode() for key in scan.facts["copy_hash"][rows]]
        return self._gather(keys, lambda n: scan.copy(rows[n]), title, progress, engine or Engine())

    def encode(
        self,
        keys: Sequence[str],
        prepare: Callable[[int], np.ndarray],
        title: str,
        progress: Progress,
    ) -> np.ndarray:
        """One feature vector per key. `prepare(n)` makes the input that the nth key stands for."""
        return self._gather(keys, lambda n: partial(prepare, n), title, progress, Engine())

    def _gather(
        self,
        keys: Sequence[str],
        preparer: Callable[[int], Input],
        title: str,
        progress: Progress,
        engine: Engine,
    ) -> np.ndarray:
        first: dict[str, int] = {}
        source = np.array([first.setdefault(key, n) for n, key in enumerate(keys)])
        first.pop("", None)

        def found() -> Iterator[tuple[int, bytes]]:
            missing = []
            for key, n in first.items():
                if stored := self.shards.get(key):
                    yield n, stored
                else:
                    missing.append(n)
            if missing:
                with progress.track(title, len(missing)) as advance:
                    made = engine.run(self, ((keys[n], preparer(n)) for n in missing), self.device)
                    for n, stored in zip(missing, made, strict=True):
                        yield n, stored
                        advance(1)

        vectors = np.zeros((len(keys), 0), np.float32)
        for n, stored in found():
            vector = np.frombuffer(stored, np.float16)
            if not vectors.size:  # Only a network's output tells its width.
                vectors = self.cache.zeros((len(keys), len(vector)))
            vectors[n] = vector
        for n in np.flatnonzero(source != np.arange(len(keys))).tolist():
            vectors[n] = vectors[source[n]]
        return vectors
