"""What the five support vector machines share: fitting their tasks, and scoring new rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from riskbound._estimators.convergence import record_convergence
from riskbound._estimators.kernel.data import KernelData, call_kernel, check_rows, count_rows
from riskbound._estimators.kernel.trainers import FittedTask, Trainer, WarmStart
from riskbound._estimators.parameters import check_flag, check_jobs, check_stop
from riskbound._functions.expansion import KernelExpansion, runs
from riskbound._functions.linear import LinearFunction
from riskbound._kernels.kernel import Kernel
from riskbound._matrices.containers import take_rows
from riskbound._runtime.threads import blocks, parallel_map, use_threads
from riskbound._runtime.types import Array
from riskbound._solvers.dual.formulations import Formulation, Task

# Entries of a user's kernel that are held at once while predicting.
_BLOCK_ENTRIES = 2**22


class KernelMachine(BaseEstimator, ABC):
    """The base of the kernel SVMs. A subclass gives its formulation and its tasks."""

    kernel: Any
    gamma: Any
    tol: float
    max_iter: int | None
    warm_start: bool
    n_jobs: int | None
    _function: LinearFunction | KernelExpansion | None

    @abstractmethod
    def _formulation(self) -> Formulation:
        """Check the parameters that define the problem."""

    def _train_one(self, trainer: Trainer, task: Task, warm: WarmStart | None) -> FittedTask:
        return trainer.train(self._formulation(), task, warm, check_stop(self.tol, self.max_iter))

    def _train(
        self, trainer: Trainer, tasks: Sequence[Task], warm_starts: Sequence[WarmStart | None] = ()
    ) -> list[FittedTask]:
        starts = warm_starts if len(warm_starts) == len(tasks) else [None] * len(tasks)
        stop = check_stop(self.tol, self.max_iter)
        parts = trainer.train_together(self._formulation(), tasks, starts, stop)
        left = [k for k in range(len(tasks)) if k not in parts or not parts[k].solution.converged]

        def finish(k: int) -> FittedTask:
            return self._train_one(trainer, tasks[k], parts[k].warm if k in parts else starts[k])

        parts.update(zip(left, parallel_map(finish, left), strict=True))
        return [parts[k] for k in range(len(tasks))]

    def _warm_starts(self) -> Sequence[WarmStart | None]:
        return getattr(self, "_seeds", ()) if check_flag("warm_start", self.warm_start) else ()

    def _keep(
        self,
        data: KernelData,
        kernel: Kernel | None,
        parts: Sequence[FittedTask],
        support: Array,
        coef: Array,
        class_sizes: Array | None = None,
    ) -> None:
        """Set the fitted attributes that all the machines have."""
        self._seeds = [part.warm and part.warm.without_scores() for part in parts]
        self._coef, self._class_sizes = coef, class_sizes
        self.intercept_ = np.array([part.intercept for part in parts])
        self.support_ = support.astype(np.int32)
        self.shape_fit_ = getattr(data.X, "shape", (data.n_rows,))
        self.fit_status_ = int(not all(part.solution.converged for part in parts))
        self.support_vectors_, self._function = np.empty((0, 0)), None
        if callable(data.name):
            self._support_rows = take_rows(data.X, support)
        elif kernel is not None:
            self.support_vectors_ = data.X[support].astype(np.float64, copy=False)
            self._function = (
                _planes(parts, data.X.shape[1], class_sizes)
                if kernel.name == "linear"
                else KernelExpansion(
                    kernel, self.support_vectors_, coef, self.intercept_, class_sizes
                )
            )
        record_convergence(self, [part.solution for part in parts])

    @property
    def dual_coef_(self) -> Any:
        """The support vectors' coefficients; sparse after a fit on sparse rows."""
        return self._like_input(self._coef)

    @property
    def coef_(self) -> Any:
        """The weight of each feature, for the linear kernel."""
        if self.kernel != "linear":
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._like_input(self._weights())

    def _weights(self) -> Array:
        function: Any = self._function
        return np.asarray(
            function.coef if isinstance(function, LinearFunction) else function.vectors
        )

    def _like_input(self, values: Array) -> Any:
        return sparse.csr_array(values) if sparse.issparse(self.support_vectors_) else values

    def _scores(self, X: Any) -> Array:
        """A column for each part."""
        X = check_rows(self, X, fitting=False)
        with use_threads(check_jobs(self.n_jobs)):
            if self._function is None:
                return self._given_scores(X)
            if isinstance(self._function, LinearFunction) or self._function.kernel.name == "linear":
                return LinearFunction(self._weights(), self.intercept_).scores(X)
            return self._function.scores(X)

    def _given_scores(self, X: Any) -> Array:
        scores = np.tile(self.intercept_, (count_rows(X), 1))
        if not (n_vectors := len(self.support_)):
            return scores
        for part in blocks(len(scores), max(1, _BLOCK_ENTRIES // n_vectors)):
            if callable(self.kernel):
                block = call_kernel(self.kernel, take_rows(X, part), self._support_rows)
            else:
                block = X[part, self.support_]
            for run, outputs in runs(self._class_sizes, n_vectors):
                scores[part, outputs] += block[:, run] @ self._coef[:, run].T
        return scores

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "support_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags


def _planes(
    parts: Sequence[FittedTask], n_features: int, class_sizes: Array | None
) -> LinearFunction | KernelExpansion:
    """The linear kernel's function. Summing over support vectors would lose digits and time."""
    planes = np.array([np.zeros(n_features) if part.w is None else part.w for part in parts])
    intercept = np.array([part.intercept for part in parts])
    if class_sizes is None:
        return LinearFunction(planes, intercept)
    # To stay one against one, each pair's w poses as a support vector of the pair's first class.
    first, second = np.triu_indices(len(class_sizes), 1)
    coef = np.eye(len(class_sizes) - 1)[:, second - 1]
    sizes = np.bincount(first, minlength=len(class_sizes))
    return KernelExpansion(Kernel("linear"), planes, coef, intercept, sizes)
