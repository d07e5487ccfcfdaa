"""Puts each file's facts and working copy in the cache, and fetches the copy from there."""

import errno
import io
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from auditor import wording
from auditor.cache import Cache, code_version
from auditor.cache.shards import Shards
from auditor.compute.processes import in_a_process
from auditor.compute.threads import MOST_WORKERS, chunks, cores, threaded
from auditor.errors import AuditError
from auditor.evidence.images.facts import SHORT_SIDE, SKETCH, survey
from auditor.inputs.files import content_hash
from auditor.inputs.images.bit_depth import Ranges
from auditor.inputs.images.decoding import BUDGET, Undecodable
from auditor.inputs.models.preprocessing import Preprocessing
from auditor.inputs.samples import Carried

Opener = Callable[[], bytes]
Survey = tuple[bytes, bytes]
Seen = tuple[str, bytes | str, bytes | None]  # The digest, the facts or the fault, and a new copy.
CODE = (
    *(
        "auditor.inputs.images",
        "auditor.evidence.images.facts",
        "auditor.constants",
    ),
    *("pillow", "opencv", "pydicom"),
)
AT_ONCE = 16
# On more than a few cores, threads wait for each other. Processes pay off in a long pass.
LEAST_CORES, LEAST_SENT, MOST_BYTES_SENT = 4, 1000, 2**20
REQUESTS = 32  # To a bucket, at once.
REFUSED = re.compile(r"AWS Error|google::cloud")
EXHAUSTED = "too little memory, or too many open files"  # Which is no fault of the file.


def cache_key(digest: str, ranges: Ranges) -> str:
    """Stands for a file's pixels, which for deep ones depend on the dataset's ranges."""
    return f"{digest} {ranges}" if ranges else digest


@dataclass(frozen=True)
class Reading:
    """The job of the scan."""

    cache: Cache
    ranges: Ranges = field(default_factory=dict)
    is_remote: bool = False
    may_use_processes: bool = False  # Never in a worker, so it is not sent along.

    def __reduce__(self) -> tuple:
        return Reading, (self.cache, self.ranges, self.is_remote)

    @property
    def files(self) -> list[Path]:
        return []

    @cached_property
    def facts(self) -> Shards:
        return self.cache.shards("facts", code_version(*CODE))

    @cached_property
    def copies(self) -> Shards:
        return self.cache.shards("pictures", code_version(*CODE))

    def __call__(self, items: Iterable[Opener]) -> Iterator[tuple[str, bytes | str]]:
        """For each file its digest, and its facts or what is wrong."""
        new = 0

        def look(openers: list[Opener]) -> list[Seen]:
            is_sent = self.may_use_processes and new >= LEAST_SENT and cores() >= LEAST_CORES
            return self._look_in_a_process(openers) if is_sent else [*map(self._look, openers)]

        with self.facts.filling() as add_facts, self.copies.filling() as add_copy:
            for part in threaded(look, chunks(items, AT_ONCE), REQUESTS * self.is_remote):
                for digest, record, copy in part:
                    if copy is not None and isinstance(record, bytes):
                        add_copy(cache_key(digest, self.ranges), copy)
                        add_facts(cache_key(digest, self.ranges), record)
                        new += 1
                    yield digest, record

    def _look_in_a_process(self, openers: list[Opener]) -> list[Seen]:
        """Large and faulty files stay here, under one budget of memory and one way to fail."""
        waiting: list[bytes] = []

        def later(data: bytes, ranges: Ranges) -> Survey:
            if len(data) > MOST_BYTES_SENT:
                return survey(data, ranges)
            waiting.append(data)
            return b"", b""

        seen = [self._look(opener, later) for opener in openers]
        places = [n for n, (_, record, _) in enumerate(seen) if record == b""]
        surveys = in_a_process(_surveys, waiting, self.ranges) if waiting else []
        for n, found in zip(places, surveys, strict=True):
            seen[n] = (seen[n][0], *found) if found else self._look(openers[n])
        return seen

    def _look(self, opener: Opener, how: Callable[[bytes, Ranges], Survey] = survey) -> Seen:
        digest = ""
        try:
            data = opener()
            digest = content_hash(data)
            key = cache_key(digest, self.ranges)
            if key in self.copies and (record := self.facts.get(key)):
                return digest, record, None
            return digest, *how(data, self.ranges)
        except FileNotFoundError:
            return digest, "the file is missing", None
        except MemoryError:
            return digest, EXHAUSTED, None
        except (OSError, Undecodable) as error:
            if getattr(error, "errno", None) in (errno.ENOMEM, errno.EMFILE, errno.ENFILE):
                return digest, EXHAUSTED, None
            if self.is_remote and REFUSED.search(str(error)):  # A bucket's faults are no image's.
                raise AuditError(
                    f"Reading from the bucket failed ({wording.first_line(error)}); what was read "
                    "is cached, so check the connection and your permissions, and audit again."
                ) from None
            return digest, wording.first_line(error), None


def _surveys(files: list[bytes], ranges: Ranges) -> list[Survey | None]:
    found: list[Survey | None] = [None] * len(files)
    for n, data in enumerate(files):
        with suppress(MemoryError, OSError, Undecodable), warnings.catch_warnings(action="ignore"):
            found[n] = survey(data, ranges, BUDGET.total // MOST_WORKERS)
    return found


@dataclass(frozen=True)
class WorkingCopy:
    """One readable file's. Where the cache has lost it, the file is read again."""

    reading: Reading = field(compare=False)
    digest: str
    opener: Opener = field(compare=False)

    def __reduce__(self) -> tuple:
        """Its file is not sent along, since the cache hardly ever loses a copy."""
        opener = _lost if isinstance(self.opener, Carried) else self.opener
        return WorkingCopy, (self.reading, self.digest, opener)

    def picture(self, least_side: int = SHORT_SIDE, mode: str = "RGB") -> Image.Image:
        return picture_of(self.stored(), least_side, mode)

    def sketch(self) -> np.ndarray:
        return np.frombuffer(self.stored(), np.uint8, SKETCH**2).reshape(SKETCH, SKETCH)

    def stored(self) -> bytes:
        key = cache_key(self.digest, self.reading.ranges)
        stored = self.reading.copies.get(key)
        if stored is None:
            if content_hash(data := self.opener()) != self.digest:
                raise AuditError("An image changed while it was being audited; audit again.")
            stored = survey(data, self.reading.ranges)[1]
            self.reading.copies.put({key: stored})
        return stored


def _lost() -> bytes:
    raise AuditError(
        "A worker lacks a picture that was cached; `audit cache clear`, and run again."
    )


def picture_of(stored: bytes, least_side: int = SHORT_SIDE, mode: str = "RGB") -> Image.Image:
    """Upright, at most 224 pixels on its shorter side. Half of that, or grey, is faster."""
    image = Image.open(io.BytesIO(stored[SKETCH**2 :]), formats=("JPEG", "PNG"))
    image.draft(mode, (least_side, least_side))
    return image.convert(mode)


def squares_of(stored: list[bytes], preprocessing: Preprocessing) -> np.ndarray:
    side = SHORT_SIDE if preprocessing.crop else preprocessing.size
    return np.stack([preprocessing.fit(picture_of(one, side)) for one in stored])
