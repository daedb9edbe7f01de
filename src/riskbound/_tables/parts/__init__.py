"""The parts of an encoder: one way of turning columns into features in each file."""
