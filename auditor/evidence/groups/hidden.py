"""The groups that were found by any means, and what ignoring them adds to a score."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from auditor.cache import Cache
from auditor.compute import linear_probe
from auditor.compute.partitions import joined, sizes
from auditor.compute.splitting import deal_folds
from auditor.evidence.data.leakage_cost import STRENGTH
from auditor.evidence.duplicates.copies import Copies
from auditor.evidence.duplicates.groups import Groups, group_partition
from auditor.evidence.groups.from_metadata import LARGEST, metadata_groupings
from auditor.evidence.groups.from_pictures import PictureGroups
from auditor.evidence.groups.grouping import Grouping
from auditor.evidence.groups.likeness import Likeness
from auditor.evidence.groups.local_features import Matcher
from auditor.evidence.images.embeddings import Embeddings
from auditor.evidence.images.features import Features
from auditor.evidence.images.neighbours import Neighbours
from auditor.evidence.images.scan import Scan
from auditor.evidence.providers import provider
from auditor.inputs.samples import Samples

MOST_SCORED = 4000


@dataclass(frozen=True)
class HiddenGroups:
    found: list[Grouping]  # Without those that an earlier one explains.
    ids: np.ndarray  # All of them as one partition.
    # A probe's cross-validated accuracy without them and with them, if some cross a split.
    scores: tuple[float, float] | None = None


@provider
def hidden_groups(
    samples: Samples,
    scan: Scan,
    likeness: Likeness,
    embeddings: Embeddings,
    neighbours: Neighbours,
    features: Features,
    copies: Copies,
    groups: Groups,
    cache: Cache,
) -> HiddenGroups:
    in_train, rows = scan.readable & (samples.splits == "train"), np.arange(len(samples))
    # Copies and the user's own groups are other checks' matter.
    possible = np.where(
        sizes(copies.possible) > LARGEST * len(rows), copies.picture, copies.possible
    )
    known = joined(possible, np.column_stack([rows, group_partition(samples)]))
    pictures = PictureGroups(
        likeness, neighbours.rows, embeddings.vectors, known, Matcher(scan, cache)
    )
    candidates = [
        *metadata_groupings(samples, scan.facts, likeness, known, in_train),
        pictures.find(in_train),
    ]
    found, ids = list[Grouping](), rows
    for one in filter(None, candidates):
        if len(one.rows) and (ids[one.rows] == ids[one.partners]).mean() >= 0.5:
            continue
        found.append(one)
        wider = joined(ids, np.column_stack([rows, one.ids]))
        # Together they may chain most of a class into one group, which could not be split.
        if len(found) == 1 or _largest_share(wider, groups, likeness) <= max(
            0.5, _largest_share(ids, groups, likeness)
        ):
            ids = wider
    crosses = any(len(one.rows) for one in found)
    return HiddenGroups(
        found, ids, _scores(samples, scan, features, groups, ids) if crosses else None
    )


def _largest_share(ids: np.ndarray, groups: Groups, likeness: Likeness) -> float:
    """Of a class in one group, on average over the classes."""
    together = joined(ids, np.column_stack([np.arange(len(ids)), groups.ids]))
    counts = pd.Series(together).groupby(likeness.kinds).value_counts(normalize=True)
    return float(counts.groupby(level=0).max().mean())


def _scores(
    samples: Samples, scan: Scan, features: Features, groups: Groups, ids: np.ndarray
) -> tuple[float, float] | None:
    target, rows = samples.targets[0], np.flatnonzero(scan.readable & samples.targets[0].labelled)
    together = joined(groups.ids, np.column_stack([np.arange(len(ids)), ids]))
    rows = np.sort(rows[np.argsort(groups.order[together[rows]], kind="stable")][:MOST_SCORED])
    if len(np.unique(together[rows])) < 5 or (together == groups.ids).all():
        return None
    labels, fitter = target.labels[rows], partial(linear_probe.fit, strength=STRENGTH)

    def score(partition: np.ndarray) -> float:
        folds = deal_folds(labels, partition[rows], groups.order[rows])
        found = linear_probe.out_of_fold(
            features.vectors[rows], labels, len(target.classes), folds, fitter
        )
        return float(target.task.correct(target.task.decide(found), labels).mean())

    return score(groups.ids), score(together)
