"""Cutting Dask arrays and frames into validated partitions, where they already are."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from riskbound._estimators.validation import (
    check_features,
    check_labels,
    check_targets,
    check_weights,
)
from riskbound._matrices.distributed import ClusterPartitions
from riskbound._matrices.partitions import Partition, Partitions, StreamedPartitions
from riskbound._runtime.cluster import check_workers, default_client
from riskbound._runtime.dask_graphs import check_in_step, is_dask, row_blocks
from riskbound._runtime.errors import InputError
from riskbound._runtime.scattered import Placer, ScatteredData
from riskbound._runtime.spill import Spill
from riskbound._runtime.types import Array, Features


def check_columns(estimator: Any, X: Any, *, fitting: bool) -> None:
    """Record or check the number and names of the columns, without computing anything."""
    if X.ndim != 2:
        raise InputError(f"X must have two dimensions, rows and columns; it has {X.ndim}.")
    if hasattr(X, "columns"):
        import pandas

        empty = pandas.DataFrame(columns=X.columns)
    elif np.isnan(X.shape[1]):
        raise InputError("X's number of columns is unknown. Call X.compute_chunk_sizes() first.")
    else:
        empty = np.empty((0, X.shape[1]))
    validate_data(estimator, empty, reset=fitting, skip_check_array=True)


def blocks_like(X: Any, values: Any, name: str) -> list[Any]:
    """Cut y or the weights, which may be in memory, where X is cut."""
    import dask.array

    if values is None or np.ndim(values) == 0:
        return [values] * len(row_blocks(X))
    if np.ndim(values) > 1 and tuple(np.shape(values)[1:]) != (1,):
        raise InputError(f"With Dask input, {name} must be one column. Fit each target by itself.")
    check_in_step(X, values, name)
    if not is_dask(values):
        values = dask.array.from_array(np.asarray(values), chunks=-1, name=False)
    elif not (_knows_lengths(X) and _knows_lengths(values)):
        # Counting rows would cost a pass, and columns of one frame are cut alike already.
        if len(blocks := row_blocks(values)) == len(row_blocks(X)):
            return blocks
        is_array = hasattr(values, "chunks")
        values = values.copy().compute_chunk_sizes() if is_array else _as_array(values)
    lengths = _lengths(X)
    if sum(lengths) != len(values):
        raise InputError(
            f"X has {sum(lengths)} rows but {name} has {len(values)}: inconsistent numbers of "
            "samples."
        )
    ends = np.cumsum(lengths).tolist()
    if 0 in lengths:
        spans = zip(lengths, ends, strict=True)
        return [row_blocks(values[end - length : end].rechunk(-1))[0] for length, end in spans]
    return row_blocks(values.rechunk({0: lengths}))


def _as_array(column: Any) -> Any:
    """A frame's column with known lengths. `to_dask_array` would optimise its graph."""
    import dask.array

    blocks = row_blocks(column)
    return dask.array.concatenate(
        [
            dask.array.from_delayed(block.to_numpy().ravel(), (length,), object)
            for block, length in zip(blocks, _lengths(column), strict=True)
        ]
    )


def _knows_lengths(values: Any) -> bool:
    return hasattr(values, "chunks") and not np.isnan(values.shape[0])


def _lengths(X: Any) -> tuple[int, ...]:
    if _knows_lengths(X):
        return tuple(X.chunks[0])
    return tuple(on_each(_count_rows, row_blocks(X)))


def _count_rows(block: Any) -> int:
    return int(block.shape[0])


def on_each(function: Callable[..., Any], *blocks: list[Any]) -> list[Any]:
    """Apply a function to each run of rows where Dask would compute it, and fetch the results."""
    import dask

    return list(dask.compute(*_delayed(partial(_numbered, function), *blocks)))


def _delayed(function: Callable[..., Any], *blocks: list[Any]) -> list[Any]:
    import dask

    later = dask.delayed(function, name="riskbound", traverse=False)
    return [later(index, *each) for index, each in enumerate(zip(*blocks, strict=True))]


def _numbered(function: Callable[..., Any], index: int, *blocks: Any) -> Any:
    with _naming(index):
        return function(*blocks)


@contextmanager
def _naming(index: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"In partition {index} (counting from 0): {error}") from None


def features_of(block: Any) -> Features:
    """One block of X, validated."""
    if block.shape[0] == 0:
        return np.empty(block.shape)
    return check_features(BaseEstimator(), block, fitting=True)


def find_classes(y_blocks: list[Any]) -> Array:
    """The sorted labels of all the blocks."""
    found = [labels for labels in on_each(_distinct, y_blocks) if labels is not None]
    if not found:
        raise InputError("X has no rows.")
    labels = np.concatenate(found)
    return check_labels(labels, len(labels)).classes


def _distinct(y: Any) -> Array | None:
    return check_labels(y, len(y)).classes if len(y) else None


def _partition(classes: Array | None, X: Any, y: Any, weights: Any) -> Partition:
    X, rows = features_of(X), X.shape[0]
    if rows == len(y) == 0:
        return Partition(X, np.empty(0), np.empty(0))
    if rows != len(y):
        raise InputError(f"X has {rows} rows but y has {len(y)}. Cut them at the same rows.")
    if classes is None:
        y = check_targets(y, rows)
    else:
        labels = check_labels(y, rows)
        y = np.searchsorted(classes, labels.classes).astype(np.int32)[labels.codes]
    # One partition may well have no weight at all.
    weightless = weights is not None and np.shape(weights) == (rows,) and not np.any(weights)
    return Partition(X, y, np.zeros(rows) if weightless else check_weights(weights, rows))


def to_partitions(blocks: list[list[Any]], classes: Array | None, spill: Spill) -> Partitions:
    """From the blocks of X, y and the weights. They stay on the default client's workers.

    Without a client they are computed once, here, and streamed from `spill`.
    """
    import dask

    parts = _delayed(partial(_numbered, partial(_partition, classes)), *blocks)
    if (client := default_client()) is None:
        spilled = [part.spill(dask.delayed(spill, traverse=False)) for part in parts]
        return StreamedPartitions(dask.compute(*spilled, scheduler="threads"))
    check_workers(client)
    placers = [_computing(client, part) for part in parts]
    return ClusterPartitions(ScatteredData(client, placers, client.compute(parts)))


def _computing(client: Any, part: Any) -> Placer:
    return lambda worker: client.compute(part)
