"""Cross-validation of kernel ridge: one Gram matrix for each gamma serves every fold and alpha."""

import time
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from scipy import sparse

from riskbound._estimators.path import Axis, Fold, FoldResult, Path
from riskbound._estimators.ridge.linear_path import left_out_results
from riskbound._estimators.ridge.task import RidgeTask, solve_by_penalty, used_columns
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.errors import InputError
from riskbound._runtime.memory import require_memory
from riskbound._runtime.threads import parallel_map, thread_count
from riskbound._runtime.types import Array
from riskbound._solvers.ridge.kernel import KernelEquations

_SCALED_KERNELS = ("rbf", "laplacian", "chi2", "poly", "polynomial", "sigmoid")
# Rows enough to estimate the scale of the data and of the kernel.
_GLANCE = 100
# As shares of the kernel's diagonal: the first penalty, the least that float64 can resolve, and
# one that leaves nothing of the fit.
_FIRST_PENALTY = 0.25
_PENALTIES = (1e-11, 1e12)
_GAMMA_REACH = 4.0**10


class _KernelRidgePath(Path):
    """`estimator` is a KernelRidge that has validated `task`."""

    def __init__(self, estimator: Any, task: RidgeTask) -> None:
        self._estimator, self._task = estimator, task
        self._prepared: dict[float | None, Any] = {}
        present = np.flatnonzero(task.weights)
        rows = present[:: max(1, len(present) // _GLANCE)]
        shares = task.weights[rows] / task.weights[rows].sum()
        gamma = estimator.gamma
        if estimator.kernel in _SCALED_KERNELS:
            gamma = _typical_gamma(estimator.kernel, task.X[rows], shares)
            self.axes = (Axis("gamma", gamma, 4, (gamma / _GAMMA_REACH, gamma * _GAMMA_REACH)),)
        else:
            self.axes = ()
        size = float(shares @ np.abs(estimator._gram(task.X, rows, gamma).diagonal())) or 1.0
        weighted = size * float(task.weights.max())
        limits = (min(_PENALTIES[0] * weighted, size), _PENALTIES[1] * max(weighted, size))
        self.axes += (Axis("alpha", _FIRST_PENALTY * size, 1 / 4, limits),)

    def evaluate(self, candidates: Sequence[Mapping[str, Any]]) -> list[list[FoldResult]]:
        results: list[list[FoldResult]] = []
        for gamma, same in groupby(candidates, lambda c: c.get("gamma", self._estimator.gamma)):
            if results and out_of_time():
                break
            if gamma not in self._prepared:
                self._prepared.clear()
                self._prepared[gamma] = self._prepare(gamma)
            results += self._at_gamma(self._prepared[gamma], list(same))
        return results

    @abstractmethod
    def _prepare(self, gamma: float | None) -> Any:
        """What all the penalties share."""

    @abstractmethod
    def _at_gamma(
        self, prepared: Any, candidates: list[Mapping[str, Any]]
    ) -> list[list[FoldResult]]: ...


class KernelRidgeFolds(_KernelRidgePath):
    def __init__(self, estimator: Any, task: RidgeTask, folds: Sequence[Fold]) -> None:
        super().__init__(estimator, task)
        self._folds = folds

    def _prepare(self, gamma: float | None) -> Array:
        n_rows = len(self._task.Y)
        require_memory(
            8 * n_rows**2 * (1 + 2 * min(thread_count(), len(self._folds))),
            f"Cross-validating kernel ridge on {n_rows:,} rows",
            "Lower n_jobs, use fewer rows, or use SVR, whose memory is bounded.",
        )
        return self._estimator._gram(self._task.X, np.arange(n_rows), gamma)

    def _at_gamma(
        self, prepared: Array, candidates: list[Mapping[str, Any]]
    ) -> list[list[FoldResult]]:
        penalties = [self._task.penalties(candidate) for candidate in candidates]
        by_fold = parallel_map(
            lambda index: list(self._walk(prepared, self._folds[index], penalties)),
            range(len(self._folds)),
        )
        return [list(row) for row in zip(*by_fold, strict=False)]

    def _walk(self, gram: Array, fold: Fold, penalties: list[Array]) -> Iterator[FoldResult]:
        task, started = self._task, time.perf_counter()
        weights = task.fold_weights(fold.train)
        rows = np.flatnonzero(weights)
        if len(rows) == 0:
            raise InputError("sample_weight is zero for every training row.")
        equations = KernelEquations(
            gram[rows].take(rows, axis=1), task.Y[rows], weights[rows], self._estimator._definite
        )
        equations.system.expect(len(penalties))
        tested = gram[fold.test].take(rows, axis=1)
        for alphas in penalties:
            solutions = solve_by_penalty(equations.solve, alphas)
            yield FoldResult(
                task.shaped(tested @ np.column_stack([solution.coef for solution in solutions])),
                converged=all(solution.converged for solution in solutions),
                seconds=time.perf_counter() - started,
            )
            if out_of_time():
                return
            started = time.perf_counter()


class KernelRidgeLeaveOneOut(_KernelRidgePath):
    """Gives each candidate one result, with every row predicted by the fit without it."""

    def _prepare(self, gamma: float | None) -> KernelEquations:
        task, estimator = self._task, self._estimator
        rows = np.flatnonzero(task.weights)
        gram = estimator._gram(task.X, rows, gamma)
        return KernelEquations(gram, task.Y[rows], task.weights[rows], estimator._definite)

    def _at_gamma(
        self, prepared: KernelEquations, candidates: list[Mapping[str, Any]]
    ) -> list[list[FoldResult]]:
        return left_out_results(self._task, candidates, prepared.left_out_residuals)


def _typical_gamma(kernel: str, X: Any, shares: Array) -> float:
    """One over the size of what gamma multiplies, for rows with these shares of the weight."""
    X = X.astype(np.float64)
    if sparse.issparse(X):
        X = used_columns(X)[0].toarray()
    if kernel == "rbf":
        size = shares @ np.square(X - shares @ X).sum(axis=1)
    elif kernel in ("laplacian", "chi2"):
        size = shares @ np.abs(X - shares @ X).sum(axis=1)
    else:
        size = shares @ np.square(X).sum(axis=1)
    return 1 / float(size) if 0 < size < np.inf else 1.0
