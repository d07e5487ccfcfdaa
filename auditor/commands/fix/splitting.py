"""Gives the images that stay new splits."""

from collections.abc import Sequence

import numpy as np

from auditor.compute.partitions import joined
from auditor.compute.splitting import deal_splits, proportions
from auditor.report.items import Item

UNLABELLED = "unlabelled"


def resplit(items: Sequence[Item], seed: int) -> None:
    first: dict[str, int] = {}
    same_group = [
        (row, first.setdefault(item.group, row)) for row, item in enumerate(items) if item.group
    ]
    same_group += [(row, item.hidden_group) for row, item in enumerate(items)]
    groups = joined(np.array([item.scene for item in items]), np.array(same_group, int))
    rows = [row for row, item in enumerate(items) if item.stays and item.labelled]
    labels = [items[row].first_labels or [] for row in rows]
    splits = dict(
        zip(
            rows,
            deal_splits(groups[rows].tolist(), labels, proportions(len(rows)), seed),
            strict=True,
        )
    )
    for row, item in enumerate(items):
        if item.stays and (split := splits.get(row, UNLABELLED)) != item.split:
            item.changes.append((f"moved to {split}", f"from {item.split}"))
            item.split = split
