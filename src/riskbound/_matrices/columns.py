"""A matrix stored column by column, in float32: a copy that serves for Hessians, never for gaps."""

from typing import NamedTuple

import numpy as np

from riskbound._matrices.matrix import Matrix
from riskbound._runtime.compile import compiled
from riskbound._runtime.types import Array

# A value lies beside its row, so that writing an entry touches one cache line.
_ENTRY = np.dtype([("value", np.float32), ("row", np.uint32)])


class Columns(NamedTuple):
    """Non-zero entries: those of column j lie from `starts[j]` up to `ends[j]`."""

    values: Array
    rows: Array
    starts: Array
    ends: Array


class WeightedColumns(NamedTuple):
    """Columns B of diag(roots) A, each to be multiplied by its scale; B' roots; and diag(B'B).

    A column's size is the root of the mean square of its entries in A.
    """

    columns: Columns
    scales: Array
    sizes: Array
    sums: Array
    squares: Array


class Transposed:
    """The columns of A, in the rows that are `wanted`.

    Each is divided by a scale, which keeps its values within the range of float32.
    """

    def __init__(self, matrix: Matrix, wanted: Array) -> None:
        lengths, squares = matrix.column_lengths, matrix.squares(wanted.astype(float)).by_column
        self._scales = np.sqrt(np.where(squares > 0, squares, 1.0))
        self._starts = (np.cumsum(lengths) - lengths).astype(np.uint64)
        self._entries, self._ends = np.empty(lengths.sum(), _ENTRY), self._starts.copy()
        found = self._entries, self._ends
        _transpose(*matrix.storage, matrix.constant, wanted, 1 / self._scales, *found)

    def lengths(self, places: Array) -> Array:
        return np.asarray(self._ends[places] - self._starts[places])

    def weighted(self, places: Array, roots: Array) -> WeightedColumns:
        """The columns at `places`, one after another in memory, less the rows of zero roots."""
        lengths, largest = self.lengths(places), roots.max() or 1.0
        room = int(lengths.sum()) + 1
        limits = np.empty((2, len(places)), np.uint64)
        columns = Columns(np.empty(room, np.float32), np.empty(room, np.uint32), *limits)
        sums, squares = np.empty((2, len(places)))
        source = self._entries, self._starts[places], self._ends[places]
        _weigh(*source, roots / largest, columns, sums, squares)
        sizes, scales = self._scales[places] / np.sqrt(lengths.clip(1)), self._scales[places]
        scales *= largest
        return WeightedColumns(columns, scales, sizes, sums * scales * largest, squares * scales**2)


@compiled(allocates=False)
def _transpose(
    values: Array,
    columns: Array | None,
    starts: Array,
    constant: float,
    wanted: Array,
    factors: Array,
    entries: Array,
    ends: Array,
) -> None:
    """Append the wanted rows' non-zero entries to their columns, each times its column's factor."""
    width = len(ends) - 1
    for row in range(len(wanted)):
        if not wanted[row]:
            continue
        if columns is None:
            for j in range(width):
                _append(entries, ends, j, row, values[row * width + j] * factors[j])
        else:
            for entry in range(starts[row], starts[row + 1]):
                _append(entries, ends, columns[entry], row, values[entry] * factors[columns[entry]])
        _append(entries, ends, width, row, constant * factors[width])


@compiled(inline=True, allocates=False, internal=True)
def _append(entries: Array, ends: Array, column: int, row: int, value: float) -> None:
    end = ends[column]
    entries[end].value, entries[end].row = value, row
    ends[column] = end + np.uint64(value != 0)


@compiled(reorder=True, allocates=False)
def _weigh(
    entries: Array,
    starts: Array,
    ends: Array,
    roots: Array,
    new: Columns,
    sums: Array,
    squares: Array,
) -> None:
    end = np.uint64(0)
    for j in range(len(starts)):
        new.starts[j], first, second = end, 0.0, 0.0
        for entry in range(starts[j], ends[j]):
            row = entries[entry].row
            root = roots[row]
            # The sums are of the rounded values, or centring could make the Hessian indefinite.
            value = np.float32(entries[entry].value * root)
            new.values[end], new.rows[end] = value, row
            end += np.uint64(root != 0)
            first, second = first + value * root, second + np.float64(value) ** 2
        new.ends[j], sums[j], squares[j] = end, first, second
