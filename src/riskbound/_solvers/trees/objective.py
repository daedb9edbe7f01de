"""What a fit that needs no tuning minimises, and the score by which it stops."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from riskbound._losses.loss import Derivatives, Loss, SmoothLoss
from riskbound._losses.quantile import Absolute
from riskbound._runtime.types import Array
from riskbound._solvers.trees.shard import Criterion
from riskbound._solvers.trees.targets import TargetTransform, usual_loss

# The absolute error is rounded within this share of the targets' mean absolute deviation.
_CORNER = 0.05


class Objective(NamedTuple):
    """Trees are fitted to `loss` and judged by `criterion`, both on the transformed `targets`."""

    transform: TargetTransform
    targets: Array
    loss: Loss
    criterion: Criterion

    @classmethod
    def of(cls, y: Array, weights: Array, n_classes: int, absolute: bool) -> "Objective":
        # The target of a row without weight may be anything, and must not overflow.
        y = np.where(weights > 0, y, y[weights.argmax()])
        loss = Absolute() if absolute and not n_classes else usual_loss(n_classes)
        transform = TargetTransform.of(loss, y, weights)
        targets = transform.targets(y)
        if isinstance(loss, Absolute):
            spread = float(np.average(np.abs(targets), weights=weights)) or 1.0
            return cls(transform, targets, RoundedAbsolute(spread), loss.value)
        return cls(transform, targets, loss, brier_score if n_classes else loss.value)


class RoundedAbsolute(SmoothLoss):
    """s sqrt(r^2 + d^2) - s d, for the residual r, a typical residual s, and a small d.

    The curvature given is that of the parabola which lies above the loss. So a leaf's value is a
    step of reweighted least squares, and needs only sums, where a median would need the rows.
    """

    def __init__(self, spread: float) -> None:
        self.spread, self.corner = spread, _CORNER * spread

    def value(self, scores: Array, targets: Array) -> Array:
        return np.asarray(self.spread * (np.hypot(targets - scores, self.corner) - self.corner))

    def derivatives(self, scores: Array, targets: Array) -> Derivatives:
        residuals = targets - scores
        curvature = self.spread / np.sqrt(residuals**2 + self.corner**2)
        return Derivatives(curvature * residuals, curvature)

    def conjugate(self, dual: Array, targets: Array) -> Array:
        return np.asarray(
            dual * targets + self.corner * (np.sqrt(self.spread**2 - dual**2) - self.spread)
        )


def brier_score(scores: Array, targets: Array) -> Array:
    """Each row's, from scores and targets as the logistic or the softmax loss takes them."""
    if scores.ndim == 1:
        return np.asarray(2 * expit(-targets * scores) ** 2)
    errors = softmax(scores, axis=0)
    errors[targets, np.arange(len(targets))] -= 1
    return np.asarray(np.sum(errors**2, axis=0))
