"""A trained model at work: decoding and scoring, on ONNX Runtime or PyTorch."""
