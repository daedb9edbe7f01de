"""Linear models that learn a row at a time."""
