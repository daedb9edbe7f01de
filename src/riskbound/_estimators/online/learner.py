"""What the perceptron and the SGD estimators share: fitting, carrying on, and their warnings."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from riskbound._estimators.convergence import budget
from riskbound._estimators.linear.model import LinearModel
from riskbound._estimators.linear.tasks import NEVER
from riskbound._estimators.parameters import check_choice, check_flag, check_integer, check_number
from riskbound._estimators.validation import check_features, check_finite
from riskbound._matrices.design import as_matrix
from riskbound._matrices.matrix import Matrix
from riskbound._runtime.errors import InputError, warn
from riskbound._runtime.threads import parallel_map
from riskbound._runtime.types import Array
from riskbound._solvers.online.epochs import (
    EpochCallback,
    StopOnPlateau,
    TrainingPlan,
    TrainingResult,
    mean_objective,
    train,
)
from riskbound._solvers.online.sgd import SQUARED, EpochData, SGDState, UpdateRule
from riskbound._solvers.solution import Reason

# The steps are too long for the data when this share of the last epoch's had to be shortened.
_MANY_SHORTENED = 0.1
# Where most values are zero the intercept is updated far more often than any weight, and would
# swing. Its steps are then scikit-learn's for sparse input, however the values are stored.
_SPARSE_SHARE = 0.25
_SPARSE_PACE = 0.01
_SAMPLE_ROWS = 256


@dataclass(frozen=True)
class Batch:
    """Checked rows. `outputs` are the rows of `coef_` to train, of `n_outputs` in all."""

    matrix: Matrix
    y: Array  # targets, or indices into `classes`
    weights: Array
    outputs: Array
    n_outputs: int
    classes: Array | None = None

    def targets(self, output: int) -> Array:
        if self.classes is None:
            return self.y
        return np.where(self.y == (1 if self.n_outputs == 1 else output), 1.0, -1.0)


class OnlineModel(LinearModel, ABC):
    """The base of the online learners.

    A subclass supplies its update rule, reads its targets and records the result.
    """

    penalty: str | None
    alpha: float
    l1_ratio: float | None
    fit_intercept: bool
    max_iter: int
    tol: float | None
    shuffle: bool
    random_state: Any
    early_stopping: bool
    validation_fraction: float
    n_iter_no_change: int
    warm_start: bool

    _UNFINISHED = "while it was still improving. Raise max_iter."

    @abstractmethod
    def _rule(self) -> UpdateRule: ...

    @abstractmethod
    def _batch(self, matrix: Matrix, y: Any, sample_weight: Any) -> Batch: ...

    @abstractmethod
    def _score_of(self, scores: Array, targets: Array, weights: Array) -> float:
        """The held-out score of one output: accuracy, or R^2."""

    @abstractmethod
    def _keep(
        self, batch: Batch, weights: Array, trainings: Sequence[TrainingResult], whole: bool
    ) -> None:
        """Set `coef_` and `intercept_`. `whole` is false within a series of partial fits."""

    def fit(
        self,
        X: Any,
        y: Any,
        coef_init: Any = None,
        intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:
        """Pass over the rows until the stopping rule is met.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
        y : array of shape (n_samples,)
        coef_init, intercept_init : arrays shaped like `coef_` and `intercept_`, optional
            Where to start.
        sample_weight : array of shape (n_samples,), optional
            Multiplies each row's step.

        Returns
        -------
        self
        """
        plan = self._plan(check_integer("max_iter", self.max_iter, at_least=1))
        tol = None if self.tol is None else check_number("tol", self.tol, at_least=0)
        patience = check_integer("n_iter_no_change", self.n_iter_no_change, at_least=1)
        batch = self._batch(self._matrix(X, fitting=True), y, sample_weight)
        learners = self._started(batch, coef_init, intercept_init)
        held_out = (
            self._held_out(batch) if check_flag("early_stopping", self.early_stopping) else None
        )

        def callback(learner: SGDState, rows: EpochData) -> EpochCallback | None:
            if held_out is None or tol is None:
                return self._callback(learner, rows, tol, patience)
            part, targets = rows.matrix.take(held_out), rows.targets[held_out]
            weights = batch.weights[held_out]
            return StopOnPlateau(
                lambda now, *_: -self._score_of(part.matvec(now.result()), targets, weights),
                tol,
                patience,
            )

        weights = batch.weights.copy()
        weights[[] if held_out is None else held_out] = 0.0
        self._train(batch, weights, learners, plan, callback)
        return self

    def _partial_fit(self, batch: Batch) -> Self:
        """One pass. The learners are copies, so that an error leaves the model as it was."""
        if self.early_stopping:
            raise InputError("early_stopping must be False with partial_fit.")
        learners = copy.deepcopy(getattr(self, "_learners", None)) or self._started(batch)
        if len(learners[0].weights) != batch.matrix.layout.width:
            raise InputError("X's number of features is not the one that the model was fitted to.")
        plan = self._plan(1)
        if hasattr(self, "coef_") and plan.rule.average_from == math.inf:
            _load(learners, self.coef_, self.intercept_)
        self._train(batch, batch.weights, learners, plan, None)
        return self

    def _train(
        self,
        batch: Batch,
        weights: Array,
        learners: list[SGDState],
        plan: TrainingPlan,
        callback: Callable[[SGDState, EpochData], EpochCallback | None] | None,
    ) -> None:
        """`callback` builds each output's stopping rule, and is None in a partial fit."""
        matrix = batch.matrix
        needs_squares = plan.rule.loss == SQUARED
        squares = matrix.squares(np.ones(len(weights))).by_row if needs_squares else np.empty(0)

        def train_one(output: int) -> TrainingResult:
            rows = EpochData(matrix, batch.targets(output), weights, squares)
            # Each class, and each call of partial_fit, gets a shuffle of its own.
            learner = learners[output]
            own = replace(plan, seed=plan.seed and (*plan.seed, output, int(learner.next_step)))
            return train(learner, rows, own, callback(learner, rows) if callback else None)

        with budget(self):
            trainings = parallel_map(train_one, batch.outputs)
            self._learners = learners
            self.n_iter_ = max(training.epochs for training in trainings)
            self.t_ = max(learner.next_step for learner in learners)
            results = np.array([learner.result() for learner in learners])
            self._warn_of(trainings, int(np.count_nonzero(weights)), whole=callback is not None)
            self._keep(batch, results, trainings, whole=callback is not None)

    def _warn_of(self, trainings: Sequence[TrainingResult], n_rows: int, whole: bool) -> None:
        name, reasons = type(self).__name__, {training.reason for training in trainings}
        shortened = max(training.last.shortened if training.last else 0 for training in trainings)
        if shortened > _MANY_SHORTENED * n_rows:
            warn(
                f"{name}'s steps are too long for these rows: {shortened:,} of the last {n_rows:,} "
                "would have diverged, and were shortened. Standardise the columns, or use "
                "learning_rate='invscaling' with a lower eta0.",
                ConvergenceWarning,
            )
        if whole and Reason.TIME_LIMIT in reasons:
            advice = "Raise time_limit, or fit again with warm_start=True to carry on."
            warn(f"{name} stopped at the time limit. {advice}", ConvergenceWarning)
        elif whole and Reason.MAX_ITER in reasons and self.tol is not None:
            warn(f"{name} reached max_iter {self._UNFINISHED}", ConvergenceWarning)

    def _callback(
        self, learner: SGDState, rows: EpochData, tol: float | None, patience: int
    ) -> EpochCallback | None:
        if tol is None:
            return None
        return StopOnPlateau(mean_objective(rows.weights.sum()), tol, patience)

    def _matrix(self, X: Any, *, fitting: bool) -> Matrix:
        checked = check_features(self, X, fitting=fitting)
        return as_matrix(checked, check_flag("fit_intercept", self.fit_intercept))

    def _plan(self, max_epochs: int) -> TrainingPlan:
        seed = None
        if check_flag("shuffle", self.shuffle):
            seed = (int(check_random_state(self.random_state).randint(2**31 - 1)),)
        adaptive = getattr(self, "learning_rate", None) == "adaptive"
        return TrainingPlan(self._rule(), max_epochs, adaptive, seed)

    def _penalties(self) -> dict[str, float]:
        penalty = check_choice("penalty", self.penalty, ("l2", "l1", "elasticnet", None))
        alpha = check_number("alpha", self.alpha, at_least=0) if penalty else 0.0
        share = float(penalty == "l1")
        if penalty == "elasticnet":
            share = check_number("l1_ratio", self.l1_ratio, at_least=0, at_most=1)
        return {"l2": alpha * (1 - share), "l1": alpha * share}

    def _started(self, batch: Batch, coef: Any = None, intercept: Any = None) -> list[SGDState]:
        n_features, pace = batch.matrix.layout.width - 1, _intercept_pace(batch.matrix)
        learners = [SGDState(n_features, pace) for _ in range(batch.n_outputs)]
        if check_flag("warm_start", self.warm_start) and hasattr(self, "coef_"):
            coef = self.coef_ if coef is None else coef
            intercept = self.intercept_ if intercept is None else intercept
        _load(learners, coef, intercept if self.fit_intercept else None)
        return learners

    def _held_out(self, batch: Batch) -> Array:
        """Evenly spaced rows of a shuffle that is sorted by class, so each class has its share."""
        share = check_number("validation_fraction", self.validation_fraction, above=0, at_most=1)
        rows = check_random_state(self.random_state).permutation(np.flatnonzero(batch.weights))
        if batch.classes is not None:
            rows = rows[np.argsort(batch.y[rows], kind="stable")]
        count = math.ceil(share * len(rows))
        if count >= len(rows):
            raise InputError(f"validation_fraction={share:g} leaves no rows to train on.")
        return np.sort(rows[((np.arange(count) + 0.5) * len(rows) / count).astype(np.intp)])


