"""The choice of solver, from the loss, the penalty and the shape."""

from dataclasses import replace

from riskbound._losses.loss import BoxLoss
from riskbound._matrices.shards import LocalShards
from riskbound._solvers.linear import (
    augmented_lagrangian,
    costs,
    dual_descent,
    newton,
    proximal_newton,
)
from riskbound._solvers.linear.problem import Problem
from riskbound._solvers.solution import Reason, Solution, Stop

# Coordinate descent is tried only where Newton's method would cost more than this many passes.
_FEWEST_PASSES = 300
_MOST_PASSES = 1000


def solve(problem: Problem, start: Solution | None, stop: Stop) -> Solution:
    """Minimise the problem, from `start` if there is one."""
    if problem.penalty.l1:
        return proximal_newton.solve(problem, start, stop)
    if not isinstance(problem.loss, BoxLoss):
        return newton.solve(problem, start, stop)
    passes = costs.newton_in_passes(problem.shards.layout)
    if not isinstance(problem.shards, LocalShards) or passes < _FEWEST_PASSES:
        return augmented_lagrangian.solve(problem, start, stop)
    first = dual_descent.solve(problem, start, stop, min(passes / 3, _MOST_PASSES))
    if first.reason is not Reason.STALLED:
        return first
    second = augmented_lagrangian.solve(problem, first, remaining(stop, first.iterations))
    return replace(second, iterations=first.iterations + second.iterations)


def remaining(stop: Stop, iterations: int) -> Stop:
    """The stopping rule for what follows some iterations."""
    return stop if stop.max_iter is None else Stop(stop.tol, max(0, stop.max_iter - iterations))
