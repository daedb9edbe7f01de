"""Boosted trees for a quantity."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from riskbound._estimators.parameters import check_choice, check_number
from riskbound._estimators.trees.base import BaseHistGradientBoosting, Labelled, check_validation
from riskbound._estimators.validation import check_targets, check_weights
from riskbound._losses.deviance import Gamma, Poisson
from riskbound._losses.loss import Loss
from riskbound._losses.quantile import Absolute, Quantile
from riskbound._losses.squared import Squared
from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array

_LOSSES: dict[str, Loss] = {
    "squared_error": Squared(),
    "absolute_error": Absolute(),
    "poisson": Poisson(),
    "gamma": Gamma(),
}


class HistGradientBoostingRegressor(RegressorMixin, BaseHistGradientBoosting):
    """Gradient-boosted trees on binned columns, with scikit-learn's parameters.

    X may hold NaN, infinities and categories. The result does not depend on the number of threads.

    Parameters
    ----------
    loss : {"squared_error", "absolute_error", "poisson", "gamma", "quantile"}
        For "poisson" and "gamma" the trees add up to the logarithm of the prediction.
    quantile : float, optional
        Which quantile to predict, for that loss.
    learning_rate : float, default=0.1
    max_iter : int, default=100
        The most rounds.
    max_leaf_nodes : int or None, default=31
        A tree has at most 32,768 leaves in any case.
    max_depth : int, optional
    min_samples_leaf : int, default=20
    l2_regularization : float, default=0
        Added to each leaf's sum of Hessians.
    max_features : float, default=1
        The share of the columns that each split may choose from.
    max_bins : int, default=255
    categorical_features : "from_dtype", None, or a list of names, numbers or truth values
        A column may have thousands of categories. Unknown ones count as missing.
    monotonic_cst : list or dict, optional
        For each column, or some by name: 1 if the prediction may only rise with it, -1 if it may
        only fall, or 0.
    interaction_cst : None
        Not offered.
    warm_start : bool, default=False
        Add rounds to the last fit, up to `max_iter` in all.
    early_stopping : bool or "auto", default="auto"
        "auto" stops early with more than 10,000 rows, or when `X_val` is given.
    scoring : {"loss"}
        What early stopping watches. Scorers are not offered.
    validation_fraction : float, int or None, default=0.1
        The share or number of rows that early stopping sets aside. None watches the training rows.
    n_iter_no_change, tol : int and float, default=10 and 1e-7
        Stop when the loss has not fallen by `tol` in this many rounds.
    verbose : int, default=0
        If not 0, print the number of rounds at the end.
    random_state : int or RandomState, optional
    subsample : float, default=1
        The share of the rows by which each tree is split. Its leaves' values come from all rows.
    time_limit : float, optional
        Seconds after which the rounds so far are kept, with a warning.
    n_jobs : int, optional
        Threads; all usable cores by default.

    Attributes
    ----------
    n_iter_, n_trees_per_iteration_ : int
    do_early_stopping_ : bool
    train_score_, validation_score_ : ndarray
        With early stopping, minus the loss before the first round and after each.
    is_categorical_ : ndarray of shape (n_features,) or None

    Examples
    --------
    >>> from riskbound import HistGradientBoostingRegressor
    >>> X, y = [[0], [1], [float("nan")]] * 20, [1, 3, 7] * 20
    >>> HistGradientBoostingRegressor().fit(X, y).predict(X[:3]).round(2)
    array([1., 3., 7.])
    """

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        quantile: float | None = None,
        learning_rate: float = 0.1,
        max_iter: int = 100,
        max_leaf_nodes: int | None = 31,
        max_depth: int | None = None,
        min_samples_leaf: int = 20,
        l2_regularization: float = 0.0,
        max_features: float = 1.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: None = None,
        warm_start: bool = False,
        early_stopping: bool | str = "auto",
        scoring: str = "loss",
        validation_fraction: float | None = 0.1,
        n_iter_no_change: int = 10,
        tol: float = 1e-7,
        verbose: int = 0,
        random_state: Any = None,
        subsample: float = 1.0,
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.quantile = quantile
        self.loss = loss
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.max_features = max_features
        self.max_bins = max_bins
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst
        self.interaction_cst = interaction_cst
        self.warm_start = warm_start
        self.early_stopping = early_stopping
        self.scoring = scoring
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.subsample = subsample
        self.time_limit = time_limit
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Grow the trees. Early stopping watches `X_val` and `y_val` if they are given."""
        if check_choice("loss", self.loss, [*_LOSSES, "quantile"]) == "quantile":
            loss: Loss = Quantile(check_number("quantile", self.quantile, above=0, at_most=1))
        else:
            loss = _LOSSES[self.loss]
        if self._is_warm() and type(loss) is not type(self._transform.loss):
            raise InputError("With warm_start, loss must be the same as before.")
        rows = self._labelled(self._features(X, fitting=True), y, sample_weight)
        if self.loss == "poisson" and not rows.y[rows.weights > 0].any():
            raise InputError("loss='poisson' needs some y above 0.")
        given = None
        if check_validation(X_val, y_val, sample_weight_val):
            given = self._labelled(self._coder(self, X_val), y_val, sample_weight_val)
        self._fit(loss, rows, given, 0)
        return self

    def predict(self, X: Any) -> Array:
        """Return the predictions."""
        return self._predictions(self._scores(X))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """Yield `predict` after each round."""
        return map(self._predictions, self._staged_scores(X))

    def _labelled(self, X: Array, y: Any, sample_weight: Any) -> Labelled:
        y = check_targets(y, len(X))
        if self.loss == "poisson" and y.min() < 0:
            raise InputError(f"loss='poisson' needs every y to be at least 0; got {y.min():g}.")
        if self.loss == "gamma" and y.min() <= 0:
            raise InputError(f"loss='gamma' needs every y to be above 0; got {y.min():g}.")
        return Labelled(X, y, check_weights(sample_weight, len(X)))

    def _predictions(self, scores: Array) -> Array:
        logarithms = isinstance(self._transform.loss, Poisson | Gamma)
        return np.exp(scores[:, 0]) if logarithms else scores[:, 0]
