"""The squared hinge loss."""

import numpy as np

from riskbound._losses.hinge import Hinge
from riskbound._losses.loss import Box, Derivatives, PiecewiseLoss, SmoothLoss
from riskbound._runtime.types import Array


class SquaredHinge(PiecewiseLoss, SmoothLoss):
    """max(0, 1 - y f)^2, for targets y of -1 and +1."""

    box = Box(0.0, np.inf, -np.inf, 0.0)
    softness = 0.5

    def value(self, scores: Array, targets: Array) -> Array:
        return Hinge().value(scores, targets) ** 2

    def derivatives(self, scores: Array, targets: Array) -> Derivatives:
        shortfall = Hinge().value(scores, targets)
        return Derivatives(2 * targets * shortfall, 2.0 * (shortfall > 0))
