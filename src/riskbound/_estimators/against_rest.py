"""Several classes as one two-class problem for each."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from riskbound._estimators.validation import Labels, check_labels, check_weights
from riskbound._runtime.types import Array

# The score of a class that had no weight: finite, so that metrics accept it, and never the best.
NEVER = -1e30


@dataclass(frozen=True)
class AgainstRest:
    """`outputs` are the columns of scores that need fitting, and `positives` their classes."""

    labels: Labels
    weights: Array
    outputs: Array
    positives: Array

    @property
    def binary(self) -> bool:
        return len(self.labels.classes) == 2

    def signs(self, positive: int) -> Array:
        return np.where(self.labels.codes == positive, 1.0, -1.0)

    def spread(self, fitted: Any, absent: float) -> Array:
        """Give the fitted values their places among all outputs, and `absent` to the rest."""
        fitted = np.asarray(fitted)
        if self.binary or len(fitted) == len(self.labels.classes):
            return fitted
        full = np.zeros((len(self.labels.classes), *fitted.shape[1:]))
        full[self.outputs] = fitted
        if absent:
            full[np.setdiff1d(np.arange(len(full)), self.outputs)] = absent
        return full


def against_rest(y: Any, n_rows: int, sample_weight: Any, class_weight: Any) -> AgainstRest:
    """Check the labels and weights, and pose the problems."""
    labels, weights = check_labels(y, n_rows), check_weights(sample_weight, n_rows)
    weights *= labels.class_factors(class_weight, weights)[labels.codes]
    present = labels.weighted_classes(weights)
    if len(labels.classes) == 2:
        return AgainstRest(labels, weights, np.array([0]), np.array([1]))
    return AgainstRest(labels, weights, present, present)
