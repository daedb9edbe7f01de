"""Compiled loops over rows, written once for dense and sparse storage.

Storage is three flat arrays in the CSR manner. A dense matrix passes None for `columns` and
`starts`, and the compiler drops the other branch. A vector `w` has one more entry than a row: the
last belongs to the constant column. Indices are unsigned, which spares a test for wrap-around.
"""

import numpy as np

from riskbound._matrices.prefetch import prefetch, prefetch_row
from riskbound._runtime.compile import compiled
from riskbound._runtime.lanes import item
from riskbound._runtime.types import Array


@compiled(inline=True, allocates=False, internal=True)
def sparse_dot(
    values: Array, columns: Array, entry: int, end: int, w: Array, ahead: tuple[int, int] | None
) -> float:
    """Four scalar sums, since the vector gathers that the compiler would choose are slower.

    The entries between the two `ahead` are fetched meanwhile. All at once they would stall it.
    """
    a = b = c = d = 0.0
    first = entry
    while entry + 3 < end:
        if ahead is not None:
            wanted = min(ahead[0] + 2 * (entry - first + 4), ahead[1])
            prefetch(values, wanted)
            prefetch(columns, wanted)
        a += item(values, entry) * item(w, item(columns, entry))
        b += item(values, entry + 1) * item(w, item(columns, entry + 1))
        c += item(values, entry + 2) * item(w, item(columns, entry + 2))
        d += item(values, entry + 3) * item(w, item(columns, entry + 3))
        entry += 4
    while entry < end:
        a += item(values, entry) * item(w, item(columns, entry))
        entry += 1
    return (a + b) + (c + d)


@compiled(reorder=True, inline=True, allocates=False, internal=True)
def row_dot(values: Array, columns: Array | None, starts: Array, row: int, w: Array) -> float:
    """One row times w, less the constant column."""
    total = 0.0
    if columns is None:
        width = np.uint64(len(w) - 1)
        first = np.uint64(row) * width
        for j in range(width):
            total += values[first + np.uint64(j)] * w[np.uint64(j)]
    else:
        entry, end = np.int64(starts[row]), np.int64(starts[row + 1])
        total = sparse_dot(values, columns, entry, end, w, None)
    return total


@compiled(reorder=True, inline=True, allocates=False, internal=True)
def shuffled_row_dot(
    values: Array, columns: Array | None, starts: Array, order: Array, place: int, w: Array
) -> float:
    """`row_dot` for the row at this place in `order`, while fetching those that follow it."""
    row, last = order[place], len(order) - 1
    if columns is None:
        soon = order[min(place + 1, last)]
        prefetch_row(values, columns, starts, len(w) - 1, soon, soon)
        return float(row_dot(values, columns, starts, row, w))
    soon = order[min(place + 2, last)]
    ahead = np.int64(starts[soon]), np.int64(starts[soon + 1])
    prefetch(starts, order[min(place + 6, last)])
    prefetch(values, ahead[0])
    prefetch(columns, ahead[0])
    entry, end = np.int64(starts[row]), np.int64(starts[row + 1])
    return float(sparse_dot(values, columns, entry, end, w, ahead))


@compiled(reorder=True, inline=True, allocates=False, internal=True)
def add_row(
    values: Array, columns: Array | None, starts: Array, row: int, factor: float, w: Array
) -> None:
    """Add a multiple of one row to w, less the constant column."""
    if columns is None:
        width = np.uint64(len(w) - 1)
        first = np.uint64(row) * width
        for j in range(width):
            w[np.uint64(j)] += factor * values[first + np.uint64(j)]
    else:
        for entry in range(starts[row], starts[row + 1]):
            w[columns[entry]] += factor * values[entry]


@compiled(reorder=True, allocates=False)
def multiply(
    values: Array, columns: Array | None, starts: Array, w: Array, offset: float, out: Array
) -> None:
    """out = X w + offset."""
    for row in range(len(out)):
        out[row] = row_dot(values, columns, starts, row, w) + offset


@compiled(reorder=True, allocates=False)
def combine(values: Array, columns: Array | None, starts: Array, v: Array, out: Array) -> float:
    """out += X'v, without reading the rows where v is zero. Returns the sum of v."""
    total = 0.0
    for row in range(len(v)):
        if v[row] != 0:
            add_row(values, columns, starts, row, v[row], out)
            total += v[row]
    return total


@compiled(reorder=True, allocates=False)
def multiply_and_combine(
    values: Array,
    columns: Array | None,
    starts: Array,
    weights: Array,
    w: Array,
    offset: float,
    out: Array,
) -> float:
    """out += X'v with v = weights (X w + offset), reading each row once. Returns the sum of v."""
    total = 0.0
    for row in range(len(weights)):
        if weights[row] != 0:
            factor = weights[row] * (row_dot(values, columns, starts, row, w) + offset)
            add_row(values, columns, starts, row, factor, out)
            total += factor
    return total


@compiled(reorder=True, allocates=False)
def sum_squares(
    values: Array,
    columns: Array | None,
    starts: Array,
    weights: Array,
    by_column: Array,
    by_row: Array,
) -> None:
    """Add each entry's weighted square to the totals of its column and of its row."""
    width = np.uint64(len(by_column) - 1)
    for row in range(len(weights)):
        weight, total = weights[row], 0.0
        if weight == 0:
            continue
        if columns is None:
            first = np.uint64(row) * width
            for j in range(width):
                square = weight * values[first + np.uint64(j)] * values[first + np.uint64(j)]
                by_column[np.uint64(j)] += square
                total += square
        else:
            for entry in range(starts[row], starts[row + 1]):
                square = weight * values[entry] * values[entry]
                by_column[columns[entry]] += square
                total += square
        by_row[row] = total


@compiled(reorder=True, allocates=False)
def row_squares(values: Array, starts: Array, out: Array) -> None:
    """Each row's sum of squares."""
    for row in range(len(out)):
        total = 0.0
        for entry in range(starts[row], starts[row + 1]):
            total += np.float64(values[entry]) ** 2
        out[row] = total


@compiled(allocates=False)
def widen_rows(
    values: Array,
    columns: Array | None,
    starts: Array,
    rows: Array,
    factors: Array,
    constant: float,
    out: Array,
) -> None:
    """Write multiples of the chosen rows, constant column included, into a dense block."""
    width = np.uint64(out.shape[1] - 1)
    for place in range(len(rows)):
        row, factor = rows[place], factors[place]
        if columns is None:
            first = np.uint64(row) * width
            for j in range(width):
                out[place, np.uint64(j)] = factor * values[first + np.uint64(j)]
        else:
            for j in range(width):
                out[place, np.uint64(j)] = 0.0
            for entry in range(starts[row], starts[row + 1]):
                out[place, columns[entry]] = factor * values[entry]
        out[place, width] = factor * constant
