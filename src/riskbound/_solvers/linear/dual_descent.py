"""Dual coordinate descent for piecewise, logistic and softmax losses, with an l2 penalty.

It stops when the relative duality gap reaches tol, or gives up when its rate shows that its budget
will not do, as happens on badly scaled columns and for large C.
"""

import math
from dataclasses import replace
from operator import attrgetter

import numpy as np

from riskbound._losses.logistic import TINY
from riskbound._losses.loss import PiecewiseLoss, SmoothLoss
from riskbound._matrices.shards import LocalShards
from riskbound._solvers.linear.augmented_lagrangian import first_multipliers
from riskbound._solvers.linear.gap import solution_with_gap
from riskbound._solvers.linear.momentum import Momentum, is_worthwhile
from riskbound._solvers.linear.problem import Problem
from riskbound._solvers.linear.slow_rows import SlowRows
from riskbound._solvers.linear.sweeps import (
    BaseSweeper,
    DescentState,
    SoftmaxSweeper,
    Sweepable,
    Sweeper,
    typical_norm,
)
from riskbound._solvers.solution import Reason, Solution, Stop

# Shrunk rows are looked at again when the others' slack has fallen by this factor.
UNSHRINK_AT = 0.01
# The objective, which only scales tol, is computed anew when the passes have grown by this factor.
_REMEASURE = 1.4
# The rate is first measured after this many passes, and again whenever they have doubled. Momentum
# takes a while to gather, so with it that waits for this share of the budget.
_FIRST_CHECK, _PATIENCE = 6, 0.1
# A small max_iter cuts the budget as far as this, which leaves iterations for the next method.
_LEAST_BUDGET = 60
# scikit-learn's max_iter of 100 is ample for Newton's method on a logistic loss, and must stay so.
_LOGISTIC_SHARE = 0.6


def solve(problem: Problem, start: Solution | None, stop: Stop, passes: float) -> Solution:
    """Minimise the problem, visiting at most about `passes` times as many rows as there are."""
    shards, rows = problem.shards, _begin(problem, start)
    if stop.max_iter is not None:
        share = 1.0 if isinstance(problem.loss, PiecewiseLoss) else _LOGISTIC_SHARE
        passes = min(passes, max(share * stop.max_iter, _LEAST_BUDGET))
    rate_so_far = ConvergenceRate(passes, max(_FIRST_CHECK, _PATIENCE * passes))
    assert isinstance(shards, LocalShards)
    point, sweeps, unshrink, hopeless = rows.state.point, 0, math.inf, False
    last_complete = measured = enough = 0.0
    last, momentum = math.inf, None
    slow = None
    if isinstance(rows, Sweeper) and isinstance(rows.loss, PiecewiseLoss):
        slow = SlowRows(rows, rows.loss.epsilon)
    while True:
        reason = stop.exhausted(sweeps) or (Reason.STALLED if hopeless else None)
        complete = rows.complete
        if reason is None:
            if momentum is not None:
                momentum.step()
            rows.state.recentre()
            slack = rows.sweep()
            if slow is not None:
                slow.step()
            if rows.passes > _REMEASURE * measured:
                enough = stop.tol * abs(rows.gain() - problem.penalty.value(point))
                measured = rows.passes
            sweeps += 1
            if (
                momentum is None
                and isinstance(rows, Sweeper)
                and is_worthwhile(last, slack, enough)
            ):
                momentum = Momentum(rows)
            last = slack
            hopeless = rate_so_far.is_hopeless(rows.passes, slack, enough)
            unshrink = UNSHRINK_AT * slack if complete else unshrink
            if complete and isinstance(problem.loss, SmoothLoss):
                # The slack lags by up to a sweep, and without kinks it falls at a steady rate.
                slack, last_complete = slack * slack / max(slack, last_complete, TINY), slack
            if slack > max(enough, unshrink):
                continue
        if reason is not None or slack <= enough:
            shards.set_multipliers(rows.shares())
            solution = solution_with_gap(problem, point.copy(), attrgetter("multipliers"))
            reason = Reason.CONVERGED if solution.gap <= stop.tol else reason
            if reason is not None:
                return replace(solution, iterations=sweeps, reason=reason)
        rows.unshrink()


def _begin(problem: Problem, start: Solution | None) -> BaseSweeper:
    assert isinstance(problem.shards, LocalShards)
    assert isinstance(problem.loss, Sweepable)
    whole, point = problem.shards.whole, problem.first_point(start)
    typical = typical_norm(whole.matrix.row_norms[whole.weights > 0])
    weight = float(whole.weights.sum() / np.count_nonzero(whole.weights))
    state = DescentState(problem.loss, problem.C, point, typical * whole.matrix.constant, weight)
    if (shares := first_multipliers(whole, problem.loss, problem.C, start)) is None:
        point[:] = 0
    else:
        duals = problem.C * whole.weights * shares
        point[..., :-1], state.imbalance = whole.matrix.rmatvec(duals)[..., :-1], duals.sum(axis=-1)
    return (SoftmaxSweeper if problem.loss.outputs else Sweeper)(state, whole, shares)


class ConvergenceRate:
    """Extrapolates the fall of the gap, to give up early if the budget of passes is too small."""

    def __init__(self, budget: float, first_check: float = _FIRST_CHECK) -> None:
        self.budget, self.check = budget, first_check / 2
        self.passes, self.slack = 0.0, math.inf

    def is_hopeless(self, passes: float, slack: float, enough: float) -> bool:
        if passes < self.check or not slack > enough > 0:
            return passes > self.budget
        rate = math.log(self.slack / slack) / (passes - self.passes)
        self.passes, self.slack, self.check = passes, slack, 2 * passes
        return rate * (self.budget - passes) < math.log(slack / enough)
