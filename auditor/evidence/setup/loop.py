"""What was seen of the user's own training code, as plain data."""

from dataclasses import dataclass, field

import numpy as np

from auditor.config import Config
from auditor.errors import NotApplicable, Unavailable
from auditor.evidence.providers import provider
from auditor.evidence.setup.habits import Habits

CUT_SHORT = "its epochs were cut short"
FIRST_STEPS = 8  # How much of the start of training is judged.


@dataclass(frozen=True)
class WeightsState:
    """Before the first update."""

    trained: bool  # By their values, which are not those of a random start.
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
    statistics_moved: bool = False  # In a BatchNorm layer whose weights are frozen.
    dropout: tuple[float, str] = (0.0, "")  # The highest rate that ran, and its place.

    @property
    def constant_share(self) -> float:
        """A few such layers are a design, as at the end of a residual branch."""
        return len(self.constant_layers) / max(self.hidden_layers, 1)


@dataclass(frozen=True)
class Architecture:
    """Each text names layers with their places."""

    linear_pairs: list[str] = field(default_factory=list)  # With no activation between them.
    after_head: str = ""  # What changes the logits, such as "ReLU".
    unregistered: list[str] = field(default_factory=list)  # They ran, and are not in the model.
    unused: list[str] = field(default_factory=list)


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
    smoothing: float = 0.0
    ignored: int | None = None  # A label.


@dataclass(frozen=True)
class Phase:
    """The training, validation or test data."""

    where: str
    batch_size: int
    batches: int | None  # In a whole epoch.
    workers: int
    shuffles: bool | None  # None where its sampler is unknown.
    labels: np.ndarray  # Of the first epoch's batches, in order; empty if they are not classes.
    sampled_labels: list[int]  # Of items from all over the dataset.
    item_seconds: float | None  # To read one of those.
    classes: dict[str, int]  # Name -> index, where known.
    class_count: int | None
    shown: list[bytes]  # A real batch as the network got it.
    value_range: tuple[float, float]
    wait: float  # Seconds per batch, and the same for everything else.
    work: float
    random: bool | None  # Whether one image comes out differently each time; None if unknown.
    cut: bool  # Its epoch was shortened.
    folder: str | None
    filed: list[tuple[str, int]] = field(default_factory=list)  # Some items' folders and labels.
    stated_classes: dict[str, int] = field(default_factory=dict)  # By the dataset itself.
    ignores_epoch: bool = False  # Its DistributedSampler was never told of a new one.
    repeats: bool = False  # Its second epoch began as its first did.
    stale: str = ""  # "images" or "labels", if the model or loss got the same for each batch.
    stops_after: int | None = None  # The loop leaves it after so many batches, in each epoch.
    augmented_at: str = ""  # Its random transforms, with their places.
    mirrors_characters: str = ""  # The same of a flip, where left and right tell the classes.
    is_averaged: bool = False  # It is scored again and again, as for test-time augmentation.


@dataclass(frozen=True)
class Schedule:
    name: str
    horizon: int | None  # The number of its steps that it was built around.
    per_batch: bool  # As it was built to be stepped.
    advances: int
    where: str
    each_batch: bool = False  # As it is really stepped.
    each_epoch: int = 1  # Otherwise, how often.
    gamma: float | None = None
    is_called: bool = False  # Somewhere in the code, perhaps only in later epochs.
    mode: str = ""  # Of a ReduceLROnPlateau,
    watches: str = ""  # and the expression that it is stepped with.
    threshold: float = 0.0  # The share by which that must improve.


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
    stale: bool | None  # None after too few steps to tell.
    discarded: int  # Backward passes whose gradients were cleared before any step.
    cleared_before_step: bool
    accumulation: int
    loss_scale: float | None  # The value sent backward over the loss.
    weight_decay: bool
    clipping: bool
    schedules: list[Schedule]
    wasted_batches: int = 0  # Their gradients were cleared when the next batch came.
    outside_batches: bool = False  # Every step came after the loop over the batches.
    rebuilt: str = ""  # "optimizer" or "scheduler", if each epoch has a new one,
    rebuilt_at: str = ""  # and its place.
    stray_scheduler: str = ""  # The place of one whose optimizer takes no step.
    decay: float = 0.0  # The highest weight decay.
    decoupled: bool = False  # As in AdamW.
    momentum: float = 0.0
    clip_limit: float | None = None
    clipped_in_time: bool = True

    @property
    def by_layer(self) -> np.ndarray:
        """The largest ratio in the first steps."""
        return np.asarray(
            np.nan_to_num(self.ratios[:FIRST_STEPS], nan=0, posinf=1e6).max(0, initial=0)
        )

    @property
    def typical_ratio(self) -> float:
        active = self.by_layer[self.by_layer > 0]
        return float(np.median(active)) if len(active) else 0.0


@dataclass(frozen=True)
class Modes:
    matter: bool | None  # Whether the model acts differently in train mode; None if unknown.
    random_in_eval: bool
    training: list[bool]  # For each forward pass, whether it ran in train mode.
    validation: list[bool]
    came_back: bool  # Training went on after a validation that followed training.
    ends_in_validation: bool = False  # No training follows one in a real run either.
    random_at: str = ""  # The user's line that draws random numbers in eval mode.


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
    doubt: str  # What the audit did that may have caused the crash.
    caught: str  # The traceback of an error that the code printed, and did not train on from.
    other_models: bool  # More models were trained than this one.
    habits: Habits = field(default_factory=Habits)
    adapted: list[str] = field(default_factory=list)  # Such as "as one process".
    architecture: Architecture = field(default_factory=Architecture)
    planned_epochs: int | None = None
    lost_augmentation: str = ""  # A random transform that reaches no training batch,
    augmented_once: bool = False  # and whether it was applied before the training.
    finished: bool | None = None  # Whether a script was followed to its end.
    passed_over: str = ""  # The traceback of a notebook's cell that only draws.
    late_crash: str = ""  # A traceback from after the training, which the audit cannot have caused.

    @property
    def overflows(self) -> bool:
        """Float16 weights under an optimizer whose epsilon rounds to zero there."""
        return self.is_users and self.habits.precision.half_weights and self.updates.adaptive

    def need_own_loop(self) -> None:
        if not self.is_users:
            raise NotApplicable(
                "A Setup has no loop of yours; use `audit script` or `auditor.watch()`."
            )

    def without_validation(self) -> Unavailable:
        """The reason to skip a check that needs a validation loader."""
        if self.is_users or self.crash or self.modes.validation:
            return Unavailable("No DataLoader was seen to feed a validation.")
        return NotApplicable("The Setup has no `val_loader`.")

    def at(self, *names: str) -> str:
        """Such as " (train.py:40)", from the first of these places that is known."""
        return located(next((self.where[name] for name in names if self.where.get(name)), ""))


def located(where: str) -> str:
    return f" ({where})" if where else ""


@provider
def loop() -> Loop:
    """Only a recording of the user's code supplies this evidence."""
    raise NotApplicable("This looks at your training code; run `audit script train.py`.")


@provider
def symmetric(config: Config, loop: Loop | None = None) -> bool:
    """Whether setup/initialization finds the units alike, which explains any other fault."""
    share = config.threshold("setup/initialization", "symmetric_share")
    return loop is not None and loop.weights.constant_share > share
