"""Linear models that are fitted in batch."""
