"""Sweeps of dual coordinate descent over rows in memory.

Each row's dual is maximised in turn while w follows. The intercept is the multiplier of the
constraint that the duals sum to zero: within a sweep it acts as one more feature, and between
sweeps that feature's centre moves.
"""

import math
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from riskbound._losses.logistic import Logistic
from riskbound._losses.loss import PiecewiseLoss
from riskbound._matrices.shards import Shard
from riskbound._runtime.types import Array
from riskbound._solvers.linear import sweep_loops
from riskbound._solvers.linear.sweep_loops import (
    DUAL,
    LOWER,
    NORM,
    SOFTNESS,
    TARGET,
    UPPER,
    VIOLATION,
)

#: The losses for which one row's dual can be maximised by itself.
Sweepable: TypeAlias = PiecewiseLoss | Logistic

# The square of the intercept's stand-in feature, as a share of the typical row's.
_INTERCEPT_SHARE = 0.03
# Near copies of a row converge slowly and end up holding most of the slack. So after each sweep,
# the rows with this many times the mean slack get this many sweeps to themselves.
_HIGH_SLACK = 5.0
_EXTRA_SWEEPS = 4


def typical_norm(norms: Array) -> float:
    """The median of the rows' squared lengths. A few long documents would dominate a mean."""
    return float(np.median(norms[norms > 0])) if norms.any() else 1.0


@dataclass
class DescentState:
    """The primal point and the sum of the duals, which every sweep updates in place."""

    loss: Sweepable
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
    """Coordinate descent on one shard's duals, which include C and the row weights.

    `state.point` must already account for the starting duals, `shares`, given per unit of weight.
    """

    def __init__(self, state: DescentState, shard: Shard, shares: Array | None) -> None:
        self.state, self.shard = state, shard
        self.order = np.flatnonzero(shard.weights > 0)
        self.sizes = np.where(shard.weights > 0, state.C * shard.weights, 1.0)
        self.rows = rows = np.zeros((len(self.sizes), 8))
        rows[:, TARGET], rows[:, NORM] = shard.targets, shard.matrix.row_norms
        rows[:, LOWER], rows[:, UPPER] = self.sizes * state.loss.limits(shard.targets)
        if isinstance(state.loss, PiecewiseLoss):
            rows[:, SOFTNESS] = state.loss.softness / self.sizes
        if shares is not None:
            rows[:, DUAL] = shares * self.sizes
        self.active, self.violation, self.passes = len(self.order), math.inf, 0.0
        self._slacks = np.empty(len(self.order))
        #: Each active row's part of the gap in the last sweep, place for place with `order`.
        self.slacks = self._slacks[:0]

    @property
    def complete(self) -> bool:
        """Whether the next sweep will visit every row."""
        return self.active == len(self.order)

    def unshrink(self) -> None:
        """Make every row active again."""
        self.active = len(self.order)

    def sweep(self) -> float:
        """Visit the active rows; return their part of the gap, as it was when each was met."""
        self.active, self.violation = self._visit(self.order[: self.active], self.violation)
        active = self.order[: self.active]
        slacks = self.slacks = self._slacks[: self.active].copy()
        slack = float(slacks.sum())
        high_slack = active[slacks > _HIGH_SLACK * slack / max(1, len(active))]
        for _ in range(_EXTRA_SWEEPS):
            self._visit(high_slack, math.inf)
        return slack

    def _visit(self, order: Array, threshold: float) -> tuple[int, float]:
        state = self.state
        sweep_loops.shuffle(order, state.shuffler.random(len(order)))
        self.passes += max(len(order) / max(1, len(self.order)), 0.01)
        arrays = (*self.shard.matrix.storage, self.rows, order, self._slacks, state.point)
        if isinstance(state.loss, Logistic):
            state.imbalance += sweep_loops.logistic(*arrays, state.coupling)
            return len(order), math.inf
        active, violation, moved = sweep_loops.piecewise(
            *arrays, state.loss.epsilon, state.coupling, threshold
        )
        state.imbalance += moved
        return active, violation

    def gain(self) -> float:
        """The rows' terms in the dual objective."""
        shares = self.rows[:, DUAL] / self.sizes
        return float(self.sizes @ self.state.loss.conjugate(shares, self.shard.targets))

    def shares(self) -> Array:
        """The duals per unit of weight."""
        shares = self.rows[:, DUAL] / self.sizes
        return shares.clip(*self.state.loss.limits(self.shard.targets))

    def loosest(self, count: int) -> Array:
        """The rows that were least firmly held at a limit when they were last met, in order."""
        rows = self.order
        if count < len(rows):
            rows = rows[np.argpartition(-self.rows[rows, VIOLATION], count)[:count]]
        return np.sort(rows)
