"""A matrix that stores every entry, row by row."""

import numpy as np

from riskbound._matrices import skinny
from riskbound._matrices.matrix import Layout, Matrix, Ranges, Storage, block_rows, read_only
from riskbound._runtime.compile import compiled
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.threads import blocks, parallel_map, thread_count
from riskbound._runtime.types import Array

# If at most one coefficient in so many is not zero, most of X's cache lines need no reading.
_FEW_USED = 20


class DenseMatrix(Matrix):
    """Wraps a float32 or float64 array, which is copied only if it is not in C order."""

    def __init__(self, X: Array, intercept: bool) -> None:
        self._X = read_only(X)
        layout = Layout(X.shape[0], X.shape[1] + 1, X.size, False, intercept)
        super().__init__(Storage(self._X.reshape(-1), None, None), layout)

    def features(self) -> Array:
        return self._X

    def take(self, rows: slice | Array) -> "DenseMatrix":
        X = self._X[rows] if isinstance(rows, slice) else self._X.take(rows, axis=0)
        return DenseMatrix(X, self.layout.intercept)

    def recode(self, kept: Array, shifts: Array | None = None) -> "DenseMatrix":
        X = self._X.copy() if len(kept) == self._X.shape[1] else self._X.take(kept, axis=1)
        if shifts is not None:
            X -= shifts.astype(X.dtype)
        return DenseMatrix(X, self.layout.intercept)

    def extended(self, extra: Array) -> "DenseMatrix":
        return DenseMatrix(np.concatenate([self._X, extra]), self.layout.intercept)

    def outer(self, rows: Array, scales: Array) -> Array:
        parts = blocks(len(scales), block_rows(max(1, len(rows))))

        def accumulate(share: slice) -> Array:
            total = np.zeros((len(rows), len(rows)))
            for part in parts[share]:
                out_of_time()
                block = self._X[rows, part] * scales[part]
                total += block @ block.T
            return total

        shares = blocks(len(parts), -(-len(parts) // thread_count()))
        return np.sum(parallel_map(accumulate, shares), axis=0)

    def coupled_product(self, curvature: Array, coupling: Array, w: Array) -> Array:
        if skinny.suits(self._X, len(w)):
            return skinny.coupled(self.storage.values, curvature, coupling, w, self.constant)
        return super().coupled_product(curvature, coupling, w)

    def column_squares(self, weights: Array) -> Array:
        if len(weights) == 1:
            return super().column_squares(weights)
        total = np.zeros((len(weights), self.layout.width - 1))
        for rows in self._row_blocks():
            total += weights[:, rows] @ np.square(self._X[rows], dtype=np.float64)
        return np.column_stack([total, self.constant * weights.sum(axis=1)])

    def matvec(self, w: Array) -> Array:
        used = np.flatnonzero(w[:-1]) if w.ndim == 1 and len(w) > _FEW_USED else None
        if used is None or _FEW_USED * len(used) > len(w):
            return super().matvec(w)
        out = np.empty(self.layout.rows)
        _multiply_some(self._X, used.view(np.uint64), w[used], self.constant * w[-1], out)
        return out

    def _ranges(self, weights: Array) -> Ranges:
        features = self.layout.width - 1
        ranges = Ranges(np.full(features, np.inf), np.full(features, -np.inf))
        _widen_ranges(self._X, weights, *ranges)
        return ranges

    def _row_blocks(self) -> list[slice]:
        return blocks(self.layout.rows, block_rows(self.layout.width))

    def _multiply_many(self, w: Array) -> Array:
        if skinny.suits(self._X, len(w)):
            return skinny.multiply_many(self.storage.values, w, self.constant, self.layout.rows)
        out = np.empty((len(w), self.layout.rows))
        coef = np.ascontiguousarray(w[:, :-1].T)
        for rows in self._row_blocks():
            out[:, rows] = (self._X[rows] @ coef).T
        out += self.constant * w[:, -1:]
        return out

    def _combine_many(self, v: Array) -> Array:
        if skinny.suits(self._X, len(v)):
            return skinny.combine_many(self.storage.values, v, self.constant, self._X.shape[1])
        total = np.zeros((len(v), self.layout.width - 1))
        for rows in self._row_blocks():
            total += v[:, rows] @ self._X[rows]
        return np.column_stack([total, self.constant * v.sum(axis=1)])


@compiled(reorder=True, allocates=False)
def _multiply_some(X: Array, columns: Array, w: Array, offset: float, out: Array) -> None:
    for row in range(len(out)):
        total = offset
        for place in range(len(columns)):
            total += X[row, columns[place]] * w[place]
        out[row] = total


@compiled(allocates=False)
def _widen_ranges(X: Array, weights: Array, least: Array, greatest: Array) -> None:
    for row in range(len(weights)):
        if weights[row] != 0:
            for j in range(len(least)):
                value = X[row, j]
                least[j] = value if value < least[j] else least[j]
                greatest[j] = value if value > greatest[j] else greatest[j]
