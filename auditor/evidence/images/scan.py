"""The pass over the files. Each is opened once; later stages read its small working copy."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from PIL import Image

from auditor import wording
from auditor.cache import Cache
from auditor.compute.engine import Engine
from auditor.errors import AuditError
from auditor.evidence.images.facts import FACTS
from auditor.evidence.images.working_copies import EXHAUSTED, Reading, WorkingCopy, cache_key
from auditor.evidence.providers import provider
from auditor.inputs.files import content_hash
from auditor.inputs.images import bit_depth
from auditor.inputs.images.bit_depth import Ranges
from auditor.inputs.images.decoding import encode_jpeg, with_decoded
from auditor.inputs.samples import SPLITS, Row, Samples
from auditor.progress import Progress
from auditor.system.remote import Remote

T = TypeVar("T")


@dataclass(frozen=True)
class Scan:
    samples: Samples
    digests: list[str]  # Of each file's bytes; empty where it could not be opened.
    facts: np.ndarray  # One FACTS record per row; zeros where the image is unreadable.
    errors: dict[int, str]
    readable: np.ndarray
    ranges: Ranges  # What deep pixels are scaled by.
    _plain: Reading
    _rescaled: dict[int, Reading]  # For the rows whose own range is not the dataset's.
    _lots: dict[int, np.ndarray] = field(default_factory=dict)  # One per row, by the seed.

    @cached_property
    def keys(self) -> list[str]:
        """For each row, what stands for its pixels in the cache."""
        keys = [*self.digests]
        for row in self._rescaled:
            keys[row] = cache_key(keys[row], self.ranges)
        return keys

    def copy(self, row: int) -> WorkingCopy:
        reading = self._rescaled.get(row, self._plain)
        return WorkingCopy(reading, self.digests[row], self.samples.opener(row))

    def original(
        self, row: Row, use: Callable[[Image.Image], T], least_side: int | None = None
    ) -> T:
        """What `use` makes of the file's own pixels, rather than of the working copy."""
        data = self.samples.read(int(row))
        return with_decoded(lambda decoded: use(decoded.image), data, least_side, self.ranges)

    def picture(self, row: int) -> Image.Image:
        return self.copy(row).picture()

    def thumbnail(self, row: int, side: int = 160) -> bytes:
        picture = self.picture(row)
        picture.thumbnail((side, side))
        return encode_jpeg(picture, 80 if max(picture.size) > 64 else 95)

    def lots(self, seed: int) -> np.ndarray:
        """A random number for each row that follows from its bytes alone, so that adding a few
        images changes few picks or ranks, and what was cached for those stays useful."""
        if seed not in self._lots:
            lots = (int(content_hash(f"{seed}{one}".encode())[:16], 16) for one in self.digests)
            self._lots[seed] = np.fromiter(lots, np.uint64)
        return self._lots[seed]

    def sample(self, among: np.ndarray, size: int, seed: int = 0) -> np.ndarray:
        """Rows with distinct bytes from this mask, drawn without regard to names or labels."""
        rows = np.flatnonzero(among & self.readable)
        return rows[np.unique(self.lots(seed)[rows], return_index=True)[1][:size]]


@provider
def scan(samples: Samples, cache: Cache, progress: Progress, engine: Engine) -> Scan:
    scan = scan_files(samples, cache, progress, engine, {})
    labelled = np.any([target.labelled for target in samples.targets], axis=0)
    parts = {"": np.ones(len(samples), bool)}
    # Without one of its labelled splits, the data would pass for leaks that cannot be seen.
    parts |= {
        f" in {s}": samples.splits == s for s in SPLITS if labelled[samples.splits == s].any()
    }
    for where, rows in parts.items():
        if not scan.readable[rows].any():
            first = int(rows.argmax())
            raise AuditError(
                f"None of the {wording.count(rows.sum(), 'image')}{where} can be read "
                f"({samples.paths[first]}: {scan.errors[first]}); check that the files are whole "
                "and in a supported format."
            )
    return scan


def scan_files(
    samples: Samples, cache: Cache, progress: Progress, engine: Engine, known: Ranges
) -> Scan:
    """Deep images are read twice, as their range is known only after all have been seen."""
    digests, facts = [""] * len(samples), cache.zeros((len(samples),), FACTS)
    errors: dict[int, str] = {}

    def read(title: str, reading: Reading, rows: Sequence[int]) -> None:
        with progress.track(title, len(rows)) as advance:
            found = engine.run(reading, map(samples.opener, rows))
            for row, (digests[row], record) in zip(rows, found, strict=True):
                if record == EXHAUSTED:
                    raise AuditError(
                        f"Cannot read {samples.paths[row]}, as this machine has {record}; close "
                        "other programs or raise the limit, and audit again."
                    )
                if isinstance(record, str):
                    errors[row], facts[row] = record, np.zeros((), FACTS)
                else:
                    facts[row] = np.frombuffer(record, FACTS)[0]
                advance(1)

    plain = Reading(cache, {}, isinstance(samples.location, Remote), may_use_processes=True)
    read("Reading images", plain, range(len(samples)))
    kinds, ranges = facts["mode"].astype("U1"), dict(known)
    for kind in (kind for kind in bit_depth.USUAL_TOPS if kind in kinds and kind not in known):
        lows, highs = facts["extent"][kinds == kind].T
        ranges[kind] = bit_depth.range_for(kind, float(lows.min()), float(highs.max()))
    # Most already have the dataset's range as their own.
    rescaled = [
        row
        for row in np.flatnonzero(np.isin(kinds, list(ranges))).tolist()
        if bit_depth.range_for(kinds[row], *facts["extent"][row]) != ranges[kinds[row]]
    ]
    if rescaled:
        read("Scaling 16-bit and float images", replace(plain, ranges=ranges), rescaled)
    readings = dict.fromkeys(rescaled, replace(plain, ranges=ranges))
    return Scan(samples, digests, facts, errors, facts["width"] > 0, ranges, plain, readings)
