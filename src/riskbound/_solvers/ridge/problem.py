"""The problem: for each target, minimise sum_i weight_i (y_i - x_i.w - b)^2 + alpha |w|^2.

Every route works on X less a `shift` near its centre, so that a year or a timestamp costs no
precision. The shift is a value that occurs in the column, which turns a constant one into zeros.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from riskbound._matrices.shards import LocalShards, Shard
from riskbound._matrices.sparse import SparseMatrix
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.errors import InputError
from riskbound._runtime.memory import keep_freed_memory
from riskbound._runtime.threads import blocks, parallel_map
from riskbound._runtime.types import Array, Features
from riskbound._solvers.solution import OBJECTIVE_FLOOR, Reason, Solution

# Rows are widened to float64 in blocks of this many values, which fit the last-level cache.
_BLOCK_VALUES = 2**19
# With fewer rows than this, adding up the blocks' products costs a noticeable share of the time.
_LEAST_BLOCK_ROWS = 2048
# But Ctrl-C is noticed between blocks, so one may take no more multiplications than this.
_MOST_BLOCK_WORK = 10**10
# Sums are split into a fixed number of shares, so that the thread count cannot change a result.
_MOST_SHARES = 16
_SHARE_BYTES = 2**26
# The median of this many rows is well within a standard deviation of the mean.
_MEDIAN_ROWS = 31


@dataclass(frozen=True)
class RidgeFit:
    """A solution for every target: `coef` is (features, targets), and the rest are (targets,).

    `gaps` are P - D, not yet relative, and NaN without a penalty.
    """

    coef: Array
    intercept: Array
    objectives: Array
    gaps: Array
    iterations: Array | None = None
    reasons: list[Reason] | None = None

    def relative_gaps(self) -> Array:
        return np.maximum(self.gaps, 0) / np.maximum(np.abs(self.objectives), OBJECTIVE_FLOOR)

    def solutions(self, tol: float) -> list[Solution]:
        """One for each target. A direct method that misses `tol` has met rounding error."""
        gaps = self.relative_gaps().tolist()
        reasons = self.reasons or [Reason.STALLED if g > tol else Reason.CONVERGED for g in gaps]
        steps = [1] * len(gaps) if self.iterations is None else self.iterations.tolist()
        ends = zip(self.objectives.tolist(), gaps, steps, reasons, strict=True)
        return [
            Solution(coef, float(intercept), None, *end)
            for coef, intercept, end in zip(self.coef.T, self.intercept, ends, strict=True)
        ]


@dataclass(frozen=True)
class Residuals:
    """What one pass over the rows says about some coefficients, given their best intercept."""

    intercept: Array
    values: Array  # (rows, targets)
    objectives: Array


class LeastSquares:
    """`Y` is (rows, targets). Rows without weight are dropped, and `kept` lists the others."""

    def __init__(self, X: Features, Y: Array, weights: Array, intercept: bool) -> None:
        keep_freed_memory()
        self.kept = np.flatnonzero(weights)
        if len(self.kept) == 0:
            raise InputError("sample_weight is zero for every training row.")
        if len(self.kept) < len(weights):
            Y, weights = Y[self.kept], weights[self.kept]
        self._source, self.Y, self.weights, self.intercept = X, Y, weights, intercept
        self.n_rows, self.n_features = len(weights), X.shape[1]
        self.order = min(self.n_rows, self.n_features)
        self.is_sparse = sparse.issparse(X)
        self.dense_bytes = 0 if self.is_sparse else X.nbytes
        self.total = float(weights.sum())
        self.roots = np.sqrt(weights)[:, None]
        self._weighted = bool(np.any(weights != 1))

    @cached_property
    def X(self) -> Features:
        """The kept rows. `block` reads dense ones without this copy."""
        return self._source if self.n_rows == self._source.shape[0] else self._source[self.kept]

    @cached_property
    def shift(self) -> Array:
        if not self.intercept:
            return np.zeros(self.n_features)
        if not self.is_sparse:
            return _median(self._source[self.kept[self._drawn]])
        # Only a column whose values are all near each other needs it, and that has no zeros.
        drawn, shift = self.X[self._drawn], np.zeros(self.n_features)
        full = np.flatnonzero(np.bincount(drawn.indices) == _MEDIAN_ROWS)
        values = drawn[:, full].toarray()
        narrow = np.ptp(values, axis=0) <= np.abs(values).min(axis=0)
        if narrow.any():
            narrow &= np.bincount(self.X.indices)[full] == self.n_rows
            shift[full[narrow]] = _median(values[:, narrow])
        return shift

    @cached_property
    def target_shift(self) -> Array:
        return _median(self.Y[self._drawn]) if self.intercept else np.zeros(self.Y.shape[1])

    @cached_property
    def shifted(self) -> Features:
        """All of a sparse X, shifted and in float64. It shares what it can with X."""
        values = self.X.data.astype(np.float64, copy=False)
        if self.shift.any():
            values = values - self.shift[self.X.indices]
        return sparse.csr_array((values, self.X.indices, self.X.indptr), self.X.shape)

    @cached_property
    def shards(self) -> LocalShards:
        """The shifted sparse rows and their weights, for products on all threads."""
        matrix = SparseMatrix.of(self.shifted, self.intercept)
        return LocalShards(Shard(matrix, self.Y, self.weights))

    @cached_property
    def centred_targets(self) -> Array:
        return self.centre(self.Y - self.target_shift)

    def centre(self, values: Array) -> Array:
        """Take away each column's weighted mean, if there is an intercept to absorb it."""
        return values - self.mean(values)

    def mean(self, values: Array) -> Array:
        return self.weights @ values / self.total if self.intercept else np.zeros(values.shape[1:])

    def row_blocks(self) -> list[slice]:
        return blocks(self.n_rows, _block_length(self.n_features))

    def column_blocks(self) -> list[slice]:
        return blocks(self.n_features, _block_length(self.n_rows))

    def unshifted(self, rows: slice, columns: slice | Array = slice(None)) -> Array:
        """A dense part of X in its own type, which may share its memory."""
        out_of_time()  # A direct method has nothing to return early, but Ctrl-C must reach it.
        if self.is_sparse:
            return np.asarray(self.X[rows].toarray()[:, columns])
        whole = self.n_rows == len(self._source)
        return np.asarray(self._source[:, columns][rows if whole else self.kept[rows]])

    def block(
        self, rows: slice, columns: slice | Array = slice(None), out: Array | None = None
    ) -> Array:
        """A dense float64 part of the shifted X."""
        part = self.unshifted(rows, columns)
        # NumPy is slow to mix types. The shift occurs in X, so X's own type holds it.
        if out is None and part.dtype != np.float64:
            part = out = part.astype(np.float64)
        alike = out is not None and out.dtype == part.dtype
        return np.subtract(part, self.shift[columns].astype(part.dtype if alike else float), out)

    def weigh(self, block: Array, rows: slice) -> Array:
        """Multiply a block of rows, in place, by the roots of their weights."""
        if self._weighted:
            block *= self.roots[rows]
        return block

    def times(self, coef: Array) -> Array:
        """The shifted X times `coef`."""
        if self.is_sparse:
            point = np.pad(coef.T, [(0, 0)] * (coef.ndim - 1) + [(0, 1)])
            return self.shards.matvec(np.ascontiguousarray(point)).T
        if self.n_features > self.n_rows:
            return add_up(
                lambda part: self.block(slice(None), part) @ coef[part], self.column_blocks()
            )
        return np.concatenate(parallel_map(lambda rows: self.block(rows) @ coef, self.row_blocks()))

    def transposed_times(self, values: Array) -> Array:
        """The shifted X, transposed, times `values`."""
        if self.is_sparse:
            return self.shards.rmatvec(values.T).T[:-1]
        if self.n_features > self.n_rows:
            parts = self.column_blocks()
            return np.concatenate(
                parallel_map(lambda p: self.block(slice(None), p).T @ values, parts)
            )
        return add_up(lambda rows: self.block(rows).T @ values[rows], self.row_blocks())

    def residuals(self, coef: Array, alpha: float) -> Residuals:
        raw = self.Y - self.target_shift - self.times(coef)
        values = self.centre(raw)
        return Residuals(
            self.mean(raw) + self.target_shift - self.shift @ coef,
            values,
            self.weights @ np.square(values) + alpha * column_dots(coef, coef),
        )

    def descent(self, coef: Array, alpha: float, residuals: Residuals) -> Array:
        """Minus half the objective's gradient."""
        return self.transposed_times(self.weights[:, None] * residuals.values) - alpha * coef

    @cached_property
    def _drawn(self) -> Array:
        """A few rows, drawn evenly by weight."""
        marks = (np.arange(_MEDIAN_ROWS) + 0.5) * (self.total / _MEDIAN_ROWS)
        return np.searchsorted(np.cumsum(self.weights), marks)


def _block_length(width: int) -> int:
    least = min(_LEAST_BLOCK_ROWS, 64 + _MOST_BLOCK_WORK // width**2)
    return max(least, _BLOCK_VALUES // width)


def _median(rows: Array) -> Array:
    return np.sort(rows, axis=0)[len(rows) // 2].astype(np.float64)


def column_dots(left: Array, right: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->j", left, right))


def shares(parts: list[slice], result_bytes: int) -> list[list[slice]]:
    """Deal the parts into runs that can be summed side by side within a modest memory."""
    count = min(_MOST_SHARES, max(2, _SHARE_BYTES // max(1, result_bytes)))
    return [parts[run] for run in blocks(len(parts), -(-len(parts) // count))]


def add_up(term: Callable[[slice], Array], parts: list[slice], result_bytes: int = 0) -> Array:
    """The sum of `term` over the parts, on all threads and in a fixed order."""

    def run(share: list[slice]) -> Array:
        return reduce(operator.iadd, map(term, share))

    return reduce(operator.iadd, parallel_map(run, shares(parts, result_bytes)))


def check_no_overflow(squares: Array) -> None:
    if not np.isfinite(squares).all():
        raise InputError("The data is too large to square in floating point. Rescale its columns.")
