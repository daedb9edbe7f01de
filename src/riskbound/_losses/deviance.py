"""Half the Poisson and gamma deviances, for a score f that is the logarithm of the mean."""

import numpy as np
from scipy.special import xlogy

from riskbound._losses.loss import Derivatives, SmoothLoss
from riskbound._runtime.types import Array


class Poisson(SmoothLoss):
    """exp(f) - y f + y log y - y, for y >= 0."""

    def value(self, scores: Array, targets: Array) -> Array:
        return np.exp(scores) - targets * (scores + 1) + xlogy(targets, targets)

    def derivatives(self, scores: Array, targets: Array) -> Derivatives:
        means = np.exp(scores)
        return Derivatives(targets - means, means)

    def conjugate(self, dual: Array, targets: Array) -> Array:
        return xlogy(targets, targets) - xlogy(targets - dual, targets - dual) - dual


class Gamma(SmoothLoss):
    """y exp(-f) + f - log y - 1, for y > 0."""

    def value(self, scores: Array, targets: Array) -> Array:
        excess = np.log(targets) - scores
        return np.expm1(excess) - excess

    def derivatives(self, scores: Array, targets: Array) -> Derivatives:
        ratios = targets * np.exp(-scores)
        return Derivatives(ratios - 1, ratios)

    def conjugate(self, dual: Array, targets: Array) -> Array:
        return dual * (1 + np.log(targets)) - xlogy(1 + dual, 1 + dual)
