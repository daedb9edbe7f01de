"""Boosted trees for classes."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy.special import expit, softmax
from sklearn.base import ClassifierMixin

from riskbound._estimators.boosting.ensemble import flat
from riskbound._estimators.linear.model import winners
from riskbound._estimators.parameters import check_choice
from riskbound._estimators.trees.base import BaseHistGradientBoosting, Labelled, check_validation
from riskbound._estimators.validation import check_labels, check_weights
from riskbound._runtime.errors import InputError, listing
from riskbound._runtime.types import Array
from riskbound._solvers.trees.targets import usual_loss


class HistGradientBoostingClassifier(ClassifierMixin, BaseHistGradientBoosting):
    """Gradient-boosted trees on binned columns, with scikit-learn's parameters.

    Each round adds a tree, or one for each of three or more classes. X may hold NaN, infinities
    and categories. The result does not depend on the number of threads.

    Parameters
    ----------
    loss : {"log_loss"}
    class_weight : dict or "balanced", optional
        Multiplies the rows' weights.
    **others
        As for `HistGradientBoostingRegressor`. `monotonic_cst` needs two classes, and constrains
        the probability of the second.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    **others
        As for `HistGradientBoostingRegressor`.

    Examples
    --------
    >>> from riskbound import HistGradientBoostingClassifier
    >>> X, y = [[0, 0], [0, 1], [1, 0], [1, 1], [1, 1]] * 20, ["no", "yes", "yes", "no", "no"] * 20
    >>> HistGradientBoostingClassifier().fit(X, y).predict([[0, 1], [1, 1]]).tolist()
    ['yes', 'no']
    """

    def __init__(
        self,
        loss: str = "log_loss",
        *,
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
        class_weight: Any = None,
        subsample: float = 1.0,
        time_limit: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.class_weight = class_weight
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
        check_choice("loss", self.loss, ["log_loss"])
        X = self._features(X, fitting=True)
        labels, weights = check_labels(y, len(X)), check_weights(sample_weight, len(X))
        classes, factors = labels.classes, labels.class_factors(self.class_weight, weights)
        weights *= factors[labels.codes]
        labels.weighted_classes(weights)
        if self._is_warm() and not np.array_equal(classes, self.classes_):
            raise InputError("With warm_start, y must have the same classes as before.")
        given = None
        if check_validation(X_val, y_val, sample_weight_val):
            X_val = self._coder(self, X_val)
            own = check_labels(y_val, len(X_val))
            if unknown := [one for one in own.classes.tolist() if one not in classes.tolist()]:
                raise InputError(f"y_val has classes that y lacks: {listing(map(repr, unknown))}.")
            codes = np.searchsorted(classes, own.classes)[own.codes]
            given = Labelled(
                X_val, codes, factors[codes] * check_weights(sample_weight_val, len(codes))
            )
        self._fit(usual_loss(len(classes)), Labelled(X, labels.codes, weights), given, len(classes))
        self.classes_: Array = classes
        return self

    def decision_function(self, X: Any) -> Array:
        """Return each class's logit; for two classes, the second's."""
        return flat(self._scores(X))

    def predict_proba(self, X: Any) -> Array:
        """Return each class's probability."""
        return _probabilities(self._scores(X))

    def predict(self, X: Any) -> Array:
        """Return the likeliest class."""
        return self._likeliest(self._scores(X))

    def staged_decision_function(self, X: Any) -> Iterator[Array]:
        """Yield `decision_function` after each round."""
        return map(flat, self._staged_scores(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Array]:
        """Yield `predict_proba` after each round."""
        return map(_probabilities, self._staged_scores(X))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """Yield `predict` after each round."""
        return map(self._likeliest, self._staged_scores(X))

    def _likeliest(self, scores: Array) -> Array:
        return self.classes_[winners(flat(scores))]


def _probabilities(scores: Array) -> Array:
    return np.asarray(expit(scores * [-1, 1]) if scores.shape[1] == 1 else softmax(scores, axis=1))
