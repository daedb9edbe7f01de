"""What every fitted linear model can do, however it was fitted."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score

from riskbound._estimators.linear.dask_fit import dask_scores, scores_beside_targets
from riskbound._estimators.validation import check_features
from riskbound._functions.linear import LinearFunction
from riskbound._runtime.dask_graphs import is_dask
from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array


class LinearModel(BaseEstimator):
    """A subclass's `fit` sets `coef_` and `intercept_`, in scikit-learn's shapes."""

    coef_: Array
    intercept_: Any

    @property
    def _function(self) -> LinearFunction:
        coef = np.atleast_2d(np.asarray(self.coef_, dtype=np.float64))
        return LinearFunction(coef, np.zeros(len(coef)) + self.intercept_)

    def _scores(self, X: Any) -> Array:
        if is_dask(X):
            return dask_scores(self, X)
        X = check_features(self, X, fitting=False)
        return self._function.scores(X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


class LinearRegressor(RegressorMixin, LinearModel):
    """Predicts a vector if `coef_` is one, and otherwise a column for each target."""

    def predict(self, X: Any) -> Array:
        """Return X w + b."""
        scores = self._scores(X)
        return scores[:, 0] if np.ndim(self.coef_) == 1 else scores

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² on these rows."""
        if not is_dask(X):
            return super().score(X, y, sample_weight)
        scores, y, weights = scores_beside_targets(self, X, y, sample_weight)
        return r2_score(y, scores, sample_weight=weights)


class LinearClassifier(ClassifierMixin, LinearModel):
    """`coef_` has one row for two classes, and otherwise one for each class."""

    classes_: Array

    def decision_function(self, X: Any) -> Array:
        """Return each class's score; for two classes, one score that favours the second."""
        scores = self._scores(X)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def predict(self, X: Any) -> Array:
        """Return the class with the highest score."""
        codes = winners(self.decision_function(X))
        return self.classes_[codes]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on these rows."""
        if not is_dask(X):
            return super().score(X, y, sample_weight)
        scores, y, weights = scores_beside_targets(self, X, y, sample_weight)
        codes = winners(scores[:, 0] if scores.shape[1] == 1 else scores)
        return accuracy_score(y, self.classes_[codes], sample_weight=weights)

    def distance(self, X: Any) -> Array:
        """Return each row's signed distance to the boundary between two classes."""
        scores = self.decision_function(X)
        if scores.ndim > 1:
            raise InputError(f"distance needs two classes; this model has {scores.shape[1]}.")
        return distances(scores, self.coef_)


def winners(scores: Array) -> Array:
    """The index of the class that each row's decision function favours."""
    return (scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)


def distances(scores: Array, coef: Array) -> Array:
    """Scores over |w|. With w = 0 there is no boundary, and every distance is given as 0."""
    norm = np.linalg.norm(coef)
    return scores / norm if norm > 0 else np.zeros_like(scores)
