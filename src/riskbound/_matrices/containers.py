"""Rows and columns of a caller's data by position, in the kind of container that it came in."""

from typing import Any

import numpy as np

from riskbound._runtime.types import Array


def take_rows(values: Any, rows: Array | slice) -> Any:
    """Index an array, sparse matrix, frame or list; None stays None."""
    if values is None:
        return None
    if isinstance(rows, slice):
        return getattr(values, "iloc", values)[rows]
    rows = _positions(rows)
    if hasattr(values, "iloc") or _is_arrow(values):
        return values.take(rows)
    return values[rows] if hasattr(values, "shape") else [values[row] for row in rows]


def take_columns(values: Any, columns: Array) -> Any:
    """Index an array, sparse matrix or frame."""
    if not hasattr(values, "shape"):
        raise ValueError("A precomputed kernel must be an array, a sparse matrix or a frame.")
    columns = _positions(columns)
    if _is_arrow(values):
        return values.select(columns.tolist())
    return getattr(values, "iloc", values)[:, columns]


def _positions(chosen: Array) -> Array:
    chosen = np.asarray(chosen)
    return np.flatnonzero(chosen) if chosen.dtype == bool else chosen


def _is_arrow(values: Any) -> bool:
    # PyArrow is optional, so it is not imported.
    return type(values).__module__.startswith("pyarrow")
