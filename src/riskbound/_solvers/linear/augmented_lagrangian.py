"""A semismooth Newton augmented Lagrangian method for piecewise linear losses with an l2 penalty.

Newton steps minimise the loss's envelope, whose Hessian involves only the rows near a kink. Once
a step gains little beside what the rounding of the kinks costs, the envelope's duals become the new
multipliers and it is sharpened. Shards that keep no state go without multipliers, which takes a
sharper envelope to the same gap. It stops when the relative duality gap reaches tol.
"""

import math
from functools import partial

import numpy as np

from riskbound._losses.logistic import Logistic
from riskbound._losses.loss import BoxLoss, Loss, PiecewiseLoss
from riskbound._losses.softmax import Softmax
from riskbound._matrices.shards import LocalShards, Shard
from riskbound._runtime.types import Array
from riskbound._solvers.linear import line_search
from riskbound._solvers.linear.envelope import Envelope, PredictorEnvelope
from riskbound._solvers.linear.gap import ConvergenceMonitor, solution_with_gap
from riskbound._solvers.linear.iterate import Direction, Iterate
from riskbound._solvers.linear.newton_system import NewtonSystem
from riskbound._solvers.linear.problem import Problem
from riskbound._solvers.linear.surrogate import TaylorExpansion
from riskbound._solvers.solution import Solution, Stop

_PATIENCE = 40
_ACCURACY = 0.03
# The first sharpness, in units of the typical residual, from zero and from a warm start.
_COLD = 0.4
_WARM = 4.0
_SHARPEN = 3.0
_SHARPEST = 1e10
# The most that the first envelope may curve along a typical column, where columns are many.
_STIFFEST = 1e3
# The slack is falling fast if one round leaves less than this share of it.
_FAST = 0.02
# As shares of tol: a step that gains too little to matter, and how far margins may be widened.
_TINY_STEP = 0.01
_STRETCH = 0.1
_ROUNDING = 1e-13
# Sharpen when a step promises less than this share of the slack, and its square of the objective.
_INNER = 0.1


def solve(problem: Problem, start: Solution | None, stop: Stop) -> Solution:
    """Minimise the problem."""
    envelope = _first_envelope(problem, start)
    sharpest, last_slack = _SHARPEST * envelope.sharpness, math.inf
    system, monitor = NewtonSystem(problem), ConvergenceMonitor(problem, stop, _PATIENCE)
    at = Iterate(problem.first_point(start))
    polished: Solution | None = None
    while True:
        sums = system.expand(envelope, at)
        if (solution := monitor.check(envelope, at, sums)) is not None:
            return solution
        direction, slope = system.direction(envelope, at, sums, _ACCURACY)
        slack = problem.C * sums.slack
        rest = abs(monitor.objective - slack)
        if -slope <= _TINY_STEP * max(stop.tol, _ROUNDING) * rest and monitor.iterations:
            last = direction
            if polished is not None:
                last = _refined(problem, system, envelope, at, direction, sums)
            polished = _polish(problem, envelope, at, last, sums, max(stop.tol, _ROUNDING))
            if polished is not None and (solution := monitor.record(polished)) is not None:
                return solution
        step = line_search.step_length(problem, envelope, at, direction, slope)
        at = at.moved(direction, step)
        settled = -slope * max(step, 1.0) / 2 <= _INNER * min(slack, _INNER * rest)
        if (settled or step == 0) and slack > stop.tol * monitor.objective / 2:
            # Sharpness amplifies rounding error, so it grows no further once it is doing its job.
            enough = envelope.sharpness >= sharpest or slack < _FAST * last_slack < math.inf
            factor = 1.0 if enough and problem.shards.keeps_state else _SHARPEN
            envelope, at = _sharpen(problem, system, envelope, at, factor)
            last_slack = slack


