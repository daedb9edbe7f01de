"""One column from any of the caller's containers, without needing PyArrow."""

import math
import sys
from datetime import timezone
from typing import Any

import numpy as np
import polars as pl

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound._tables.wording import quoted

#: Up to this many rows, plain Python is quicker than the fixed cost of a call to Polars or pandas.
FEW_ROWS = 32
SIMPLE_TYPES = {pl.String, pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.Boolean}
_PYTHON_TYPES = {str: pl.String, float: pl.Float64, int: pl.Int64, bool: pl.Boolean}


def as_series(values: Any, name: str) -> pl.Series:
    """One column, such as the caller's labels, from any one-dimensional container."""
    if isinstance(values, pl.Series):
        return values.alias(name)
    if isinstance(values, list) and (series := _from_plain(values, name)) is not None:
        return series
    kind = getattr(values, "dtype", None)
    if is_category(values) or (
        hasattr(values, "iloc") and values.ndim == 1 and not isinstance(kind, np.dtype)
    ):
        cells = np.asarray(getattr(values, "array", values).astype(object))
        if isinstance(zone := getattr(kind, "tz", None), timezone) and zone.utcoffset(None):
            # Polars would turn a fixed offset into UTC, and text keeps it.
            cells = np.array([_plain(cell) and str(cell) for cell in cells], dtype=object)
        series = _from_objects(cells, name)
        # Numeric categories keep their type, so that labels come back as they were given.
        declared = is_category(values) and series.dtype == pl.String
        return series.cast(pl.Categorical) if declared else series
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{quoted(name)} must be one column, but its shape is {array.shape}.")
    if array.dtype.kind in "mM":
        return pl.Series(name, array.astype(f"{array.dtype.kind}8[us]"))
    if array.dtype.kind in "iub":
        return pl.Series(name, array.astype(array.dtype.newbyteorder("="), copy=False))
    if array.dtype.kind == "f":
        return pl.Series(name, array if array.dtype == np.float32 else array.astype(np.float64))
    if array.dtype.kind in "cV":
        raise InputError(f"{quoted(name)} holds {array.dtype} values, which cannot be used.")
    return _from_objects(array, name)


def is_category(values: Any) -> bool:
    """Whether pandas holds these values as categories."""
    return getattr(getattr(values, "dtype", None), "name", None) == "category"


def literal(series: pl.Series) -> pl.Series:
    """The series under a name that is safe: Polars' methods take "^x$" for a pattern."""
    name = series.name
    return series.alias(f"{name} ") if name.startswith("^") and name.endswith("$") else series


def simplified(series: pl.Series) -> pl.Series:
    """A column as numbers, text, categories, booleans or dates. Times become seconds."""
    if type(kind := series.dtype) in SIMPLE_TYPES:
        return series
    cells = series.alias("")
    if isinstance(kind, pl.Duration):
        cells = cells.dt.total_microseconds() / 1e6
    elif kind == pl.Time:
        cells = cells.cast(pl.Int64) / 1e9
    elif kind.is_decimal() or kind == pl.Float16:
        cells = cells.cast(pl.Float64)
    elif kind in (pl.Int128, pl.UInt128):
        narrow = cells.cast(pl.Int64, strict=False)
        cells = narrow if narrow.null_count() == cells.null_count() else cells.cast(pl.String)
    elif kind == pl.Null:
        cells = cells.cast(pl.String)
    elif kind.is_nested() or kind in (pl.Object, pl.Binary):
        texts = [None if cell is None else str(cell) for cell in cells.to_list()]
        cells = pl.Series(texts, dtype=pl.String)
    return cells.alias(series.name)


def is_plain(cell: Any) -> bool:
    """Whether Polars holds this value just as it is."""
    kind = type(cell)
    return kind in _PYTHON_TYPES and cell == cell and (kind is not int or abs(cell) < 2**63)


def _from_plain(values: list[Any], name: str) -> pl.Series | None:
    """The series, if all the values are of one of Python's basic types."""
    kinds = set(map(type, values))
    if len(kinds) != 1 or (kind := kinds.pop()) not in _PYTHON_TYPES:
        return None
    if (kind is float and any(map(math.isnan, values))) or (
        kind is int and max(map(abs, values)) >= 2**63
    ):
        return None
    return pl.Series(name, values, _PYTHON_TYPES[kind])


def _from_objects(cells: Array, name: str) -> pl.Series:
    values = cells.tolist()
    if (plain := _from_plain(values, name)) is not None:
        return plain
    values = [_plain(cell) for cell in values]
    kinds = {type(value) for value in values} - {type(None)}
    if kinds == {int, float}:
        return pl.Series(name, values, dtype=pl.Float64, strict=False)
    if len(kinds) == 1 and kinds != {int}:
        try:
            series = pl.Series(name, values)
            if series.dtype != pl.Object:
                return series
        except (TypeError, ValueError, pl.exceptions.PolarsError):
            pass  # Whatever Polars cannot hold is still usable as text.
    text = pl.Series(name, [None if value is None else str(value) for value in values], pl.String)
    whole = text.cast(pl.Int64, strict=False) if kinds == {int} else text
    return whole if whole.null_count() == text.null_count() else text


def _plain(cell: Any) -> Any:
    if type(cell) is str:
        return cell
    if isinstance(cell, np.generic | np.ndarray):
        cell = cell.tolist()
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    pandas = sys.modules.get("pandas")
    if pandas is not None and (cell is pandas.NA or cell is pandas.NaT):
        return None
    return None if isinstance(cell, float) and np.isnan(cell) else cell
