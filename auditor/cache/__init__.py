"""Costly results, kept outside the dataset under keys that cover all that changes them."""

import functools
import hashlib
import io
import math
import os
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from auditor.cache import upkeep
from auditor.cache.shards import Shards, writing_to_cache
from auditor.config import Config
from auditor.progress import Progress
from auditor.system.scratch import scratch_folder

Arrays = dict[str, np.ndarray]
PACKAGE = Path(__file__).parents[1]
MOST_BYTES_IN_MEMORY = 32 * 2**20
LIBRARIES = (
    *("torch", "torchvision", "timm", "scikit-learn", "scipy", "numpy", "pillow"),
    *("cleanlab", "opencv", "onnxruntime", "pydicom"),
)
BUILDS = {  # Any of these will do, and conda's may have no version on record.
    "opencv": [
        f"opencv{kind}-python{gui}" for kind in ("", "-contrib") for gui in ("", "-headless")
    ],
    "onnxruntime": ["onnxruntime", "onnxruntime-gpu"],
}
EVIDENCE_CODE = ("auditor.evidence", "auditor.inputs")


def fingerprint(*parts: Any) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            part = repr((part.dtype, part.shape)).encode() + part.tobytes()
        data = part if isinstance(part, bytes) else ascii(part).encode()
        digest.update(len(data).to_bytes(8) + data)
    return digest.hexdigest()[:32]


@functools.cache
def code_version(*parts: str) -> str:
    """Of these modules or packages of ours, and these `LIBRARIES`. Any other name raises."""
    versions: list[object] = []
    for part in parts:
        if part in LIBRARIES:
            found = (
                one
                for name in BUILDS.get(part, [part])
                for one in metadata.distributions(name=name)
            )
            versions.extend(one.version for one in found)
        else:
            versions.extend(file.read_bytes() for file in _source_files(part))
    return fingerprint(*versions)


def _source_files(module: str) -> list[Path]:
    top, *rest = module.split(".")
    path = PACKAGE.joinpath(*rest)
    files = [path.with_suffix(".py")] if not path.is_dir() else sorted(path.rglob("*.py"))
    if top != PACKAGE.name or not files or not files[0].exists():
        raise ModuleNotFoundError(f"A cache key names {module}, which is no module or library.")
    return files


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._opened: dict[str, Shards] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple:
        """A worker process reads each index of shards once, however many jobs it is sent."""
        return _cache_of_worker, (self.folder,)

    def shards(self, kind: str, *key: Any) -> Shards:
        name = f"{kind}-{fingerprint(code_version('auditor.cache.shards'), *key)[:16]}"
        with self._lock:
            if name not in self._opened:
                self._opened[name] = Shards(self.folder / name)
        return self._opened[name]

    def refresh(self) -> None:
        for shards in self._opened.values():
            shards.refresh()

    def zeros(self, shape: tuple[int, ...], dtype: type | np.dtype = np.float32) -> np.ndarray:
        """A large array is mapped from a nameless file, which goes when the array does."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if size <= MOST_BYTES_IN_MEMORY:
            return np.zeros(shape, dtype)
        folder = self.folder / "arrays"
        with writing_to_cache(folder), tempfile.TemporaryFile(dir=folder) as file:
            # Written out, since a full disk under a sparse mapping kills the process.
            for start in range(0, size, 2**22):
                file.write(bytes(min(2**22, size - start)))
            file.flush()
            return np.asarray(np.memmap(file, dtype, "r+", shape=shape))

    def remember(self, kind: str, key: Iterable[Any], compute: Callable[[], Arrays]) -> Arrays:
        """A result for a whole dataset. Any change to how evidence is measured outdates it."""
        code = code_version(*EVIDENCE_CODE, "torch", "timm", "scikit-learn", "numpy")
        shards, name = self.shards(kind, code), fingerprint(*key)
        if (stored := shards.get(name)) is None:
            np.savez(buffer := io.BytesIO(), allow_pickle=False, **compute())
            shards.put({name: (stored := buffer.getvalue())})
        return dict(np.load(io.BytesIO(stored), allow_pickle=False))


@functools.cache
def _cache_of_worker(folder: Path) -> Cache:
    return Cache(folder)


def cache_folder(config: Config) -> Path:
    chosen = config.cache_dir or os.environ.get("AUDITOR_CACHE_DIR")
    return Path(chosen or platformdirs.user_cache_dir("vision-auditor")).absolute()


@contextmanager
def open_cache(config: Config, progress: Progress) -> Iterator[Cache]:
    if config.no_cache:
        with scratch_folder("auditor-") as folder:
            yield Cache(folder)
        return
    folder = cache_folder(config)
    is_new = not folder.exists()
    try:
        yield Cache(folder)
    finally:
        upkeep.evict(folder, config.cache_limit)
        if is_new and folder.exists():
            progress.say(f"Small copies of the images are cached in {folder}; see `audit cache`.")
