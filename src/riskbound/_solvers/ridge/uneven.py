"""Few rows, and some columns so much larger than the rest that they would swamp XX'.

The light columns L are eliminated through K = LL' + alpha I. That leaves, for the heavy ones H,

    minimise (y - H w)' K^-1 (y - H w) + |w|^2,

which is small, and is solved by QR, whose accuracy does not depend on the columns' scales.
"""

from typing import Any

import numpy as np
from scipy import linalg

from riskbound._runtime.interruption import interruptibly
from riskbound._runtime.memory import require_memory
from riskbound._runtime.types import Array
from riskbound._solvers.ridge.factors import CholeskyFactor
from riskbound._solvers.ridge.problem import LeastSquares, RidgeFit, column_dots
from riskbound._solvers.ridge.wide import DualEquations, row_products

# A column is heavy if its squares are this many times those of the column with this rank a row.
_HEAVY, _RANK_A_ROW = 1e3, 1.5
_LARGEST_GAP = 1e-8


class UnevenColumns:
    """Solves a dense, wide problem for any positive penalty."""

    def __init__(self, problem: LeastSquares) -> None:
        self._problem, rows = problem, slice(None)
        require_memory(160 * problem.n_rows**2, "Least squares", "Standardise the columns.")
        parts = (problem.block(rows, part) for part in problem.column_blocks())
        squares = np.concatenate([problem.weights @ np.square(part) for part in parts])
        rank = int(_RANK_A_ROW * problem.n_rows)
        self._heavy = squares > (_HEAVY * np.sort(squares)[-rank] if rank < len(squares) else 0)
        self._columns = problem.roots * problem.centre(problem.block(rows, self._heavy))
        self._light = DualEquations(problem, row_products(problem, ~self._heavy))

    def solve(self, alpha: float) -> RidgeFit | None:
        """None if the problem is ill-conditioned for some other reason."""
        problem, count = self._problem, self._columns.shape[1]
        try:
            factor = CholeskyFactor(self._light.system.matrix, alpha)
        except np.linalg.LinAlgError:
            return None
        if not self._light.accepts(factor):
            return None
        targets = problem.roots * problem.centred_targets
        stacked = linalg.solve_triangular(factor.upper, np.hstack([self._columns, targets]), "T")
        stacked = np.vstack([stacked, np.eye(count, stacked.shape[1])])
        reduced: Any = interruptibly(np.linalg.qr, stacked, mode="r")[:count]
        triangle = reduced[:, :count]
        heavy: Array = linalg.solve_triangular(triangle, reduced[:, count:])
        dual = self._light.off_constant(factor.solve(targets - self._columns @ heavy))
        coef = problem.transposed_times(problem.roots * dual)
        descent, coef[self._heavy] = coef[self._heavy] - heavy, heavy
        residuals = problem.residuals(coef, alpha)
        misfit = problem.roots * residuals.values - alpha * dual
        step = linalg.solve_triangular(triangle, descent, "T")
        gaps = column_dots(misfit, misfit) + alpha * column_dots(step, step)
        fit = RidgeFit(coef, residuals.intercept, residuals.objectives, gaps)
        return fit if np.all(gaps <= _LARGEST_GAP * fit.objectives) else None
