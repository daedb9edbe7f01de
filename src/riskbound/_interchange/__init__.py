"""Models in other programs' formats: LIBSVM and ONNX."""
