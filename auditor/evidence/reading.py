"""Puts each file's facts and working copy in the cache, and fetches the copy from there."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image

from auditor import words
from auditor.cache import Cache, code_version
from auditor.errors import AuditError
from auditor.evidence.parallel import chunks, threaded
from auditor.evidence.survey import SHORT_SIDE, SKETCH, survey
from auditor.inputs.pixels import Undecodable
from auditor.inputs.tree import content_hash
from auditor.shelf import Shelf

Opener = Callable[[], bytes]
CODE = ("inputs/pixels.py", "evidence/survey.py", "limits.py", "pillow", "opencv-python-headless")


@dataclass(frozen=True)
class Reading:
    """The job of the scan."""

    cache: Cache

    def __reduce__(self) -> tuple:
        return Reading, (self.cache,)

    @property
    def files(self) -> list[Path]:
        return []

    @cached_property
    def facts(self) -> Shelf:
        return self.cache.shelf("facts", code_version(*CODE))

    @cached_property
    def copies(self) -> Shelf:
        return self.cache.shelf("pictures", code_version(*CODE))

    def __call__(self, items: Iterable[Opener]) -> Iterator[tuple[str, bytes | str]]:
        """For each file its digest, and its facts or what is wrong."""
        with self.facts.filling() as add_facts, self.copies.filling() as add_copy:
            for part in threaded(lambda some: list(map(self._look, some)), chunks(items, 8)):
                for digest, record, copy in part:
                    if copy is not None and isinstance(record, bytes):
                        add_copy(digest, copy)
                        add_facts(digest, record)
                    yield digest, record

    def _look(self, opener: Opener) -> tuple[str, bytes | str, bytes | None]:
        digest = ""
        try:
            data = opener()
            digest = content_hash(data)
            if digest in self.copies and (record := self.facts.get(digest)):
                return digest, record, None
            return digest, *survey(data)
        except FileNotFoundError:
            return digest, "the file is missing", None
        except (OSError, Undecodable) as error:
            return digest, words.first_line(error), None


@dataclass(frozen=True)
class WorkingCopy:
    """One readable file's. Where the cache has lost it, the file is read again."""

    reading: Reading
    digest: str
    opener: Opener

    def picture(self, least_side: int = SHORT_SIDE, mode: str = "RGB") -> Image.Image:
        """Upright, at most 224 pixels on its shorter side. Half of that, or grey, is faster."""
        image = Image.open(io.BytesIO(self._stored()[SKETCH**2 :]), formats=("JPEG", "PNG"))
        image.draft(mode, (least_side, least_side))
        return image.convert(mode)

    def sketch(self) -> np.ndarray:
        return np.frombuffer(self._stored(), np.uint8, SKETCH**2).reshape(SKETCH, SKETCH)

    def _stored(self) -> bytes:
        stored = self.reading.copies.get(self.digest)
        if stored is None:
            if content_hash(data := self.opener()) != self.digest:
                raise AuditError("An image changed while it was being audited; audit again.")
            stored = survey(data)[1]
            self.reading.copies.put({self.digest: stored})
        return stored
