"""A nearly exact line search: safeguarded Newton steps on the slope along a direction.

Slopes, unlike differences of the objective, stay accurate close to the optimum. Where a pass over
the rows is costly, each one tries several step lengths.
"""

import math
from typing import NamedTuple

import numpy as np

from riskbound._matrices.shards import LocalShards, Shard
from riskbound._runtime.types import Array
from riskbound._solvers.linear.iterate import Direction, Iterate
from riskbound._solvers.linear.problem import Problem
from riskbound._solvers.linear.surrogate import Surrogate

# A step is accepted once the slope has fallen to this share of its first value, and a further
# correction would change it by less than this share.
_FLAT = 0.1
_SETTLED = 0.05
_MOST_PASSES = 40
_TRIAL_FACTORS = (1.0, 1.5, 0.7, 2.5, 0.45, 0.25, 0.1, 0.03)
# How far one pass may widen, or narrow, a search that has found only one side of the minimum.
_WIDEN = 16.0
_NARROW = 1e-3


class LineDerivatives(NamedTuple):
    """The objective's derivatives at a step length."""

    step: float
    slope: float
    curvature: float


def derivatives_along(
    shard: Shard, surrogate: Surrogate, at: Iterate, direction: Direction, steps: list[float]
) -> Array:
    """The loss's slope and curvature at each step."""
    return np.array([surrogate.along(shard, at, direction, step) for step in steps])


def step_length(
    problem: Problem,
    surrogate: Surrogate,
    at: Iterate,
    direction: Direction,
    slope: float | None = None,
) -> float:
    """A step that nearly minimises the objective, given its `slope` at zero; 0 if none descends.

    With an l1 penalty the step is at most 1, which is where coefficients become exactly zero,
    unless they all start there.
    """
    if slope is None:
        slope = _evaluate(problem, surrogate, at, direction, [0.0])[0].slope
    if not slope < 0:
        return 0.0
    longest = 1.0 if problem.penalty.l1 and at.values[..., :-1].any() else math.inf
    factors = _TRIAL_FACTORS[:1] if isinstance(problem.shards, LocalShards) else _TRIAL_FACTORS
    low, high = LineDerivatives(0.0, slope, 0.0), LineDerivatives(math.inf, math.inf, 0.0)
    guess = 1.0
    for _ in range(_MOST_PASSES):
        steps = [guess * f for f in factors if low.step < guess * f < high.step and f <= longest]
        if not steps:
            break
        trials = _evaluate(problem, surrogate, at, direction, steps)
        for trial in trials:
            if trial.slope <= 0 and trial.step > low.step:
                low = trial
            elif not trial.slope <= 0 and trial.step < high.step:
                high = trial
        best = min(trials, key=lambda trial: abs(trial.slope))
        if low.step >= longest:
            break
        near = abs(best.slope) <= _SETTLED * best.step * best.curvature
        if abs(best.slope) <= -_FLAT * slope and near:
            return best.step
        guess = min(_next_step(best, low, high), longest)
    return low.step


def is_flat(
    problem: Problem, end: Iterate, negative_gradient: Array, descent: Direction, slope: float
) -> bool:
    """Whether a step that began with `slope` ends near the minimum along its direction."""
    gradient = problem.penalty.smooth_gradient(end.values) - problem.C * negative_gradient
    return abs(float(np.vdot(gradient, descent.values))) <= -_FLAT * slope


def _evaluate(
    problem: Problem, surrogate: Surrogate, at: Iterate, direction: Direction, steps: list[float]
) -> list[LineDerivatives]:
    sums = problem.shards.total(derivatives_along, surrogate, at, direction, steps)
    w, change, penalty = at.values[..., :-1], direction.values[..., :-1], problem.penalty
    if penalty.l1:
        moving = change != 0
        w, change = w[moving], change[moving]
    penalty_slope, penalty_curvature = (
        penalty.l2 * float(np.vdot(w, change)),
        penalty.l2 * float(np.vdot(change, change)),
    )
    trials = []
    for step, (slope, curvature) in zip(steps, sums.tolist(), strict=True):
        slope = problem.C * slope + penalty_slope + step * penalty_curvature
        if penalty.l1:
            moved = w + step * change
            slope += penalty.l1 * float(np.vdot(np.sign(np.where(moved == 0, w, moved)), change))
        trials.append(LineDerivatives(step, slope, problem.C * curvature + penalty_curvature))
    return trials


def _next_step(best: LineDerivatives, low: LineDerivatives, high: LineDerivatives) -> float:
    """Newton's step if it stays well inside the bracket, and otherwise a cut of the bracket."""
    newton = best.step - best.slope / best.curvature if best.curvature > 0 else math.inf
    if high.step == math.inf:
        return min(newton, _WIDEN * low.step) if newton > low.step else _WIDEN * low.step
    room = _NARROW * (high.step - low.step)
    if low.step + room < newton < high.step - room:
        return newton
    if low.step > 0:
        return math.sqrt(low.step * high.step)
    secant = low.slope / (low.slope - high.slope)
    return high.step * (min(2 * secant, 0.25) if secant > 0 else _NARROW)
