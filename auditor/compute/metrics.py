"""Class probabilities for some rows, and the scores that follow from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from auditor.compute.stats import wilson
from auditor.compute.threads import blocks
from auditor.inputs.samples import Target


@dataclass(frozen=True)
class Predictions:
    target: Target
    rows: np.ndarray  # All of them labelled.
    probabilities: np.ndarray
    where: str  # Such as "on the test split" or "in cross-validation".

    @property
    def labels(self) -> np.ndarray:
        return np.asarray(self.target.labels[self.rows])

    @cached_property
    def predicted(self) -> np.ndarray:
        parts = (self.probabilities[block] for block in blocks(max(len(self.rows), 1)))
        return np.concatenate([self.target.task.decide(part) for part in parts])

    @cached_property
    def confidence(self) -> np.ndarray:
        """The probability of each answer; of several, that of the least sure."""
        return self.target.task.confidence(self.probabilities, self.predicted)

    @cached_property
    def right(self) -> np.ndarray:
        return self.target.task.correct(self.predicted, self.labels)

    @property
    def accuracy(self) -> float:
        return float(self.right.mean()) if len(self.rows) else np.nan

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.right.sum(), len(self.rows))

    @cached_property
    def tallies(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Per class: the rows rightly given it, those labelled so, and those predicted so."""
        task, size = self.target.task, len(self.target.classes)
        found = task.true_positives(self.predicted, self.labels, size)
        return found, task.counts(self.labels, size), task.counts(self.predicted, size)

    @property
    def recall(self) -> np.ndarray:
        """NaN for a class without rows."""
        found, labelled, _ = self.tallies
        return found / np.where(labelled, labelled, np.nan)

    @property
    def balanced_accuracy(self) -> float:
        return float(np.nanmean(self.recall))

    @property
    def macro_f1(self) -> float:
        """Over the classes that are labelled or predicted."""
        from sklearn.metrics import f1_score

        _, labelled, predicted = self.tallies
        met = np.flatnonzero(labelled + predicted)
        return float(f1_score(self.labels, self.predicted, labels=met, average="macro"))

    def beats_chance(self, z: float = 2.5) -> bool:
        """Whether the probabilities follow the labels better than they would shuffled ones, even if
        a rare class is never chosen. Rows that all have one label cannot say no."""
        task, mean = self.target.task, self.probabilities.mean(0, np.float64)
        shares, agreement, variance = self.tallies[1] / len(self.rows), 0.0, 0.0
        usual, answers = task.questions(shares[None]), task.answers(self.labels)
        for block in blocks(len(answers)):
            centred = task.questions(self.probabilities[block]) - task.questions(mean[None])
            expected = (centred * usual).sum(2)
            agreement += (np.take_along_axis(centred, answers[block, :, None], 2)[..., 0]).sum()
            variance += ((centred**2 * usual).sum(2) - expected**2).sum()
        return bool(np.isin(shares, (0, 1)).all() or agreement > z * np.sqrt(max(variance, 1e-12)))

    def only(self, keep: np.ndarray, where: str = "") -> "Predictions":
        """`keep` is a mask over `rows`."""
        rows, probabilities = self.rows[keep], self.probabilities[keep]
        return Predictions(self.target, rows, probabilities, where or self.where)

    def column(self) -> np.ndarray:
        """The predicted classes as text, for every row of the sample table."""
        column = np.full(len(self.target.labels), "", object)
        column[self.rows] = ["|".join(self.target.decode(label)) for label in self.predicted]
        return column


def padded(probabilities: np.ndarray, classes: int) -> np.ndarray:
    """With zeros for a trained model's further classes."""
    return np.pad(probabilities, ((0, 0), (0, classes - probabilities.shape[1])))
