"""Dual coordinate descent for piecewise and logistic losses with an l2 penalty on wide data.

It stops when the relative duality gap reaches tol, or gives up when its pace shows that its budget
will not do, as happens on badly scaled columns and for large C.
"""

import math
from dataclasses import replace
from operator import attrgetter

from riskbound._losses.logistic import TINY, Logistic
from riskbound._matrices.shards import LocalShards
from riskbound._solvers.linear.augmented_lagrangian import first_multipliers
from riskbound._solvers.linear.gap import certify
from riskbound._solvers.linear.problem import Problem
from riskbound._solvers.linear.sweeps import Sweepable, Sweeper, Walk
from riskbound._solvers.solution import Reason, Solution, Stop

# Shrunk rows are looked at again when the others' slack has fallen by this factor.
REVIEW = 0.01
# The pace is first judged after this many passes, and again whenever they have doubled.
_FIRST_CHECK = 6


def solve(problem: Problem, start: Solution | None, stop: Stop, passes: float) -> Solution:
    """Minimise the problem, visiting at most about `passes` times as many rows as there are."""
    shards, rows, pace = problem.shards, _begin(problem, start), Pace(passes)
    assert isinstance(shards, LocalShards)
    point, sweeps, review, hopeless = rows.walk.point, 0, math.inf, False
    last = 0.0
    while True:
        reason = stop.exhausted(sweeps) or (Reason.STALLED if hopeless else None)
        complete = rows.complete
        if reason is None:
            rows.walk.recentre()
            slack, enough = rows.sweep(), stop.tol * abs(rows.gain() - problem.penalty.value(point))
            sweeps += 1
            hopeless = pace.is_hopeless(rows.passes, slack, enough)
            review = REVIEW * slack if complete else review
            if isinstance(problem.loss, Logistic):
                # The slack lags by up to a sweep, and without kinks it falls at a steady rate.
                slack, last = slack * slack / max(slack, last, TINY), slack
            if slack > max(enough, review):
                continue
        if reason is not None or slack <= enough:
            shards.set_multipliers(rows.shares())
            solution = certify(problem, point.copy(), attrgetter("multipliers"))
            reason = Reason.CONVERGED if solution.gap <= stop.tol else reason
            if reason is not None:
                return replace(solution, iterations=sweeps, reason=reason)
        rows.review()


def _begin(problem: Problem, start: Solution | None) -> Sweeper:
    assert isinstance(problem.shards, LocalShards)
    assert isinstance(problem.loss, Sweepable)
    whole, point = problem.shards.whole, problem.first_point(start)
    typical = float(whole.matrix.row_norms[whole.weights > 0].mean()) or 1.0
    walk = Walk(problem.loss, problem.C, point, typical * whole.matrix.constant)
    if (shares := first_multipliers(whole, problem.loss, problem.C, start)) is None:
        point[:] = 0
    else:
        duals = problem.C * whole.weights * shares
        point[:-1], walk.imbalance = whole.matrix.rmatvec(duals)[:-1], float(duals.sum())
    return Sweeper(walk, whole, shares)


class Pace:
    """Extrapolates the fall of the slack, to give up early on a budget that will not suffice."""

    def __init__(self, budget: float) -> None:
        self.budget, self.check = budget, _FIRST_CHECK / 2
        self.passes, self.slack = 0.0, math.inf

    def is_hopeless(self, passes: float, slack: float, enough: float) -> bool:
        if passes < self.check or not slack > enough > 0:
            return passes > self.budget
        rate = math.log(self.slack / slack) / (passes - self.passes)
        self.passes, self.slack, self.check = passes, slack, 2 * passes
        return rate * (self.budget - passes) < math.log(slack / enough)
