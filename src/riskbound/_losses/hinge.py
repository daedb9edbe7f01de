"""The hinge loss."""

import numpy as np

from riskbound._losses.loss import Box, BoxLoss
from riskbound._runtime.types import Array


class Hinge(BoxLoss):
    """max(0, 1 - y f), for targets y of -1 and +1."""

    box = Box(0.0, 1.0, -1.0, 0.0)

    def value(self, scores: Array, targets: Array) -> Array:
        shortfall = targets * scores
        np.subtract(1, shortfall, out=shortfall)
        return shortfall.clip(0, np.inf, out=shortfall)
