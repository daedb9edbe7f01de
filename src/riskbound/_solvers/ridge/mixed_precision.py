"""Large, well-conditioned problems: a float32 X'X as the preconditioner of float64 Newton steps.

X'X is nearly all of the work, and takes half as long in float32. Its rounding only slows the
steps down: the gradient g that they follow, and that the gap comes from, is summed over all rows
in float64. Each step gains about four digits.
"""

from dataclasses import dataclass

import numpy as np

from riskbound._matrices.dense import DenseMatrix
from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array
from riskbound._solvers.ridge.factors import ShiftedSystem
from riskbound._solvers.ridge.moments import sum_moments
from riskbound._solvers.ridge.problem import LeastSquares, RidgeFit, add_up, column_dots

# Below these, a pass over the rows costs more than float32 saves.
_LEAST_COLUMNS = 250
_LEAST_ROWS_PER_COLUMN = 2
_LEAST_COLUMNS_PER_TARGET = 25
# Above this reciprocal condition number, float32's X'X is within a factor of two of the true one
# in every direction, so twice the decrease that it predicts bounds the one that is left.
_WELL_CONDITIONED = 1e-6
_LARGEST_GAP = 1e-8
_MOST_STEPS = 3
# A block is read twice in a pass, so it should stay in the cache.
_PASS_VALUES = 2**20
# A column this many standard deviations from zero would lose too many digits if left unshifted.
_FAR = 100.0


def suits(problem: LeastSquares) -> bool:
    d = problem.n_features
    return (
        not problem.is_sparse
        and d >= max(_LEAST_COLUMNS, _LEAST_COLUMNS_PER_TARGET * problem.Y.shape[1])
        and problem.n_rows >= _LEAST_ROWS_PER_COLUMN * d
    )


def solve(problem: LeastSquares, alpha: float, tol: float) -> RidgeFit | None:
    """None if float32 is too coarse for this problem. `alpha` is positive."""
    moments = sum_moments(problem, np.float32)
    if not (np.isfinite(moments.xx).all() and np.isfinite(moments.xy).all()):
        return None
    factor = ShiftedSystem(moments.xx).factor(alpha)
    if factor is None or factor.conditioning < _WELL_CONDITIONED:
        return None
    offset = moments.x_mean - problem.shift
    coef = factor.solve(moments.xy)
    far = np.any(problem.total * np.square(problem.shift) > _FAR**2 * moments.xx.diagonal())
    for _ in range(_MOST_STEPS):
        level = -offset @ coef
        sums = _pass(problem, coef, level, bool(far))
        # The offset has float32's error, so the residuals' mean is tiny but not quite zero.
        mean = sums.residuals * (problem.intercept / problem.total)
        descent = sums.products - np.outer(problem.total * offset, mean) - alpha * coef
        objectives = sums.squares - mean * sums.residuals + alpha * column_dots(coef, coef)
        step = factor.solve(descent)
        decrease = column_dots(descent, step)
        coef = coef + step
        intercept = moments.y_mean + level + mean - offset @ step - problem.shift @ coef
        fit = RidgeFit(coef, intercept, objectives - decrease, decrease)
        if fit.relative_gaps().max() <= min(tol, _LARGEST_GAP):
            return fit
    return None


@dataclass(frozen=True)
class _Sums:
    """Of the weighted residuals r: X'r for the shifted X, their total, and their squares'."""

    products: Array
    residuals: Array
    squares: Array


def _pass(problem: LeastSquares, coef: Array, level: Array, far: bool) -> _Sums:
    """Unless a column is `far` from zero, X is read where it lies and the shift applied after."""
    shift = np.zeros(len(coef)) if far else problem.shift
    points = np.column_stack([coef.T, level - shift @ coef])
    # The loops for one vector are the quicker ones.
    outputs = 0 if len(points) == 1 else slice(None)

    def term(rows: slice) -> Array:
        block = DenseMatrix(problem.block(rows) if far else problem.unshifted(rows), True)
        residuals = problem.centred_targets[rows].T - block.matvec(points[outputs])
        weighted = problem.weights[rows] * residuals
        products = np.atleast_2d(block.rmatvec(weighted[outputs]))
        return np.column_stack([products, column_dots(weighted.T, residuals.T)])

    sums = add_up(term, blocks(problem.n_rows, max(32, _PASS_VALUES // problem.n_features))).T
    return _Sums(sums[:-2] - np.outer(shift, sums[-2]), sums[-2], sums[-1])
