"""A folder of values by key, which audits and workers can share without a lock.

The folder holds shards. A shard is the number of its values, an ENTRY for each, and the values.
Shards appear by rename and never change, so a process that is killed loses only its unfinished one.
"""

import hashlib
import os
import struct
import threading
import time
import uuid
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from auditor import wording
from auditor.errors import AuditError

SHARD, LEAST_SORTED = 256, 16_384
FINISHED, UNFINISHED = ".shard", ".part"
COUNT = struct.Struct("<I")
ENTRY = np.dtype([("key", "<u8"), ("start", "<u8"), ("length", "<u4"), ("checksum", "<u4")])


def _short(key: str) -> int:
    """The checksum covers the whole key, so a collision is only a miss."""
    return int.from_bytes(hashlib.blake2b(key.encode(), digest_size=8).digest())


def _checksum(key: str, value: bytes) -> int:
    return zlib.crc32(value, zlib.crc32(key.encode()))


@contextmanager
def writing_to_cache(folder: Path) -> Iterator[None]:
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)  # It holds users' pictures.
        yield
    except OSError as error:
        raise AuditError(
            f"Cannot write to the cache in {folder.parent} ({wording.first_line(error)}); make "
            "room there, as `audit cache clear` does, or choose another folder with --cache-dir."
        ) from None


class _Places:
    """A dict takes 100 bytes for each key, so all but the latest are kept in sorted arrays."""

    def __init__(self) -> None:
        self._kept: tuple[dict[int, int], np.ndarray, np.ndarray]
        self._kept = {}, np.zeros(0, np.uint64), np.zeros(0, np.uint64)

    def add(self, new: np.ndarray, first: int) -> None:
        latest, keys, places = self._kept
        latest.update(zip(new.tolist(), range(first, first + len(new)), strict=True))
        if len(latest) > max(LEAST_SORTED, len(keys) // 16):
            new, own = (np.fromiter(one, np.uint64) for one in (latest, latest.values()))
            order = np.argsort(new)
            at = keys.searchsorted(new[order])  # Before an equal key, which is older.
            self._kept = {}, np.insert(keys, at, new[order]), np.insert(places, at, own[order])

    def get(self, key: int) -> int | None:
        latest, keys, places = self._kept
        if (place := latest.get(key)) is not None or not len(keys):
            return place
        at = keys.searchsorted(np.uint64(key))
        return places.item(at) if at < len(keys) and keys.item(at) == key else None


class Shards:
    """Of two values under one key the later counts, since it may replace a damaged one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._shards: list[tuple[Path, np.ndarray]] = []
        self._places = _Places()  # One number for a shard and an entry.
        self._used: set[int] = set()
        self._lock = threading.Lock()
        self.refresh()

    def refresh(self) -> None:
        """Takes in what other processes have put."""
        known = {shard for shard, _ in self._shards}
        for shard in sorted(set(self.folder.glob(f"*{FINISHED}")) - known):
            # What a damaged shard held is computed again.
            with suppress(OSError, ValueError, struct.error), shard.open("rb") as file:
                size = COUNT.unpack(file.read(COUNT.size))[0] * ENTRY.itemsize
                if size < shard.stat().st_size:
                    self._index(shard, np.frombuffer(file.read(size), ENTRY))

    def _index(self, shard: Path, entries: np.ndarray) -> None:
        with self._lock:
            first = len(self._shards) << 32
            self._shards.append((shard, entries))
            self._places.add(entries["key"], first)

    def __contains__(self, key: str) -> bool:
        return self._place(key) is not None

    def _place(self, key: str) -> int | None:
        """Also dates the shard, since those that were not used for longest are evicted."""
        place = self._places.get(_short(key))
        if place is not None and place >> 32 not in self._used:
            self._used.add(place >> 32)
            with suppress(OSError):
                os.utime(self._shards[place >> 32][0], (time.time(),) * 2)
        return place

    def get(self, key: str) -> bytes | None:
        if (place := self._place(key)) is None:
            return None
        shard, entries = self._shards[place >> 32]
        _, start, length, checksum = entries[place & 0xFFFFFFFF].item()
        try:
            with shard.open("rb") as file:
                file.seek(start)
                value = file.read(length)
        except (OSError, ValueError):
            return None
        return value if _checksum(key, value) == checksum else None

    def put(self, values: Mapping[str, bytes]) -> None:
        if not values:
            return
        entries, start = np.zeros(len(values), ENTRY), COUNT.size + len(values) * ENTRY.itemsize
        for n, (key, value) in enumerate(values.items()):
            entries[n] = _short(key), start, len(value), _checksum(key, value)
            start += len(value)
        shard = self.folder / f"{time.time_ns():016x}{uuid.uuid4().hex[:16]}{FINISHED}"
        unfinished = shard.with_suffix(UNFINISHED)
        with writing_to_cache(self.folder):
            try:
                with unfinished.open("wb") as file:
                    file.writelines([COUNT.pack(len(values)), entries.tobytes(), *values.values()])
                unfinished.replace(shard)
            finally:
                unfinished.unlink(missing_ok=True)
        self._index(shard, entries)

    @contextmanager
    def filling(self, size: int = SHARD) -> Iterator[Callable[[str, bytes], None]]:
        """Takes values one by one, and writes a shard whenever there are `size` of them."""
        waiting: dict[str, bytes] = {}

        def add(key: str, value: bytes) -> None:
            waiting[key] = value
            if len(waiting) >= size:
                self.put(waiting)
                waiting.clear()

        yield add
        self.put(waiting)
