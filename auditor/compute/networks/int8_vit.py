"""DINOv2 in 8-bit integers on ONNX Runtime, which gives the same features on any processor.

The graph is written from the weights, since exporting and quantizing takes seconds.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from timm.layers import resample_abs_pos_embed
from timm.models import load_state_dict

from auditor.system.onnx_runtime import session

TOP = 63  # Larger weights overflow the 16-bit sums of processors without VNNI.
HEAD = 64  # The width of each.
FUSED = ("DynamicQuantizeMatMul", "MultiHeadAttention")
DOMAINS = {"": 20, "com.microsoft": 1}


class Int8Vit:
    """Thread-safe."""

    def __init__(self, file: Path, size: int) -> None:
        state = load_state_dict(str(file))
        grid = [size // state["patch_embed.proj.weight"].shape[-1]] * 2
        state["pos_embed"] = resample_abs_pos_embed(state["pos_embed"], grid)
        graph = _Graph({name: value.float().numpy() for name, value in state.items()})
        tokens, depth = graph.patches("images"), sum("qkv.weight" in name for name in state)
        for number in range(depth):
            tokens = graph.block(tokens, number, is_last=number == depth - 1)
        result = graph.add("Flatten", graph.norm(tokens, "norm"))
        whole = graph.between(("images", [None, 3, size, size]), (result, None))
        versions = [helper.make_opsetid(*one) for one in DOMAINS.items()]
        model = helper.make_model(whole, opset_imports=versions, ir_version=9)
        self._session = session(model.SerializeToString(), threads=1)

    def __call__(self, batch: np.ndarray) -> np.ndarray:
        return np.asarray(self._session.run(None, {"images": batch})[0])


class _Graph:
    """Each method adds operations, and returns the name of their result."""

    def __init__(self, state: Mapping[str, np.ndarray], prefix: str = "") -> None:
        self.state, self.prefix, self.width = state, prefix, len(state["norm.bias"])
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, kind: str, *inputs: str | np.ndarray | list[int], **attributes: Any) -> str:
        def named(value: np.ndarray | list[int]) -> str:
            array = np.array(value, np.int64) if isinstance(value, list) else value
            name = f"{self.prefix}c{len(self.constants)}"
            self.constants.append(numpy_helper.from_array(array, name))
            return name

        names = [one if isinstance(one, str) else named(one) for one in inputs]
        result, domain = f"{self.prefix}v{len(self.nodes)}", "com.microsoft" * (kind in FUSED)
        self.nodes.append(helper.make_node(kind, names, [result], domain=domain, **attributes))
        return result

    def layer(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self.state[f"{name}.weight"], self.state[f"{name}.bias"]

    def norm(self, tokens: str, name: str) -> str:
        return self.add("LayerNormalization", tokens, *self.layer(name), epsilon=1e-6)

    def linear(self, tokens: str, name: str, gain: str = "") -> str:
        weight, bias = self.layer(name)
        if gain:
            weight, bias = weight * self.state[gain][:, None], bias * self.state[gain]
        if name.startswith("blocks.0.mlp"):  # Its outliers would cause half of all the error.
            return self.add("Add", self.add("MatMul", tokens, weight.T), bias)
        steps = np.abs(weight).max(1) / TOP + np.float32(1e-12)
        whole = (weight.T / steps).round().astype(np.int8)
        # Image by image, or an image's features would depend on the others in its batch.
        each = _Graph(self.state, name)
        result = each.add("DynamicQuantizeMatMul", name, whole, steps, "", bias)
        body = each.between((name, [None, len(whole)]), (result, [None, len(weight)]))
        return self.add("Scan", tokens, body=body, num_scan_inputs=1)

    def patches(self, image: str) -> str:
        weight, bias = self.layer("patch_embed.proj")
        grid = self.add("Conv", image, weight, bias, strides=weight.shape[2:])
        tokens = self.add(
            "Transpose", self.add("Reshape", grid, [0, self.width, -1]), perm=[0, 2, 1]
        )
        places = self.state["pos_embed"].copy()
        places[:, :1] += self.state["cls_token"]
        return self.add("Add", self.add("Pad", tokens, [0, 1, 0, 0, 0, 0]), places)

    def block(self, tokens: str, number: int, is_last: bool) -> str:
        own, width = f"blocks.{number}.", self.width
        joined = self.linear(self.norm(tokens, own + "norm1"), own + "attn.qkv")
        query, key, value = (
            self.add("Slice", joined, [start], [start + width], [2])
            for start in range(0, 3 * width, width)
        )
        if is_last:  # Only the class token is read.
            query, tokens = (self.add("Slice", one, [0], [1], [1]) for one in (query, tokens))
        seen = self.add("MultiHeadAttention", query, key, value, num_heads=width // HEAD)
        tokens = self.add("Add", tokens, self.linear(seen, own + "attn.proj", own + "ls1.gamma"))
        hidden = self.add("Gelu", self.linear(self.norm(tokens, own + "norm2"), own + "mlp.fc1"))
        return self.add("Add", tokens, self.linear(hidden, own + "mlp.fc2", own + "ls2.gamma"))

    def between(self, *ends: tuple[str, list[int | None] | None]) -> Any:
        """The graph, from the names and shapes of its input and output."""
        first, last = (helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in ends)
        return helper.make_graph(self.nodes, "graph", [first], [last], self.constants)
