"""The loss of support vector regression."""

import numpy as np

from riskbound._losses.loss import Box, BoxLoss
from riskbound._runtime.types import Array


class EpsilonInsensitive(BoxLoss):
    """max(0, |y - f| - epsilon)."""

    box = Box(-1.0, 1.0, -1.0, 1.0)

    def __init__(self, epsilon: float) -> None:
        self.epsilon = float(epsilon)

    def value(self, scores: Array, targets: Array) -> Array:
        return np.maximum(np.abs(targets - scores) - self.epsilon, 0)
