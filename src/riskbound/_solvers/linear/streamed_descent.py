"""Dual coordinate descent over rows on disk.

Each pass sweeps the shards in turn, and keeps in memory the rows whose duals are loosest. Those
hold nearly all the work that remains, so they are then swept many times at no cost in passes.
It stops, or gives up, as descent in memory does.
"""

import math
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from riskbound._losses.loss import PiecewiseLoss
from riskbound._matrices.design import as_matrix
from riskbound._matrices.partitions import Partition, StreamedShards, join
from riskbound._matrices.shards import Shard
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.types import Array
from riskbound._solvers.linear.dual_descent import UNSHRINK_AT, ConvergenceRate
from riskbound._solvers.linear.gap import solution_with_gap
from riskbound._solvers.linear.problem import Problem
from riskbound._solvers.linear.sweeps import DescentState, Sweeper
from riskbound._solvers.solution import Reason, Solution, Stop

# The rows in memory hold about this many values, where a row counts as some more.
_KEPT_VALUES = 2**22
_VALUES_A_ROW = 10
# They may be swept for as long as this many sweeps over all the rows would take.
_EFFORT = 3.0
# Descent is slow on shards that differ, as when they explain this share of the targets' variance.
_SORTED = 0.05
_ROWS, _NORMS, _TARGETS, _SQUARES, _WEIGHTS = range(5)


class _CachedRows(NamedTuple):
    """Some rows of one shard, with their duals per unit of weight."""

    rows: Array
    part: Partition
    shares: Array


def solve(problem: Problem, stop: Stop, passes: float) -> Solution:
    """Minimise the problem from zero, in at most about `passes` passes."""
    assert isinstance(problem.shards, StreamedShards)
    sums = np.array(problem.shards.each(_sum_up))
    # The shards that were given own the copy, so they must outlive it.
    given = problem.shards
    problem = replace(problem, shards=given.mixed() if _is_sorted(sums) else given)
    descent, rate_so_far = (
        _StreamedDescent(problem, sums.sum(axis=0) / sums[:, _ROWS].sum()),
        ConvergenceRate(passes),
    )
    sweeps = 0
    while True:
        slack, gain = descent.sweep_shards()
        enough = stop.tol * abs(gain - problem.penalty.value(descent.state.point))
        sweeps += 1
        hopeless = rate_so_far.is_hopeless(sweeps, slack, enough)
        reason = stop.exhausted(sweeps) or (Reason.STALLED if hopeless else None)
        if reason is not None or slack <= enough:
            solution = solution_with_gap(
                problem, descent.state.point.copy(), attrgetter("multipliers")
            )
            reason = Reason.CONVERGED if solution.gap <= stop.tol else reason
            if reason is not None:
                return replace(solution, iterations=sweeps, reason=reason)
        descent.sweep_kept(max(UNSHRINK_AT * slack, min(slack, enough) / 4))


class _StreamedDescent:
    """Coordinate descent over shards on disk, with the least settled rows cached in memory."""

    def __init__(self, problem: Problem, means: Array) -> None:
        assert isinstance(problem.shards, StreamedShards)
        assert isinstance(problem.loss, PiecewiseLoss)
        self._shards, layout = problem.shards, problem.shards.layout
        typical = (float(means[_NORMS]) or 1.0) * layout.intercept
        self.state = DescentState(
            problem.loss, problem.C, problem.first_point(None), typical, float(means[_WEIGHTS])
        )
        self._share = min(1.0, _KEPT_VALUES / (layout.stored + _VALUES_A_ROW * layout.rows))
        self._kept: dict[int, _CachedRows] = {}

    def sweep_shards(self) -> tuple[float, float]:
        """The slack, and the rows' terms in the dual objective. The shards' duals are current."""
        self.state.recentre()
        slack = gain = 0.0
        for index in self.state.shuffler.permutation(len(self._shards)).tolist():
            out_of_time()
            with self._shards.opened(index) as shard:
                if shard is None:
                    continue
                if (kept := self._kept.get(index)) is not None:
                    assert shard.multipliers is not None
                    shard.multipliers[kept.rows] = kept.shares
                sweeper = Sweeper(self.state, shard, None if kept is None else shard.multipliers)
                slack += sweeper.sweep()
                gain += sweeper.gain()
                shard.multipliers = shares = sweeper.shares()
                rows = sweeper.loosest(math.ceil(self._share * len(shares)))
                own = shard.take(rows)
                part = Partition(own.matrix.features(), own.targets, own.weights)
                self._kept[index] = _CachedRows(rows, part, shares[rows])
        return slack, gain

    def sweep_kept(self, goal: float) -> None:
        """Until their slack is at most `goal`, or they have had their share of the time."""
        kept = list(self._kept.values())
        whole = join([each.part for each in kept])
        shard = Shard(as_matrix(whole.X, self._shards.layout.intercept), whole.y, whole.weights)
        sweeper = Sweeper(self.state, shard, np.concatenate([each.shares for each in kept]))
        # The intercept's centre stays: it would run away if these rows could not balance the rest.
        while sweeper.passes * self._share < _EFFORT and not out_of_time():
            if sweeper.sweep() <= goal:
                break
        ends = np.cumsum([len(each.rows) for each in kept])
        for each, shares in zip(kept, np.split(sweeper.shares(), ends[:-1]), strict=True):
            each.shares[:] = shares


def _sum_up(shard: Shard) -> Array:
    """Over the rows with weight: the sums that are named by `_ROWS` and the rest."""
    norms, targets = shard.matrix.row_norms[shard.weights > 0], shard.targets[shard.weights > 0]
    return np.array(
        [len(norms), norms.sum(), targets.sum(), targets @ targets, shard.weights.sum()]
    )


def _is_sorted(sums: Array) -> bool:
    sums = sums[sums[:, _ROWS] > 0]
    of_mean = sums[:, _TARGETS].sum() ** 2 / sums[:, _ROWS].sum()
    between = (sums[:, _TARGETS] ** 2 / sums[:, _ROWS]).sum() - of_mean
    return bool(between > _SORTED * (sums[:, _SQUARES].sum() - of_mean))
