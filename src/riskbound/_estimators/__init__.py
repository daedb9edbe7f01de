"""Estimators: each validates input, poses a problem, calls a solver and sets attributes."""
