"""A proximal Newton method for a smooth loss with an l1 or elastic-net penalty.

Each step minimises the penalty plus the loss's quadratic model over a working set: the features in
use, and those whose gradient most exceeds the penalty. It stops when the relative duality gap,
which covers all the features, reaches tol.
"""

import math
from functools import partial

import numpy as np

from riskbound._losses.logistic import TINY
from riskbound._losses.loss import PiecewiseLoss, SmoothLoss
from riskbound._matrices.columns import Transposed
from riskbound._matrices.matrix import Layout
from riskbound._matrices.shards import LocalShards
from riskbound._runtime.types import Array
from riskbound._solvers.linear import column_descent, costs, hessian, lasso, line_search
from riskbound._solvers.linear.column_descent import Hessian, Subproblem
from riskbound._solvers.linear.gap import ConvergenceMonitor
from riskbound._solvers.linear.iterate import Direction, Iterate
from riskbound._solvers.linear.newton_system import NewtonStep
from riskbound._solvers.linear.problem import Problem
from riskbound._solvers.linear.surrogate import SmoothSurrogate, Surrogate, expand
from riskbound._solvers.solution import Solution, Stop

_PATIENCE = 8
# A step may add as many features as are in use, and at least this many: the second among many
# or among sparse ones.
_FEWEST_NEW, _FEWEST_OF_MANY = 128, 4096
# The logistic loss's quadratic model holds while scores change by about this much.
_RADIUS = 2.0
# Descent stops for being near enough only once it has cut the worst violation to this share.
_LEFT = 0.05
# The dense Hessian is formed if it is this small, or costs no more than descent is expected to.
_SMALL = 300
# That is the sweeps of the last descent, and at least the first of these. It is the second for
# dense columns, which tend to be correlated, and after so many steps that descent seems misled.
_FEW_SWEEPS, _MANY_SWEEPS, _QUICK_STEPS = 8, 100, 12
# float32 serves from this many features, for this many steps, and within this range. Adding this
# share of the diagonal keeps its rounding from making the Hessian indefinite.
_WORTH_ROUGH, _ROUGH_STEPS, _ROUGH_RANGE, _ROUGH_DAMPING = 130, 10, (1e-25, 1e30), 3e-6


def solve(problem: Problem, start: Solution | None, stop: Stop) -> Solution:
    """Minimise the problem."""
    assert isinstance(problem.loss, SmoothLoss)
    surrogate, monitor = SmoothSurrogate(problem.loss), ConvergenceMonitor(problem, stop, _PATIENCE)
    at, directions = Iterate(problem.first_point(start)), _Directions(problem, surrogate, monitor)
    while True:
        sums = problem.shards.total(expand, surrogate, at)
        if (solution := monitor.check(surrogate, at, sums)) is not None:
            return solution
        gradient = problem.penalty.smooth_gradient(at.values) - problem.C * sums.negative_gradient
        direction, slope = directions.find(at, gradient)
        at = at.moved(direction, line_search.step_length(problem, surrogate, at, direction, slope))


