"""The statements that a model can certify, one a file."""
