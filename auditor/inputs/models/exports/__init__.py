"""Models that were exported for serving. No code in their files is run."""

import zipfile
from pathlib import Path

from auditor.inputs.models.exports._base import Exported

__all__ = ["Exported", "read_exported"]


def read_exported(path: Path) -> Exported | None:
    """None for any other kind of file."""
    if path.suffix.lower() == ".onnx":
        from auditor.inputs.models.exports.onnx_model import OnnxModel

        return OnnxModel(path)
    if path.suffix == ".pt2" or _is_program(path):
        from auditor.inputs.models.exports.program import Program

        return Program(path)
    return None


def _is_program(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return any(name.endswith("/archive_format") for name in archive.namelist())
