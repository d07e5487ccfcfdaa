"""What was seen of the user's own training code, as plain data."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class WeightsState:
    """Before the first update."""

    trained: bool  # The numbers show training.
    origin: str  # The recognised weights' name, or nothing.
    stock: bool  # The architecture comes from a library that has pretrained weights for it.
    constant_layers: list[str]  # Hidden layers whose units are all alike.
    hidden_layers: int
    activations: dict[str, float]  # The standard deviation of each layer's first output.
    frozen_share: float  # Of the backbone's weights, at first.
    ever_unfrozen: bool
    head_trained: bool
    dropout_before_head: bool
    has_batch_norm: bool

    @property
    def is_symmetric(self) -> bool:
        """A few such layers are a design, as at the end of a residual branch."""
        return len(self.constant_layers) > 0.6 * self.hidden_layers


@dataclass(frozen=True)
class Load:
    """A `load_state_dict` that was not strict."""

    loaded: int
    wanted: int
    example: str  # A key that was offered and not used.
    where: str


@dataclass(frozen=True)
class LossCall:
    function: str
    gets: str  # "logits", "probabilities", "log-probabilities" or "sigmoids".
    outputs: int
    highest_label: int
    labels_seen: int
    where: str


@dataclass(frozen=True)
class Phase:
    """The training or the validation data."""

    where: str
    batch_size: int
    batches: int | None  # In a whole epoch.
    workers: int
    sequential: bool
    labels: np.ndarray  # Of the first epoch's batches, in order; empty if they are not classes.
    classes: dict[str, int]  # Name -> index, where known.
    class_count: int | None
    shown: list[bytes]  # A real batch as the network got it.
    value_range: tuple[float, float]
    wait: float  # Seconds per batch, and the same for everything else.
    work: float
    random: bool | None  # Whether one image comes out differently each time; None if unknown.
    cut: bool  # Its epoch was shortened.
    folder: str | None


@dataclass(frozen=True)
class Schedule:
    name: str
    horizon: int | None  # The number of its steps that it was built around.
    per_batch: bool  # As it was built to be stepped.
    advances: int
    where: str


@dataclass(frozen=True)
class Updates:
    optimizer: str
    adaptive: bool
    steps: int
    backward_passes: int
    layers: list[str]
    ratios: np.ndarray  # (sampled steps, layers): the update's norm over the weight's.
    rates: list[float]  # The highest learning rate at each step.
    peak_rate: float
    backbone_rate: float  # At the first step.
    losses: list[float]
    uncovered: list[str]  # Layers that got gradients and are in no optimizer.
    head_covered: bool
    head_trainable: bool
    orphans: int  # Tensors in the optimizer that are not in the model.
    stale: bool
    cleared_before_step: bool
    accumulation: int
    loss_scale: float | None  # The value sent backward over the loss.
    weight_decay: bool
    clipping: bool
    schedules: list[Schedule]


@dataclass(frozen=True)
class Modes:
    """Counts of forward passes of a model that has dropout or BatchNorm."""

    validated: int = 0
    validated_in_train_mode: int = 0
    trained: int = 0
    trained_in_eval_mode: int = 0


@dataclass(frozen=True)
class Epoch:
    loss: float
    accuracy: float
    size: int


@dataclass(frozen=True)
class Loop:
    is_users: bool  # False for `Setup`, whose loop is ours.
    where: dict[str, str]  # Such as "optimizer" -> "train.py:40".
    weights: WeightsState
    loads: list[Load]
    losses: list[LossCall]
    output_widths: list[int]
    phases: dict[str, Phase]
    epochs: int
    updates: Updates
    modes: Modes
    mixing: float | None  # How far one output moves when the other examples change.
    transform_replaced: str  # Where a dataset that both phases share got a second transform.
    seeded: bool
    on_cpu: bool
    crash: str  # The traceback, if the code raised.

    def at(self, *names: str) -> str:
        """Such as " (train.py:40)", from the first of these places that is known."""
        return located(next((self.where[name] for name in names if self.where.get(name)), ""))


def located(where: str) -> str:
    return f" ({where})" if where else ""
