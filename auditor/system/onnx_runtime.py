"""ONNX Runtime sessions on the CPU, which tell nobody that they ran."""

import os
from pathlib import Path
from typing import Any

from auditor.errors import AuditError


def session(model: Path | bytes, threads: int = 0) -> Any:
    """It uses all the cores for 0 `threads`."""
    # Its builds report to Microsoft as they are imported, before any call could forbid it.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
    except ImportError:
        raise AuditError("This needs ONNX Runtime; `pip install onnxruntime`.") from None
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Its errors are raised too.
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
