"""The squared error."""

import numpy as np

from riskbound._losses.loss import Derivatives, SmoothLoss
from riskbound._runtime.types import Array


class Squared(SmoothLoss):
    """(y - f)^2 / 2."""

    def value(self, scores: Array, targets: Array) -> Array:
        return (targets - scores) ** 2 / 2

    def derivatives(self, scores: Array, targets: Array) -> Derivatives:
        return Derivatives(targets - scores, np.ones(len(scores)))

    def conjugate(self, dual: Array, targets: Array) -> Array:
        return dual * (targets - dual / 2)
