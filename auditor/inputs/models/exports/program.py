"""A program from `torch.export.save`, run step by step on the CPU.

`torch.export.load` may unpickle objects, and evaluates text from the file. So this reads only the
list of operators and the raw weights, and calls nothing but ATen's operators and arithmetic.
"""

import json
import operator
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch

from auditor import wording
from auditor.errors import AuditError
from auditor.inputs.models.exports._base import Exported

ATEN = re.compile(r"torch\.ops\.aten\.(\w+)\.(\w+)")
REACHES_OUTSIDE = re.compile("file|save|print|warn|seed")
ARITHMETIC = re.compile(
    r"_operator\.(add|sub|mul|floordiv|truediv|mod|neg|eq|ne|[lg][te]|and_|or_)"
)
# By their numbers in torch/_export/serde/schema.py.
TYPES = {
    **dict(enumerate((torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64), 1)),
    **{6: torch.float16, 7: torch.float32, 8: torch.float64, 12: torch.bool, 13: torch.bfloat16},
}
FORMATS = {1: torch.contiguous_format, 2: torch.channels_last, 4: torch.preserve_format}
BY_KEYWORD = 2


class Program(Exported):
    def __init__(self, path: Path) -> None:
        try:
            with zipfile.ZipFile(path) as archive:
                root = zipfile.Path(archive, archive.namelist()[0].partition("/")[0] + "/")
                module = json.loads((root / "models/model.json").read_bytes())["graph_module"]
                stored = dict(_tensors(root))
            graph, self._weights, inputs = module["graph"], {}, []
            for ((kind, spec),) in map(dict.items, module["signature"]["input_specs"]):
                if kind == "user_input":
                    inputs.append(spec["arg"]["as_tensor"]["name"])
                elif kind != "constant_input":
                    self._weights[spec["arg"]["name"]] = stored[spec[f"{kind}_name"]]
            self._steps = [(_operator(node["target"], path), node) for node in graph["nodes"]]
            specs = module["signature"]["output_specs"]
            self._outputs = [one["user_output"]["arg"] for one in specs if "user_output" in one]
            described = [graph["tensor_values"][name] for name in inputs]
            super().__init__([path], [[n.get("as_int") for n in one["sizes"]] for one in described])
            self._input, self._type = inputs[0], TYPES[described[0]["dtype"]]
        except (
            OSError,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            RuntimeError,
            zipfile.BadZipFile,
        ) as error:
            raise AuditError(
                f"Cannot read {path} ({wording.first_line(error)}); save it with torch.export.save "
                "of torch 2.9 or later, or export it to ONNX."
            ) from None
        if any(_trains(node) for _, node in self._steps):
            raise AuditError(
                f"{path} was exported in train mode, so its answers change with the batch; call "
                "`model.eval()` and export it again."
            )

    @torch.no_grad()
    def _run(self, batch: np.ndarray) -> list[np.ndarray]:
        batch = batch if self._type.is_floating_point else batch.round()
        values = {**self._weights, self._input: torch.tensor(batch, dtype=self._type).contiguous()}
        for function, node in self._steps:
            given = [(one, _value(one["arg"], values)) for one in node["inputs"]]
            result = function(
                *(value for one, value in given if one["kind"] != BY_KEYWORD),
                **{one["name"]: value for one, value in given if one["kind"] == BY_KEYWORD},
            )
            results = result if len(node["outputs"]) > 1 else [result]
            for output, value in zip(node["outputs"], results, strict=False):
                _keep(output, value, values)
        found = (_value(one, values) for one in self._outputs)
        return [one.float().numpy() for one in found if isinstance(one, torch.Tensor)]


def _tensors(root: zipfile.Path) -> Iterator[tuple[str, torch.Tensor]]:
    for kind in ("weights", "constants"):
        folder = root / "data" / kind
        listed = json.loads((folder / f"model_{kind}_config.json").read_bytes())["config"]
        for name, entry in listed.items():
            if entry["use_pickle"]:
                raise ValueError(f"{name} is pickled, and loading that could run code")
            meta, raw = entry["tensor_meta"], bytearray((folder / entry["path_name"]).read_bytes())
            flat = torch.frombuffer(raw or bytearray(8), dtype=TYPES[meta["dtype"]])
            shape, strides = ([n["as_int"] for n in meta[key]] for key in ("sizes", "strides"))
            yield name, flat.as_strided(shape, strides, meta["storage_offset"]["as_int"])


def _operator(target: str, path: Path) -> Callable[..., Any]:
    if found := ARITHMETIC.fullmatch(target):
        return getattr(operator, found[1])
    if (found := ATEN.fullmatch(target)) and not REACHES_OUTSIDE.search(found[1]):
        function = getattr(getattr(torch.ops.aten, found[1]), found[2])
        if isinstance(function, torch._ops.OpOverload):
            return function
    raise AuditError(
        f"{path} calls {target}, which is no plain tensor operation and is not run; save the "
        "result of its `run_decompositions()`, or export it to ONNX."
    )


def _trains(node: dict[str, Any]) -> bool:
    given = {one["name"]: one["arg"] for one in node["inputs"]}
    is_on = {"as_bool": True} in (given.get("train"), given.get("training"))
    return is_on and given.get("p") != {"as_float": 0.0}


def _value(argument: dict[str, Any], values: dict[str, Any]) -> Any:
    ((kind, content),) = argument.items()
    match kind.removeprefix("as_"):
        case "tensor":
            return values[content["name"]]
        case "name":
            return values[content]
        case "tensors":
            return [values[one["name"]] for one in content]
        case "sym_int" | "sym_bool" | "sym_float" | "optional_tensor":
            return _value(content, values)
        case "sym_ints" | "sym_bools" | "sym_floats" | "optional_tensors":
            return [_value(one, values) for one in content]
        case "float":
            return float(content)  # Infinity is written as a word.
        case "none":
            return None
        case "scalar_type":
            return TYPES[content]
        case "memory_format":
            return FORMATS[content]
        case "layout":
            return torch.strided
        case "device":
            return torch.device("cpu")
    return content


def _keep(output: dict[str, Any], value: Any, values: dict[str, Any]) -> None:
    ((kind, content),) = output.items()
    if kind == "as_tensors":
        values.update(zip((one["name"] for one in content), value, strict=True))
    elif kind != "as_none":
        values[content.get("name") or content["as_name"]] = value
