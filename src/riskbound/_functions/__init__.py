"""Fitted functions as plain arrays: what estimators predict with, and what is saved or exported.

Each is a frozen dataclass whose ``scores(X)`` is a float64 array with a row for each row of X.
A binary classifier has one column, positive for the second class.
"""
