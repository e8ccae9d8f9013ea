"""Networks, defined once in PyTorch and exported to ONNX."""
