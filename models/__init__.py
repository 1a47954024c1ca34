"""Dialogue models: train, decode, score, evaluate."""

import os

# Without this at its import, ONNX Runtime contacts its makers, whatever it is told later.
# It stands here because ONNX export and transformers import it too.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
