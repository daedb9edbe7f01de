"""Ridge and LinearRegression."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse

from riskbound._estimators.convergence import budget, record_convergence
from riskbound._estimators.linear.dask_blocks import is_dask
from riskbound._estimators.linear.dask_fit import fit_dask
from riskbound._estimators.linear.model import LinearRegressor
from riskbound._estimators.parameters import check_flag, check_stop
from riskbound._estimators.path import Fold, Path
from riskbound._estimators.ridge.linear_path import RidgeFolds, RidgeLeaveOneOut
from riskbound._estimators.ridge.task import (
    RidgeTask,
    check_penalties,
    solve_by_penalty,
    used_columns,
)
from riskbound._estimators.validation import check_features, check_targets, check_weights
from riskbound._runtime.errors import InputError
from riskbound._runtime.memory import require_memory
from riskbound._solvers.ridge.solver import RidgeSolver
from riskbound._solvers.solution import Solution, Stop


class _LeastSquaresModel(LinearRegressor, ABC):
    fit_intercept: bool
    positive: bool
    warm_start: bool
    tol: float
    # scikit-learn's Ridge, unlike its LinearRegression, treats a one-column y as a vector.
    _flattens_one_target = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to one target, or to a column for each of several."""
        if is_dask(X):
            self._check_settings()
            return fit_dask(self, X, y, sample_weight)
        with budget(self):
            task = self._task(X, y, sample_weight)
            n_features, n_targets = self.n_features_in_, task.Y.shape[1]
            require_memory(
                8 * n_features * n_targets,
                f"A coefficient for each of {n_features:,} columns",
                "Drop the columns that are never used.",
            )
            solver = RidgeSolver(task.problem())
            solve = solver.solve if np.ptp(task.alphas) else solver.solve_once
            start = self._start(task)
            solutions = solve_by_penalty(
                lambda alpha: solve(alpha, task.stop, start), task.alphas, task.stop.tol
            )
            self._describe(solver, solutions)
        coef = np.zeros((n_targets, n_features))
        coef[:, task.columns] = [solution.coef for solution in solutions]
        intercept = np.array([solution.intercept for solution in solutions])
        flat = task.flat or (n_targets == 1 and self._flattens_one_target)
        self.coef_ = coef[0] if flat else coef
        self.intercept_ = (intercept[0] if task.flat else intercept) if task.intercept else 0.0
        record_convergence(self, solutions)
        return self

    def _check_settings(self) -> None:
        if check_flag("positive", self.positive):
            raise InputError("positive=True is not supported: coefficients may have either sign.")
        check_flag("warm_start", self.warm_start)

    def _task(self, X: Any, y: Any, sample_weight: Any) -> RidgeTask:
        self._check_settings()
        intercept, stop = check_flag("fit_intercept", self.fit_intercept), self._stop()
        X = check_features(self, X, fitting=True)
        y = check_targets(y, X.shape[0], many=True)
        Y = y.reshape(len(y), -1)
        columns: Any = slice(None)
        if sparse.issparse(X):
            X, columns = used_columns(X)
        weights = check_weights(sample_weight, len(y))
        alphas = check_penalties(getattr(self, "alpha", 0.0), Y.shape[1])
        return RidgeTask(X, Y, weights, alphas, y.ndim == 1, intercept, stop, columns)

    def _start(self, task: RidgeTask) -> Any:
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        previous = np.atleast_2d(self.coef_)
        fits = previous.shape == (task.Y.shape[1], self.n_features_in_)
        return previous[:, task.columns].T if fits else None

    def _path(self, X: Any, y: Any, sample_weight: Any, folds: Sequence[Fold]) -> Path | None:
        return RidgeFolds(self._task(X, y, sample_weight), folds, hasattr(self, "alpha"))

    def _leave_one_out(self, X: Any, y: Any, sample_weight: Any) -> Path | None:
        return RidgeLeaveOneOut(self._task(X, y, sample_weight), hasattr(self, "alpha"))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _stop(self) -> Stop:
        return check_stop(self.tol, getattr(self, "max_iter", None))

    @abstractmethod
    def _describe(self, solver: RidgeSolver, solutions: list[Solution]) -> None:
        """Set the fitted attributes that only this class has."""


