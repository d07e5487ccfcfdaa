"""The leak-free split that the plan measures on and the script trains on."""

from dataclasses import dataclass

import numpy as np

from auditor import wording
from auditor.compute.splitting import deal_splits, proportions
from auditor.errors import AuditError
from auditor.evidence.duplicates.copies import Copies
from auditor.evidence.duplicates.groups import Groups
from auditor.evidence.images.scan import Scan
from auditor.inputs.samples import SPLITS, Samples, Target
from auditor.report import cleaning
from auditor.report.items import items_of
from auditor.report.sample_table import build_table, copy_columns, summarise

LEAST_TRAINING = 20


@dataclass(frozen=True)
class Split:
    target: Target
    rows: dict[str, np.ndarray]
    made: list[str]  # The splits that the data lacked.
    left_out: int


def make_split(samples: Samples, scan: Scan, copies: Copies, groups: Groups, seed: int) -> Split:
    """Given splits lose what `audit fix` would remove; missing ones are taken from train."""
    target = samples.targets[0]
    usable = scan.readable & target.labelled
    given = target.counts(usable & (samples.splits == "train"))
    table = build_table(samples, scan, [], {}, copy_columns(samples, copies, groups.scene))
    items = items_of(table, summarise(samples, scan).targets)
    cleaning.remove_copies(items)
    cleaning.remove_leaks(items)
    stays = usable & np.array([item.stays for item in items])
    rows = {split: np.flatnonzero(stays & (samples.splits == split)) for split in SPLITS}
    made = [split for split in ("val", "test") if not len(rows[split])]
    shares = {
        split: share for split, share in proportions(int(usable.sum())).items() if split in made
    }
    pool = rows["train"]
    labels = [target.names(row) or [] for row in pool]
    dealt = np.array(
        deal_splits(
            groups.ids[pool].tolist(), labels, {"train": 1 - sum(shares.values()), **shares}, seed
        )
    )
    rows |= {split: pool[dealt == split] for split in ("train", *made)}

    gutted = [
        target.classes[k]
        for k in np.flatnonzero((given >= 10) & (target.counts(pool) < given / 10))
    ]
    if gutted:
        raise AuditError(
            f"Without leaks, train would lose {wording.listing(gutted)}; run `audit fix --resplit` "
            "first."
        )
    if len(rows["train"]) < LEAST_TRAINING or not all(map(len, rows.values())):
        raise AuditError(
            f"A plan needs {LEAST_TRAINING} training images, and unrelated ones to hold out; "
            "collect more."
        )
    return Split(target, rows, made, int(usable.sum()) - sum(map(len, rows.values())))
