"""Gradient-boosted trees on binned columns, one stage a file."""
