"""The pass over the files. Each is opened once; later stages read its small working copy."""

from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from auditor import words
from auditor.cache import Cache
from auditor.errors import AuditError
from auditor.evidence.engine import Engine
from auditor.evidence.reading import Reading, WorkingCopy
from auditor.evidence.survey import FACTS
from auditor.inputs.pixels import encode_jpeg
from auditor.inputs.samples import Samples
from auditor.inputs.tree import content_hash
from auditor.progress import Progress


@dataclass(frozen=True)
class Scan:
    samples: Samples
    digests: list[str]  # Of each file's bytes; empty where it could not be opened.
    facts: np.ndarray  # One FACTS record per row; zeros where the image is unreadable.
    errors: dict[int, str]
    readable: np.ndarray
    reading: Reading
    _lots: dict[int, np.ndarray] = field(default_factory=dict)  # One per row, by the seed.

    def copy(self, row: int) -> WorkingCopy:
        return WorkingCopy(self.reading, self.digests[row], self.samples.opener(row))

    def picture(self, row: int) -> Image.Image:
        return self.copy(row).picture()

    def thumbnail(self, row: int, side: int = 160) -> bytes:
        picture = self.picture(row)
        picture.thumbnail((side, side))
        return encode_jpeg(picture, 80 if max(picture.size) > 64 else 95)

    def sample(self, among: np.ndarray, size: int, seed: int = 0) -> np.ndarray:
        """Rows with distinct bytes from this mask, drawn by content.

        Names and labels play no part, and adding a few images changes few of the picks, so that
        what was cached for the sample stays useful.
        """
        if seed not in self._lots:
            lots = (int(content_hash(f"{seed}{one}".encode())[:16], 16) for one in self.digests)
            self._lots[seed] = np.fromiter(lots, np.uint64)
        rows = np.flatnonzero(among & self.readable)
        return rows[np.unique(self._lots[seed][rows], return_index=True)[1][:size]]


def measure(samples: Samples, cache: Cache, progress: Progress, engine: Engine) -> Scan:
    scan = scan_files(samples, cache, progress, engine)
    if not scan.readable.any():
        raise AuditError(
            f"None of the {words.count(len(samples), 'image')} can be read ({samples.paths[0]}: "
            f"{scan.errors[0]}); check that the files are whole and in a supported format."
        )
    return scan


def scan_files(samples: Samples, cache: Cache, progress: Progress, engine: Engine) -> Scan:
    reading, digests, errors = Reading(cache), [], {}
    facts = np.zeros(len(samples), FACTS)
    with progress.track("Reading images", len(samples)) as advance:
        found = engine.run(reading, map(samples.opener, range(len(samples))))
        for row, (digest, record) in enumerate(found):
            digests.append(digest)
            if isinstance(record, str):
                errors[row] = record
            else:
                facts[row] = np.frombuffer(record, FACTS)[0]
            advance(1)
    return Scan(samples, digests, facts, errors, facts["width"] > 0, reading)
