"""Logistic regression."""

import math
from typing import Any

import numpy as np
from scipy import special

from riskbound._estimators.linear.batch import BatchLinearClassifier
from riskbound._estimators.linear.tasks import LinearSettings
from riskbound._estimators.parameters import check_choice, check_flag, check_number, check_stop
from riskbound._functions.linear import LinearFunction
from riskbound._losses.logistic import Logistic
from riskbound._runtime.types import Array
from riskbound._solvers.linear.problem import NO_PENALTY, Penalty

_PENALTIES = ("deprecated", "l2", "l1", "elasticnet", None)


class LogisticRegression(BatchLinearClassifier):
    """Logistic regression, multinomial for more than two classes.

    Minimises ``(1 - l1_ratio) |w|^2 / 2 + l1_ratio |w|_1 + C * sum(weight * log_loss)``, with a
    free intercept.

    Parameters
    ----------
    penalty : {"l2", "l1", "elasticnet", None}, optional
        scikit-learn's older spelling: "l2" sets `l1_ratio` to 0, "l1" sets it to 1, and None
        sets `C` to infinity.
    C : float, default=1.0
        The weight of the loss: smaller values regularise more. Infinity means no penalty; there
        is then no duality gap, and separable classes give a warning.
    l1_ratio : float, default=0.0
        The share of the penalty that is l1, which gives sparse coefficients.
    tol : float, default=1e-4
        The relative duality gap at which the fit stops.
    fit_intercept : bool, default=True
    class_weight : dict or "balanced", optional
        Multiplies the weight of each class's rows.
    max_iter : int, optional
        A limit on Newton steps. From 100 up, sweeps of coordinate descent may count towards it.
    warm_start : bool, default=False
        Start from the last fit.
    n_jobs : int, optional
        Threads to use; by default, all usable cores.
    time_limit : float, optional
        Seconds after which the fit stops, and warns with its gap.
    dual, intercept_scaling, random_state, solver, verbose
        Accepted for compatibility with scikit-learn, and without effect.

    Attributes
    ----------
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    classes_ : ndarray of shape (n_classes,)
    objective_ : float
        The minimised objective; with infinite `C`, the weighted sum of the losses.
    duality_gap_ : float
        An upper bound on the objective's relative distance from its optimum; NaN with infinite `C`.
    converged_ : bool
    margin_ : float
        For two classes, the least ``y * distance(x)`` over the training rows.
    n_iter_ : ndarray of shape (1,)

    Examples
    --------
    >>> from riskbound import LogisticRegression
    >>> X, y = [[-2], [-1], [0.5], [0], [1], [3]], [0, 0, 0, 1, 1, 1]
    >>> model = LogisticRegression().fit(X, y)
    >>> model.predict_proba([[2]]).round(2)
    array([[0.18, 0.82]])
    """

    def __init__(
        self,
        penalty: str | None = "deprecated",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: Any = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int | None = None,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
        time_limit: float | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.time_limit = time_limit

    def _linear_settings(self) -> LinearSettings:
        named = check_choice("penalty", self.penalty, _PENALTIES)
        C = check_number("C", self.C, above=0, infinite=True)
        given = 0.0 if self.l1_ratio is None and named != "elasticnet" else self.l1_ratio
        ratio = check_number("l1_ratio", given, at_least=0, at_most=1)
        ratio = {"l2": 0.0, "l1": 1.0}.get(named, ratio)
        unpenalised = named is None or math.isinf(C)
        return LinearSettings(
            Logistic(),
            NO_PENALTY if unpenalised else Penalty(1 - ratio, ratio),
            1.0 if unpenalised else C,
            check_flag("fit_intercept", self.fit_intercept),
            check_stop(self.tol, self.max_iter),
            softmax=True,
        )

    def _store(self, model: LinearFunction, iterations: int) -> None:
        self.coef_, self.intercept_ = model.coef, model.intercept
        self.n_iter_ = np.array([iterations])

    @staticmethod
    def _probabilities(scores: Array) -> Array:
        if scores.ndim == 1:
            return np.column_stack([special.expit(-scores), special.expit(scores)])
        return np.asarray(special.softmax(scores, axis=1))

    def predict_proba(self, X: Any) -> Array:
        """Return the probability of each class, in the order of `classes_`."""
        return self._probabilities(self.decision_function(X))

    def predict_log_proba(self, X: Any) -> Array:
        """Return the logarithm of `predict_proba`, accurate even where that rounds to 0."""
        scores = self.decision_function(X)
        if scores.ndim == 1:
            return np.column_stack([special.log_expit(-scores), special.log_expit(scores)])
        return np.asarray(special.log_softmax(scores, axis=1))
