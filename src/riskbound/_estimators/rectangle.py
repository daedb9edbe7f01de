"""The tightest box around one class: the first example of PAC learning."""

import math
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from riskbound._estimators.validation import check_features, check_labels, check_weights
from riskbound._matrices.design import as_matrix
from riskbound._runtime.errors import InputError, listing, warn
from riskbound._runtime.types import Array, Features
from riskbound.bounds._arguments import failure_probability, open_share


class RectangleClassifier(ClassifierMixin, BaseEstimator):
    """The smallest axis-aligned box that holds every training row of one class.

    Suppose that the labels really are those of some box in d dimensions. The fitted box then lies
    inside it, and can err only in 2d strips along its faces. With probability 1 - delta, the error
    after n rows is at most ``(2d / n) ln(2d / delta)``, whatever their distribution.

    Parameters
    ----------
    positive : label or None, default=None
        The class inside the box; None is the second of the two in sorted order.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
    positive_ : label
    lower_, upper_ : ndarray of shape (n_features,)
        The box, which includes its faces.
    consistent_ : bool
        Whether the box holds no training row of the other class. If it does, no box gives these
        labels, the guarantee is void, and `fit` warns.

    Examples
    --------
    >>> from riskbound import RectangleClassifier
    >>> model = RectangleClassifier().fit([[1, 1], [2, 3], [0, 2], [3, 4]], [1, 1, 0, 0])
    >>> model.predict([[1.5, 2], [1.5, 3.5]]).tolist()
    [1, 0]
    >>> model.rows_needed(bound=0.1)
    176
    """

    def __init__(self, *, positive: Any = None) -> None:
        self.positive = positive

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the box. A weight only says whether its row is present."""
        X = check_features(self, X, fitting=True)
        labels, weights = check_labels(y, X.shape[0]), check_weights(sample_weight, X.shape[0])
        labels.weighted_classes(weights)
        names = labels.classes.tolist()
        if len(names) > 2:
            raise InputError(
                f"Only binary classification is supported. y has {listing(map(repr, names))}."
            )
        if self.positive is not None and self.positive not in names:
            raise InputError(f"positive is {self.positive!r}, but the classes are {names}.")
        code = 1 if self.positive is None else names.index(self.positive)
        self.lower_, self.upper_ = as_matrix(X).ranges(np.sign(weights) * (labels.codes == code))
        self.classes_, self.positive_ = labels.classes, labels.classes[code]
        self._n_rows = int(np.count_nonzero(weights))
        intruders = np.flatnonzero(self._inside(X) & (labels.codes != code) & (weights > 0))
        self.consistent_ = not len(intruders)
        if len(intruders):
            warn(
                f"No box gives these labels: the smallest around class {names[code]!r} also holds "
                f"rows {listing(intruders)} (counting from 0), so its PAC guarantee is void."
            )
        return self

    def predict(self, X: Any) -> Array:
        """Return the positive class inside the box, and the other outside it."""
        inside = self._inside(check_features(self, X, fitting=False))
        return self.classes_[(inside == (self.positive_ == self.classes_[1])).astype(np.intp)]

    def rows_needed(self, *, bound: float, confidence: float = 0.95) -> int:
        """Return the PAC sample size: the rows that bring the true error down to `bound`."""
        return math.ceil(self._error_times_rows(confidence) / open_share("bound", bound))

    def error_bound(self, *, confidence: float = 0.95) -> float:
        """Return the bound on this box's true error; 1 if the training rows refute its premise."""
        bound = self._error_times_rows(confidence) / self._n_rows
        return min(bound, 1.0) if self.consistent_ else 1.0

    def _error_times_rows(self, confidence: float) -> float:
        check_is_fitted(self)
        faces = 2 * self.n_features_in_
        return float(faces * math.log(faces / failure_probability(confidence)))

    def _inside(self, X: Features) -> Array:
        if not sparse.issparse(X):
            return np.asarray(((self.lower_ <= X) & (self.upper_ >= X)).all(axis=1))
        # Count the columns in which a row of zeros is outside, and correct for what is stored.
        zero_outside = (self.lower_ > 0) | (self.upper_ < 0)
        outside = (X.data < self.lower_[X.indices]) | (X.data > self.upper_[X.indices])
        running = np.r_[0, np.cumsum(outside.astype(np.int64) - zero_outside[X.indices])]
        return np.asarray(np.diff(running[X.indptr]) + zero_outside.sum() == 0)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_class = False
        tags.classifier_tags.poor_score = True
        return tags
