"""The machines that have a single task: the regressors, and the base of the one-class SVM."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from riskbound._estimators.convergence import budget
from riskbound._estimators.kernel.data import KernelData
from riskbound._estimators.kernel.machine import KernelMachine
from riskbound._estimators.kernel.path import KernelPath, cost_axis
from riskbound._estimators.path import Fold, Path
from riskbound._estimators.validation import check_targets, check_weights
from riskbound._runtime.types import Array
from riskbound._solvers.dual.formulations import Task


class SingleMachine(KernelMachine):
    """One machine over all the rows that have weight."""

    def _fit(self, data: KernelData, targets: Array, sample_weight: Any) -> None:
        weights = check_weights(sample_weight, data.n_rows)
        kernel = data.kernel(self.gamma, weights)
        tasks = _tasks(targets, weights)
        (part,) = self._train(data.trainer(kernel, tasks), tasks, self._warm_starts())
        self.n_iter_ = part.solution.iterations
        self.n_support_ = np.array([len(part.support)], dtype=np.int32)
        self._keep(data, kernel, [part], part.support, part.coef[None])


class KernelRegressor(RegressorMixin, SingleMachine):
    """Support vector regression of one target."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the regressor.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_rows, n_features)
            With ``kernel="precomputed"``, the square kernel matrix.
        y : array of shape (n_rows,)
        sample_weight : array of shape (n_rows,), optional
            Weight k counts as k copies of the row.
        """
        self._formulation()
        with budget(self):
            data = KernelData(self, X)
            self._fit(data, check_targets(y, data.n_rows), sample_weight)
        return self

    def predict(self, X: Any) -> Array:
        """Return the fitted function's value for each row."""
        return self._scores(X)[:, 0]

    def _path(self, X: Any, y: Any, sample_weight: Any, folds: Sequence[Fold]) -> Path:
        data = KernelData(self, X)
        targets, weights = check_targets(y, data.n_rows), check_weights(sample_weight, data.n_rows)
        axis = cost_axis(data, weights, float(targets[weights > 0].std()))
        return KernelPath(self, data, weights, folds, lambda kept: _tasks(targets, kept), axis)

    def _held_out(self, scores: Array) -> tuple[Array, None]:
        return scores[:, 0], None


def _tasks(targets: Array, weights: Array) -> list[Task]:
    rows = np.flatnonzero(weights)
    return [Task(rows, targets[rows], weights[rows])]
