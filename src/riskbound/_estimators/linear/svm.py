"""Linear support vector machines."""

from typing import Any

import numpy as np

from riskbound._estimators.linear.batch import BatchLinearClassifier, BatchLinearModel
from riskbound._estimators.linear.model import LinearRegressor
from riskbound._estimators.linear.tasks import LinearSettings, RegressionTask
from riskbound._estimators.parameters import check_choice, check_flag, check_number, check_stop
from riskbound._estimators.validation import check_targets
from riskbound._functions.linear import LinearFunction
from riskbound._losses.epsilon_insensitive import EpsilonInsensitive
from riskbound._losses.hinge import Hinge
from riskbound._losses.squared_epsilon_insensitive import SquaredEpsilonInsensitive
from riskbound._losses.squared_hinge import SquaredHinge
from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound._solvers.linear.problem import Penalty

_CLASSIFICATION_LOSSES = {"hinge": Hinge, "squared_hinge": SquaredHinge}
_REGRESSION_LOSSES = {
    "epsilon_insensitive": EpsilonInsensitive,
    "squared_epsilon_insensitive": SquaredEpsilonInsensitive,
}
_PENALTIES = {"l2": Penalty(l2=1.0), "l1": Penalty(l2=0.0, l1=1.0)}


class LinearSVC(BatchLinearClassifier):
    """Linear support vector classifier.

    Minimises ``penalty(w) + C * sum(weight * loss(y * (x @ w + b)))``, where the penalty is
    ``|w|^2 / 2`` or ``|w|_1`` and b is free. With more than two classes, each is fitted against
    the rest.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default="l2"
        "l1" gives sparse coefficients, and needs the squared hinge.
    loss : {"squared_hinge", "hinge"}, default="squared_hinge"
    tol : float, default=1e-4
        The relative duality gap at which the fit stops.
    C : float, default=1.0
        The weight of the loss: smaller values regularise more.
    multi_class : {"ovr"}, default="ovr"
    fit_intercept : bool, default=True
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.
    max_iter : int, optional
        A limit on the solver's iterations.
    n_jobs : int, optional
        Threads to use; by default, all usable cores.
    time_limit : float, optional
        Seconds after which the fit stops, and warns with its gap.
    warm_start : bool, default=False
        Start from the last fit.
    dual, intercept_scaling, verbose, random_state
        Accepted for compatibility with scikit-learn, and without effect.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    classes_ : ndarray of shape (n_classes,)
    objective_ : float
        The minimised objective, summed over the classes' problems.
    duality_gap_ : float
        An upper bound on the objective's relative distance from its optimum, for the worst class.
    converged_ : bool
    margin_ : float
        For two classes, the least ``y * distance(x)`` over the training rows.
    n_iter_ : int

    Examples
    --------
    >>> from riskbound import LinearSVC
    >>> X, y = [[-2], [-1], [0.5], [0], [1], [3]], [0, 0, 0, 1, 1, 1]
    >>> model = LinearSVC(loss="hinge").fit(X, y)
    >>> round(model.objective_, 2), model.converged_
    (3.0, True)
    >>> model.predict([[-3], [2]])
    array([0, 1])
    """

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: Any = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int | None = None,
        n_jobs: int | None = None,
        time_limit: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.time_limit = time_limit
        self.warm_start = warm_start

    def _linear_settings(self) -> LinearSettings:
        check_choice("multi_class", self.multi_class, ["ovr"])
        loss = check_choice("loss", self.loss, _CLASSIFICATION_LOSSES)
        penalty = check_choice("penalty", self.penalty, _PENALTIES)
        if (penalty, loss) == ("l1", "hinge"):
            raise InputError("penalty='l1' needs loss='squared_hinge'; got loss='hinge'.")
        return LinearSettings(
            _CLASSIFICATION_LOSSES[loss](),
            _PENALTIES[penalty],
            check_number("C", self.C, above=0),
            check_flag("fit_intercept", self.fit_intercept),
            check_stop(self.tol, self.max_iter),
        )

    def _store(self, model: LinearFunction, iterations: int) -> None:
        self.coef_, self.intercept_, self.n_iter_ = model.coef, model.intercept, iterations


class LinearSVR(LinearRegressor, BatchLinearModel):
    """Linear support vector regression.

    Minimises ``|w|^2 / 2 + C * sum(weight * max(0, |y - x @ w - b| - epsilon))``, or the same
    with each row's term squared. b is free.

    Parameters
    ----------
    epsilon : float, default=0.0
        Errors up to this size cost nothing.
    tol : float, default=1e-4
        The relative duality gap at which the fit stops.
    C : float, default=1.0
        The weight of the loss: smaller values regularise more.
    loss : {"epsilon_insensitive", "squared_epsilon_insensitive"}, default="epsilon_insensitive"
    fit_intercept : bool, default=True
    max_iter : int, optional
        A limit on the solver's iterations.
    n_jobs : int, optional
        Threads to use; by default, all usable cores.
    time_limit : float, optional
        Seconds after which the fit stops, and warns with its gap.
    warm_start : bool, default=False
        Start from the last fit.
    dual, intercept_scaling, verbose, random_state
        Accepted for compatibility with scikit-learn, and without effect.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
    intercept_ : ndarray of shape (1,)
    objective_ : float
    duality_gap_ : float
        An upper bound on the objective's relative distance from its optimum.
    converged_ : bool
    n_iter_ : int

    Examples
    --------
    >>> from riskbound import LinearSVR
    >>> model = LinearSVR(C=10).fit([[2020], [2021], [2022], [2023], [2024]], [1, 3, 50, 7, 9])
    >>> model.predict([[2025]]).round(1)
    array([11.])
    """

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1.0,
        dual: Any = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int | None = None,
        n_jobs: int | None = None,
        time_limit: float | None = None,
        warm_start: bool = False,
    ) -> None:
        self.epsilon = epsilon
        self.tol = tol
        self.C = C
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.dual = dual
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.time_limit = time_limit
        self.warm_start = warm_start

    def _linear_settings(self) -> LinearSettings:
        loss = _REGRESSION_LOSSES[check_choice("loss", self.loss, _REGRESSION_LOSSES)]
        return LinearSettings(
            loss(check_number("epsilon", self.epsilon, at_least=0)),
            _PENALTIES["l2"],
            check_number("C", self.C, above=0),
            check_flag("fit_intercept", self.fit_intercept),
            check_stop(self.tol, self.max_iter),
        )

    def _read_targets(self, y: Any, n_rows: int) -> Array:
        return np.ascontiguousarray(check_targets(y, n_rows))

    def _task(self, targets: Array, weights: Array, settings: LinearSettings) -> RegressionTask:
        return RegressionTask(targets, weights, settings)

    def _store(self, model: LinearFunction, iterations: int) -> None:
        self.coef_, self.intercept_, self.n_iter_ = model.coef[0], model.intercept, iterations
