"""How two models differ on the same images, of which those in one group are not independent."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import binom, t

from auditor.compute.partitions import joined

LEAST_GROUPS = 20


@dataclass(frozen=True)
class Difference:
    images: int
    groups: int
    old: float
    new: float
    low: float  # With `high`, a 95% interval of the new accuracy less the old.
    high: float
    fixed: int
    broken: int
    p_worse: float  # The chance that as many groups get worse, if the models are equally good.

    @property
    def change(self) -> float:
        return (self.fixed - self.broken) / self.images


def difference(old: np.ndarray, new: np.ndarray, groups: np.ndarray) -> Difference:
    """From whether each is right. The error is cluster-robust, plus Agresti and Min's one
    imagined disagreement, without which a few images that all agree would claim certainty."""
    change, group = new.astype(int) - old, np.unique(groups, return_inverse=True)[1]
    sums, sizes, mean = np.bincount(group, change), np.bincount(group), change.mean()
    count, margin = len(sums), 2.0
    if count > 1:
        variance = ((sums - sizes * mean) ** 2).sum() * count / (count - 1) + 1
        margin = t.ppf(0.975, count - 1) * np.sqrt(variance) / len(change)
    return Difference(
        images=len(change),
        groups=count,
        old=float(old.mean()),
        new=float(new.mean()),
        low=float(max(mean - margin, -1)),
        high=float(min(mean + margin, 1)),
        fixed=int((change > 0).sum()),
        broken=int((change < 0).sum()),
        p_worse=float(binom.sf((sums < 0).sum() - 1, (sums != 0).sum(), 0.5)),
    )


def with_guessed(known: np.ndarray, guessed: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The groups of these rows. Guessed ones count unless they chain the rows into a few."""
    both = joined(known, np.column_stack([np.arange(len(known)), guessed]))[rows]
    return both if len(np.unique(both)) >= LEAST_GROUPS else known[rows]
