"""Tables that are already in memory: pandas and Polars frames, arrays and sparse matrices."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from riskbound._runtime.errors import InputError
from riskbound._tables.limits import check_columns, check_room
from riskbound._tables.read.cleaning import distinct_names
from riskbound._tables.read.numbers import LARGEST_NUMBER
from riskbound._tables.series import (
    FEW_ROWS,
    SIMPLE_TYPES,
    as_series,
    is_category,
    is_plain,
    literal,
    simplified,
)
from riskbound._tables.table import Origin, Table, numbered_names, row_numbers

_NUMPY_PLAIN = (np.float64, np.int64, np.bool_)


def from_memory(data: Any, name: str = "the data") -> Table:
    """Wrap the caller's data, which is never changed."""
    origin = Origin(name, "row")
    if isinstance(data, pl.LazyFrame):
        data = data.collect()
    if hasattr(data, "iloc") and data.ndim == 2:
        check_columns(data.shape[1], name)
        names, notes = distinct_names([str(label) for label in data.columns.tolist()])
        frame, declared = _pandas_frame(data, names)
        table = from_frame(frame, origin).noting(*notes)
        return replace(table, categorical=frozenset(declared)) if declared else table
    if hasattr(data, "tocsr"):
        return _from_sparse(data, origin)
    data = _one_record(data)
    if isinstance(data, list) and len(data) == 1 and isinstance(record := data[0], dict):
        names, notes = distinct_names([str(label) for label in record])
        if (single := _plain_row(names, list(record.values()))) is not None:
            return from_frame(single, origin).noting(*notes)
    if isinstance(data, list) and data and all(isinstance(row, dict) for row in data):
        labels = dict.fromkeys(label for row in data for label in row)
        data = {label: [row.get(label) for row in data] for label in labels}
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {label: data[label] for label in data.dtype.names}
    if isinstance(data, dict):
        names, notes = distinct_names([str(label) for label in data])
        named = dict(zip(names, data.values(), strict=True))
        columns = [as_series(values, label) for label, values in named.items()]
        if len({len(column) for column in columns}) > 1:
            raise InputError(f"The columns of {name} differ in length.")
        declared = [label for label, values in named.items() if is_category(values)]
        table = from_frame(pl.DataFrame(columns), origin).noting(*notes)
        return replace(table, categorical=frozenset(declared))
    if hasattr(data, "__arrow_c_stream__") and hasattr(data, "columns"):
        return from_frame(data if isinstance(data, pl.DataFrame) else pl.DataFrame(data), origin)
    return _from_array(data, origin)


def from_frame(frame: pl.DataFrame, origin: Origin, first_row: int = 1) -> Table:
    """Reduce Polars' many types to numbers, text, categories, booleans and dates."""
    if all(type(kind) in SIMPLE_TYPES for kind in frame.dtypes):
        check_columns(frame.width, origin.name)
        names, notes = distinct_names(frame.columns)
        simple, timed = frame.clone(), []
        if names != frame.columns:
            simple.columns = names
    else:
        columns = [part for series in frame.get_columns() for part in _unpacked(series, origin)]
        check_columns(len(columns), origin.name)
        names, notes = distinct_names([series.name for series in columns])
        named = dict(zip(names, columns, strict=True))
        simple = pl.DataFrame({name: simplified(series) for name, series in named.items()})
        timed = [name for name, series in named.items() if series.dtype in (pl.Duration, pl.Time)]
    places = row_numbers(frame.height, first_row)
    return Table(
        simple, places, origin, notes=tuple(notes), typed=True, in_seconds=frozenset(timed)
    )


def _plain_row(names: list[str], row: list[Any]) -> pl.DataFrame | None:
    """The frame of one row of basic values, in a fifth of the time that its columns would take."""
    plain = row and all(map(is_plain, row))
    return pl.DataFrame([row], schema=names, orient="row") if plain else None


