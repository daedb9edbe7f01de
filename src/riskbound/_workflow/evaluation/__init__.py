"""Scoring a frozen model on labelled rows."""
