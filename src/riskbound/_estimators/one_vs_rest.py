"""Several classes as one two-class problem for each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import log_expit, log_softmax

from riskbound._estimators.validation import Labels, check_labels, check_weights
from riskbound._runtime.types import Array


@dataclass(frozen=True)
class OneVsRest:
    """One two-class problem for each class, or a single one for two classes.

    `outputs` are the columns of scores that need fitting, and `positives` their classes.
    """

    labels: Labels
    weights: Array
    class_factors: Array  # already part of the weights
    outputs: Array
    positives: Array

    @property
    def binary(self) -> bool:
        return len(self.labels.classes) == 2

    @property
    def n_outputs(self) -> int:
        return 1 if self.binary else len(self.labels.classes)

    def signs(self, positive: int) -> Array:
        return np.where(self.labels.codes == positive, 1.0, -1.0)

    def spread(self, fitted: Any, absent: float) -> Array:
        """Give the fitted values their places among all outputs, and `absent` to the rest."""
        full = np.full((self.n_outputs, *np.shape(fitted[0])), absent)
        full[self.outputs] = fitted
        return full


def one_vs_rest(y: Any, n_rows: int, sample_weight: Any, class_weight: Any) -> OneVsRest:
    """Check the labels and weights, and set up the problems."""
    labels, weights = check_labels(y, n_rows), check_weights(sample_weight, n_rows)
    factors = labels.class_factors(class_weight, weights)
    weights *= factors[labels.codes]
    present = labels.weighted_classes(weights)
    if len(labels.classes) == 2:
        return OneVsRest(labels, weights, factors, np.array([0]), np.array([1]))
    return OneVsRest(labels, weights, factors, present, present)


def rest_log_probabilities(log_odds: Array) -> Array:
    """Normalise each class's odds against the rest; a vector is the second of two classes."""
    each = np.column_stack([-log_odds, log_odds]) if log_odds.ndim == 1 else log_odds
    return np.asarray(log_softmax(log_expit(each), axis=1))
