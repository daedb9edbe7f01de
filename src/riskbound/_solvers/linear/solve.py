"""The choice of solver, from the loss, the penalty and the shape."""

from dataclasses import replace

from riskbound._losses.loss import BoxLoss, PiecewiseLoss
from riskbound._matrices.shards import LocalShards
from riskbound._solvers.linear import (
    augmented_lagrangian,
    costs,
    dual_descent,
    newton,
    proximal_newton,
)
from riskbound._solvers.linear.problem import RIDGE, Problem
from riskbound._solvers.solution import Reason, Solution, Stop

# Coordinate descent is tried only where Newton's method would cost more than this many passes.
_FEWEST_PASSES = 300
# Newton's typical number of steps, and the most passes for descent: with kinks, and without.
_KINKED = (30, 1000)
_SMOOTH = (6, 60)


def solve(problem: Problem, start: Solution | None, stop: Stop) -> Solution:
    """Minimise the problem, from `start` if there is one."""
    if problem.penalty.l1:
        return proximal_newton.solve(problem, start, stop)
    second_order = augmented_lagrangian if isinstance(problem.loss, BoxLoss) else newton
    passes = _passes_for_descent(problem)
    if not passes:
        return second_order.solve(problem, start, stop)
    first = dual_descent.solve(problem, start, stop, passes)
    if first.reason is not Reason.STALLED:
        return first
    second = second_order.solve(problem, first, remaining(stop, first.iterations))
    return replace(second, iterations=first.iterations + second.iterations)


def _passes_for_descent(problem: Problem) -> float:
    """How long to try coordinate descent before turning to Newton's method."""
    loss, shards = problem.loss, problem.shards
    if not isinstance(loss, PiecewiseLoss) or not isinstance(shards, LocalShards):
        return 0
    if problem.penalty != RIDGE:
        return 0
    steps, most = _KINKED if isinstance(loss, BoxLoss) else _SMOOTH
    passes = costs.newton_in_passes(shards.layout, steps)
    return min(passes / 3, most) if passes >= _FEWEST_PASSES else 0


def remaining(stop: Stop, iterations: int) -> Stop:
    """The stopping rule for what follows some iterations."""
    return stop if stop.max_iter is None else Stop(stop.tol, max(0, stop.max_iter - iterations))