class Ridge(_LeastSquaresModel):
    """Least squares with an L2 penalty: ``sum(weight * (y - X w - b)**2) + alpha * |w|**2``.

    The method follows from the data. Dense problems, and sparse ones with a short side, are
    solved by factorisation, to float64 accuracy; other sparse ones by conjugate gradients.

    Parameters
    ----------
    alpha : float or array of shape (n_targets,), default=1.0
        The penalty. At zero, the fit is `LinearRegression`'s.
    fit_intercept : bool, default=True
        Whether to fit b, which is never penalised.
    max_iter : int, optional
        The most conjugate-gradient steps for a target.
    tol : float, default=1e-8
        The relative duality gap at which to stop.
    positive : bool, default=False
        True is refused.
    copy_X, solver, random_state
        Accepted for scikit-learn's sake, with no effect.
    warm_start : bool, default=False
        Start conjugate gradients from the last fit.
    time_limit : float, optional
        Seconds after which conjugate gradients stop, with a warning.
    n_jobs : int, optional
        Threads; all cores by default.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    objective_ : float
        Summed over the targets.
    duality_gap_ : float
        Relative, for the worst target; NaN if alpha is zero.
    converged_ : bool
    n_iter_ : ndarray of shape (n_targets,)
        Conjugate-gradient steps; 1 for a direct solve.
    solver_ : str
        The method used: "cholesky", "svd" or "sparse_cg".

    Examples
    --------
    >>> from riskbound import Ridge
    >>> model = Ridge(alpha=2.0).fit([[0.0], [1.0], [2.0]], [1.0, 3.0, 5.0])
    >>> print(model.coef_.round(6), round(model.intercept_, 6))
    [1.] 2.0
    """

    _flattens_one_target = True

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-8,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        warm_start: bool = False,
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state
        self.warm_start = warm_start
        self.time_limit = time_limit
        self.n_jobs = n_jobs

    def _describe(self, solver: RidgeSolver, solutions: list[Solution]) -> None:
        self.n_iter_ = np.array([solution.iterations for solution in solutions])
        self.solver_ = solver.method


class LinearRegression(_LeastSquaresModel):
    """Least squares with no penalty. Where many fits are equally good, it takes the least |w|.

    Parameters
    ----------
    fit_intercept : bool, default=True
        Whether to fit an intercept, which does not count towards the norm.
    tol : float, default=1e-8
        For large sparse problems, the share of its first size at which the gradient counts as
        zero. Other problems are solved directly, to rounding error.
    positive : bool, default=False
        True is refused.
    copy_X
        Accepted for scikit-learn's sake, with no effect.
    warm_start : bool, default=False
        Carry on from the last fit of a large sparse problem. The norm is the least only if X is
        the same.
    time_limit : float, optional
        Seconds after which such a fit stops, with a warning.
    n_jobs : int, optional
        Threads; all cores by default.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    objective_ : float
        The weighted sum of squared residuals.
    duality_gap_ : float
        NaN: without a penalty there is no gap.
    converged_ : bool
    rank_ : int
        The rank of the centred X. Only for dense X.
    singular_ : ndarray of shape (min(n_rows, n_features),)
        Its singular values. Only for dense X.

    Examples
    --------
    Two equal columns share the slope:

    >>> from riskbound import LinearRegression
    >>> model = LinearRegression().fit([[0, 0], [1, 1], [2, 2]], [1.0, 3.0, 5.0])
    >>> print(model.coef_.round(6), model.rank_)
    [1. 1.] 1
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-8,
        n_jobs: int | None = None,
        positive: bool = False,
        warm_start: bool = False,
        time_limit: float | None = None,
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive
        self.warm_start = warm_start
        self.time_limit = time_limit

    def _describe(self, solver: RidgeSolver, solutions: list[Solution]) -> None:
        if solver.problem.is_sparse:
            for stale in ("rank_", "singular_"):
                self.__dict__.pop(stale, None)
            return
        values = solver.singular_values()
        self.rank_ = len(values)
        self.singular_ = np.pad(values, (0, solver.problem.order - len(values)))
