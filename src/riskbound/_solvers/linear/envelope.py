"""A piecewise linear loss with its kinks rounded off: the augmented Lagrangian's surrogate.

With residual r = target - score, a row's multiplier m and the sharpness s, its dual is

    clip(shrink(m + s r, s epsilon), box),

and its curvature is s where neither the shrinking nor the clipping holds that still.
"""

import numpy as np

from riskbound._losses.loss import BoxLoss
from riskbound._matrices.shards import Shard
from riskbound._runtime.compile import compiled
from riskbound._runtime.types import Array
from riskbound._solvers.linear.iterate import Direction, Iterate
from riskbound._solvers.linear.surrogate import RowTerms, Surrogate


class Envelope(Surrogate):
    """The envelope around the shards' present multipliers."""

    def __init__(self, loss: BoxLoss, sharpness: float) -> None:
        super().__init__()
        self.loss, self.sharpness = loss, sharpness

    def _settings(self, shard: Shard) -> tuple[object, ...]:
        if shard.multipliers is None:
            shard.multipliers = np.zeros(len(shard.targets))
        rows = (shard.targets, shard.weights, shard.multipliers)
        return (*rows, self.sharpness, self.loss.epsilon, *self.loss.box)

    def _terms(self, shard: Shard, at: Iterate) -> RowTerms:
        scores = at.scores(shard)
        dual, weighted, curvature = (np.empty(len(scores)) for _ in range(3))
        loss, slack, up, down, active = _expand(
            scores, dual, weighted, curvature, *self._settings(shard)
        )
        flows = np.array([up, down])
        return RowTerms(dual, weighted, curvature, None, loss, slack, flows, int(active))

    def along(self, shard: Shard, at: Iterate, direction: Direction, step: float) -> Array:
        scores, change = at.scores(shard), direction.scores(shard)
        return np.array(_along(scores, change, step, *self._settings(shard)))

    def corrected_duals(self, at: Iterate, direction: Direction, shard: Shard) -> Array:
        """The duals after a small Newton step, which is added to them and not to the scores.

        A step can be lost in the rounding of a score and yet matter, once it is multiplied by the
        sharpness and by a column as large as a timestamp.
        """
        terms = self.terms(shard, at)
        dual = terms.dual - self.sharpness * (terms.curvature > 0) * direction.scores(shard)
        return np.clip(dual, *self.loss.limits(shard.targets))


class PredictorEnvelope(Envelope):
    """A sharper envelope as it would be if every row stayed on its present piece.

    Its Newton step follows the path of minimisers. The sharper envelope's own first step would be
    poor, since at the old point few rows lie on its narrower curved pieces.
    """

    def __init__(self, present: Envelope, factor: float, recentred: bool) -> None:
        super().__init__(present.loss, present.sharpness)
        self.factor, self.recentred = factor, recentred

    def _terms(self, shard: Shard, at: Iterate) -> RowTerms:
        terms = super()._terms(shard, at)
        excess = shard.targets - at.scores(shard)
        if self.loss.epsilon:
            excess -= self.loss.epsilon * np.sign(terms.dual)
        excess *= terms.curvature
        excess *= self.factor if self.recentred else self.factor - 1
        excess += terms.weighted_dual
        return terms._replace(weighted_dual=excess, curvature=self.factor * terms.curvature)


@compiled(inline=True)
def clip(value: float, lower: float, upper: float) -> float:
    """Written with comparisons, which vectorise."""
    value = lower if value < lower else value
    return upper if value > upper else value


@compiled(reorder=True)
def _expand(
    scores: Array,
    duals: Array,
    weighted: Array,
    curvature: Array,
    targets: Array,
    weights: Array,
    multipliers: Array,
    sharpness: float,
    epsilon: float,
    positive_lower: float,
    positive_upper: float,
    other_lower: float,
    other_upper: float,
) -> tuple[float, float, float, float, float]:
    loss = slack = up = down = active = 0.0
    tube = sharpness * epsilon
    for row in range(len(scores)):
        target, weight = targets[row], weights[row]
        lower = positive_lower if target > 0 else other_lower
        upper = positive_upper if target > 0 else other_upper
        residual = target - scores[row]
        trial = multipliers[row] + sharpness * residual
        free = trial - clip(trial, -tube, tube)
        dual = clip(free, lower, upper)
        inside = (free > lower) & (free < upper) & (abs(trial) >= tube) & (weight > 0)
        excess = residual - clip(residual, -epsilon, epsilon)
        value = excess * (upper if excess > 0 else lower)
        duals[row], weighted[row] = dual, weight * dual
        curvature[row] = sharpness * weight if inside else 0.0
        loss += weight * value
        slack += weight * (value - dual * residual + epsilon * abs(dual))
        up += weight * (dual if dual > 0 else 0.0)
        down -= weight * (dual if dual < 0 else 0.0)
        active += np.float64(inside)
    return loss, slack, up, down, active


@compiled(reorder=True)
def _along(
    scores: Array,
    change: Array,
    step: float,
    targets: Array,
    weights: Array,
    multipliers: Array,
    sharpness: float,
    epsilon: float,
    positive_lower: float,
    positive_upper: float,
    other_lower: float,
    other_upper: float,
) -> tuple[float, float]:
    slope = curvature = 0.0
    tube = sharpness * epsilon
    for row in range(len(scores)):
        target, moved = targets[row], change[row]
        weighted = weights[row] * moved
        lower = positive_lower if target > 0 else other_lower
        upper = positive_upper if target > 0 else other_upper
        trial = multipliers[row] + sharpness * (target - scores[row] - step * moved)
        free = trial - clip(trial, -tube, tube)
        inside = (free > lower) & (free < upper) & (abs(trial) >= tube)
        slope -= weighted * clip(free, lower, upper)
        curvature += weighted * (moved if inside else 0.0)
    return slope, sharpness * curvature
