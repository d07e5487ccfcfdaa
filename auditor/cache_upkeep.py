"""`audit cache`. The folder may be one of the user's choosing, so only our own files count."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from auditor import words
from auditor.errors import AuditError

SHELF = re.compile(r"[a-z]+-[0-9a-f]{16}")
SHARD = re.compile(r"[0-9a-f]{32}\.(shard|part)")
CONTENTS = {
    "pictures": "working copies of images",
    "thumbnails": "thumbnails",
    "facts": "facts about files",
    "features": "embeddings",
    "outputs": "outputs of trained models",
}
OTHER = "results of checks"


def describe(folder: Path) -> str:
    sizes: Counter[str] = Counter()
    for shard, size in _shards(folder):
        sizes[CONTENTS.get(shard.parent.name.partition("-")[0], OTHER)] += size
    if not sizes:
        return f"The cache in {folder} is empty."
    lines = [f"The cache in {folder} holds {_size(sizes.total())}:"]
    lines += [f"{_size(size):>11}  {what}" for what, size in sizes.most_common()]
    return "\n".join([*lines, "`audit cache clear` empties it; audits then compute it again."])


def clear(folder: Path) -> str:
    shards = list(_shards(folder))
    for shard, _ in shards:
        try:
            shard.unlink(missing_ok=True)
        except OSError as error:
            raise AuditError(
                f"Cannot remove {shard} ({words.first_line(error)}); check its permissions."
            ) from None
    for shelf in {shard.parent for shard, _ in shards}:
        with suppress(OSError):  # An audit has put something new there.
            shelf.rmdir()
    return f"Cleared {_size(sum(size for _, size in shards))} from the cache in {folder}."


def _shards(folder: Path) -> Iterator[tuple[Path, int]]:
    for shard in folder.glob("*-*/*"):
        if SHELF.fullmatch(shard.parent.name) and SHARD.fullmatch(shard.name):
            with suppress(FileNotFoundError):  # A running audit has just renamed it.
                yield shard, shard.stat().st_size


def _size(size: int) -> str:
    unit, scale = next(u for u in (("GB", 1e9), ("MB", 1e6), ("kB", 0)) if size >= u[1])
    return f"{size / (scale or 1e3):,.1f} {unit}"
