"""Few rows: solve (XX' + alpha I) a = y for the centred and weighted rows, and take w = X'a.

With r the weighted residuals, P - D = |r - alpha a|^2 at the dual point alpha a.
"""

import numpy as np

from riskbound._runtime.types import Array
from riskbound._solvers.ridge.factors import Factor, ShiftedSystem, SpectralFactor
from riskbound._solvers.ridge.problem import (
    LeastSquares,
    RidgeFit,
    add_up,
    check_no_overflow,
    column_dots,
)

# Above this reciprocal condition number, the coefficients have seven digits or more.
_WELL_CONDITIONED = 1e-9


def row_products(problem: LeastSquares, wanted: Array | None = None) -> Array:
    """XX' for the shifted X, or for the columns of a dense one that `wanted` marks.

    Centring removes the shift, so folds can share one such matrix.
    """
    if problem.is_sparse:
        return np.asarray((problem.shifted @ problem.shifted.T).toarray())

    def term(columns: slice) -> Array:
        block = problem.block(slice(None), columns)
        if wanted is not None:
            block *= wanted[columns]
        with np.errstate(over="ignore", invalid="ignore"):
            return np.asarray(block @ block.T)

    return add_up(term, problem.column_blocks(), 8 * problem.n_rows**2)


class DualEquations:
    """Overwrites `products`, which has a row and a column for each of the problem's rows."""

    def __init__(self, problem: LeastSquares, products: Array) -> None:
        check_no_overflow(products.diagonal())
        self._problem = problem
        roots = problem.roots[:, 0]
        self._constant = roots / np.sqrt(problem.total) * problem.intercept
        if problem.intercept:
            means = problem.mean(products)
            products -= means
            products -= (means - problem.weights @ means / problem.total)[:, None]
        products *= roots
        products *= roots[:, None]
        # Centring makes the constant a null direction. No solution has a part along it, so it
        # can be given a typical eigenvalue, which keeps the matrix invertible without a penalty.
        typical = np.trace(products) / problem.n_rows
        products += np.outer(typical * self._constant, self._constant)
        self.system = ShiftedSystem(products)
        self._targets = problem.roots * problem.centred_targets

    def accepts(self, factor: Factor) -> bool:
        return factor.conditioning >= _WELL_CONDITIONED

    def solve(self, alpha: float, factor: Factor) -> RidgeFit:
        problem = self._problem
        dual = self.off_constant(factor.solve(self._targets))
        coef = problem.transposed_times(problem.roots * dual)
        residuals = problem.residuals(coef, alpha)
        misfit = problem.roots * residuals.values - alpha * dual
        gaps = column_dots(misfit, misfit) if alpha > 0 else np.full(dual.shape[1], np.nan)
        return RidgeFit(coef, residuals.intercept, residuals.objectives, gaps)

    def left_out_residuals(self, factor: SpectralFactor) -> Array:
        """Row i's is a_i / G_ii, where G is the inverse with the constant projected out."""
        vectors = self.off_constant(factor.spectrum.vectors)
        diagonal = np.square(vectors) @ factor.gains
        return factor.solve(self._targets) / (diagonal[:, None] * self._problem.roots)

    def singular_values(self) -> Array:
        """Those of the centred, weighted X, if its rows are independent."""
        centred = self.off_constant(self.system.matrix)
        values = np.linalg.eigvalsh(centred)[::-1]
        rank = np.count_nonzero(self.system.matrix.diagonal()) - self._problem.intercept
        return np.sqrt(values[: max(rank, 0)])

    def off_constant(self, columns: Array) -> Array:
        return columns - np.outer(self._constant, self._constant @ columns)