def _intercept_pace(matrix: Matrix) -> float:
    n_rows = matrix.layout.rows
    sample = matrix.features()[:: -(-n_rows // _SAMPLE_ROWS)]
    filled = np.count_nonzero(sample.data if matrix.layout.sparse else sample)
    mostly_zero = filled < _SPARSE_SHARE * math.prod(sample.shape)
    return matrix.constant * (_SPARSE_PACE if mostly_zero else 1.0)


def _load(learners: Sequence[SGDState], coef: Any, intercept: Any) -> None:
    """Move the learners to the given coefficients. A class that had no weight restarts at 0."""
    width = len(learners[0].weights) - 1
    for name, given, size in (("coef_init", coef, width), ("intercept_init", intercept, 1)):
        if given is None:
            continue
        values = np.asarray(given, dtype=np.float64)
        if values.size != len(learners) * size or (
            values.ndim > 1 and len(values) != len(learners)
        ):
            raise InputError(
                f"The start ({name}, or the last fit with warm_start) has shape {values.shape}, "
                f"but this fit has {len(learners)} output(s) and {width} feature(s)."
            )
        check_finite(name, values.reshape(len(learners), size))
        part = slice(0, width) if name == "coef_init" else slice(width, None)
        for learner, row in zip(learners, values.reshape(len(learners), size), strict=True):
            learner.weights[part] = np.where(row == NEVER, 0.0, row)
