"""Where the large matrix products of searches and probes are done: on the audit's GPU, if any."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

LEAST_CELLS = 2**22  # A smaller matrix is multiplied sooner than the result is fetched.
Product = Callable[[np.ndarray], np.ndarray]

_gpus: list[str] = []


@contextmanager
def multiplying_on(device: str) -> Iterator[None]:
    _gpus.append(device)
    try:
        yield
    finally:
        _gpus.remove(device)


def placed(matrix: np.ndarray) -> Any:
    """As a tensor, where products are done."""
    import torch

    return torch.from_numpy(matrix).to(_gpus[-1] if _gpus else "cpu")


def products(matrix: np.ndarray) -> tuple[Product, Product]:
    """What multiplies by the matrix and by its transpose, many times over."""
    if not _gpus or matrix.size < LEAST_CELLS:
        return matrix.__matmul__, matrix.T.__matmul__
    kept = placed(matrix)

    def by(tensor: Any) -> Product:
        return lambda other: (tensor @ placed(other.astype(np.float32))).cpu().numpy()

    return by(kept), by(kept.T)
