"""What the user's training loop was seen to do beside training, as plain data."""

import re
from dataclasses import dataclass, field

# The names of scores of which more is better.
RISING = re.compile(r"acc(?!um)|f1|auc|top.?[15]|precision|recall", re.IGNORECASE)


@dataclass(frozen=True)
class Precision:
    """Each text is a place in the code, or empty."""

    half: str = ""  # A training pass ran under float16 autocast.
    scaled: bool = False
    clipped_scaled: str = ""
    stepped_scaled: str = ""
    half_weights: bool = False


@dataclass(frozen=True)
class HeldOut:
    """A loader that the model is scored on and does not train on."""

    where: str
    role: str  # By its variables' names: "train", "val", "test" or nothing.
    folder: str  # The split that its files' folder names, or nothing.
    size: int
    shared: int | None  # Its items that training serves too; None if that could not be learned.
    copies: int = 0  # Further ones, whose bytes or pixels are those of a training item.
    example: str = ""
    unused_val: str = ""  # A folder beside its own.
    is_late: bool = False  # It is first scored after the training.
    carried: bool = False  # By weights that trained on an earlier fold, and were not reset.
    dropped: int = 0  # Images that `drop_last` leaves out.
    resampled: bool = False  # Its sampler draws with replacement.
    one_batch: bool = False  # No more of it is read in any epoch.


@dataclass(frozen=True)
class Unread:
    """A loader that is named as held out, and was never read."""

    name: str
    role: str
    where: str


@dataclass(frozen=True)
class BestSoFar:
    """A comparison with the best score so far, in the words of the code."""

    test: str
    score: str
    best: str
    slip: str  # Such as "reversed", or nothing.
    where: str


@dataclass(frozen=True)
class Misreport:
    """A number that the script shows, which a known slip explains and the truth does not."""

    metric: str  # "accuracy" or "loss".
    phase: str
    cause: str
    shown: float
    where: str


@dataclass(frozen=True)
class Seeding:
    """Of the random numbers that a loader's workers draw."""

    same_in_workers: bool
    same_in_epochs: bool


@dataclass(frozen=True)
class Habits:
    precision: Precision = Precision()
    held_out: list[HeldOut] = field(default_factory=list)
    learned_from: str = ""  # The place of a loader that is named as held out, and yet trains.
    unread: list[Unread] = field(default_factory=list)
    scores_train: bool = False  # The training loader is scored between the epochs.
    rescored: str = ""  # "training" or "validation", if those are scored again after the training.
    best: list[BestSoFar] = field(default_factory=list)
    restored: bool = False  # Weights are loaded after the training.
    sampler_weights: list[float] = field(default_factory=list)  # The mean of each class.
    sampler_reach: tuple[int, int] | None = None  # Its weights and the images, if those are more.
    trains_on: str = ""  # The split that the folder of the training files names.
    selections: dict[str, str] = field(default_factory=dict)  # Such as "checkpoint" -> its place.
    by_reference: str = ""  # Where the best weights are kept without a copy.
    class_weights: list[float] = field(default_factory=list)
    weights_at: str = ""
    class_sizes: dict[int, int] = field(default_factory=dict)  # In all of train, if known.
    misreports: list[Misreport] = field(default_factory=list)
    accuracy_seen: bool = False  # The script showed the right one.
    seeding: Seeding | None = None
