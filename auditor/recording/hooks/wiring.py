"""Reads from one pass's autograd graph what lies between the layers, however it was written."""

from dataclasses import dataclass, field
from typing import Any

from torch import Tensor, nn

RESHAPES = ("View", "Reshape", "UnsafeView", "Clone", "ToCopy", "Squeeze", "Unsqueeze", "Alias")
DROPOUT = ("NativeDropout", "Mul")  # On a CPU it multiplies by a mask.
AROUND_CONVOLUTIONS = ("MaxPool", "AvgPool", "NativeBatchNorm", "CudnnBatchNorm")
SQUASHES = {"Relu": "ReLU", "LeakyRelu": "LeakyReLU", "Tanh": "tanh", "Gelu": "GELU"}


@dataclass(eq=False)
class Wiring:
    linear_pairs: list[tuple[nn.Module, nn.Module]] = field(default_factory=list)
    after_head: str = ""  # What changes the last linear layer's output, such as "ReLU".
    after_dropout: bool = False  # The latest layer's input came from it.
    _layers: dict[Any, nn.Module] = field(default_factory=dict)  # By the node that each made.
    _last: Tensor | None = None

    def layer(self, module: nn.Module, given: Tensor | None, output: Tensor) -> None:
        is_linear = isinstance(module, nn.Linear)
        neutral = RESHAPES + DROPOUT + (() if is_linear else AROUND_CONVOLUTIONS)
        earlier, _ = self._back(given.grad_fn if given is not None else None, neutral)
        node = given.grad_fn if given is not None else None
        inputs = [one for one, _ in node.next_functions if one is not None] if node else []
        self.after_dropout = bool(node and node.name().startswith(DROPOUT) and len(inputs) == 1)
        is_pair = type(earlier) is type(module) and _is_plain(module) and _is_plain(earlier)
        if earlier is not None and is_pair:
            self.linear_pairs.append((earlier, module))
        if output.grad_fn is not None:
            self._layers[output.grad_fn] = module
        self._last = output.detach().clone() if is_linear else None

    def finish(self, logits: Tensor) -> None:
        """Also lets go of the graph."""
        steps = (*RESHAPES, *DROPOUT, *SQUASHES, "LogSoftmax")
        head, passed = self._back(logits.grad_fn, steps)
        if isinstance(head, nn.Linear) and self._last is not None:
            self.after_head = next((SQUASHES[name] for name in passed if name in SQUASHES), "")
            is_masked = self._last.shape == logits.shape and bool(
                ((logits == 0) & (self._last != 0)).any()
            )
            if not self.after_head and is_masked and set(passed) & set(DROPOUT):
                self.after_head = "dropout"
        self._layers, self._last = {}, None

    def _back(self, node: Any, steps: tuple[str, ...]) -> tuple[nn.Module | None, list[str]]:
        """The layer that is reached through such steps alone, and their names."""
        passed: list[str] = []
        while node is not None and node not in self._layers:
            name = node.name().partition("Backward")[0]
            inputs = [one for one, _ in node.next_functions if one is not None]
            is_gate = name == "Mul" and len(inputs) > 1
            if not name.startswith(steps) or is_gate or not inputs:
                return None, []
            passed.append(name)
            node = inputs[0]
        return self._layers.get(node), passed


def _is_plain(layer: Any) -> bool:
    """Factorized convolutions follow each other on purpose."""
    return isinstance(layer, nn.Linear) or (layer.groups == 1 and min(layer.kernel_size) > 1)
