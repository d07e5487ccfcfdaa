"""The training trace: what real forward and backward passes showed. Setup checks read only this."""

from dataclasses import dataclass

import numpy as np

from auditor.inputs.tasks import Task

BATCH, OVERFIT_SIZE = 8, 96  # Of the one batch that the experiments use.
MISSING = -1.0  # In place of the norm of a gradient that was None.


@dataclass(frozen=True)
class FirstLoss:
    """Of one head, before any update."""

    target: str
    loss: float
    with_zero_head: float
    outputs: int
    task: Task

    @property
    def expected(self) -> float:
        return float(np.log(self.task.options(self.outputs)))


@dataclass(frozen=True)
class Gradients:
    layers: list[str]  # Those with a weight matrix, from input to output.
    norms: np.ndarray  # (steps, layers)
    updated: bool = True  # Whether the weights moved between those steps.


@dataclass(frozen=True)
class Overfit:
    images: list[int | bytes]  # As gallery tiles take them.
    labels: list[str]
    losses: np.ndarray  # Per step.
    confidence: np.ndarray  # (steps, examples): the probability given to the right answer.

    @property
    def learned(self) -> np.ndarray:
        return np.asarray(self.confidence[-1] > 0.5)


@dataclass(frozen=True)
class Trace:
    model: str
    head: str  # An expression for the last layer, such as "model.fc".
    stock_head: bool  # Initialized as some library does it.
    first_losses: list[FirstLoss]
    gradients: Gradients
    overfit: Overfit | None  # None where the experiment could not run.
    finite_inputs: bool = True
    explained: str = ""  # Points to the finding that would explain a model that cannot learn.

    @property
    def starts_finite(self) -> bool:
        return self.finite_inputs and all(np.isfinite(first.loss) for first in self.first_losses)
