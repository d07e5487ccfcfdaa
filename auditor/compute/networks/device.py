"""Where the networks run, and in which precision."""

from collections.abc import Callable
from dataclasses import dataclass

from auditor import wording
from auditor.errors import AuditError


@dataclass(frozen=True)
class Device:
    name: str
    precision: str  # The name of a torch dtype, for inference.

    @property
    def is_cpu(self) -> bool:
        return self.name == "cpu"

    @property
    def batch(self) -> int:
        """On a CPU, a small batch stays in the processor's cache."""
        return 8 if self.is_cpu else 128


def choose(name: str, say: Callable[[str], object] = str) -> Device:
    import torch

    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    if name == "auto":
        name = next((kind for kind, found in present.items() if found), "cpu")
        if name != "cpu" and (fault := _fault_of(name)):
            say(f"Using the CPU, since {name} does not work here ({fault}).")
            name = "cpu"
    if name == "cpu":
        # Emulated bfloat16 is several times slower than float32. Old releases do not tell.
        has: dict = getattr(torch.cpu, "get_capabilities", dict)()
        return Device(name, "bfloat16" if has.get("avx512_bf16") else "float32")
    kind, _, index = name.partition(":")
    count = torch.cuda.device_count() if kind == "cuda" else 1
    if not present.get(kind) or (index and not (index.isdecimal() and int(index) < count)):
        choices = " or ".join(["cpu", *(kind for kind, found in present.items() if found)])
        raise AuditError(f"This machine has no device {name!r}; give --device {choices}.")
    if fault := _fault_of(name):
        raise AuditError(f"The device {name} does not work ({fault}); give --device cpu.")
    if kind == "mps":
        return Device(name, "float32")
    native = torch.cuda.is_bf16_supported(including_emulation=False)
    return Device(name, "bfloat16" if native else "float16")


def _fault_of(name: str) -> str:
    """A GPU may be full, taken, or too new or too old for this build of torch."""
    import torch

    try:
        ones = torch.ones(1, 1, 4, 4, device=name)
        torch.conv2d(ones, ones).item()
    except (RuntimeError, AssertionError) as error:
        return wording.first_line(error)
    return ""


def is_out_of_memory(error: Exception) -> bool:
    """On a GPU. MPS raises a plain RuntimeError, and torch may not be loaded."""
    return type(error).__name__ == "OutOfMemoryError" or "backend out of memory" in str(error)
