"""The pinball loss, whose minimiser is a quantile, and the absolute error."""

import numpy as np

from riskbound._losses.loss import Box, BoxLoss
from riskbound._runtime.types import Array


class Quantile(BoxLoss):
    """max(q (y - f), (q - 1) (y - f)), for the quantile q."""

    def __init__(self, quantile: float) -> None:
        self.quantile = quantile
        self.box = Box(quantile - 1, quantile, quantile - 1, quantile)

    def value(self, scores: Array, targets: Array) -> Array:
        residuals = targets - scores
        return np.maximum(self.box.positive_lower * residuals, self.box.positive_upper * residuals)


class Absolute(Quantile):
    """|y - f|: twice the loss of the median."""

    def __init__(self) -> None:
        super().__init__(0.5)
        self.box = Box(-1.0, 1.0, -1.0, 1.0)
