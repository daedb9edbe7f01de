"""The fit that LinearSVC, LinearSVR and LogisticRegression share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from riskbound._estimators.convergence import budget, record_convergence
from riskbound._estimators.linear.dask_fit import fit_dask
from riskbound._estimators.linear.model import LinearClassifier, LinearModel, distances
from riskbound._estimators.linear.path import LinearPath, solve_task
from riskbound._estimators.linear.tasks import ClassTask, LinearSettings, LinearTask
from riskbound._estimators.parameters import check_flag
from riskbound._estimators.path import Fold, Path
from riskbound._estimators.validation import Labels, check_features, check_labels, check_weights
from riskbound._functions.linear import LinearFunction
from riskbound._runtime.dask_graphs import is_dask
from riskbound._runtime.errors import warn
from riskbound._runtime.types import Array
from riskbound._solvers.linear.fit import Design
from riskbound._solvers.solution import Solution

# Columns whose spans differ by more than this are all but certainly in unrelated units.
_WIDE_SPREAD = 2e5
# Scores that vary by less than this over all the training rows carry no information.
_CONSTANT_SCORES = 1e-12


class BatchLinearModel(LinearModel, ABC):
    """The base of the batch linear models.

    A subclass supplies its checked settings, reads its targets and stores the result.
    """

    warm_start: bool

    @abstractmethod
    def _linear_settings(self) -> LinearSettings: ...

    @abstractmethod
    def _read_targets(self, y: Any, n_rows: int) -> Any: ...

    @abstractmethod
    def _task(self, targets: Any, weights: Array, settings: LinearSettings) -> LinearTask: ...

    @abstractmethod
    def _store(self, model: LinearFunction, iterations: int) -> None: ...

    def _inspect(self, design: Design, task: LinearTask, solutions: Sequence[Solution]) -> None:
        """Say what the user should know about the data and the fitted model."""
        spans = design.recoding.spans
        smallest = np.min(spans, where=spans > 0, initial=np.inf)
        if spans.max() > _WIDE_SPREAD * smallest:
            warn(
                f"The columns' scales differ widely: column {spans.argmax()} spans "
                f"{spans.max():.3g} and column {np.argmax(spans == smallest)} spans "
                f"{smallest:.3g}. The problem is solved as posed, but a penalty weighs far more "
                "on small columns; standardise them unless that is intended."
            )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Fit the model.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            A Dask array or frame stays on its workers.
        y : array of shape (n_samples,)
        sample_weight : array of shape (n_samples,), optional
            A weight of k counts as k copies of the row.

        Returns
        -------
        self
        """
        if is_dask(X):
            return fit_dask(self, X, y, sample_weight)
        settings = self._linear_settings()
        warm = check_flag("warm_start", self.warm_start)
        with budget(self):
            X = check_features(self, X, fitting=True)
            targets = self._read_targets(y, X.shape[0])
            task = self._task(targets, check_weights(sample_weight, X.shape[0]), settings)
            design = Design(X, task.weights, settings.intercept)
            starts = self._starts(task, settings.C, X.shape[1]) if warm else None
            solutions = solve_task(design, task, settings, starts)
            self._store(task.join(solutions), max(each.iterations for each in solutions))
            self._duals = [s.dual / settings.C for s in solutions if warm and s.dual is not None]
            self._inspect(design, task, solutions)
        record_convergence(self, solutions)
        return self

    def _starts(self, task: LinearTask, C: float, features: int) -> list[Solution] | None:
        """The last fit, if it suits this one's shape."""
        if not hasattr(self, "coef_") or self.coef_.shape[-1] != features:
            return None
        starts, duals = task.split(self._function), getattr(self, "_duals", [])
        if starts is None or len(starts) != len(duals):
            return starts
        return [replace(start, dual=C * dual) for start, dual in zip(starts, duals, strict=True)]

    def _path(self, X: Any, y: Any, sample_weight: Any, folds: Sequence[Fold]) -> Path | None:
        settings = self._linear_settings()
        if not (settings.penalty.l1 or settings.penalty.l2):
            return None
        X = check_features(self, X, fitting=True)
        targets = self._read_targets(y, X.shape[0])
        return LinearPath(self, X, targets, check_weights(sample_weight, X.shape[0]), folds)


class BatchLinearClassifier(LinearClassifier, BatchLinearModel):
    """Adds class weights, and the margin of a model of two classes."""

    class_weight: Any

    def _read_targets(self, y: Any, n_rows: int) -> Labels:
        return check_labels(y, n_rows)

    def _task(self, targets: Labels, weights: Array, settings: LinearSettings) -> ClassTask:
        return ClassTask(targets, weights, self.class_weight, settings)

    def _inspect(self, design: Design, task: LinearTask, solutions: Sequence[Solution]) -> None:
        assert isinstance(task, ClassTask)
        super()._inspect(design, task, solutions)
        self.classes_ = task.labels.classes
        if np.max(np.abs(self.coef_) @ design.recoding.spans) < _CONSTANT_SCORES:
            warn(
                "Nothing could be learned: every row gets the same score. Either the features "
                "say nothing about the labels, or C is too small."
            )
        self.__dict__.pop("margin_", None)
        if len(self.classes_) == 2:
            margins = task.targets(0) * design.scores(self.coef_[0], self._function.intercept[0])
            least = np.min(margins, where=task.weights > 0, initial=np.inf, keepdims=True)
            self.margin_ = float(distances(least, self.coef_)[0])
