import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Before any of these imports ONNX Runtime.
