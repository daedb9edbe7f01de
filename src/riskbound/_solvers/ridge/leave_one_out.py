"""Exact leave-one-out residuals for many penalties from one decomposition.

Without row i, its residual r_i becomes r_i / (1 - h_i), where h_i is its leverage:
h_i = weight_i (1 / total + sum_k z_ik^2 / (s_k + alpha)), for z = X V and X'X = V diag(s) V'.
"""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from riskbound._runtime.threads import parallel_map
from riskbound._runtime.types import Array
from riskbound._solvers.ridge.factors import Spectrum
from riskbound._solvers.ridge.problem import LeastSquares
from riskbound._solvers.ridge.solver import RidgeSolver
from riskbound._solvers.ridge.wide import DualEquations
from riskbound._solvers.solution import Stop

# When 1 - h is smaller than this, dividing by it magnifies rounding error, so the row is refitted.
_LEAST_SLACK = 1e-6
# z is kept for later calls if it is no larger than X or than this.
_KEPT_BYTES = 2**28


class LeaveOneOut:
    def __init__(self, problem: LeastSquares) -> None:
        self._problem = problem
        self._solver = RidgeSolver(problem)
        self._spectrum: Spectrum | None = None
        self._rotated: dict[int, Array] = {}

    def residuals(self, alphas: Sequence[float]) -> Array:
        """y less its prediction by the fit on the other rows, as (penalties, rows, targets)."""
        equations = self._solver.equations
        factors = [equations.system.accurate_spectrum(alpha) for alpha in alphas]
        if not all(factors):
            decomposition = self._solver.decomposition
            return self._by_leverage(alphas, decomposition.spectrum, decomposition.projections)
        if isinstance(equations, DualEquations):
            return np.array([equations.left_out_residuals(each) for each in factors if each])
        spectrum = equations.system.spectrum
        return self._by_leverage(alphas, spectrum, spectrum.vectors.T @ equations.moments.xy)

    def _by_leverage(
        self, alphas: Sequence[float], spectrum: Spectrum, projections: Array
    ) -> Array:
        """`projections` is V'X'y."""
        problem = self._problem
        gains = 1 / np.add.outer(spectrum.values, alphas)
        shape = (len(alphas), projections.shape[1])
        coef = (gains[:, :, None] * projections[:, None, :]).reshape(len(gains), np.prod(shape))
        residuals = np.empty((shape[0], problem.n_rows, shape[1]))
        slack = np.empty((problem.n_rows, len(alphas)))
        rotate = self._rotation(spectrum)

        def fill(rows: slice) -> None:
            rotated = rotate(rows)
            leverage = np.square(rotated) @ gains + problem.intercept / problem.total
            slack[rows] = 1 - problem.weights[rows, None] * leverage
            misfit = problem.centred_targets[rows, None] - (rotated @ coef).reshape(-1, *shape)
            misfit /= np.maximum(slack[rows, :, None], _LEAST_SLACK)
            residuals[:, rows] = misfit.transpose(1, 0, 2)

        parallel_map(fill, problem.row_blocks())
        for row in np.flatnonzero(slack.min(axis=1) < _LEAST_SLACK).tolist():
            doubtful = np.flatnonzero(slack[row] < _LEAST_SLACK).tolist()
            residuals[doubtful, row] = self._refit_without(row, [alphas[i] for i in doubtful])
        return residuals

    def _rotation(self, spectrum: Spectrum) -> Callable[[slice], Array]:
        """A function from rows to their z. A second call for a spectrum foretells more."""
        problem = self._problem
        room = max(_KEPT_BYTES, problem.dense_bytes)
        keep = spectrum is self._spectrum and 8 * problem.n_rows * len(spectrum.values) <= room
        if spectrum is not self._spectrum:
            self._spectrum, self._rotated = spectrum, {}
        centre = self._offset @ spectrum.vectors

        def rotate(rows: slice) -> Array:
            if (rotated := self._rotated.get(rows.start)) is None:
                rotated = problem.block(rows) @ spectrum.vectors
                rotated -= centre
                if keep:
                    self._rotated[rows.start] = rotated
            return rotated

        return rotate

    @cached_property
    def _offset(self) -> Array:
        """The mean of the shifted X."""
        problem = self._problem
        shares = problem.weights[:, None] * (problem.intercept / problem.total)
        return problem.transposed_times(shares)[:, 0]

    def _refit_without(self, row: int, alphas: Sequence[float]) -> Array:
        problem = self._problem
        weights = problem.weights.copy()
        weights[row] = 0
        solver = RidgeSolver(LeastSquares(problem.X, problem.Y, weights, problem.intercept))
        fits = [solver.solve(alpha, Stop()) for alpha in alphas]
        x = problem.X[row : row + 1]
        return np.array([problem.Y[row] - (x @ fit.coef)[0] - fit.intercept for fit in fits])
