"""Linear models by stochastic gradient descent."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if

from riskbound._estimators.linear.model import LinearRegressor
from riskbound._estimators.one_vs_rest import rest_log_probabilities
from riskbound._estimators.online.classifier import OnlineClassifier
from riskbound._estimators.online.learner import Batch, OnlineModel
from riskbound._estimators.parameters import check_choice, check_integer, check_number
from riskbound._estimators.validation import check_targets, check_weights
from riskbound._matrices.matrix import Matrix
from riskbound._runtime.errors import warn
from riskbound._runtime.types import Array
from riskbound._solvers.online.epochs import TrainingResult
from riskbound._solvers.online.sgd import HINGE, LOGISTIC, SQUARED, UpdateRule

_LOSSES = {"hinge": HINGE, "log_loss": LOGISTIC, "squared_error": SQUARED}
_SCHEDULES = ("optimal", "invscaling", "constant", "adaptive")
# Steps leave noise, so a fit is reported only if its error is this many times a constant's.
_CLEARLY_WORSE = 1.25


class SGDClassifier(OnlineClassifier):
    """A linear classifier that takes a gradient step on one row at a time.

    It minimises the mean loss plus ``alpha`` times the penalty. The steps suit standardised
    columns, and no duality gap says how close they came; `LinearSVC` and `LogisticRegression`
    solve the same problems exactly. Each of three or more classes is learned against the rest.

    Parameters
    ----------
    loss : {"hinge", "log_loss", "squared_error"}, default="hinge"
    penalty : {"l2", "l1", "elasticnet", None}, default="l2"
    alpha : float, default=0.0001
    l1_ratio : float, default=0.15
        The L1 share of the elastic net.
    fit_intercept : bool, default=True
    max_iter : int, default=1000
        The most passes over the rows.
    tol : float or None, default=1e-3
        Stop when `n_iter_no_change` passes have not lowered the objective by this much.
    shuffle : bool, default=True
    verbose, epsilon
        Accepted for compatibility, and without effect.
    n_jobs : int or None, default=None
        Threads over which to spread the classes; None is all usable cores.
    random_state : int, RandomState or None, default=None
    learning_rate : {"optimal", "invscaling", "constant", "adaptive"}, default="optimal"
        Step t has the length ``1 / (alpha * (t + t0))``, ``eta0 / t^power_t``, ``eta0``, or
        ``eta0`` divided by five at each plateau.
    eta0 : float, default=0.01
    power_t : float, default=0.5
    early_stopping : bool, default=False
        Apply `tol` to the score on held-out rows instead.
    validation_fraction : float, default=0.1
    n_iter_no_change : int, default=5
    class_weight : dict, "balanced" or None, default=None
    warm_start : bool, default=False
    average : bool or int, default=False
        Keep the average of the iterates, from the given step on.
    time_limit : float or None, default=None
        Seconds after which to stop, with a warning.

    Attributes
    ----------
    classes_, coef_, intercept_, n_iter_, t_
        As in scikit-learn.
    margin_ : float
        For two classes, the least y f / |w| over the rows of the last call.

    Examples
    --------
    >>> from riskbound import SGDClassifier
    >>> model = SGDClassifier(random_state=0)
    >>> for X, y in [([[-2], [1]], ["no", "yes"]), ([[-1], [2]], ["no", "yes"])]:
    ...     _ = model.partial_fit(X, y, classes=["no", "yes"])
    >>> model.predict([[-3], [3]]).tolist()
    ['no', 'yes']
    """

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        n_jobs: int | None = None,
        random_state: Any = None,
        learning_rate: str = "optimal",
        eta0: float = 0.01,
        power_t: float = 0.5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        average: bool | int = False,
        time_limit: float | None = None,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.epsilon = epsilon
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.warm_start = warm_start
        self.average = average
        self.time_limit = time_limit

    @available_if(lambda self: self.loss == "log_loss")
    def predict_proba(self, X: Any) -> Array:
        """Return the logistic function of each score, normalised over the classes."""
        return np.exp(self.predict_log_proba(X))

    @available_if(lambda self: self.loss == "log_loss")
    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of `predict_proba`."""
        return rest_log_probabilities(self.decision_function(X))

    def _rule(self) -> UpdateRule:
        return _sgd_rule(self, check_choice("loss", self.loss, _LOSSES))

    def _record_fit(
        self, batch: Batch, scores: Array, trainings: Sequence[TrainingResult], whole: bool
    ) -> None:
        if whole:
            chosen = scores[0] > 0 if batch.n_outputs == 1 else batch.outputs[scores.argmax(axis=0)]
            totals = np.bincount(batch.y, batch.weights)
            _compare(self, batch.weights @ (chosen != batch.y), totals.sum() - totals.max())


