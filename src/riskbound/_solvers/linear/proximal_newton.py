"""A proximal Newton method for a smooth loss with an l1 or elastic-net penalty.

Each step minimises the penalty plus the loss's quadratic model over a working set: the features in
use, and those whose gradient most exceeds the penalty. It stops when the relative duality gap,
which covers all the features, reaches tol.
"""

import math

import numpy as np

from riskbound._losses.loss import PiecewiseLoss, SmoothLoss
from riskbound._matrices.shards import LocalShards
from riskbound._runtime.types import Array
from riskbound._solvers.linear import column_descent, costs, hessian, lasso, line_search
from riskbound._solvers.linear.gap import ConvergenceMonitor
from riskbound._solvers.linear.iterate import Direction, Iterate
from riskbound._solvers.linear.problem import Problem
from riskbound._solvers.linear.surrogate import SmoothSurrogate, Surrogate, expand
from riskbound._solvers.solution import Solution, Stop

_PATIENCE = 8
# A step may add as many features as are in use, and at least this many: the second among many.
_FEWEST_NEW, _FEWEST_OF_MANY = 128, 2048
# The logistic loss's quadratic model holds while scores change by about this much.
_RADIUS = 2.0
# The dense Hessian is formed if it is this small, or costs no more than descent is expected to.
_SMALL = 300
# That is the sweeps of the last descent, and at least the first of these. It is the second for
# dense columns, which tend to be correlated, and after so many steps that descent seems misled.
_FEW_SWEEPS, _MANY_SWEEPS, _QUICK_STEPS = 8, 100, 12


def solve(problem: Problem, start: Solution | None, stop: Stop) -> Solution:
    """Minimise the problem."""
    assert isinstance(problem.loss, SmoothLoss)
    surrogate, monitor = SmoothSurrogate(problem.loss), ConvergenceMonitor(problem, stop, _PATIENCE)
    at, sweeps = Iterate(problem.first_point(start)), 0
    while True:
        sums = problem.shards.total(expand, surrogate, at)
        if (solution := monitor.check(surrogate, at, sums)) is not None:
            return solution
        gradient = problem.penalty.smooth_gradient(at.values) - problem.C * sums.negative_gradient
        quick = problem.shards.layout.sparse and monitor.iterations < _QUICK_STEPS
        least = _FEW_SWEEPS if quick else _MANY_SWEEPS
        direction, sweeps = _direction(problem, surrogate, at, gradient, max(sweeps, least))
        w, change = at.values[..., :-1], direction.values[..., :-1]
        signs = np.sign(np.where(w == 0, change, w))
        slope = np.vdot(gradient, direction.values) + problem.penalty.l1 * np.vdot(signs, change)
        at = at.moved(direction, line_search.step_length(problem, surrogate, at, direction, slope))


def _direction(
    problem: Problem, surrogate: Surrogate, at: Iterate, gradient: Array, sweeps: int
) -> tuple[Direction, int]:
    """The step, and the `sweeps` to expect of descent in the next."""
    point, gradient = np.atleast_2d(at.values), np.atleast_2d(gradient)
    kept = _working_set(point[:, :-1], gradient[:, :-1], problem.penalty.l1)
    places = np.append(kept, point.shape[1] - 1)
    now, slope = point.take(places, axis=1), gradient.take(places, axis=1)
    thresholds = np.full(now.shape, problem.penalty.l1)
    thresholds[:, -1] = 0
    shards, ridge = problem.shards, problem.penalty.smooth_gradient(np.ones_like(now))
    if isinstance(shards, LocalShards) and _hessian_in_sweeps(shards, *now.shape) > sweeps:
        curvature = problem.C * shards.gather(hessian.row_curvature, surrogate, at)
        coupling = None
        if len(now) > 1:
            coupling = np.sqrt(problem.C) * shards.gather(hessian.row_coupling, surrogate, at)
        rows = (shards.whole.matrix, places, np.atleast_2d(curvature), coupling)
        radius = math.inf if isinstance(problem.loss, PiecewiseLoss) else _RADIUS
        best, sweeps = column_descent.solve(*rows, ridge, slope, thresholds, now, radius)
    else:
        matrix = problem.C * shards.total(hessian.whole, surrogate, at, kept)
        np.fill_diagonal(matrix, matrix.diagonal() + ridge.ravel())
        best = lasso.solve_with_hessian(matrix, slope.ravel(), thresholds.ravel(), now.ravel())
    direction = np.zeros_like(point)
    direction[:, places] = best.reshape(now.shape) - now
    if len(direction) > 1:
        direction[:, -1] -= direction[:, -1].mean()
    return Direction(direction.reshape(at.values.shape)), sweeps


def _working_set(w: Array, gradient: Array, l1: float) -> Array:
    """The features in use, and the most promising of the rest, in rising order."""
    chosen = np.any(w != 0, axis=0)
    violation = np.abs(gradient).max(axis=0)
    room = max(_FEWEST_NEW, min(_FEWEST_OF_MANY, len(chosen) // 25), int(np.count_nonzero(chosen)))
    if len(chosen) <= _FEWEST_NEW:
        return np.arange(len(chosen))
    entering = np.flatnonzero(~chosen & (violation > l1))
    if len(entering) > room:
        entering = entering[np.argpartition(-violation[entering], room)[:room]]
    chosen[entering] = True
    return np.flatnonzero(chosen)


def _hessian_in_sweeps(shards: LocalShards, outputs: int, width: int) -> float:
    if outputs * width <= _SMALL:
        return 0
    layout = costs.narrowed(shards.layout, width)
    price = outputs * (outputs + 1) / 2 * costs.gram(layout, layout.rows)
    price += 5 * costs.factor(outputs * width)
    return price / (outputs * costs.column_sweep(layout))
