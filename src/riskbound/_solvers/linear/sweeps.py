"""Sweeps of dual coordinate descent over rows in memory.

Each row's dual is maximised in turn while w follows. The intercept is the multiplier of the
constraint that the duals sum to zero: within a sweep it acts as one more feature, and between
sweeps that feature's centre moves.
"""

import math
from dataclasses import dataclass, field

import numpy as np

from riskbound._losses.loss import PiecewiseLoss
from riskbound._matrices.prefetch import prefetch, prefetch_row
from riskbound._matrices.rows import add_row, row_dot
from riskbound._matrices.shards import Shard
from riskbound._runtime.compile import compiled
from riskbound._runtime.types import Array
from riskbound._solvers.linear.envelope import clip

# The square of the intercept's stand-in feature, as a share of the typical row's.
_INTERCEPT_SHARE = 0.03
# Near copies of a row converge slowly and end up holding most of the slack. So after each sweep,
# the rows with this many times the mean slack get this many sweeps to themselves.
_STUBBORN = 5.0
_EXTRA_SWEEPS = 4

# A row's numbers lie side by side, so that a visit costs one cache line.
_TARGET, _NORM, _LOWER, _UPPER, _GIVE, _DUAL, _SLACK, _PRESSURE = range(8)


@dataclass
class Walk:
    """What the sweeps over all of a problem's rows have in common. They change it in place."""

    loss: PiecewiseLoss
    C: float
    point: Array
    typical_norm: float  # 0 without an intercept
    imbalance: float = 0.0  # the sum of the duals
    shuffler: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    @property
    def coupling(self) -> float:
        return _INTERCEPT_SHARE * self.typical_norm

    def recentre(self) -> None:
        """Move the intercept's centre, as is due before each sweep."""
        self.point[-1] += self.coupling * self.imbalance


class Sweeper:
    """Some rows' duals, which include C and the weights. The walk must reflect them already."""

    def __init__(self, walk: Walk, shard: Shard, shares: Array | None) -> None:
        self.walk, self.shard = walk, shard
        self.order = np.flatnonzero(shard.weights > 0)
        self.sizes = np.where(shard.weights > 0, walk.C * shard.weights, 1.0)
        self.rows = rows = np.zeros((len(self.sizes), 8))
        rows[:, _TARGET], rows[:, _NORM] = shard.targets, shard.matrix.row_norms
        rows[:, _LOWER], rows[:, _UPPER] = self.sizes * walk.loss.limits(shard.targets)
        rows[:, _GIVE] = walk.loss.softness / self.sizes
        if shares is not None:
            rows[:, _DUAL] = shares * self.sizes
        self._sum = float(rows[:, _DUAL].sum())
        self.active, self.violation, self.passes = len(self.order), math.inf, 0.0

    @property
    def complete(self) -> bool:
        """Whether the next sweep will visit every row."""
        return self.active == len(self.order)

    def review(self) -> None:
        """Make every row active again."""
        self.active = len(self.order)

    def sweep(self) -> float:
        """Visit the active rows; return their part of the gap, as it was when each was met."""
        self.active, self.violation = self._visit(self.order[: self.active], self.violation)
        active = self.order[: self.active]
        slacks = self.rows[active, _SLACK]
        slack = float(slacks.sum())
        stubborn = active[slacks > _STUBBORN * slack / max(1, len(active))]
        for _ in range(_EXTRA_SWEEPS):
            self._visit(stubborn, math.inf)
        self._sum, before = float(self.rows[:, _DUAL].sum()), self._sum
        self.walk.imbalance += self._sum - before
        return slack

    def _visit(self, order: Array, threshold: float) -> tuple[int, float]:
        walk = self.walk
        walk.shuffler.shuffle(order)
        self.passes += max(len(order) / max(1, len(self.order)), 0.01)
        settings = (walk.loss.epsilon, walk.coupling, threshold)
        active, violation = _sweep(
            *self.shard.matrix.storage, self.rows, order, walk.point, *settings
        )
        return active, violation

    def gain(self) -> float:
        """The rows' terms in the dual objective."""
        shares = self.rows[:, _DUAL] / self.sizes
        return float(self.sizes @ self.walk.loss.conjugate(shares, self.shard.targets))

    def shares(self) -> Array:
        """The duals per unit of weight."""
        shares = self.rows[:, _DUAL] / self.sizes
        return shares.clip(*self.walk.loss.limits(self.shard.targets))

    def loosest(self, count: int) -> Array:
        """The rows that were least firmly held at a limit when they were last met, in order."""
        rows = self.order
        if count < len(rows):
            rows = rows[np.argpartition(-self.rows[rows, _PRESSURE], count)[:count]]
        return np.sort(rows)


@compiled(reorder=True)
def _sweep(
    values: Array,
    columns: Array | None,
    starts: Array,
    rows: Array,
    order: Array,
    point: Array,
    epsilon: float,
    coupling: float,
    threshold: float,
) -> tuple[int, float]:
    """One sweep. Rows that are held in place by more than `threshold` move to the end of `order`.

    Returns how many remain, and the largest violation of a row's optimality condition.
    """
    active, violation, last = 0, 0.0, len(order) - 1
    for place in range(len(order)):
        row, soon, later = order[place], order[min(place + 1, last)], order[min(place + 2, last)]
        prefetch_row(values, columns, starts, len(point) - 1, soon, later)
        prefetch(rows, 8 * soon)
        dual, low, high = rows[row, _DUAL], rows[row, _LOWER], rows[row, _UPPER]
        give = rows[row, _GIVE]
        residual = rows[row, _TARGET] - row_dot(values, columns, starts, row, point) - point[-1]
        slope = residual - give * dual
        rise = slope - (epsilon if dual >= 0 else -epsilon) if dual < high else -np.inf
        fall = (-epsilon if dual <= 0 else epsilon) - slope if dual > low else -np.inf
        rows[row, _PRESSURE] = max(rise, fall)
        if rise < -threshold and fall < -threshold:
            continue
        order[place], order[active] = order[active], row
        active += 1
        rows[row, _SLACK] = 0.0
        if rise <= 0 and fall <= 0:
            continue
        violation = max(violation, max(rise, fall))
        excess = residual - clip(residual, -epsilon, epsilon)
        best = clip(excess / (give + 1e-300), low, high)
        loss = best * (excess - give * best / 2)
        rows[row, _SLACK] = loss - dual * (residual - give * dual / 2) + epsilon * abs(dual)
        curvature = rows[row, _NORM] + coupling + give + 1e-300
        trial = dual * curvature + slope
        new = clip((trial - clip(trial, -epsilon, epsilon)) / curvature, low, high)
        rows[row, _DUAL] = new
        add_row(values, columns, starts, row, new - dual, point)
        point[-1] += coupling * (new - dual)
    return active, violation
