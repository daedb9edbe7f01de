"""A small block of a Gram matrix, each row of which is filled in when it is first needed."""

from typing import NamedTuple

import numpy as np

from riskbound._kernels.gram import PADDING
from riskbound._runtime.compile import compiled
from riskbound._runtime.lanes import exp2, filled, item, load, store
from riskbound._runtime.types import Array


class LazyBlock(NamedTuple):
    """`values` is square and padded, and its `missing` rows are unset. By default it is empty.

    They are read from matrix[rows, rows]. With a `decay` they are 2^(-decay |x - z|^2) instead,
    for points that are the columns of `points`.
    """

    values: Array = np.empty((0, 0))
    missing: Array = np.empty(0, dtype=bool)
    matrix: Array = np.frombuffer(b"").reshape(0, 0)
    rows: Array = np.empty(0, dtype=np.int64)
    points: Array = np.empty((0, 0))
    decay: float = 0.0


@compiled(internal=True)
def lazy_block(matrix: Array, decay: float, chosen: Array, space: Array) -> LazyBlock:
    """The block of the `chosen` rows, in `space`. With a `decay`, `matrix` holds the points."""
    size = -(-len(chosen) // PADDING) * PADDING
    rows, missing = np.empty(size, np.int64), np.empty(size, np.bool_)
    points = np.empty((matrix.shape[1] if decay else 0, size))
    for k in range(size):
        rows[k], missing[k] = chosen[min(k, len(chosen) - 1)], True
        for j in range(len(points)):
            points[j, k] = matrix[rows[k], j]
    values = space[: size * size].reshape((size, size))
    return LazyBlock(values, missing, matrix, rows, points, decay)


@compiled(allocates=False, internal=True)
def diagonal_entry(block: LazyBlock, k: int) -> float:
    return 1.0 if block.decay else block.matrix[block.rows[k], block.rows[k]]


@compiled(allocates=False, internal=True)
def fetch(block: LazyBlock, i: int) -> None:
    """Fill in row i, if it is missing."""
    values, missing, matrix, rows, points, decay = block
    if not (len(missing) and missing[i]):
        return
    size, missing[i] = len(missing), False
    if not decay:
        start = rows[i] * matrix.shape[1]
        for k in range(size):
            values[i, k] = item(matrix, start + rows[k])
        return
    for k in range(0, size, PADDING):
        square = filled(load(points, k, PADDING), 0)
        for j in range(len(points)):
            difference = load(points, j * size + k, PADDING) - item(points, j * size + i)
            square = square + difference * difference
        store(values, i * size + k, exp2(square * -decay))
