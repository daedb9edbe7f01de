"""A semismooth Newton augmented Lagrangian method for piecewise linear losses with an l2 penalty.

Newton steps minimise the loss's envelope, whose Hessian involves only the rows near a kink. Once
a step gains little beside what the rounding of the kinks costs, the envelope's duals become the new
multipliers and it is sharpened. Shards that keep no state go without multipliers, which takes a
sharper envelope to the same gap. It stops when the relative duality gap reaches tol.
"""

import numpy as np

from riskbound._losses.loss import BoxLoss, Loss
from riskbound._matrices.shards import LocalShards, Shard
from riskbound._runtime.types import Array
from riskbound._solvers.linear import line_search
from riskbound._solvers.linear.envelope import Envelope
from riskbound._solvers.linear.gap import Referee
from riskbound._solvers.linear.iterate import Direction, Iterate
from riskbound._solvers.linear.newton_system import NewtonSystem
from riskbound._solvers.linear.problem import Problem
from riskbound._solvers.linear.surrogate import Expansion, expand
from riskbound._solvers.solution import Solution, Stop

_PATIENCE = 40
_ACCURACY = 0.03
# The first sharpness, in units of the typical residual, from zero and from a warm start.
_COLD = 1.0
_WARM = 8.0
_SHARPEN = 4.0
_SHARPEST = 1e9
# Sharpen when a step gains less than this share of the slack.
_INNER = 0.3


def solve(problem: Problem, start: Solution | None, stop: Stop) -> Solution:
    """Minimise the problem."""
    loss, shards, C = problem.loss, problem.shards, problem.C
    assert isinstance(loss, BoxLoss)
    total_loss, total_weight = shards.total(reset, loss)
    unit = total_weight / total_loss if total_loss > 0 else 1.0
    if isinstance(shards, LocalShards):
        shards.set_multipliers(first_multipliers(shards.whole, loss, C, start))
    envelope = Envelope(loss, unit * (_COLD if start is None else _WARM))
    system, referee = NewtonSystem(problem), Referee(problem, stop, _PATIENCE)
    at = Iterate(problem.first_point(start))
    sums = shards.total(expand, envelope, at)
    while (solution := referee.judge(envelope, at, sums)) is None:
        gradient = problem.penalty.smooth_gradient(at.values) - C * sums.pull
        direction = Direction(system.solve(envelope, at, gradient, sums.active, _ACCURACY))
        slope = float(np.vdot(gradient, direction.values))
        step = line_search.search(problem, envelope, at, direction, slope)
        at = at.moved(direction, step)
        slack, gain = C * sums.slack, -slope * max(step, min(1.0, 4 * step)) / 2
        if gain <= _INNER * slack and slack > stop.tol * referee.objective / 2:
            previous = envelope
            envelope = Envelope(loss, min(_SHARPEN * envelope.sharpness, _SHARPEST * unit))
            if shards.keeps_state:
                sums = shards.total(recentre, previous, envelope, at)
                continue
        sums = shards.total(expand, envelope, at)
    return solution


def reset(shard: Shard, loss: Loss) -> Array:
    """Forget the multipliers; return the weighted loss of scores of zero, and the total weight."""
    shard.multipliers = None
    at_zero = loss.value(np.zeros(len(shard.targets)), shard.targets)
    return np.array([shard.weights @ at_zero, shard.weights.sum()])


def recentre(shard: Shard, previous: Envelope, envelope: Envelope, at: Iterate) -> Expansion:
    """Make the previous envelope's duals the multipliers, and expand the new one."""
    shard.multipliers = previous.terms(shard, at).dual
    del shard.cache["terms"]
    return expand(shard, envelope, at)


def first_multipliers(
    whole: Shard, loss: BoxLoss, C: float, start: Solution | None
) -> Array | None:
    """The duals of an earlier solution, per unit of weight."""
    if start is None or start.dual is None or start.dual.shape != whole.weights.shape:
        return None
    shares = np.zeros(len(whole.weights))
    np.divide(start.dual, C * whole.weights, out=shares, where=whole.weights > 0)
    return shares.clip(*loss.limits(whole.targets))
