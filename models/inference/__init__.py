"""Decoding and scoring with a trained model, on ONNX Runtime or PyTorch."""