def _first_envelope(problem: Problem, start: Solution | None) -> Envelope:
    """Set the shards' multipliers, and choose a sharpness to go with them."""
    loss, shards = problem.loss, problem.shards
    assert isinstance(loss, BoxLoss)
    total_loss, total_weight = shards.total(reset, loss).tolist()
    sharpness = _COLD if start is None else _WARM
    sharpness *= total_weight / total_loss if total_loss > 0 else 1.0
    if isinstance(shards, LocalShards):
        shards.set_multipliers(first_multipliers(shards.whole, loss, problem.C, start))
        if shards.layout.rows < 3 * shards.layout.width:
            # The rows can probably be fitted exactly, and then C no longer sets the duals' scale.
            squares = shards.whole.matrix.squares(shards.whole.weights).by_column[:-1]
            if squares.any():
                stiffness = problem.C * float(np.median(squares[squares > 0]))
                sharpness = min(sharpness, _STIFFEST / stiffness)
    return Envelope(loss, sharpness)


def _polish(
    problem: Problem,
    envelope: Envelope,
    at: Iterate,
    direction: Direction,
    sums: TaylorExpansion,
    tol: float,
) -> Solution | None:
    """A solution whose gap is not spoilt by the rounding of the scores, if one is within reach."""
    point = at.values + direction.values
    cost = problem.penalty.value(point)
    if problem.C * sums.slack > tol * (cost + problem.C * sums.loss):
        # Separated classes: a large C magnifies any shortfall of a margin, so all are widened.
        if sums.loss > _STRETCH * tol:
            return None
        point *= 1 + _STRETCH * tol
    return solution_with_gap(problem, point, partial(envelope.corrected_duals, at, direction))


def _refined(
    problem: Problem,
    system: NewtonSystem,
    envelope: Envelope,
    at: Iterate,
    direction: Direction,
    sums: TaylorExpansion,
) -> Direction:
    """Iterative refinement, for duals that rounding has left just short of the gap asked for."""
    pull = problem.shards.total(_corrected_pull, envelope, at, direction)
    pull -= problem.penalty.smooth_gradient(direction.values) / problem.C
    sums = sums._replace(negative_gradient=pull, hessian=0.0)
    rest, _ = system.direction(envelope, at, sums, _ACCURACY)
    return Direction(direction.values + rest.values)


def _corrected_pull(shard: Shard, envelope: Envelope, at: Iterate, direction: Direction) -> Array:
    return shard.matrix.rmatvec(shard.weights * envelope.corrected_duals(at, direction, shard))


def _sharpen(
    problem: Problem, system: NewtonSystem, envelope: Envelope, at: Iterate, factor: float
) -> tuple[Envelope, Iterate]:
    """Move on to the next envelope, and most of the way to its minimiser."""
    predictor = PredictorEnvelope(envelope, factor, problem.shards.keeps_state)
    direction, _ = system.direction(predictor, at, system.expand(predictor, at), _ACCURACY)
    if problem.shards.keeps_state:
        problem.shards.total(recentre, predictor, at)
    envelope = Envelope(envelope.loss, factor * envelope.sharpness)
    return envelope, at.moved(direction, line_search.step_length(problem, envelope, at, direction))


def reset(shard: Shard, loss: Loss) -> Array:
    """Forget the multipliers; return the weighted loss of scores of zero, and the total weight."""
    shard.multipliers = None
    at_zero = loss.value(np.zeros(len(shard.targets)), shard.targets)
    return np.array([shard.weights @ at_zero, shard.weights.sum()])


def recentre(shard: Shard, envelope: Envelope, at: Iterate) -> int:
    """Make the envelope's duals the multipliers."""
    shard.multipliers = envelope.terms(shard, at).dual
    return 0


def first_multipliers(
    whole: Shard, loss: PiecewiseLoss | Logistic | Softmax, C: float, start: Solution | None
) -> Array | None:
    """The duals of an earlier solution, per unit of weight."""
    if (
        start is None
        or start.dual is None
        or start.dual.shape != (*loss.outputs, len(whole.weights))
    ):
        return None
    shares = np.zeros(start.dual.shape)
    np.divide(start.dual, C * whole.weights, out=shares, where=whole.weights > 0)
    if isinstance(loss, Softmax):
        return loss.feasible(shares, whole.targets)
    return shares.clip(*loss.limits(whole.targets))
