"""Products of dense rows with a few vectors, in float64.

BLAS spends most of such a product in copying X into its own layout. These loops read X where it
lies, and do twelve multiplications for every seven loads. `values` is X, flat, with `width` to a
row. Inside the loops, the vectors are padded with zeros to a multiple of three.
"""

import numpy as np

from riskbound._matrices.prefetch import prefetch
from riskbound._runtime.compile import compiled
from riskbound._runtime.lanes import filled, four, item, store, total
from riskbound._runtime.types import Array

_OUTPUTS = 3
# Rows that are multiplied and then combined while they are still in the cache.
_TILE = 32
_FEWEST_COLUMNS, _MOST_OUTPUTS, _FEWEST_VALUES = 48, 30, 500_000
_NONE = np.empty((0, 0))


def suits(X: Array, outputs: int) -> bool:
    """Whether these loops beat BLAS by enough to be worth compiling."""
    return X.shape[1] >= _FEWEST_COLUMNS and outputs <= _MOST_OUTPUTS and X.size >= _FEWEST_VALUES


def multiply_many(values: Array, w: Array, constant: float, rows: int) -> Array:
    """w [X c]', which is (vectors, rows), for w of shape (vectors, width)."""
    out = np.empty((len(w), rows))
    _products(values, w.shape[1] - 1, *_split(w, constant), out, _NONE, _NONE)
    return out


def combine_many(values: Array, v: Array, constant: float, width: int) -> Array:
    """v [X c], which is (vectors, width), for v of shape (vectors, rows)."""
    return _summed(values, width, constant, _NONE, np.empty(0), v, _NONE)


def coupled(values: Array, curvature: Array, coupling: Array, w: Array, constant: float) -> Array:
    """As `Matrix.coupled_product`."""
    return _summed(values, w.shape[1] - 1, constant, *_split(w, constant), curvature, coupling)


def _split(w: Array, constant: float) -> tuple[Array, Array]:
    padded = np.zeros((len(w) + -len(w) % _OUTPUTS, w.shape[1] - 1))
    padded[: len(w)] = w[:, :-1]
    return padded, constant * w[:, -1]


def _summed(
    values: Array, width: int, constant: float, w: Array, offsets: Array, *by_row: Array
) -> Array:
    outputs = len(by_row[0])
    out = np.zeros((outputs + -outputs % _OUTPUTS, width + 1))
    _products(values, width, w, offsets, *map(np.ascontiguousarray, by_row), out)
    out[:, -1] *= constant
    return out[:outputs]


@compiled
def _products(
    values: Array,
    width: int,
    w: Array,
    offsets: Array,
    by_row: Array,
    coupling: Array,
    by_column: Array,
) -> None:
    """One reading of X, for whichever of three jobs the arrays that are not empty call for.

    Without `by_column`, by_row = w X' + offsets. Without `w`, by_column += by_row [X 1]. With both,
    the first's result is bent by each row's Hessian, whose diagonal is `by_row` and whose entry
    (a, b) is -coupling[a] coupling[b], and goes into the second.
    """
    outputs, rows = by_row.shape
    tile = np.zeros((max(len(w), len(by_column)), _TILE))
    for first in range(0, rows, _TILE):
        count = min(_TILE, rows - first)
        if len(w):
            _multiply(values, width, first, count, w, tile)
        for row in range(count):
            shared = 0.0
            for a in range(outputs):
                tile[a, row] = tile[a, row] + offsets[a] if len(w) else by_row[a, first + row]
                if len(coupling):
                    shared += coupling[a, first + row] * tile[a, row]
            for a in range(outputs):
                if len(by_column) == 0:
                    by_row[a, first + row] = tile[a, row]
                    continue
                if len(coupling):
                    own, score = coupling[a, first + row], tile[a, row]
                    tile[a, row] = by_row[a, first + row] * score - own * (shared - own * score)
                by_column[a, width] += tile[a, row]
        if len(by_column):
            for row in range(count, _TILE):
                for a in range(outputs):
                    tile[a, row] = 0.0
            _combine(values, width, first, count, tile, by_column)


