"""The longer functions as ONNX operators, in float64. Importing these needs the onnx extra."""
