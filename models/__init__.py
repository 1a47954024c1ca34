"""Dialogue models: train, decode, score, evaluate."""

import os

# ONNX Runtime sends telemetry unless this is set before it is imported.
# It is set here because ONNX export and transformers import ONNX Runtime too.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
