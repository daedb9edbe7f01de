"""The targets in the units that trees are fitted in, and the constant that they start from."""

import math
from typing import NamedTuple

import numpy as np

from riskbound._losses.deviance import Gamma, Poisson
from riskbound._losses.logistic import Logistic
from riskbound._losses.loss import Loss
from riskbound._losses.quantile import Quantile
from riskbound._losses.softmax import Softmax
from riskbound._losses.squared import Squared
from riskbound._runtime.types import Array

# The share that a class without weight is given, which keeps its score finite.
_LEAST_SHARE = 1e-15


class TargetTransform(NamedTuple):
    """Trees fit `(y - shift) / scale`, so that float32 leaves hold any finite quantity.

    Classes are numbered from 0, and two of them become -1 and +1.
    """

    loss: Loss
    shift: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(cls, loss: Loss, y: Array, weights: Array) -> "TargetTransform":
        if not isinstance(loss, Squared | Quantile):
            return cls(loss)
        y = y[weights > 0]
        # A value of the target, unlike its mean, leaves a constant target exactly zero.
        shift = float(np.quantile(y, 0.5, method="lower"))
        exponent = math.frexp(np.abs(y / 2 - shift / 2).max())[1]
        return cls(loss, shift, math.ldexp(1, max(-1000, min(exponent, 1023))))

    def targets(self, y: Array) -> Array:
        if isinstance(self.loss, Softmax):
            return y
        if isinstance(self.loss, Logistic):
            return 2.0 * y - 1
        return y / self.scale - self.shift / self.scale

    def best_constant(self, targets: Array, weights: Array) -> Array:
        """The scores, (outputs,), with the least loss on the transformed targets."""
        loss = self.loss
        if isinstance(loss, Softmax | Logistic):
            codes = targets if loss.outputs else targets > 0
            shares = np.bincount(codes, weights, math.prod(loss.outputs or (2,))) / weights.sum()
            logs = np.log(np.maximum(shares, _LEAST_SHARE))
            return logs - logs.mean() if loss.outputs else np.diff(logs)
        if isinstance(loss, Quantile):
            kept = weights > 0
            return np.array([weighted_quantile(targets[kept], weights[kept], loss.quantile)])
        mean = np.average(targets, weights=weights, keepdims=True)
        return np.log(np.maximum(mean, 1e-300)) if isinstance(loss, Poisson | Gamma) else mean


def usual_loss(n_classes: int) -> Loss:
    """The squared error for a quantity, which has 0 classes, and otherwise the log loss."""
    return Squared() if n_classes == 0 else Logistic() if n_classes == 2 else Softmax(n_classes)


def weighted_quantile(values: Array, weights: Array, quantile: float) -> float:
    """Interpolated if the weights are equal, as in scikit-learn; 0 if there are no values."""
    if len(values) == 0:
        return 0.0
    if weights.min() == weights.max():
        return float(np.quantile(values, quantile))
    return float(np.quantile(values, quantile, weights=weights, method="inverted_cdf"))
