"""An ONNX file, run by ONNX Runtime on the CPU."""

import re
from pathlib import Path

import numpy as np

from auditor import wording
from auditor.errors import AuditError
from auditor.inputs.models.exports._base import Exported
from auditor.system.onnx_runtime import session

TYPES = {"tensor(float16)": np.float16, "tensor(double)": np.float64, "tensor(uint8)": np.uint8}
# How protobuf writes the name of a file that holds weights; a byte gives the name's length.
BESIDE = re.compile(rb"\n\x08location\x12([\x01-\x7f])(?=(.{1,127}))", re.DOTALL)


class OnnxModel(Exported):
    def __init__(self, path: Path) -> None:

        try:
            names = {name[: ord(size)].decode() for size, name in BESIDE.findall(path.read_bytes())}
            self._session = session(path)
        except AuditError:
            raise
        except Exception as error:  # Its own have no common base.
            raise AuditError(
                f"Cannot load {path} ({wording.first_line(error)}); export it again, and keep any "
                ".data file beside it."
            ) from None
        inputs = self._session.get_inputs()
        super().__init__(
            [path, *(path.parent / name for name in sorted(names))], [one.shape for one in inputs]
        )
        self._input, self._type = inputs[0].name, TYPES.get(inputs[0].type, np.float32)

    def _run(self, batch: np.ndarray) -> list[np.ndarray]:
        batch = batch.round().clip(0, 255) if self._type is np.uint8 else batch
        try:
            return list(self._session.run(None, {self._input: batch.astype(self._type)}))
        except Exception as error:
            raise RuntimeError(" ".join(str(error).split(" : ")[-1].split())) from None
