"""Costly results, kept outside the dataset under keys that cover all that changes them.

A shelf is a folder of shards. A shard is one line of JSON that lists its keys, lengths and
checksums, then the values. Shards appear by rename and never change, so audits can share a cache,
and one that is killed loses only its unfinished shard.
"""

import functools
import hashlib
import io
import json
import os
import tempfile
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from auditor import words
from auditor.config import Config
from auditor.errors import AuditError

Arrays = dict[str, np.ndarray]
PACKAGE = Path(__file__).parent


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
    """Of these files or folders of ours (by their paths in the package), and these libraries."""
    versions: list[object] = []
    for part in parts:
        path = PACKAGE / part
        if path.exists():
            files = sorted(path.rglob("*.py")) if path.is_dir() else [path]
            versions.extend(file.read_bytes() for file in files)
        else:
            versions.append(metadata.version(part))
    return fingerprint(*versions)


class Shelf:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._places: dict[str, list[tuple[Path, int, int, int]]] = {}
        for shard in folder.glob("*.shard"):
            self._index(shard)

    def _index(self, shard: Path) -> None:
        try:
            with shard.open("rb") as file:
                header = file.readline()
            offset = len(header)
            for key, length, checksum in json.loads(header):
                self._places.setdefault(key, []).append((shard, offset, length, checksum))
                offset += length
        except (OSError, ValueError, TypeError):
            pass  # What a damaged shard held is computed again.

    def __contains__(self, key: str) -> bool:
        return key in self._places

    def get(self, key: str) -> bytes | None:
        for shard, offset, length, checksum in self._places.get(key, ()):
            try:
                with shard.open("rb") as file:
                    file.seek(offset)
                    value = file.read(length)
            except OSError:
                continue
            if zlib.crc32(key.encode() + value) == checksum:
                return value
        return None

    def put(self, values: Mapping[str, bytes]) -> None:
        if not values:
            return
        header = [(k, len(v), zlib.crc32(k.encode() + v)) for k, v in values.items()]
        shard = self.folder / f"{uuid.uuid4().hex}.shard"
        unfinished = shard.with_suffix(".part")
        try:
            self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)  # It holds users' pictures.
            unfinished.write_bytes(b"".join([json.dumps(header).encode(), b"\n", *values.values()]))
            unfinished.replace(shard)
        except OSError as error:
            if unfinished.exists():
                unfinished.unlink()
            raise AuditError(
                f"Cannot write to the cache in {self.folder.parent} ({words.first_line(error)}); "
                "make room there, or choose another folder with --cache-dir."
            ) from None
        self._index(shard)


class Cache:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._shelves: dict[str, Shelf] = {}

    def shelf(self, kind: str, *key: Any) -> Shelf:
        name = f"{kind}-{fingerprint(*key)[:16]}"
        if name not in self._shelves:
            self._shelves[name] = Shelf(self.folder / name)
        return self._shelves[name]

    def remember(self, kind: str, key: Iterable[Any], compute: Callable[[], Arrays]) -> Arrays:
        """A result for a whole dataset. Any change to how evidence is measured outdates it."""
        code = code_version("evidence", "inputs", "torch", "timm", "scikit-learn", "numpy")
        shelf, name = self.shelf(kind, code), fingerprint(*key)
        if (stored := shelf.get(name)) is None:
            np.savez(buffer := io.BytesIO(), allow_pickle=False, **compute())
            shelf.put({name: (stored := buffer.getvalue())})
        return dict(np.load(io.BytesIO(stored), allow_pickle=False))


def cache_folder(config: Config) -> Path:
    chosen = config.cache_dir or os.environ.get("AUDITOR_CACHE_DIR")
    return Path(chosen or platformdirs.user_cache_dir("vision-auditor")).absolute()


@contextmanager
def open_cache(config: Config) -> Iterator[Cache]:
    if not config.no_cache:
        yield Cache(cache_folder(config))
        return
    with tempfile.TemporaryDirectory(prefix="auditor-") as folder:
        yield Cache(Path(folder))
