"""What a probe that can see a shortcut scores once the images have that of another class.

Frozen features barely show a corner mark, though a fine-tuned network learns it at once. So the
probe is given what the shortcut says of each class, beside the image's features.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from auditor.compute import linear_probe
from auditor.evidence.data.leakage_cost import STRENGTH
from auditor.evidence.data.shortcuts import Shortcut, Shortcuts
from auditor.evidence.duplicates.groups import Groups
from auditor.evidence.images.features import Features
from auditor.evidence.providers import provider
from auditor.inputs.samples import Target


@dataclass(frozen=True)
class Reversal:
    target: Target
    shortcuts: Shortcuts
    groups: Groups
    features: Features

    def __call__(self, shortcut: Shortcut) -> tuple[float, float]:
        """Out of fold, as it is and reversed, with the best-predicted class as half the images."""
        rows, target, rng = self.shortcuts.rows, self.target, np.random.default_rng(0)
        inside, labels = self.shortcuts.present[:, shortcut.lift.argmax()], target.labels[rows]
        donors = np.where(
            inside, *(rng.choice(np.flatnonzero(side), len(rows)) for side in (~inside, inside))
        )
        given, exchanged = (
            np.hstack([self.features.vectors[rows], said])
            for said in (shortcut.scores, shortcut.scores[donors])
        )
        places, folds = np.arange(len(rows)), self.groups.folds(rows, labels)
        fitter = partial(linear_probe.fit, strength=STRENGTH)
        models = linear_probe.fold_models(given, places, labels, len(target.classes), folds, fitter)

        def accuracy(inputs: np.ndarray) -> float:
            found = linear_probe.predict_folds(models, inputs, places, folds)
            right = target.task.correct(target.task.decide(found), labels)
            return float(right[inside].mean() + right[~inside].mean()) / 2

        return accuracy(given), accuracy(exchanged)


@provider
def reversal(target: Target, shortcuts: Shortcuts, groups: Groups, features: Features) -> Reversal:
    return Reversal(target, shortcuts, groups, features)
