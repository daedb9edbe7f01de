"""The square of the loss of support vector regression."""

import numpy as np

from riskbound._losses.loss import Box, Derivatives, PiecewiseLoss, SmoothLoss
from riskbound._runtime.types import Array


class SquaredEpsilonInsensitive(PiecewiseLoss, SmoothLoss):
    """max(0, |y - f| - epsilon)^2. With epsilon 0 it is the squared error."""

    box = Box(-np.inf, np.inf, -np.inf, np.inf)
    softness = 0.5

    def __init__(self, epsilon: float) -> None:
        self.epsilon = float(epsilon)

    def value(self, scores: Array, targets: Array) -> Array:
        return np.maximum(np.abs(targets - scores) - self.epsilon, 0) ** 2

    def derivatives(self, scores: Array, targets: Array) -> Derivatives:
        residuals = targets - scores
        excess = residuals - residuals.clip(-self.epsilon, self.epsilon)
        return Derivatives(2 * excess, 2.0 * (np.abs(residuals) >= self.epsilon))
