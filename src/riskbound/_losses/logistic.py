"""The logistic loss."""

import numpy as np

from riskbound._losses.loss import Derivatives, SmoothLoss
from riskbound._runtime.types import Array

# Keep exp() finite, and logarithms off zero, without changing any sum that they enter.
_LARGEST_MARGIN = 700.0
TINY = 1e-300
ALMOST_ONE = 1 - 2.0**-53


def log1p(x: Array) -> Array:
    """log(1 + x), with the rounding of 1 + x put back: as accurate as NumPy's, and faster."""
    rounded = 1 + x
    return np.log(rounded) + (x - (rounded - 1)) / rounded


class Logistic(SmoothLoss):
    """log(1 + exp(-y f)), for targets y of -1 and +1."""

    def value(self, scores: Array, targets: Array) -> Array:
        margins = targets * scores
        return log1p(np.exp(-np.abs(margins))) - np.minimum(margins, 0)

    def derivatives(self, scores: Array, targets: Array) -> Derivatives:
        odds = np.exp(np.minimum(targets * scores, _LARGEST_MARGIN))
        wrong = 1 / (1 + odds)
        return Derivatives(targets * wrong, odds * wrong * wrong)

    def conjugate(self, dual: Array, targets: Array) -> Array:
        wrong = dual * targets
        right_term = (wrong - 1) * log1p(-np.minimum(wrong, ALMOST_ONE))
        return right_term - wrong * np.log(np.maximum(wrong, TINY))
