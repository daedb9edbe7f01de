"""Newton's method for a smooth loss with an l2 penalty, or with none.

With a penalty it stops when the relative duality gap reaches tol. Without one no gap exists: it
stops when the decrease that Newton's step predicts is below tol^2 of the loss at zero and the step
moves no score. If scores keep moving although nothing is left to gain, there is no minimum.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from riskbound._losses.loss import PiecewiseLoss, SmoothLoss
from riskbound._matrices.shards import LocalShards, Shard
from riskbound._solvers.linear import line_search
from riskbound._solvers.linear.gap import ConvergenceMonitor, objective, solution_with_gap
from riskbound._solvers.linear.iterate import Direction, Iterate
from riskbound._solvers.linear.newton_system import NewtonSystem
from riskbound._solvers.linear.problem import NO_PENALTY, Problem
from riskbound._solvers.linear.surrogate import SmoothSurrogate
from riskbound._solvers.solution import Reason, Solution, Stop

_PATIENCE = 6
# With a piecewise quadratic loss and a large C, a line search stops at the first rows to enter, and
# admits a few a step. The whole step admits them all. Where there are columns enough to fit every
# row, that settles quickly, so a few such steps are taken although they go uphill.
_SHORT = 0.3
_FULL_STEPS = 12
# After a step this close to 1, the next is likely to be whole.
_WHOLE = 0.1
# The loosest and the tightest that conjugate gradients are asked to solve.
_LOOSE = 0.2
_TIGHT = 1e-2
# Along a direction of separation each Newton step adds about 1 to some score.
_MOVING = 0.1
_NOTHING_LEFT = 1e-13


def solve(problem: Problem, start: Solution | None, stop: Stop) -> Solution:
    """Minimise the problem."""
    assert isinstance(problem.loss, SmoothLoss)
    surrogate, system = SmoothSurrogate(problem.loss), NewtonSystem(problem)
    monitor = ConvergenceMonitor(problem, stop, _PATIENCE)
    point = problem.first_point(start)
    at = Iterate(point - point.mean(axis=0) if point.ndim > 1 else point)
    unpenalised = problem.penalty == NO_PENALTY
    scale = objective(problem, np.zeros_like(point)) if unpenalised else math.nan
    wide = problem.shards.layout.rows <= problem.shards.layout.width
    full_steps = _FULL_STEPS if wide and isinstance(problem.loss, PiecewiseLoss) else 0
    # Where passes are costly and the start is good, whole steps are tried without a line search.
    try_full_step = start is not None and not isinstance(problem.shards, LocalShards)
    sums = system.expand(surrogate, at)
    while True:
        if (solution := monitor.check(surrogate, at, sums)) is not None:
            return solution
        direction, slope = system.direction(surrogate, at, sums, _TIGHT if unpenalised else _LOOSE)
        if unpenalised and (reason := _unpenalised_stop(problem, direction, -slope / scale, stop)):
            duals = partial(surrogate.duals, at)
            solution = solution_with_gap(problem, at.values + direction.values, duals, sums.flows)
            return replace(solution, iterations=monitor.iterations + 1, reason=reason)
        if try_full_step:
            ahead = at.moved(direction, 1.0)
            there = system.expand(surrogate, ahead)
            lower = problem.penalty.value(ahead.values) + problem.C * there.loss < monitor.objective
            if lower and line_search.is_flat(
                problem, ahead, there.negative_gradient, direction, slope
            ):
                at, sums = ahead, there
                continue
        step = line_search.step_length(problem, surrogate, at, direction, slope)
        if 0 < step < _SHORT and full_steps:
            step, full_steps = 1.0, full_steps - 1
            monitor.reset_progress()
        try_full_step = abs(step - 1) < _WHOLE and not isinstance(problem.shards, LocalShards)
        at = at.moved(direction, step)
        sums = system.expand(surrogate, at)


def count_moving(shard: Shard, direction: Direction) -> int:
    """How many scores of rows with weight the step would change appreciably."""
    return int(np.count_nonzero((np.abs(direction.scores(shard)) > _MOVING) & (shard.weights > 0)))


def _unpenalised_stop(
    problem: Problem, direction: Direction, gain: float, stop: Stop
) -> Reason | None:
    """Whether an unpenalised fit is over, given the relative gain that its next step predicts."""
    if gain > max(stop.tol**2, _NOTHING_LEFT):
        return None
    if not problem.shards.total(count_moving, direction):
        return Reason.CONVERGED
    return Reason.UNBOUNDED if gain <= _NOTHING_LEFT else None
