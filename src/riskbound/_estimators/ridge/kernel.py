"""KernelRidge."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics.pairwise import kernel_metrics, pairwise_kernels

from riskbound._estimators.convergence import budget, record_convergence
from riskbound._estimators.parameters import check_choice, check_number
from riskbound._estimators.path import Fold, Path
from riskbound._estimators.ridge.kernel_path import KernelRidgeFolds, KernelRidgeLeaveOneOut
from riskbound._estimators.ridge.task import RidgeTask, check_penalties, solve_by_penalty
from riskbound._estimators.validation import (
    check_features,
    check_finite,
    check_targets,
    check_weights,
)
from riskbound._functions.expansion import KernelExpansion
from riskbound._kernels.evaluate import kernel_block
from riskbound._kernels.kernel import NAMES, Kernel
from riskbound._runtime.errors import InputError
from riskbound._runtime.memory import require_memory
from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array, Features
from riskbound._solvers.ridge.exact import refined_fit
from riskbound._solvers.ridge.kernel import KernelEquations
from riskbound._solvers.ridge.problem import RidgeFit

# Kernels that scikit-learn evaluates are predicted from in blocks of this many values.
_BLOCK_VALUES = 2**22
# A given kernel may differ from its transpose by this share, which allows for float32.
_ASYMMETRY = 1e-5


class KernelRidge(RegressorMixin, BaseEstimator):
    """Ridge regression in a kernel's feature space, solved directly, to float64's accuracy.

    It minimises ``sum(weight * (y - f(X))**2) + alpha * |f|**2``. As in scikit-learn there is no
    intercept, so centre y. Memory grows with the square of the rows, and time with their cube.

    Parameters
    ----------
    alpha : float or array of shape (n_targets,), default=1
        The penalty.
    kernel : str or callable, default="linear"
        "precomputed", a name that ``sklearn.metrics.pairwise_kernels`` knows, or a function of
        two rows.
    gamma : float, optional
        The kernel's scale; by default 1 / n_features.
    degree : float, default=3
        For the polynomial kernel.
    coef0 : float, default=1
        For the polynomial and sigmoid kernels.
    kernel_params : dict, optional
        Keyword arguments for a callable kernel.
    n_jobs : int, optional
        Threads; all cores by default.

    Attributes
    ----------
    dual_coef_ : ndarray of shape (n_rows,) or (n_rows, n_targets)
    X_fit_ : ndarray or sparse array
        The training rows.
    objective_ : float
        Summed over the targets.
    duality_gap_ : float
        Relative, for the worst target; NaN if alpha is zero or the kernel is indefinite.
    converged_ : bool

    Examples
    --------
    >>> import numpy as np
    >>> from riskbound import KernelRidge
    >>> X = np.linspace(-3, 3, 40)[:, None]
    >>> model = KernelRidge(alpha=1e-4, kernel="rbf").fit(X, np.sin(X[:, 0]))
    >>> print(model.predict([[np.pi / 2]]).round(2))
    [1.]
    """

    def __init__(
        self,
        alpha: Any = 1,
        *,
        kernel: Any = "linear",
        gamma: float | None = None,
        degree: float = 3,
        coef0: float = 1,
        kernel_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to one target, or to a column for each of several."""
        with budget(self):
            task = self._task(X, y, sample_weight)
            kept = np.flatnonzero(task.weights)
            solutions = solve_by_penalty(self._solver(task, kept), task.alphas)
        dual = np.zeros_like(task.Y)
        dual[kept] = np.column_stack([solution.coef for solution in solutions])
        self.dual_coef_ = task.shaped(dual)
        self.X_fit_ = task.X if self.kernel == "precomputed" else task.X.copy()
        record_convergence(self, solutions)
        return self

    def predict(self, X: Any) -> Array:
        """Return f(X). For a precomputed kernel, X has a column for each training row."""
        X = check_features(self, X, fitting=False)
        if self.kernel == "precomputed":
            return np.asarray(X @ self.dual_coef_)
        if self._built_in(self.gamma) is None:
            parts = blocks(X.shape[0], max(1, _BLOCK_VALUES // len(self.dual_coef_)))
            grams = (self._pairwise(X[rows], self.X_fit_, self.gamma) for rows in parts)
            return np.concatenate([gram @ self.dual_coef_ for gram in grams])
        with budget(self):
            scores = self._function.scores(X)
        return scores[:, 0] if self.dual_coef_.ndim == 1 else scores

    @property
    def _function(self) -> KernelExpansion:
        if (kernel := self._built_in(self.gamma)) is None:
            raise AttributeError(f"kernel={self.kernel!r} cannot be stored as plain arrays.")
        coef = np.ascontiguousarray(np.atleast_2d(self.dual_coef_.T))
        return KernelExpansion(kernel, self.X_fit_, coef, np.zeros(len(coef)))

    def _task(self, X: Any, y: Any, sample_weight: Any) -> RidgeTask:
        if not callable(self.kernel):
            check_choice("kernel", self.kernel, [*sorted(kernel_metrics()), "precomputed"])
        if self.gamma is not None:
            check_number("gamma", self.gamma, at_least=0)
        check_number("degree", self.degree, at_least=0)
        check_number("coef0", self.coef0)
        if not isinstance(self.kernel_params, dict | None):
            raise InputError(f"kernel_params must be a dict or None; got {self.kernel_params!r}.")
        X = check_features(self, X, fitting=True)
        y = check_targets(y, X.shape[0], many=True)
        if self.kernel == "precomputed" and X.shape[0] != X.shape[1]:
            raise InputError(f"A precomputed kernel must be square; X has shape {X.shape}.")
        Y, weights = y.reshape(len(y), -1), check_weights(sample_weight, len(y))
        return RidgeTask(X, Y, weights, check_penalties(self.alpha, Y.shape[1]), y.ndim == 1)

    def _solver(self, task: RidgeTask, rows: Array) -> Callable[[float], RidgeFit]:
        """Solves for one penalty, from a float32 factor if that reaches float64's accuracy."""
        Y, weights, kernel = task.Y[rows], task.weights[rows], self._built_in(self.gamma)

        @cache
        def direct() -> KernelEquations:
            return KernelEquations(self._gram(task.X, rows, self.gamma), Y, weights, self._definite)

        def solve(alpha: float) -> RidgeFit:
            fit = None if kernel is None else refined_fit(kernel, task.X[rows], Y, weights, alpha)
            return fit or direct().solve(alpha)

        return solve if len(np.unique(task.alphas)) == 1 else direct().solve

    def _gram(self, X: Features, rows: Array, gamma: float | None) -> Array:
        """The kernel among some rows, as a new float64 array."""
        require_memory(
            16 * len(rows) ** 2,
            f"Kernel ridge on {len(rows):,} rows",
            "Use SVR, whose memory is bounded, or fewer rows.",
        )
        chosen = X[rows]
        if (kernel := self._built_in(gamma)) is not None:
            return kernel_block(kernel, chosen, chosen)
        if self.kernel != "precomputed":
            gram = self._pairwise(chosen, None, gamma)
            check_finite("The kernel", gram)
            return gram
        gram = chosen[:, rows].toarray() if sparse.issparse(X) else chosen.take(rows, axis=1)
        if np.abs(gram - gram.T).max() > _ASYMMETRY * np.abs(gram).max():
            raise InputError("A precomputed kernel must be symmetric, and X is not.")
        return gram.astype(np.float64, copy=False)

    def _built_in(self, gamma: float | None) -> Kernel | None:
        """The kernel, if it is one that the compiled loops evaluate."""
        name = "poly" if self.kernel == "polynomial" else self.kernel
        if name not in NAMES or (name == "poly" and self.degree % 1):
            return None
        gamma = 1 / self.n_features_in_ if gamma is None else gamma
        return Kernel(name, float(gamma), float(self.coef0), int(self.degree))

    def _pairwise(self, X: Features, Z: Features | None, gamma: float | None) -> Array:
        options = {"degree": self.degree, "coef0": self.coef0}
        options |= {} if gamma is None else {"gamma": gamma}
        if callable(self.kernel):
            options = self.kernel_params or {}
        X, Z = X.astype(np.float64), None if Z is None else Z.astype(np.float64)
        return np.asarray(pairwise_kernels(X, Z, self.kernel, filter_params=True, **options))

    @property
    def _definite(self) -> bool:
        """False for the kernels that are known to be indefinite."""
        if self.kernel in ("poly", "polynomial"):
            return self.coef0 >= 0 and self.degree % 1 == 0
        return self.kernel not in ("sigmoid", "additive_chi2")

    def _path(self, X: Any, y: Any, sample_weight: Any, folds: Sequence[Fold]) -> Path | None:
        return KernelRidgeFolds(self, self._task(X, y, sample_weight), folds)

    def _leave_one_out(self, X: Any, y: Any, sample_weight: Any) -> Path | None:
        return KernelRidgeLeaveOneOut(self, self._task(X, y, sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.target_tags.multi_output = True
        return tags
