"""The job of aligning pairs. Each is kept, so that a few new images cost a few alignments."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from auditor.cache import Cache, code_version
from auditor.cache.shards import Shards
from auditor.compute.processes import in_a_process
from auditor.compute.threads import chunks, cores, one_blas_thread, threaded
from auditor.evidence.duplicates import alignment, residual, verdicts
from auditor.evidence.images import working_copies
from auditor.evidence.images.working_copies import WorkingCopy, picture_of

CODE = (__name__, alignment.__name__, residual.__name__, verdicts.__name__, *working_copies.CODE)
AT_ONCE = 128


class Pose(NamedTuple):
    view: int
    orientation: int
    is_resized: bool


Pair = tuple[str, WorkingCopy, WorkingCopy, Pose]  # Its key, the whole and the part.


@dataclass(frozen=True)
class Aligning:
    cache: Cache
    uses_processes: bool = False

    @property
    def files(self) -> list[Path]:
        return []

    @property
    def shards(self) -> Shards:
        return self.cache.shards("alignments", code_version(*CODE))

    def __call__(self, items: Iterable[Pair]) -> Iterator[bytes]:
        def run(pairs: list[Pair]) -> list[tuple[str, bytes]]:
            stored = functools.cache(WorkingCopy.stored)
            work = [(stored(whole), stored(part), pose) for _, whole, part, pose in pairs]
            is_sent = self.uses_processes and cores() > 1
            found = in_a_process(_scores, work) if is_sent else _scores(work)
            return [(key, one) for (key, *_), one in zip(pairs, found, strict=True)]

        with self.shards.filling(4096) as add, one_blas_thread():
            for done in threaded(run, chunks(items, AT_ONCE)):
                for key, scores in done:
                    add(key, scores)
                    yield scores


def _scores(pairs: list[tuple[bytes, bytes, Pose]]) -> list[bytes]:
    @functools.lru_cache(16)
    def picture(stored: bytes) -> np.ndarray:
        return np.asarray(picture_of(stored))

    @functools.cache
    def square(stored: bytes) -> np.ndarray:
        return alignment.grey_square(np.asarray(picture_of(stored, mode="L")))

    def score(whole: bytes, part: bytes, pose: Pose) -> bytes:
        turned = alignment.oriented(square(part), pose.orientation)
        match, view = alignment.compare(square(whole), turned, alignment.VIEWS[pose.view])
        left = residual.Residual()
        if verdicts.may_be_copy(match):
            both = picture(whole), picture(part)
            left = residual.between(*both, pose.orientation, view, pose.is_resized)
        return np.array(astuple(match) + astuple(left), np.float32).tobytes()

    return [score(*pair) for pair in pairs]
