"""Training objects that the user hands over."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Setup:
    """The audit works on copies, so none of these objects is changed.

    Batches are `(images, labels)` or dicts, and the loss is cross-entropy unless given. For
    anything else, `step(model, batch)` returns the loss; it must use the model that it is passed.
    """

    model: Any
    train_loader: Any
    val_loader: Any = None
    loss: Any = None
    optimizer: Any = None
    step: Callable[[Any, Any], Any] | None = None
