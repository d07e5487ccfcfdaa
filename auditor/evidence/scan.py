"""The pass over the files. Each is opened once; later stages read its small working copy."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image

from auditor import words
from auditor.cache import Cache, Shelf, code_version
from auditor.errors import AuditError
from auditor.evidence.parallel import chunks, threaded
from auditor.evidence.survey import FACTS, content_hash, survey
from auditor.inputs.pixels import Undecodable, encode_jpeg
from auditor.inputs.samples import Samples
from auditor.progress import Progress

SHARD = 256


@dataclass(frozen=True)
class Scan:
    samples: Samples
    digests: list[str]  # Of each file's bytes; empty where it could not be opened.
    facts: np.ndarray  # One FACTS record per row; zeros where the image is unreadable.
    errors: dict[int, str]
    readable: np.ndarray
    copies: Shelf

    def picture(self, row: int) -> Image.Image:
        """The working copy: upright RGB, at most 224 pixels on its shorter side."""
        stored = self.copies.get(self.digests[row])
        if stored is None:
            stored = survey(self.samples.read(row))[1]
            self.copies.put({self.digests[row]: stored})
        return Image.open(io.BytesIO(stored), formats=("JPEG", "PNG")).convert("RGB")

    def thumbnail(self, row: int, side: int = 160) -> bytes:
        picture = self.picture(row)
        picture.thumbnail((side, side))
        return encode_jpeg(picture, 80 if max(picture.size) > 64 else 95)

    def sample(self, among: np.ndarray, size: int, seed: int = 0) -> np.ndarray:
        """Rows with distinct bytes from this mask, drawn by content.

        Names and labels play no part, and adding a few images changes few of the picks, so that
        what was cached for the sample stays useful.
        """
        first = {self.digests[row]: row for row in np.flatnonzero(among & self.readable)[::-1]}
        order = sorted(first, key=lambda digest: content_hash(f"{seed}{digest}".encode()))
        return np.array([first[digest] for digest in order[:size]], int)


def measure(samples: Samples, cache: Cache, progress: Progress) -> Scan:
    scan = scan_files(samples, cache, progress)
    if not scan.readable.any():
        raise AuditError(
            f"None of the {words.count(len(samples), 'image')} can be read ({samples.paths[0]}: "
            f"{scan.errors[0]}); check that the files are whole and in a supported format."
        )
    return scan


def scan_files(samples: Samples, cache: Cache, progress: Progress) -> Scan:
    code = code_version("inputs/pixels.py", "evidence/survey.py", "limits.py", "pillow")
    known, copies = cache.shelf("facts", code), cache.shelf("pictures", code)

    def look(row: int) -> tuple[str, bytes | str, bytes | None]:
        """The digest, the facts or what is wrong, and the working copy if it is new."""
        digest = ""
        try:
            data = samples.read(row)
            digest = content_hash(data)
            if digest in copies and (record := known.get(digest)):
                return digest, record, None
            return digest, *survey(data)
        except FileNotFoundError:
            return digest, "the file is missing", None
        except (OSError, Undecodable) as error:
            return digest, words.first_line(error), None

    digests, errors = [""] * len(samples), {}
    facts = np.zeros(len(samples), FACTS)
    with progress.track("Reading images", len(samples)) as advance:
        for shard in chunks(enumerate(threaded(look, range(len(samples)))), SHARD):
            new_facts, new_copies = {}, {}
            for row, (digests[row], record, copy) in shard:
                if isinstance(record, str):
                    errors[row] = record
                    continue
                facts[row] = np.frombuffer(record, FACTS)[0]
                if copy is not None:
                    new_facts[digests[row]], new_copies[digests[row]] = record, copy
            copies.put(new_copies)
            known.put(new_facts)
            advance(len(shard))
    return Scan(samples, digests, facts, errors, facts["width"] > 0, copies)