@compiled(internal=True)
def _multiply(values: Array, width: int, first: int, count: int, w: Array, tile: Array) -> None:
    """Four rows by three vectors at a time."""
    whole, last = width - width % 4, first + count - 1
    stride = min(8, -(-16 * _OUTPUTS // len(w)))
    for row in range(first, first + count, 4):
        x0, x1 = row * width, min(row + 1, last) * width
        x2, x3 = min(row + 2, last) * width, min(row + 3, last) * width
        ahead = x0 + 4 * width
        for a in range(0, len(w), _OUTPUTS):
            p0 = p1 = p2 = p3 = q0 = q1 = q2 = q3 = r0 = r1 = r2 = r3 = filled(four(w, 0), 0)
            for j in range(0, whole, 4):
                at = a * width + j
                p, q, r = four(w, at), four(w, at + width), four(w, at + 2 * width)
                x = four(values, x0 + j)
                p0, q0, r0 = p0 + x * p, q0 + x * q, r0 + x * r
                x = four(values, x1 + j)
                p1, q1, r1 = p1 + x * p, q1 + x * q, r1 + x * r
                x = four(values, x2 + j)
                p2, q2, r2 = p2 + x * p, q2 + x * q, r2 + x * r
                x = four(values, x3 + j)
                p3, q3, r3 = p3 + x * p, q3 + x * q, r3 + x * r
                prefetch(values, ahead)
                ahead += stride
            i = row - first
            tile[a, i], tile[a + 1, i], tile[a + 2, i] = total(p0), total(q0), total(r0)
            i += 1
            tile[a, i], tile[a + 1, i], tile[a + 2, i] = total(p1), total(q1), total(r1)
            i += 1
            tile[a, i], tile[a + 1, i], tile[a + 2, i] = total(p2), total(q2), total(r2)
            i += 1
            tile[a, i], tile[a + 1, i], tile[a + 2, i] = total(p3), total(q3), total(r3)
    for j in range(whole, width):
        for a in range(len(w)):
            for i in range(count):
                tile[a, i] += item(values, (first + i) * width + j) * w[a, j]


@compiled(internal=True)
def _combine(values: Array, width: int, first: int, count: int, tile: Array, out: Array) -> None:
    """Four rows by three vectors at a time, whose factors stay in registers."""
    whole, last = width - width % 4, first + count - 1
    stride = min(8, -(-16 * _OUTPUTS // len(out)))
    for row in range(first, first + count, 4):
        x0, x1 = row * width, min(row + 1, last) * width
        x2, x3 = min(row + 2, last) * width, min(row + 3, last) * width
        ahead, i = x0 + 4 * width, row - first
        for a in range(0, len(out), _OUTPUTS):
            p0, p1, p2, p3 = _factors(tile, a, i)
            q0, q1, q2, q3 = _factors(tile, a + 1, i)
            r0, r1, r2, r3 = _factors(tile, a + 2, i)
            for j in range(0, whole, 4):
                at = a * (width + 1) + j
                p, q, r = four(out, at), four(out, at + width + 1), four(out, at + 2 * width + 2)
                x = four(values, x0 + j)
                p, q, r = p + p0 * x, q + q0 * x, r + r0 * x
                x = four(values, x1 + j)
                p, q, r = p + p1 * x, q + q1 * x, r + r1 * x
                x = four(values, x2 + j)
                p, q, r = p + p2 * x, q + q2 * x, r + r2 * x
                x = four(values, x3 + j)
                p, q, r = p + p3 * x, q + q3 * x, r + r3 * x
                store(out, at, p)
                store(out, at + width + 1, q)
                store(out, at + 2 * width + 2, r)
                prefetch(values, ahead)
                ahead += stride
    for j in range(whole, width):
        for a in range(len(out)):
            for i in range(count):
                out[a, j] += tile[a, i] * item(values, (first + i) * width + j)


@compiled(inline=True, internal=True)
def _factors(tile: Array, a: int, i: int) -> tuple[float, float, float, float]:
    return tile[a, i], tile[a, i + 1], tile[a, i + 2], tile[a, i + 3]
