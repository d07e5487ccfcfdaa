"""Feeds a model whose input's shape and type were fixed when it was exported."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from auditor import wording
from auditor.errors import AuditError
from auditor.inputs.models.preprocessing import with_channels


class Exported(ABC):
    def __init__(self, files: list[Path], inputs: Sequence[Sequence[object]]) -> None:
        """A dimension of the inputs' shapes that is no number may have any size."""
        if [len(shape) for shape in inputs] != [4]:
            shapes = wording.listing(str(list(shape)) for shape in inputs)
            raise AuditError(
                f"{files[0]} takes {shapes}, and not one batch of images with four dimensions; "
                "export it so, or give a prediction function with --model."
            )
        self.files = files
        self._batch, *rest = (n if isinstance(n, int) and n > 0 else None for n in inputs[0])
        self._is_channels_last = rest[2] in (1, 3) and rest[0] not in (1, 3)
        height, width = rest[:2] if self._is_channels_last else rest[1:]
        self._channels = rest[2] if self._is_channels_last else rest[0]
        self.size = (height, width) if height and width else None

    @abstractmethod
    def _run(self, batch: np.ndarray) -> list[np.ndarray]: ...

    def __call__(self, batch: np.ndarray) -> list[np.ndarray]:
        """Its outputs for a channels-first batch of any length. Raises RuntimeError on a misfit."""
        if self.size not in (None, batch.shape[2:]):
            raise RuntimeError("it takes {} x {} px".format(*self.size or ()))
        batch = with_channels(batch, self._channels)
        batch = np.moveaxis(batch, 1, -1) if self._is_channels_last else batch
        step = self._batch or len(batch)
        filled = batch[np.arange(-(-len(batch) // step) * step) % len(batch)]
        parts = [self._run(part) for part in np.split(filled, len(filled) // step)]
        return [np.concatenate(own)[: len(batch)] for own in zip(*parts, strict=True)]