class _Directions:
    """Solves each step's subproblem, on a dense Hessian or by descent on the columns."""

    def __init__(self, problem: Problem, surrogate: Surrogate, monitor: ConvergenceMonitor) -> None:
        self._problem, self._surrogate, self._monitor = problem, surrogate, monitor
        self._transposed: Transposed | None = None
        self._sweeps = 0  # of the last descent

    def find(self, at: Iterate, gradient: Array) -> NewtonStep:
        problem, penalty = self._problem, self._problem.penalty
        point, gradient = np.atleast_2d(at.values), np.atleast_2d(gradient)
        sparse = problem.shards.layout.sparse
        kept = _working_set(point[:, :-1], gradient[:, :-1], penalty.l1, sparse)
        places = np.append(kept, point.shape[1] - 1)
        now, slope = point.take(places, axis=1), gradient.take(places, axis=1)
        thresholds = np.full(now.shape, penalty.l1)
        thresholds[:, -1] = 0
        ridge = penalty.smooth_gradient(np.ones_like(now))
        if self._descent_is_quicker(*now.shape):
            best = self._descend(at, places, Subproblem(slope, thresholds, ridge, now))
        else:
            matrix = problem.C * self._dense_hessian(at, kept)
            np.fill_diagonal(matrix, matrix.diagonal() + ridge.ravel())
            best = lasso.solve_with_hessian(matrix, slope.ravel(), thresholds.ravel(), now.ravel())
        change = best.reshape(now.shape) - now
        if len(change) > 1:
            change[:, -1] -= change[:, -1].mean()
        direction = np.zeros_like(point)
        direction[:, places] = change
        slope += thresholds * np.sign(np.where(now == 0, change, now))
        step = Direction(direction.reshape(at.values.shape))
        return NewtonStep(step, float(np.vdot(slope, change)))

    def _dense_hessian(self, at: Iterate, kept: Array) -> Array:
        """A large one is summed in float32, for as long as the steps seem to be good."""
        total = partial(self._problem.shards.total, hessian.whole, self._surrogate, at, kept)
        if len(kept) >= _WORTH_ROUGH and self._monitor.iterations < _ROUGH_STEPS:
            with np.errstate(over="ignore", invalid="ignore"):
                matrix: Array = total(np.float32)
            diagonal = matrix.diagonal()
            if np.all(
                (diagonal == 0) | ((diagonal > _ROUGH_RANGE[0]) & (diagonal < _ROUGH_RANGE[1]))
            ):
                np.fill_diagonal(matrix, diagonal * (1 + _ROUGH_DAMPING))
                return matrix
        return np.asarray(total())

    def _descent_is_quicker(self, outputs: int, width: int) -> bool:
        shards = self._problem.shards
        quick = shards.layout.sparse and self._monitor.iterations < _QUICK_STEPS
        sweeps = max(self._sweeps, _FEW_SWEEPS if quick else _MANY_SWEEPS)
        local = isinstance(shards, LocalShards)
        return local and _hessian_in_sweeps(shards.layout, outputs, width) > sweeps

    def _descend(self, at: Iterate, places: Array, subproblem: Subproblem) -> Array:
        problem, monitor = self._problem, self._monitor
        radius = math.inf if isinstance(problem.loss, PiecewiseLoss) else _RADIUS
        gradient, limits, _, start = subproblem
        excess = np.abs(gradient + limits * np.sign(start)) - limits * (start == 0)
        # A violation adds about itself times |w|_1 to the gap.
        size = max(float(np.abs(start[:, :-1]).sum()), TINY)
        enough = min(monitor.stop.tol * monitor.objective / size / 2, _LEFT * excess.max())
        best, self._sweeps = column_descent.solve(
            self._by_columns(at, places), subproblem, radius, enough, max(monitor.objective, TINY)
        )
        return best

    def _by_columns(self, at: Iterate, places: Array) -> Hessian:
        """Sparse rows are transposed whole, once. Of dense ones a step needs only a few columns."""
        shards, C = self._problem.shards, self._problem.C
        assert isinstance(shards, LocalShards)
        curvature = C * np.atleast_2d(shards.gather(hessian.row_curvature, self._surrogate, at))
        matrix, transposed = shards.whole.matrix, self._transposed
        if not matrix.layout.sparse:
            matrix, places = matrix.recode(places[:-1]), np.arange(len(places))
            transposed = Transposed(matrix, curvature.any(axis=0))
        elif transposed is None:
            transposed = self._transposed = Transposed(matrix, shards.whole.weights > 0)
        if len(curvature) == 1:
            return Hessian(transposed, places, curvature)
        coupling = np.sqrt(C) * shards.gather(hessian.row_coupling, self._surrogate, at)
        diagonal = matrix.column_squares(curvature)[:, places]
        return Hessian(transposed, places, curvature, coupling, diagonal)


def _working_set(w: Array, gradient: Array, l1: float, sparse: bool) -> Array:
    """The features in use, and the most promising of the rest, in rising order."""
    chosen = np.any(w != 0, axis=0)
    if len(chosen) <= _FEWEST_NEW:
        return np.arange(len(chosen))
    fewest = _FEWEST_OF_MANY if sparse else min(_FEWEST_OF_MANY, len(chosen) // 25)
    room = max(_FEWEST_NEW, fewest, int(np.count_nonzero(chosen)))
    violation = np.abs(gradient).max(axis=0)
    entering = np.flatnonzero(~chosen & (violation > l1))
    if len(entering) > room:
        entering = entering[np.argpartition(-violation[entering], room)[:room]]
    chosen[entering] = True
    return np.flatnonzero(chosen)


def _hessian_in_sweeps(layout: Layout, outputs: int, width: int) -> float:
    if outputs * width <= _SMALL:
        return 0
    layout = costs.narrowed(layout, width)
    price = outputs * (outputs + 1) / 2 * costs.gram(layout, layout.rows)
    price += 5 * costs.factor(outputs * width)
    return price / (outputs * costs.column_sweep(layout))
