"""How batches reach a network: side by side on a CPU, and as large as fits on a GPU."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import torch

from auditor.compute.networks.device import Device, is_out_of_memory
from auditor.compute.threads import threaded
from auditor.errors import AuditError

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_STREAMS = 8  # Beyond this, they wait for the interpreter lock.


def side_by_side(
    function: Callable[[Item], Result],
    batches: Iterable[Item],
    device: Device,
    is_torch: bool = True,
) -> Iterator[Result]:
    """A core does more with a batch of its own than with a share of every layer."""
    if not device.is_cpu:
        yield from threaded(function, batches)
        return
    if not is_torch:
        yield from threaded(function, batches, torch.get_num_threads())
        return
    # Once glibc has freed a block this large, it stops returning each activation to the system.
    torch.empty(31 * 2**20, dtype=torch.uint8)
    threads = torch.get_num_threads()
    each = -(-threads // MOST_STREAMS)
    torch.set_num_threads(each)
    try:
        yield from threaded(function, batches, threads // each)
    finally:
        torch.set_num_threads(threads)


class ShrinkingBatches:
    """Halves the batch when the device runs out of memory, and keeps to the size that fits."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.most: int | None = None

    def map(self, run: Callable[[torch.Tensor], Result], inputs: torch.Tensor) -> list[Result]:
        while True:
            size = min(self.most or len(inputs), len(inputs))
            try:
                return [run(part) for part in inputs.split(size)]
            except RuntimeError as error:
                if not is_out_of_memory(error):
                    raise
                self.most = size // 2
            if not self.most:
                raise AuditError(
                    f"Not even one image fits in the memory of {self.device.name}; free some "
                    "there, or give --device cpu."
                )
