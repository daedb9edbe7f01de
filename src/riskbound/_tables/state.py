"""Checks on saved records, whose field names and types are part of the model file's format."""

from typing import Any

import numpy as np

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array


def require(condition: Any, what: str) -> None:
    """Refuse a saved state that this package cannot have written."""
    if not condition:
        raise InputError(f"The saved description of the table is damaged: {what}.")


def require_vectors(length: int, kinds: str, *vectors: Array) -> None:
    """Require finite vectors of one length; `kinds` holds a NumPy dtype kind for each."""
    for kind, vector in zip(kinds, vectors, strict=True):
        fits = vector.shape == (length,) and vector.dtype.kind == kind
        require(fits and np.isfinite(vector).all(), "an array has the wrong shape or values")
