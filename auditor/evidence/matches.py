"""Pairs of pictures that line up: each candidate is aligned, then compared."""

import functools
from dataclasses import astuple, fields

import numpy as np

from auditor.cache import Arrays, Cache, code_version
from auditor.evidence import alignment, candidates, reading
from auditor.evidence.embeddings import Embeddings
from auditor.evidence.neighbours import Neighbours
from auditor.evidence.parallel import blocks, one_blas_thread, threaded
from auditor.evidence.scan import Scan
from auditor.progress import Progress

SCORES = [score.name for score in fields(alignment.Match)]
PAIR = np.dtype([("whole", "i8"), ("part", "i8"), *((name, "f4") for name in ("cosine", *SCORES))])
SQUARES_KEPT = 8192


def measure(
    scan: Scan, embeddings: Embeddings, neighbours: Neighbours, cache: Cache, progress: Progress
) -> np.ndarray:
    """One PAIR record for each pair of distinct files that could be aligned."""

    def compute() -> Arrays:
        starts = np.sort(candidates.find(scan, neighbours, cache, progress), order="whole")
        pairs = np.zeros(len(starts), PAIR)
        pairs["whole"], pairs["part"] = starts["whole"], starts["part"]
        for name, column in zip(SCORES, _compare(scan, starts, cache, progress).T, strict=True):
            pairs[name] = column
        pairs, vectors = pairs[pairs["outline"] > 0], embeddings.vectors
        for some in (pairs[block] for block in blocks(len(pairs))):
            some["cosine"] = (vectors[some["whole"]] * vectors[some["part"]]).sum(1)
        return {"pairs": pairs}

    return cache.remember("matches", (embeddings.key, scan.digests), compute)["pairs"]


def _compare(scan: Scan, starts: np.ndarray, cache: Cache, progress: Progress) -> np.ndarray:
    """Kept pair by pair, so that a few new images cost a few alignments."""
    shelf = cache.shelf(
        "alignments", code_version("evidence/matches.py", "evidence/alignment.py", *reading.CODE)
    )

    @functools.lru_cache(SQUARES_KEPT)
    def square(row: int) -> np.ndarray:
        return alignment.grey_square(np.asarray(scan.copy(row).picture(mode="L")))

    def align(whole: int, part: int, view: int, orientation: int) -> tuple[str, bytes, bool]:
        key = f"{scan.digests[whole]} {scan.digests[part]} {view} {orientation}"
        if stored := shelf.get(key):
            return key, stored, False
        turned = alignment.oriented(square(part), orientation)
        match = alignment.compare(square(whole), turned, alignment.VIEWS[view])
        return key, np.array(astuple(match), np.float32).tobytes(), True

    scores, wanted = bytearray(), starts[["whole", "part", "view", "orientation"]]
    with (
        progress.track("Comparing look-alikes", len(starts)) as advance,
        shelf.filling(4096) as add,
        one_blas_thread(),
    ):
        parts = (wanted[block].tolist() for block in blocks(len(starts), 64))
        for done in threaded(lambda some: [align(*start) for start in some], parts):
            for key, stored, is_new in done:
                scores += stored
                if is_new:
                    add(key, stored)
            advance(len(done))
    return np.frombuffer(scores, np.float32).reshape(-1, len(SCORES))
