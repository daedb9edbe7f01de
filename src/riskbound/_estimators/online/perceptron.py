"""Rosenblatt's perceptron."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from riskbound._estimators.online.classifier import OnlineClassifier
from riskbound._estimators.online.learner import Batch
from riskbound._estimators.parameters import check_number
from riskbound._matrices.matrix import Matrix
from riskbound._runtime.types import Array
from riskbound._solvers.online.epochs import EpochCallback, StopOnSeparation, TrainingResult
from riskbound._solvers.online.sgd import PERCEPTRON, EpochData, SGDState, UpdateRule


class Perceptron(OnlineClassifier):
    """Adds ``eta0 * y * x`` to w at each mistake, until a whole pass makes none.

    If a plane separates rows of length at most R with margin g, the perceptron makes at most
    ``(R / g)^2`` mistakes (Novikoff). The intercept counts as a column of ones, or of 0.1
    where most values are zero. Each of three or more classes is learned against the rest.

    Parameters
    ----------
    penalty : {None, "l2", "l1", "elasticnet"}, default=None
    alpha : float, default=0.0001
    l1_ratio : float, default=0.15
        A penalty, as in `SGDClassifier`. The mistake bound does not hold with one.
    fit_intercept : bool, default=True
    max_iter : int, default=1000
        The most passes over the rows.
    tol : float or None, default=1e-4
        Give up once the mistakes prove that no plane has a margin above ``tol * R``. Rows that
        can be separated with more are never given up on. None never gives up.
    shuffle : bool, default=True
    verbose : int, default=0
        Accepted for compatibility, and without effect.
    eta0 : float, default=1.0
    n_jobs : int or None, default=None
        Threads over which to spread the classes; None is all usable cores.
    random_state : int, RandomState or None, default=0
    early_stopping : bool, default=False
        Stop instead when the accuracy on held-out rows has not risen by `tol`.
    validation_fraction : float, default=0.1
    n_iter_no_change : int, default=5
        Passes without progress that either rule waits for.
    class_weight : dict, "balanced" or None, default=None
    warm_start : bool, default=False
    time_limit : float or None, default=None
        Seconds after which to stop, with a warning.

    Attributes
    ----------
    classes_, coef_, intercept_, n_iter_, t_
        As in scikit-learn.
    mistakes_ : int
        The updates made since the last `fit` began, summed over the classes.
    separated_ : bool
        Whether every row of the last call is on its own side of every plane.
    mistake_bound_ : float
        ``(R / g)^2`` for the plane found, summed over the classes, times the ratio of the largest
        to the smallest row weight. Infinite where the theorem says nothing: unless the rows were
        separated by one `fit` from zero with no penalty.
    margin_ : float
        For two classes, the least y f / |w| over the rows of the last call.

    Examples
    --------
    >>> from riskbound import Perceptron
    >>> model = Perceptron().fit([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 0, 0, 1])
    >>> model.separated_, model.mistakes_ <= model.mistake_bound_
    (True, True)
    """

    _UNFINISHED = (
        "with mistakes left, so the classes may not be separable. Raise max_iter, standardise "
        "the columns, or use LinearSVC, which allows for mistakes."
    )

    def __init__(
        self,
        *,
        penalty: str | None = None,
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-4,
        shuffle: bool = True,
        verbose: int = 0,
        eta0: float = 1.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        time_limit: float | None = None,
    ) -> None:
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.eta0 = eta0
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.time_limit = time_limit

    def _rule(self) -> UpdateRule:
        rate = check_number("eta0", self.eta0, above=0)
        return UpdateRule(PERCEPTRON, rate, 0.0, 0.0, average_from=math.inf, **self._penalties())

    def _callback(
        self, learner: SGDState, rows: EpochData, tol: float | None, patience: int
    ) -> EpochCallback:
        radius = (
            math.sqrt(_longest_square(rows.matrix, rows.weights) + learner.pace) if tol else 0.0
        )
        return StopOnSeparation(learner.weights, (tol or 0.0) * radius, patience)

    def _record_fit(
        self, batch: Batch, scores: Array, trainings: Sequence[TrainingResult], whole: bool
    ) -> None:
        earlier = 0 if whole else getattr(self, "mistakes_", 0)
        self.mistakes_: int = earlier + sum(training.updates for training in trainings)
        counted = batch.weights > 0
        margins = scores * [batch.targets(output) for output in batch.outputs]
        least = np.min(margins, axis=1, where=counted, initial=np.inf)
        self.separated_ = bool(least.min() > 0)
        self.mistake_bound_ = math.inf
        plain = self.penalty is None and all(training.from_zero for training in trainings)
        if whole and plain and self.separated_:
            learners = [self._learners[output] for output in batch.outputs]
            squares = np.array([each.square_length(each.weights) for each in learners])
            radius_square = _longest_square(batch.matrix, batch.weights) + learners[0].pace
            spread = batch.weights.max() / batch.weights[counted].min()
            self.mistake_bound_ = float(spread * radius_square * (squares / least**2).sum())


def _longest_square(matrix: Matrix, weights: Array) -> float:
    return float(matrix.squares(np.sign(weights)).by_row.max())
