"""Classification by one machine for each pair of classes."""

from abc import abstractmethod
from collections.abc import Sequence
from itertools import combinations
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from riskbound._estimators.convergence import budget
from riskbound._estimators.kernel.calibration import FOLDS, calibrate
from riskbound._estimators.kernel.data import KernelData
from riskbound._estimators.kernel.machine import KernelMachine
from riskbound._estimators.kernel.path import KernelPath
from riskbound._estimators.kernel.trainers import FittedTask, Trainer, WarmStart
from riskbound._estimators.parameters import check_choice, check_flag
from riskbound._estimators.path import Axis, Fold, Path
from riskbound._estimators.validation import Labels, check_labels, check_weights
from riskbound._functions.coupling import one_vs_rest_scores, pair_probabilities, votes
from riskbound._runtime.errors import InputError, listing, warn
from riskbound._runtime.threads import parallel_map
from riskbound._runtime.types import Array
from riskbound._solvers.dual.formulations import Task

# Training scores that vary by less than this, beside the coefficients, vary only by rounding.
_FLAT = 1e-9


def _has_probabilities(estimator: Any) -> bool:
    if not estimator.probability:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class KernelClassifier(ClassifierMixin, KernelMachine):
    """The base of the kernel classifiers, with one machine for each pair of classes.

    With two classes a positive score favours the second; with more, each pair's first.
    """

    class_weight: Any
    probability: bool
    decision_function_shape: str
    break_ties: bool
    random_state: Any

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit one machine for each pair of classes.

        Parameters
        ----------
        X : array or sparse matrix of shape (n_rows, n_features)
            With ``kernel="precomputed"``, the square kernel matrix.
        y : array of shape (n_rows,)
        sample_weight : array of shape (n_rows,), optional
            Weight k counts as k copies of the row.
        """
        self._check_settings()
        with budget(self):
            data = KernelData(self, X)
            labels, weights = (
                check_labels(y, data.n_rows),
                check_weights(sample_weight, data.n_rows),
            )
            tasks = self._tasks(labels, weights)
            kernel = data.kernel(self.gamma, weights)
            trainer = data.trainer(kernel, tasks, 1 + FOLDS if self.probability else 1)
            parts = self._train(trainer, tasks, self._warm_starts())
            sigmoids = self._calibrate(trainer, labels, weights, tasks, parts)
        self.classes_ = labels.classes
        self.class_weight_ = labels.class_factors(self.class_weight, weights)
        self.probA_, self.probB_ = sigmoids
        self.n_iter_ = np.array([part.solution.iterations for part in parts])
        self._measure_margin(tasks, parts)
        support, coef = _arrange(labels, parts)
        self.n_support_ = np.bincount(labels.codes[support], minlength=len(self.classes_)).astype(
            np.int32
        )
        self._keep(data, kernel, parts, support, coef, self.n_support_ if len(parts) > 1 else None)
        return self

    def _check_settings(self) -> None:
        self._formulation()
        check_flag("probability", self.probability)
        check_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        check_flag("break_ties", self.break_ties)

    def _tasks(self, labels: Labels, weights: Array) -> list[Task]:
        weights = weights * labels.class_factors(self.class_weight, weights)[labels.codes]
        labels.weighted_classes(weights)
        used = np.flatnonzero(weights)
        if len(labels.classes) == 2:
            return [Task(used, 2.0 * labels.codes[used] - 1, weights[used])]
        members = [used[labels.codes[used] == code] for code in range(len(labels.classes))]
        tasks = []
        for first, second in combinations(range(len(members)), 2):
            rows = np.sort(np.concatenate([members[first], members[second]]), kind="stable")
            tasks.append(
                Task(rows, np.where(labels.codes[rows] == first, 1.0, -1.0), weights[rows])
            )
        return tasks

    def _train_one(self, trainer: Trainer, task: Task, warm: WarmStart | None) -> FittedTask:
        if abs(task.targets.sum()) == len(task.rows):
            return FittedTask.constant(task)
        return super()._train_one(trainer, task, warm)

    def _calibrate(
        self,
        trainer: Trainer,
        labels: Labels,
        weights: Array,
        tasks: list[Task],
        parts: list[FittedTask],
    ) -> Array:
        """The sigmoids' slopes and offsets, with LIBSVM's signs."""
        if not self.probability:
            return np.empty((2, 0))
        counts = labels.totals(weights > 0)
        if len(rare := labels.classes[(counts > 0) & (counts < FOLDS)]):
            warn(
                f"Class {listing(map(repr, rare.tolist()))} has fewer than {FOLDS} rows, too few "
                "to hold any out. Its probabilities come from training scores; do not trust them."
            )
        order = check_random_state(self.random_state).permutation(len(weights))

        def one(k: int) -> tuple[float, float]:
            return calibrate(self, trainer.for_trials(), tasks[k], parts[k], weights, order)

        sigmoids = np.array(parallel_map(one, range(len(tasks)))).T
        # With two classes, LIBSVM's sigmoid is of the negated score and for the other class.
        return sigmoids * [[1], [-1 if len(tasks) == 1 else 1]]

    def _measure_margin(self, tasks: list[Task], parts: list[FittedTask]) -> None:
        self.__dict__.pop("margin_", None)
        if len(parts) == 1:
            self._norm = parts[0].norm
            least = np.min(tasks[0].targets * parts[0].fitted)
            self.margin_ = float(least / self._norm) if self._norm else 0.0
        trained = [part for part in parts if len(part.coef)]
        if trained and all(
            np.ptp(part.fitted) <= _FLAT * min(1.0, np.abs(part.coef).max()) for part in trained
        ):
            warn(
                "Nothing could be learned: the model gives every training row the same score. "
                "Look for equal rows with different labels, or raise gamma."
            )

    def decision_function(self, X: Any) -> Array:
        """Return the scores: one a row for two classes, else one for each class or pair."""
        return self._decisions(self._scores(X))

    def _decisions(self, scores: Array) -> Array:
        if scores.shape[1] == 1:
            return scores[:, 0]
        if self.decision_function_shape == "ovo":
            return scores
        return one_vs_rest_scores(scores, len(self.classes_))

    def predict(self, X: Any) -> Array:
        """Return the most voted class; with probabilities and no `class_weight`, the likeliest."""
        scores = self._scores(X)
        # The sigmoids are fitted to the classes' true shares, which would undo the class weights.
        if self.probability and len(self.probA_) and self.class_weight is None:
            return self.classes_[self._probabilities(scores).argmax(axis=1)]
        return self._winners(scores)

    def _winners(self, scores: Array) -> Array:
        if self.break_ties and self.decision_function_shape == "ovo":
            raise InputError("break_ties must be False when decision_function_shape is 'ovo'.")
        if scores.shape[1] == 1:
            return self.classes_[(scores[:, 0] > 0).astype(np.intp)]
        tally = one_vs_rest_scores if self.break_ties else votes
        return self.classes_[tally(scores, len(self.classes_)).argmax(axis=1)]

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any) -> Array:
        """Return each class's probability, in the order of `classes_`."""
        return self._probabilities(self._scores(X))

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _probabilities(self, scores: Array) -> Array:
        if not len(self.probA_):
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        scores = -scores if scores.shape[1] == 1 else scores
        return pair_probabilities(scores, self.probA_, self.probB_, len(self.classes_))

    def distance(self, X: Any) -> Array:
        """Return each row's signed distance to the boundary, in the kernel's feature space.

        It is 0 if w is zero, and NaN for an indefinite kernel, which has no such space.
        """
        scores = self._scores(X)
        if scores.shape[1] > 1:
            raise InputError(f"distance needs two classes; this model has {len(self.classes_)}.")
        return scores[:, 0] / self._norm if self._norm else np.zeros(len(scores))

    @abstractmethod
    def _last_axis(self, data: KernelData, weights: Array, tasks: list[Task]) -> Axis:
        """The parameter that a path walks along."""

    def _path(self, X: Any, y: Any, sample_weight: Any, folds: Sequence[Fold]) -> Path | None:
        self._check_settings()
        if self.probability:
            return None
        data = KernelData(self, X)
        labels, weights = check_labels(y, data.n_rows), check_weights(sample_weight, data.n_rows)
        self.classes_ = labels.classes
        axis = self._last_axis(data, weights, self._tasks(labels, weights))
        return KernelPath(self, data, weights, folds, lambda kept: self._tasks(labels, kept), axis)

    def _held_out(self, scores: Array) -> tuple[Array, Array]:
        """`predict` and `decision_function`, given the parts' scores."""
        return self._winners(scores), self._decisions(scores)


def _arrange(labels: Labels, parts: list[FittedTask]) -> tuple[Array, Array]:
    """The support vectors, sorted by class, and their coefficients in LIBSVM's layout."""
    support = np.unique(np.concatenate([part.support for part in parts]))
    support = support[np.argsort(labels.codes[support], kind="stable")]
    places = np.empty(len(labels.codes), dtype=np.int64)
    places[support] = np.arange(len(support))
    coef = np.zeros((len(labels.classes) - 1, len(support)))
    pairs = combinations(range(len(labels.classes)), 2)
    for (first, second), part in zip(pairs, parts, strict=True):
        row = np.where(labels.codes[part.support] == first, second - 1, first)
        coef[row, places[part.support]] = part.coef
    return support, coef