class SGDRegressor(LinearRegressor, OnlineModel):
    """Least squares by a gradient step on one row at a time.

    A step so long that it would make its own row's error grow is shortened to fit that row, and
    the fit warns if that keeps happening. `Ridge` solves the same problem exactly.

    Parameters
    ----------
    loss : {"squared_error"}, default="squared_error"
    learning_rate : {"invscaling", "optimal", "constant", "adaptive"}, default="invscaling"
    power_t : float, default=0.25
    **others
        As in `SGDClassifier`.

    Attributes
    ----------
    coef_, intercept_, n_iter_, t_
        As in scikit-learn.

    Examples
    --------
    >>> from riskbound import SGDRegressor
    >>> X, y = [[-1], [0], [1]] * 100, [-1, 1, 3] * 100
    >>> SGDRegressor(random_state=0).fit(X, y).predict([[2]]).round()
    array([5.])
    """

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        penalty: str | None = "l2",
        alpha: float = 0.0001,
        l1_ratio: float | None = 0.15,
        fit_intercept: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        shuffle: bool = True,
        verbose: int = 0,
        epsilon: float = 0.1,
        random_state: Any = None,
        learning_rate: str = "invscaling",
        eta0: float = 0.01,
        power_t: float = 0.25,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        average: bool | int = False,
        time_limit: float | None = None,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol
        self.shuffle = shuffle
        self.verbose = verbose
        self.epsilon = epsilon
        self.random_state = random_state
        self.learning_rate = learning_rate
        self.eta0 = eta0
        self.power_t = power_t
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.warm_start = warm_start
        self.average = average
        self.time_limit = time_limit

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Make one pass over these rows, carrying on from the last call."""
        matrix = self._matrix(X, fitting=not hasattr(self, "coef_"))
        return self._partial_fit(self._batch(matrix, y, sample_weight))

    def _rule(self) -> UpdateRule:
        return _sgd_rule(self, check_choice("loss", self.loss, ("squared_error",)))

    def _batch(self, matrix: Matrix, y: Any, sample_weight: Any) -> Batch:
        n_rows = matrix.layout.rows
        targets, weights = check_targets(y, n_rows).copy(), check_weights(sample_weight, n_rows)
        return Batch(matrix, targets, weights, np.array([0]), 1)

    def _score_of(self, scores: Array, targets: Array, weights: Array) -> float:
        return float(1 - weights @ (targets - scores) ** 2 / (_spread(targets, weights) or 1.0))

    def _keep(
        self, batch: Batch, weights: Array, trainings: Sequence[TrainingResult], whole: bool
    ) -> None:
        self.coef_, self.intercept_ = weights[0, :-1].copy(), weights[0, -1:].copy()
        if whole and (spread := _spread(batch.y, batch.weights)):
            _compare(self, batch.weights @ (batch.y - batch.matrix.matvec(weights[0])) ** 2, spread)


def _sgd_rule(estimator: SGDClassifier | SGDRegressor, loss: str) -> UpdateRule:
    schedule = check_choice("learning_rate", estimator.learning_rate, _SCHEDULES)
    delay = power = 0.0
    if schedule == "optimal":
        alpha = check_number("alpha, with learning_rate='optimal',", estimator.alpha, above=0)
        # Bottou's choice: the first step is as long as a typical weight, alpha^(-1/4).
        rate, delay, power = 1 / alpha, alpha**-0.75 - 1, 1.0
    else:
        rate = check_number("eta0", estimator.eta0, above=0)
        if schedule == "invscaling":
            power = check_number("power_t", estimator.power_t, at_least=0)
    average = estimator.average
    first = int(average) if isinstance(average, bool | np.bool_) else average
    average_from = float(check_integer("average", first, at_least=0) or math.inf)
    penalties = estimator._penalties()
    return UpdateRule(_LOSSES[loss], rate, delay, power, average_from=average_from, **penalties)


def _spread(targets: Array, weights: Array) -> float:
    return float(weights @ (targets - np.average(targets, weights=weights)) ** 2)


def _compare(estimator: OnlineModel, error: float, constant_error: float) -> None:
    if error > _CLEARLY_WORSE * constant_error:
        warn(
            f"{type(estimator).__name__} does worse on its training rows than a constant would. "
            "Standardise the columns, take shorter steps, or set average=True.",
            ConvergenceWarning,
        )
