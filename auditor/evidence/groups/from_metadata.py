"""Groups from what surrounds the pictures: table columns, file names, folders and capture times.

A value counts as a group only if the images that share it look more alike than their classes do.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

import numpy as np
import pandas as pd

from auditor.compute.partitions import partner_in, sizes
from auditor.evidence.groups.grouping import Grouping
from auditor.evidence.groups.likeness import Likeness
from auditor.inputs.samples import Samples

SOMEBODY = re.compile(
    r"patient|subject|person|lesion|study|case|session|video|user|sender|author|writer|donor|slide"
    r"|specimen|object|group|sequence|(\b|_)p?id$"
)
SUBCLASS = re.compile(r"class|categ|species|label|type|breed|genus|family|taxon")
LEAST_GROUPS, LEAST_GROUPED, LARGEST = 8, 0.2, 0.25  # The last two are shares of the images.
MOST_PAIRS, MOST_COLUMNS, PARTS = 600, 30, 4
# How often a pair of one group must be more alike than a control, and beyond how many errors.
LEAST_WINS, LEAST_WINS_IF_NAMED, LEAST_Z = 0.68, 0.56, 3.5
SHOOT_SECONDS, LEAST_SUBCLASS = 300, 12
ORDINALS = ("first", "second", "third", "fourth")


def metadata_groupings(
    samples: Samples, facts: np.ndarray, likeness: Likeness, known: np.ndarray, in_train: np.ndarray
) -> list[Grouping]:
    """The best of each source."""
    best: dict[str, tuple[float, str, np.ndarray]] = {}
    are_words: dict[str, bool] = {}
    for source, name, values, least in _candidates(samples, facts):
        ids = _partition(values)
        wins = _wins(ids, likeness, known) if _is_shaped_like_groups(ids[likeness.rows]) else 0.0
        if source in ("names", "folders") and _are_subclasses(values, ids, likeness.kinds):
            continue
        # Of two that pass, the one that groups more images is the real one, or holds it.
        score = (wins - 0.5) * (sizes(ids) > 1).mean()
        if wins >= least and score > best.get(source, (0.0,))[0]:
            best[source] = score, name, ids
            are_words[source] = _are_words(values)
        elif (
            wins >= least
            and source == "names"
            and are_words[source]
            and _is_kept(ids, in_train, likeness.rows)
        ):
            best[source] = (
                np.inf,
                name,
                ids,
            )  # The split was made by this, and the words name kinds.
    found = []
    for source, (_, name, ids) in best.items():
        rows = np.sort(likeness.rows)
        if in_train[rows].all():
            rows, partners = _pairs(ids, likeness.rows)
        else:
            partners = partner_in(in_train, ids)
            rows = rows[(partners[rows] >= 0) & ~np.isin(known[rows], known[in_train])]
            partners = partners[rows]
        order = np.argsort(-likeness.of(rows, partners))
        found.append(Grouping(source, name, ids, rows[order], partners[order]))
    return found


def _candidates(
    samples: Samples, facts: np.ndarray
) -> Iterator[tuple[str, str, Sequence[str], float]]:
    for name, cells in list(samples.columns.items())[:MOST_COLUMNS]:
        heading = re.sub(r"(?<=[a-z])(?=I[dD]$)", "_", name).lower()
        # Words are kinds of things and plain numbers are measures, unless the heading says not.
        is_code = all(
            re.search(r"\d", one) and re.search(r"[^\d.,e+ -]", one)
            for one in filter(None, cells[:200])
        )
        if not SUBCLASS.search(heading) and (is_code or SOMEBODY.search(heading)):
            yield (
                "column",
                name,
                cells,
                LEAST_WINS_IF_NAMED if SOMEBODY.search(heading) else LEAST_WINS,
            )
    paths = list(map(PurePosixPath, samples.paths))
    words = [re.findall(r"[^\W_]+", path.stem) for path in paths]
    for n in range(min(PARTS, max(map(len, words)))):
        start = f"first {n + 1} parts" if n else "first part"
        yield (
            "names",
            f"the {start} of the file name",
            ["_".join(own[: n + 1]) for own in words],
            LEAST_WINS,
        )
        if n:
            yield (
                "names",
                f"the {ORDINALS[n]} part of the file name",
                ["".join(own[n : n + 1]) for own in words],
                LEAST_WINS,
            )
    yield "folders", "the folder", [path.parent.name for path in paths], LEAST_WINS
    if facts["taken"].any():
        order = np.lexsort((facts["taken"], facts["camera"]))
        taken, camera = facts["taken"][order], facts["camera"][order]
        is_new = (np.diff(taken, prepend=0) > SHOOT_SECONDS) | (camera != np.roll(camera, 1))
        shoots = np.where(taken > 0, is_new.cumsum().astype(str), "")
        yield "times", "the camera and the time", shoots[np.argsort(order)].tolist(), LEAST_WINS


def _are_subclasses(values: Sequence[str], ids: np.ndarray, kinds: np.ndarray) -> bool:
    """Such as breeds: words, each for many images that are all of one class."""
    return bool(
        _are_words(values)
        and (kinds[ids] == kinds).mean() > 0.9
        and np.median(sizes(ids)) >= LEAST_SUBCLASS
    )


def _are_words(values: Sequence[str]) -> bool:
    return bool(np.mean([not re.search(r"\d", value) for value in values[:1000]]) > 0.5)


def _is_kept(ids: np.ndarray, in_train: np.ndarray, rows: np.ndarray) -> bool:
    """Whether there are held-out groups, and none of them is in train."""
    held_out = rows[~in_train[rows]]
    return bool(
        (sizes(ids)[held_out] > 1).any() and (partner_in(in_train, ids)[held_out] < 0).all()
    )


def _partition(values: Sequence[str]) -> np.ndarray:
    codes, rows = pd.factorize(np.array(values, object))[0], np.arange(len(values))
    first = np.unique(codes, return_index=True)[1][codes]
    return np.where(np.array(values, object) == "", rows, first)


def _is_shaped_like_groups(ids: np.ndarray) -> bool:
    counts = np.bincount(ids)
    shared = counts[counts > 1]
    is_common = len(shared) >= LEAST_GROUPS and shared.sum() >= LEAST_GROUPED * len(ids)
    return bool(is_common and shared.max() <= LARGEST * len(ids))


def _pairs(ids: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each of these rows that is in a group, with the next of that group."""
    frame = pd.Series(rows).groupby(ids[rows])
    partners = frame.shift(-1).fillna(frame.transform("first")).to_numpy(int)
    return rows[partners != rows], partners[partners != rows]


def _wins(ids: np.ndarray, likeness: Likeness, known: np.ndarray) -> float:
    """The control is a random image of the partner's class. 0 where chance could explain it."""
    rows, partners = _pairs(ids, likeness.rows)
    following = np.arange(len(ids))
    np.put(following, *_pairs(likeness.kinds, np.random.default_rng(0).permutation(likeness.rows)))
    controls = following[partners]
    is_new = (known[rows] != known[partners]) & (ids[controls] != ids[rows]) & (rows < partners)
    rows, partners, controls = (one[is_new][:MOST_PAIRS] for one in (rows, partners, controls))
    if not len(rows):
        return 0.0
    wins = float((likeness.of(rows, partners) > likeness.of(rows, controls)).mean())
    return wins if (wins - 0.5) * 2 * np.sqrt(len(rows)) >= LEAST_Z else 0.0
