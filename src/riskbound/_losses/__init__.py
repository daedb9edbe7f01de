"""Losses, one to a file. A loss sees scores and targets, never X."""
