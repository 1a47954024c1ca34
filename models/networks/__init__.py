"""The architectures, on PyTorch, and their export to ONNX."""
