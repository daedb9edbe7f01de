"""The choice of solver, from the loss, the penalty and the shape.

Every problem has a Newton method that is sure to finish. For rows on this machine, a quicker method
may be tried first, and hands over its best point if it stalls.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from riskbound._losses.hinge import Hinge
from riskbound._losses.loss import BoxLoss, PiecewiseLoss
from riskbound._matrices.partitions import StreamedShards
from riskbound._matrices.shards import LocalShards
from riskbound._solvers.linear import (
    augmented_lagrangian,
    costs,
    dual_descent,
    newton,
    proximal_newton,
    screening,
    streamed_descent,
)
from riskbound._solvers.linear.problem import RIDGE, Problem, after
from riskbound._solvers.linear.sweeps import Sweepable
from riskbound._solvers.solution import Reason, Solution, Stop

# Coordinate descent is tried only where Newton's method would cost more than so many passes;
# then Newton's typical number of steps, and the most passes for descent. With kinks, and without.
_KINKED = (150, 30, 5000)
_SMOOTH = (70, 6, 60)
# On wide data Newton's method is slow to find which rows a squared kinked loss leaves out.
_SQUARED_AND_WIDE = (70, 6, 5000)
# There the logistic loss's Newton systems are ill conditioned, and descent is worth a longer try.
_LOGISTIC_AND_WIDE = (70, 6, 600)
# Rows on disk get no momentum, so their descent is given up sooner.
_MOST_STREAMED = 1000
# The sweeps that descent needs grow with C times a row's mean squared length, its reach. On the
# logistic loss it wins within these: on short rows, where a visit is dear, and on long ones.
_LOGISTIC_REACH, _LONG_LOGISTIC_REACH = 120, 1e5
# With this many rows a column, Newton's systems stay well conditioned as C grows and the dual does
# not. So the reach times the loss's typical curvature must be within this.
_ROWS_WHEN_TALL, _TALL_REACH, _LOGISTIC_CURVATURE = 3, 2.5, 0.2
# The hinge needs only a few sweeps within this reach, which wins on rows of this many entries.
_HINGE_REACH, _LONG_ROW, _FEW_PASSES = 0.2, 30, 15
_USELESS_GAP = 0.1
_FEWEST_ITERATIONS = 100
# A sample is worth its overhead from this many rows, if it is at most this share of them.
_TALL = 20_000
_SAMPLE_SHARE = 0.22
# With kinks the sample has this many times sqrt(d) n^(2/3) rows; without, this many a column.
_NEAR = 2.5
_ROWS_A_COLUMN, _ROWS_A_SOFTMAX_COLUMN = 30, 3
_ROUGHLY = Stop(tol=0.01, max_iter=30)


def solve(problem: Problem, start: Solution | None, stop: Stop) -> Solution:
    """Minimise the problem, from `start` if there is one."""
    finish, shards, first = _newton_method(problem), problem.shards, None
    if problem.penalty != RIDGE:
        return finish(problem, start, stop)
    if isinstance(shards, LocalShards):
        if _is_quick_hinge(problem):
            passes = max(_FEW_PASSES, _passes_for_descent(problem))
            first = dual_descent.solve(problem, start, stop, passes)
        elif size := _sample_size(problem):
            start = start or _solve_sample(problem, shards, size)
            if isinstance(problem.loss, BoxLoss) and start is not None:
                first = screening.solve(problem, start, stop, size)
        elif (passes := _passes_for_descent(problem)) and _descent_suits(problem, start, stop):
            first = dual_descent.solve(problem, start, stop, passes)
    elif isinstance(shards, StreamedShards) and isinstance(problem.loss, BoxLoss):
        passes = min(_passes_for_descent(problem), _MOST_STREAMED)
        first = streamed_descent.solve(problem, stop, passes) if passes else None
    if first is None:
        return finish(problem, start, stop)
    if first.reason is not Reason.STALLED:
        return first
    # Far from the optimum, descent leaves margins so wide that the logistic loss has no curvature.
    useless = not isinstance(problem.loss, PiecewiseLoss) and first.gap > _USELESS_GAP
    second = finish(problem, start if useless else first, after(stop, first.iterations))
    return replace(second, iterations=first.iterations + second.iterations)


def starts_from_duals(problem: Problem) -> bool:
    """Whether a solution's duals could be of use to the next such problem."""
    descends = problem.penalty == RIDGE and _passes_for_descent(problem) > 0
    return descends or isinstance(problem.loss, PiecewiseLoss)


