"""Kernel ridge on all the rows, from one float32 Cholesky factor.

It minimises sum_i weight_i (y_i - (K a)_i)^2 + alpha a'K a by solving (K + alpha / weight) a = y.
Residuals are computed in float64, from kernel values that are not stored. They refine the solution
and give the gap: P - D = sum_i weight_i (y - K a - alpha a / weight)_i^2.

The factor's trailing block alone gives the trailing rows' entries of the inverse, so the same
factor also leaves those rows out, one group at a time.
"""

from itertools import pairwise

import numpy as np

from riskbound._kernels.gram import ComputedGram, Gram
from riskbound._kernels.kernel import Kernel
from riskbound._kernels.rows import RowTransform
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.memory import available_bytes
from riskbound._runtime.threads import blocks, parallel_map
from riskbound._runtime.types import Array, Features
from riskbound._solvers.ridge.problem import RidgeFit, column_dots
from riskbound._solvers.ridge.triangular import OutOfTime, cholesky, forward, solve

_PANEL = 256
# A block of kernel values of this shape is multiplied while it is still in the cache.
_BLOCK_ROWS, _BLOCK_COLUMNS = 384, 512
_MOST_REFINEMENTS = 6
# Refining to this gap leaves ten digits. It pays above these sizes, and is quick if alpha is at
# least this share of the weighted trace, which bounds the condition number.
_FULL_ACCURACY = 1e-20
_LEAST_ROWS, _LEAST_ROWS_PER_TARGET, _LEAST_ROWS_PER_FEATURE = 2000, 100, 50
_LEAST_ALPHA = 1e-7


def lower_triangle(gram: Gram, order: int) -> Array:
    """The matrix, with zeros above its diagonal blocks. Pages that stay zero take no memory."""
    index = np.arange(order)
    matrix = np.zeros((order, order), gram.block(index[:1], index[:1]).dtype)

    def fill(rows: slice) -> None:
        for columns in blocks(rows.stop, 4 * _BLOCK_COLUMNS):
            matrix[rows, columns] = gram.block(index[rows], index[columns])

    parallel_map(fill, blocks(order, _PANEL)[::-1])
    return matrix


def symmetric_product(gram: Gram, coef: Array) -> Array:
    """K coef, for `coef` of shape (rows, targets), computing each pair's value once."""
    index, product = np.arange(len(coef)), np.zeros(coef.shape)
    if coef.shape[1] == 1:
        return gram.square_product(index, coef[:, 0])[:, None]

    def panel(rows: slice) -> Array:
        sums = np.zeros((rows.stop, coef.shape[1]))
        sums[rows] = gram.block(index[rows], index[rows]) @ coef[rows]
        for columns in blocks(rows.start, _BLOCK_COLUMNS):
            block = gram.block(index[rows], index[columns])
            sums[rows] += block @ coef[columns]
            sums[columns] += block.T @ coef[rows]
        return sums

    for sums in parallel_map(panel, blocks(len(coef), _BLOCK_ROWS)[::-1]):
        product[: len(sums)] += sums
    return product


class KernelFactor:
    """K + alpha / weight, factorised. Raises LinAlgError if float32 is too coarse for it.

    Every weight is positive. With `may_stop`, the time limit raises OutOfTime.
    """

    def __init__(self, gram: Gram, weights: Array, alpha: float, *, may_stop: bool = False) -> None:
        self._gram, self._weights, self._may_stop = gram, weights[:, None], may_stop
        self.alpha = alpha
        matrix = lower_triangle(gram.rough, len(weights))
        np.fill_diagonal(matrix, matrix.diagonal() + alpha / weights)
        self._lower = cholesky(matrix, may_stop=may_stop)

    def _solve(self, right: Array) -> Array:
        return solve(self._lower, right).astype(np.float64)

    def fit(self, Y: Array, tol: float) -> RidgeFit:
        """Refine until the relative gap is within `tol`, or stops falling."""
        coef = self._solve(Y)
        best, misfit = self._measure(Y, coef)
        for _ in range(_MOST_REFINEMENTS):
            if best.relative_gaps().max() <= tol or out_of_time():
                break
            refined, misfit = self._measure(Y, best.coef + self._solve(misfit))
            if not refined.gaps.sum() < best.gaps.sum():
                break
            best = refined
        return best

    def _measure(self, Y: Array, coef: Array) -> tuple[RidgeFit, Array]:
        fitted = symmetric_product(self._gram, coef)
        residuals = Y - fitted
        misfit = residuals - self.alpha * coef / self._weights
        loss = column_dots(self._weights * residuals, residuals)
        objectives = loss + self.alpha * column_dots(coef, fitted)
        gaps = column_dots(self._weights * misfit, misfit)
        return RidgeFit(coef, np.zeros(len(gaps)), objectives, gaps), misfit

    def left_out_residuals(self, Y: Array, starts: Array) -> Array:
        """Residuals of the last rows, each group's from the fit to all the rows outside it.

        The groups are runs of rows that begin at `starts`. With G the inverse matrix, a group's
        residuals are G_gg^-1 coef_g. The cost is a factorisation of just these last rows.
        """
        order, coef = len(Y), self._solve(Y)
        edges = np.append(starts, order)
        first_in_panel = np.unique((starts - starts[0]) // _PANEL, return_index=True)[1]

        def panel(span: tuple[int, int]) -> Array:
            if out_of_time() and self._may_stop:
                raise OutOfTime
            top, bottom = edges[span[0]], edges[span[1]]
            # Row i is column i of L^-1, so their products are the entries of G.
            inverse = np.eye(bottom - top, order - top, dtype=self._lower.dtype)
            forward(self._lower[top:, top:], inverse)
            residuals = coef[top:bottom] / np.square(inverse).sum(axis=1)[:, None]
            for start, stop in pairwise(edges[span[0] : span[1] + 1] - top):
                if stop - start > 1:
                    own = inverse[start:stop].astype(np.float64)
                    right = coef[top + start : top + stop]
                    residuals[start:stop] = np.linalg.solve(own @ own.T, right)
            return np.asarray(residuals)

        return np.vstack(parallel_map(panel, pairwise([*first_in_panel, len(starts)])))


def refined_fit(
    kernel: Kernel, X: Features, Y: Array, weights: Array, alpha: float
) -> RidgeFit | None:
    """The solution that a float64 factor would give, or None if that one should be used."""
    n_rows, width = len(Y), X.size / len(Y)
    least = max(_LEAST_ROWS, _LEAST_ROWS_PER_TARGET * Y.shape[1], _LEAST_ROWS_PER_FEATURE * width)
    if not kernel.definite or n_rows < least or 4 * n_rows**2 > available_bytes():
        return None
    rows = RowTransform.around(X, kernel).rows(X)
    gram = ComputedGram(kernel, rows)
    trace = weights.sum() * kernel.largest(float(rows.squares.max()))
    if gram.rough is gram or not alpha > _LEAST_ALPHA * trace:
        return None
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            fit = KernelFactor(gram, weights, alpha).fit(Y, _FULL_ACCURACY)
    except np.linalg.LinAlgError:
        return None
    # A tiny objective would pass by the floor under it, so the gap is compared directly.
    return fit if np.all(fit.gaps <= _FULL_ACCURACY * fit.objectives) else None
