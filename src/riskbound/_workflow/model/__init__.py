"""The fitted model: prediction, its file, and its summary."""