def _pandas_frame(data: Any, names: list[str]) -> tuple[pl.DataFrame, list[str]]:
    """The frame, and its columns of categories, which one row has no use for."""
    row = None
    # A row of numbers alone would have its integers turned into floats.
    if len(data) == 1 and (first := data.iloc[0].to_numpy()).dtype == object:
        row = [cell.item() if type(cell) in _NUMPY_PLAIN else cell for cell in first]
        if (frame := _plain_row(names, row)) is not None:
            return frame, []
    kinds = data.dtypes.tolist()
    declared = [n for n, kind in zip(names, kinds, strict=True) if hasattr(kind, "categories")]
    if not 0 < len(data) <= FEW_ROWS:
        named = zip(names, data.items(), strict=True)
        return pl.DataFrame([as_series(cells, name) for name, (_, cells) in named]), declared
    # Taking a column costs pandas as much as a short frame's text and numbers do all together.
    cells = [[cell] for cell in row] if row else data.to_numpy(dtype=object).T.tolist()
    columns = []
    for i, (name, kind) in enumerate(zip(names, kinds, strict=True)):
        # NumPy is slow to name a type, so its types are known by their letters.
        letter = kind.char if isinstance(kind, np.dtype) else kind.name
        listed = letter in ("str", "l", "?") or (
            letter == "d" and not any(map(math.isnan, cells[i]))
        )
        columns.append(as_series(cells[i] if listed else data.iloc[:, i], name))
    return pl.DataFrame(columns), declared


def _one_record(data: Any) -> Any:
    """A mapping, a named tuple or a pandas row of single values as a list of one; else `data`."""
    record = data._asdict() if isinstance(data, tuple) and hasattr(data, "_asdict") else data
    if hasattr(data, "iloc") and data.ndim == 1 and any(isinstance(k, str) for k in data.index):
        record = dict(data.items())
    if not isinstance(record, Mapping):
        return data
    single = all(isinstance(v, str | bytes) or not hasattr(v, "__len__") for v in record.values())
    return [dict(record)] if record and single else dict(record)


def _unpacked(series: pl.Series, origin: Origin) -> list[pl.Series]:
    """A column of equally long lists of numbers, as one column for each position; else itself."""
    if not (isinstance(series.dtype, pl.List | pl.Array) and series.dtype.inner.is_numeric()):
        return [series]
    lists = literal(series).cast(pl.List(pl.Float64))
    lengths = lists.list.len().drop_nulls().unique()
    if len(lengths) != 1 or lengths[0] == 0:
        return [literal(series).cast(pl.List(pl.String)).list.join(" ").alias(series.name)]
    check_columns(lengths[0], origin.name)
    names = [f"{series.name}[{position}]" for position in range(lengths[0])]
    return lists.list.to_array(lengths[0]).arr.to_struct(names).struct.unnest().get_columns()


def _from_array(data: Any, origin: Origin) -> Table:
    if isinstance(data, np.ma.MaskedArray):
        data = data.tolist() if data.mask.any() else data.data
    array = np.asarray(data, dtype=object if isinstance(data, list | tuple) else None)
    if array.ndim != 2:
        raise InputError(
            f"Expected a path, a data frame or a matrix with a row for each example, but "
            f"{origin.name} is {type(data).__name__} of shape {array.shape}."
        )
    check_columns(array.shape[1], origin.name)
    check_room(8 * array.size, origin.name)
    names = numbered_names(array.shape[1])
    frame = pl.DataFrame([as_series(array[:, i], name) for i, name in enumerate(names)])
    return replace(from_frame(frame, origin), header=False)


def _from_sparse(matrix: Any, origin: Origin) -> Table:
    from scipy import sparse

    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise InputError(f"{origin.name} must be a two-dimensional matrix of real numbers.")
    check_room(16 * (matrix.shape[0] + matrix.nnz), origin.name)
    block = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    block.sum_duplicates()
    if (bad := ~(np.abs(block.data) <= LARGEST_NUMBER)).any():
        entry = int(np.argmax(bad))
        row = int(np.searchsorted(block.indptr, entry, side="right"))
        raise InputError(
            f"{origin.describe(row)} holds {block.data[entry]}. A sparse matrix must be finite; "
            "give data with missing values as a dense array or a frame."
        )
    places = row_numbers(block.shape[0])
    return Table(pl.DataFrame(), places, origin, header=False, typed=True, block=block)
