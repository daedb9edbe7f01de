"""Choosing the route: by the smaller side of X, and then by how well it is conditioned."""

from functools import cached_property

import numpy as np

from riskbound._runtime.memory import require_memory
from riskbound._runtime.types import Array
from riskbound._solvers.ridge import mixed_precision, tall
from riskbound._solvers.ridge.factors import CholeskyFactor
from riskbound._solvers.ridge.iterative import ConjugateGradients
from riskbound._solvers.ridge.moments import sum_moments
from riskbound._solvers.ridge.problem import LeastSquares, RidgeFit
from riskbound._solvers.ridge.singular import SingularDecomposition
from riskbound._solvers.ridge.tall import NormalEquations
from riskbound._solvers.ridge.uneven import UnevenColumns
from riskbound._solvers.ridge.wide import DualEquations, row_products
from riskbound._solvers.solution import Stop

# Sparse problems whose sides both exceed this are cheaper to iterate on than to factorise.
_MOST_SPARSE_ORDER = 1500
# A wide sparse matrix is made dense for its decomposition only up to this many values.
_MOST_DENSIFIED = 2**22


def is_direct(problem: LeastSquares) -> bool:
    return not problem.is_sparse or problem.order <= _MOST_SPARSE_ORDER


def is_tall(problem: LeastSquares) -> bool:
    return problem.n_rows > problem.n_features


class RidgeSolver:
    """Solves one problem for any number of penalties, keeping what they can share.

    Folds pass in `equations` that they have built from shared sums.
    """

    def __init__(
        self, problem: LeastSquares, equations: NormalEquations | DualEquations | None = None
    ) -> None:
        self.problem = problem
        self._equations = equations
        self.method = "cholesky"

    @property
    def equations(self) -> NormalEquations | DualEquations:
        problem = self.problem
        if self._equations is None:
            require_memory(32 * problem.order**2, "Least squares", "Use fewer columns.")
            self._equations = (
                NormalEquations(sum_moments(problem))
                if is_tall(problem)
                else DualEquations(problem, row_products(problem))
            )
        return self._equations

    @cached_property
    def decomposition(self) -> SingularDecomposition:
        return SingularDecomposition(self.problem)

    @cached_property
    def _uneven(self) -> UnevenColumns:
        return UnevenColumns(self.problem)

    @cached_property
    def _iteration(self) -> ConjugateGradients:
        return ConjugateGradients(self.problem)

    def expect(self, penalties: int) -> None:
        """Say how many more penalties are coming."""
        if is_direct(self.problem):
            self.equations.system.expect(penalties)

    def solve_once(self, alpha: float, stop: Stop, start: Array | None) -> RidgeFit:
        """As `solve`, for a problem with no other penalty to share work with."""
        if alpha > 0 and mixed_precision.suits(self.problem):
            return mixed_precision.solve(self.problem, alpha, stop.tol) or self.solve(alpha, stop)
        return self.solve(alpha, stop, start)

    def solve(self, alpha: float, stop: Stop, start: Array | None = None) -> RidgeFit:
        """Only the iterative route heeds `stop` and `start`."""
        problem = self.problem
        if is_direct(problem):
            if (fit := self._factorise(alpha)) is not None:
                return fit
            dense_and_wide = not (problem.is_sparse or is_tall(problem))
            if alpha > 0 and dense_and_wide and (fit := self._uneven.solve(alpha)) is not None:
                return fit
            small = problem.n_rows * problem.n_features <= _MOST_DENSIFIED
            if not problem.is_sparse or is_tall(problem) or small:
                self.method = "svd"
                return self.decomposition.solve(alpha)
        self.method = "sparse_cg"
        return self._iteration.solve(alpha, stop, start)

    def _factorise(self, alpha: float) -> RidgeFit | None:
        """The fit, unless squaring X has lost too many digits."""
        equations = self.equations
        if (factor := equations.system.factor(alpha)) is None:
            return None
        if isinstance(equations, DualEquations):
            return equations.solve(alpha, factor) if equations.accepts(factor) else None
        fit = equations.solve(alpha, factor)
        if equations.trusts(fit, factor):
            return fit
        if tall.correctable(factor):
            return tall.correct(self.problem, alpha, factor, fit.coef)
        return None

    def singular_values(self) -> Array:
        """The non-zero ones of the centred, weighted X, once it has been solved with no penalty."""
        if self.method == "svd":
            return self.decomposition.singular
        if isinstance(self.equations, DualEquations):
            return self.equations.singular_values()
        factor = CholeskyFactor(self.equations.system.matrix, 0.0)
        return np.asarray(np.linalg.svdvals(factor.upper[:, ~factor.empty]))
