"""Sweeps of dual coordinate descent over rows in memory.

Each row's dual is maximised in turn while w follows. The intercept is the multiplier of the
constraint that the duals sum to zero: within a sweep it acts as one more feature, and between
sweeps that feature's centre moves.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from riskbound._losses.logistic import Logistic
from riskbound._losses.loss import BoxLoss, PiecewiseLoss
from riskbound._losses.softmax import Softmax
from riskbound._matrices.shards import Shard
from riskbound._runtime.memory import aligned_zeros
from riskbound._runtime.types import Array
from riskbound._solvers.linear import softmax_sweep, sweep_loops
from riskbound._solvers.linear.sweep_loops import (
    DUAL,
    LOWER,
    NORM,
    SOFTNESS,
    TARGET,
    UPPER,
    VIOLATION,
)

#: The losses for which one row's duals can be maximised by themselves.
Sweepable: TypeAlias = PiecewiseLoss | Logistic | Softmax

# The square of the intercept's stand-in feature is this share of the typical row's, and this much
# more over a row's C, which hardly slows the rows. Under a firm penalty the intercept needs it.
_INTERCEPT_SHARE, _INTERCEPT_REACH = 0.03, 0.02
# Near copies of a row converge slowly and end up holding most of the slack. So after each sweep,
# the rows with this many times the mean slack get this many sweeps to themselves.
_HIGH_SLACK = 5.0
_EXTRA_SWEEPS = 4
# Those that keep this many times that mean go on, for so many rounds or the work of a sweep.
_STILL_HIGH, _MOST_ROUNDS = 1.5, 12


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
    mean_weight: float = 1.0
    imbalance: float | Array = 0.0  # the sum of the duals
    shuffler: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    @property
    def coupling(self) -> float:
        typical, firm = self.typical_norm, _INTERCEPT_REACH / (self.C * self.mean_weight)
        if not typical or isinstance(self.loss, BoxLoss):
            firm = min(firm, typical)  # The rows at a kink would be slowed after all.
        return _INTERCEPT_SHARE * typical + firm

    def recentre(self) -> None:
        """Move the intercept's centre, as is due before each sweep."""
        self.point[..., -1] += self.coupling * self.imbalance


class BaseSweeper(ABC):
    """Coordinate descent on one shard's duals, which include C and the row weights.

    `state.point` must already account for the starting duals, given per unit of weight.
    """

    def __init__(self, state: DescentState, shard: Shard) -> None:
        self.state, self.shard = state, shard
        self.order = np.flatnonzero(shard.weights > 0)
        self.sizes = np.where(shard.weights > 0, state.C * shard.weights, 1.0)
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
        slacks = self.slacks = self._slacks[: self.active].copy()
        slack = float(slacks.sum())
        mean, end = slack / max(1, self.active), self.passes + self.active / max(1, len(self.order))
        chosen = self.order[: self.active][slacks > _HIGH_SLACK * mean]
        for _ in range(_MOST_ROUNDS):
            for _ in range(_EXTRA_SWEEPS):
                self._visit(chosen, math.inf)
            chosen = chosen[self._slacks[: len(chosen)] > _STILL_HIGH * mean]
            if not len(chosen) or self.passes > end:
                break
        return slack

    def _visit(self, order: Array, threshold: float) -> tuple[int, float]:
        sweep_loops.shuffle(order, self.state.shuffler.random(len(order)))
        self.passes += max(len(order) / max(1, len(self.order)), 0.01)
        return self._maximise(order, threshold)

    @abstractmethod
    def _maximise(self, order: Array, threshold: float) -> tuple[int, float]:
        """One sweep. Returns how many rows stay active, and their largest violation."""

    @abstractmethod
    def shares(self) -> Array:
        """The duals per unit of weight."""

    def gain(self) -> float:
        """The rows' terms in the dual objective."""
        return float(self.sizes @ self.state.loss.conjugate(self.shares(), self.shard.targets))


class SoftmaxSweeper(BaseSweeper):
    """It replaces `state.point` by a view of an array that has a feature's classes side by side."""

    def __init__(self, state: DescentState, shard: Shard, shares: Array | None) -> None:
        super().__init__(state, shard)
        (classes, width), lanes = state.point.shape, softmax_sweep.LANES
        self._own = np.arange(len(self.sizes)), shard.targets
        self._rows = np.column_stack([shard.targets, self.sizes, shard.matrix.row_norms])
        self._chances = np.zeros((len(self.sizes), classes))
        if shares is not None:
            self._chances -= shares.T
        self._chances[self._own] += 1
        self._point = aligned_zeros(width, -(-classes // lanes) * lanes)
        self._point[:, :classes] = state.point.T
        self._work = aligned_zeros(4, self._point.shape[1])
        state.point, state.imbalance = (
            self._point[:, :classes].T,
            np.zeros(classes) + state.imbalance,
        )

    def _maximise(self, order: Array, threshold: float) -> tuple[int, float]:
        rows, state = (self._rows, self._chances, order, self._slacks), self.state
        sums = self._point, state.coupling, state.imbalance
        softmax_sweep.sweep(*self.shard.matrix.storage, *rows, *sums, self._work)
        return len(order), math.inf

    def shares(self) -> Array:
        shares = np.negative(self._chances.T, order="C")
        shares.T[self._own] = 0
        shares.T[self._own] = -shares.sum(axis=0)
        return shares


class Sweeper(BaseSweeper):
    """For a loss with one output."""

    def __init__(self, state: DescentState, shard: Shard, shares: Array | None) -> None:
        super().__init__(state, shard)
        assert not isinstance(state.loss, Softmax)
        self.loss, self._limits = state.loss, state.loss.limits(shard.targets)
        self.rows = rows = aligned_zeros(len(self.sizes), 8)
        rows[:, TARGET], rows[:, NORM] = shard.targets, shard.matrix.row_norms
        rows[:, LOWER], rows[:, UPPER] = self.sizes * self._limits
        if isinstance(self.loss, PiecewiseLoss):
            rows[:, SOFTNESS] = self.loss.softness / self.sizes
        if shares is not None:
            rows[:, DUAL] = shares * self.sizes

    def _maximise(self, order: Array, threshold: float) -> tuple[int, float]:
        state = self.state
        arrays = (*self.shard.matrix.storage, self.rows, order, self._slacks, state.point)
        if isinstance(self.loss, Logistic):
            state.imbalance += sweep_loops.logistic(*arrays, state.coupling)
            return len(order), math.inf
        active, violation, moved = sweep_loops.piecewise(
            *arrays, self.loss.epsilon, state.coupling, threshold
        )
        state.imbalance += moved
        return active, violation

    def shares(self) -> Array:
        return np.asarray(self.rows[:, DUAL] / self.sizes).clip(*self._limits)

    def loosest(self, count: int) -> Array:
        """The rows that were least firmly held at a limit when they were last met, in order."""
        rows = self.order
        if count < len(rows):
            rows = rows[np.argpartition(-self.rows[rows, VIOLATION], count)[:count]]
        return np.sort(rows)