def _newton_method(problem: Problem) -> Callable[[Problem, Solution | None, Stop], Solution]:
    if problem.penalty.l1:
        return proximal_newton.solve
    return augmented_lagrangian.solve if isinstance(problem.loss, BoxLoss) else newton.solve


def _sample_size(problem: Problem) -> int:
    """Rows enough for a good start; 0 if the data are not that tall.

    With kinks, a fit to this many misplaces about as many again.
    """
    layout = problem.shards.layout
    if isinstance(problem.loss, BoxLoss):
        size = _NEAR * math.sqrt(layout.width) * layout.rows ** (2 / 3)
    elif problem.loss.outputs:
        size = max(_ROWS_A_SOFTMAX_COLUMN * layout.width, layout.rows / 10)
    else:
        size = max(_ROWS_A_COLUMN * layout.width, layout.rows / 20)
    return int(size) if layout.rows >= _TALL and size <= _SAMPLE_SHARE * layout.rows else 0


def _solve_sample(problem: Problem, shards: LocalShards, size: int) -> Solution | None:
    """A rough start from one random row in each of `size` stretches, unless a class is missed."""
    whole = shards.whole
    places = np.arange(size) + np.random.default_rng(0).random(size)
    sample = whole.take((places * ((shards.layout.rows - 1) / size)).astype(np.intp))
    weighted = sample.targets[sample.weights > 0]
    outputs = problem.loss.outputs
    if len(np.unique(weighted)) < (outputs[0] if outputs else 2):
        return None
    C = problem.C * float(whole.weights.sum() / sample.weights.sum())
    if outputs:
        # With few rows for each coefficient, that C would fit their noise.
        C = problem.C + (C - problem.C) * min(
            1, size / (_ROWS_A_COLUMN * sample.matrix.layout.width * outputs[0])
        )
    small = replace(problem, shards=LocalShards(sample, shards.sharers), C=C)
    return replace(_newton_method(problem)(small, None, _ROUGHLY), dual=None)


def _descent_suits(problem: Problem, start: Solution | None, stop: Stop) -> bool:
    """On the logistic loss, and any smooth one on tall data, a weak penalty rules it out."""
    loss, layout = problem.loss, problem.shards.layout
    if not isinstance(loss, BoxLoss) and layout.rows >= _ROWS_WHEN_TALL * layout.width:
        curvature = 1 / loss.softness if isinstance(loss, PiecewiseLoss) else _LOGISTIC_CURVATURE
        if curvature * _reach(problem) > _TALL_REACH:
            return False
    if isinstance(loss, PiecewiseLoss):
        return True
    # A small max_iter may be enough for Newton's steps, and not for sweeps.
    if stop.max_iter is not None and stop.max_iter < _FEWEST_ITERATIONS:
        return False
    limit = _LONG_LOGISTIC_REACH if layout.stored >= _LONG_ROW * layout.rows else _LOGISTIC_REACH
    # A start without duals is of use to Newton's method alone.
    return (start is None or start.dual is not None) and _reach(problem) <= limit


def _is_quick_hinge(problem: Problem) -> bool:
    layout = problem.shards.layout
    large = layout.stored >= _LONG_ROW * max(layout.rows, _TALL)
    return isinstance(problem.loss, Hinge) and large and _reach(problem) <= _HINGE_REACH


def _reach(problem: Problem) -> float:
    assert isinstance(problem.shards, LocalShards)
    whole = problem.shards.whole
    return problem.C * float(whole.weights @ whole.matrix.row_norms / (whole.weights > 0).sum())


def _passes_for_descent(problem: Problem) -> float:
    """How long to try coordinate descent before turning to Newton's method."""
    if not isinstance(problem.loss, Sweepable):
        return 0
    layout, limits = problem.shards.layout, _SMOOTH
    if isinstance(problem.loss, BoxLoss):
        limits = _KINKED
    elif layout.rows <= layout.width:
        squared = isinstance(problem.loss, PiecewiseLoss)
        limits = _SQUARED_AND_WIDE if squared else _LOGISTIC_AND_WIDE
    fewest, steps, most = limits
    passes = costs.newton_in_passes(layout, steps)
    return min(passes / 3, most) if passes >= fewest else 0
