"""Error on training and on held-out images, from a trained model or from a watched training."""

from dataclasses import dataclass, field

from auditor.errors import Unavailable
from auditor.evidence.data.baseline import Probe
from auditor.evidence.model.predictions import Trained
from auditor.evidence.providers import provider
from auditor.evidence.setup.loop import Epoch
from auditor.inputs.samples import Samples


@dataclass(frozen=True)
class Fit:
    train_error: float
    train_size: int
    held_out_error: float
    held_out_size: int
    reachable: float  # An error that is known to be within reach.
    by_probe: bool  # Whether a linear probe showed that; else it is half the error of guessing.
    only_split: str = ""  # The held-out split, if there is just one.
    curves: dict[str, list[Epoch]] = field(default_factory=dict)

    @classmethod
    def of_curves(cls, curves: dict[str, list[Epoch]], outputs: int) -> "Fit":
        train, val = curves["train"][-1], curves["validation"][-1]
        reachable = (1 - 1 / max(outputs, 2)) / 2
        return cls(
            1 - train.accuracy, train.size, 1 - val.accuracy, val.size, reachable, False, "", curves
        )


@provider
def fit(samples: Samples, trained: Trained, probe: Probe) -> Fit:
    train, held_out = trained.train, trained.held_out
    if train is None:
        raise Unavailable("This needs predictions for both training and held-out images.")
    splits = set(samples.splits[held_out.rows])
    only = (
        str(splits.pop())
        if len(splits) == 1 and held_out.target.name == samples.targets[0].name
        else ""
    )
    errors = 1 - train.accuracy, len(train.rows), 1 - held_out.accuracy, len(held_out.rows)
    return Fit(*errors, 1 - probe.held_out.accuracy, True, only)
