"""The model folder, and running its graphs on ONNX Runtime."""
