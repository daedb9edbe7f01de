"""The squared hinge loss."""

import numpy as np

from riskbound._losses.loss import Box, Derivatives, PiecewiseLoss, SmoothLoss
from riskbound._runtime.types import Array


class SquaredHinge(PiecewiseLoss, SmoothLoss):
    """max(0, 1 - y f)^2, for targets y of -1 and +1."""

    box = Box(0.0, np.inf, -np.inf, 0.0)
    softness = 0.5

    def value(self, scores: Array, targets: Array) -> Array:
        return np.maximum(1 - targets * scores, 0) ** 2

    def derivatives(self, scores: Array, targets: Array) -> Derivatives:
        shortfall = np.maximum(1 - targets * scores, 0)
        return Derivatives(2 * targets * shortfall, 2.0 * (shortfall > 0))
