"""The hard margin, by the dual active-set method of Goldfarb and Idnani.

    P = min |w|^2 / 2  subject to  y_i (w x_i + b) >= 1

A set of rows is held exactly on the margin. A row that falls short joins it, and rows whose
multipliers fall to zero leave. That ends in finitely many steps, at the optimum or at a row that
cannot join, which is a mixture of the others: the classes' convex hulls meet there.

Any plane has the margin min_i y_i f_i / |w|, and no plane has more than |p - q| / 2, where p and q
are the multipliers' means of the two classes. The relative duality gap is 1 - (lower / upper)^2.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from riskbound._functions.linear import LinearFunction
from riskbound._kernels.gram import ComputedGram, Gram
from riskbound._kernels.kernel import Kernel
from riskbound._kernels.rows import RowTransform
from riskbound._matrices.design import Recoding, as_matrix
from riskbound._runtime.types import Array, Features
from riskbound._solvers.hard_margin.active_set import ActiveSet, Overlap, Plane
from riskbound._solvers.hard_margin.spaces import Coordinates, InnerProducts, Space
from riskbound._solvers.solution import Reason, Solution, Stop

# The worst rows that a round chooses among, before all rows are scored again.
_POOL = 256
# A row is on the margin when it falls short by less than this, or than a few times the noise.
_SHORTFALL = 1e-10
_NOISE_FACTOR = 4
_MOST_IDLE_ROUNDS = 3
# Beyond both of these, steps on the coordinates cost far more than steps on inner products.
_MOST_COORDINATES = 2048
_MOST_VALUES = 2**22


class Inseparable(Exception):
    """Raised when no plane separates the classes.

    Each class's `weights` sum to 1, and the two weighted means are `distance` apart.
    """

    def __init__(self, rows: Array, weights: Array, distance: float) -> None:
        self.rows, self.weights, self.distance = rows, weights, distance


@dataclass(frozen=True)
class MarginSolution(Solution):
    """`dual` is y alpha for the rows `support`, and `coef` is w, or with a kernel `dual` again."""

    support: Array
    fitted: Array
    norm: float
    lower: float
    upper: float


def solve_kernel(gram: Gram, rows: Array, signs: Array, stop: Stop) -> MarginSolution:
    """Separate some rows of a positive semidefinite Gram matrix, or raise `Inseparable`."""
    return _solve(InnerProducts(gram, rows), signs, stop)


def solve_linear(X: Features, signs: Array, stop: Stop) -> MarginSolution:
    """Separate the rows of X by a plane, or raise `Inseparable`."""
    matrix, everyone = as_matrix(X), np.ones(len(signs))
    recoding = Recoding.plan(matrix.ranges(everyone), True, X.dtype)
    matrix = recoding.apply(matrix)
    width = matrix.layout.width
    if width > _MOST_COORDINATES and width * len(signs) > _MOST_VALUES:
        kernel, features = Kernel("linear"), matrix.features()
        gram = ComputedGram(kernel, RowTransform.around(features, kernel).rows(features))
        found = solve_kernel(gram, np.arange(len(signs)), signs, stop)
        w = matrix.take(found.support).rmatvec(found.coef)[:-1]
    else:
        sizes = np.abs(matrix.ranges(everyone)).max(axis=0)
        found = _solve(Coordinates(matrix, sizes), signs, stop)
        w = found.coef
    w, intercept = recoding.to_caller(w, found.intercept)
    fitted = LinearFunction(w[None], np.array([intercept])).scores(X)[:, 0]
    norm = float(np.linalg.norm(w))
    return _graded(
        replace(found, coef=w, intercept=intercept, fitted=fitted, norm=norm), signs, stop
    )


def _solve(space: Space, signs: Array, stop: Stop) -> MarginSolution:
    active = ActiveSet(space, signs)
    try:
        plane, scores, reason = _climb(space, active, signs, stop)
    except Overlap as overlap:
        order = np.argsort(overlap.rows)
        rows, weights = overlap.rows[order], _shares(overlap.weights, signs[overlap.rows])[order]
        raise Inseparable(rows, weights, space.length(rows, signs[rows] * weights)) from None

    # Centre the plane between the classes, and scale it so that the nearest rows have y f = 1.
    nearest, farthest = scores[signs > 0].min(), scores[signs < 0].max()
    scale, intercept = 1.0, plane.intercept
    if nearest > farthest:
        scale = 2 / (nearest - farthest)
        intercept = -scale * (nearest + farthest) / 2
    found = MarginSolution(
        coef=scale * plane.coef,
        intercept=intercept,
        dual=scale * signs[active.rows] * active.alpha,
        objective=math.inf,
        gap=1.0,
        iterations=active.steps,
        reason=reason,
        support=active.rows,
        fitted=scale * scores + intercept,
        norm=scale * space.norm(plane.coef, active.rows),
        lower=0.0,
        upper=_half_distance(space, active, signs),
    )
    return _graded(found, signs, stop)


def _climb(
    space: Space, active: ActiveSet, signs: Array, stop: Stop
) -> tuple[Plane, Array, Reason]:
    """Admit rows in rounds. Returns the last plane, its w x, and what ended the rounds."""
    highest, idle = -1.0, 0
    while True:
        plane = active.settle()
        if space.least_margin and _half_distance(space, active, signs) < space.least_margin:
            used = active.alpha > 0
            raise Overlap(active.rows[used], active.alpha[used])
        scores = space.scores(plane.coef, active.rows)
        shortfalls = 1 - signs * (scores + plane.intercept)
        shortfalls[active.rows] = 0.0
        allowed = max(min(_SHORTFALL, stop.tol / 4), _NOISE_FACTOR * plane.noise)
        short = np.flatnonzero(shortfalls > min(allowed, 0.5))
        # The multipliers' sum is twice the dual objective, which every exact step raises.
        idle = 0 if active.alpha.sum() > highest else idle + 1
        highest = max(highest, active.alpha.sum())
        if not len(short) or idle >= _MOST_IDLE_ROUNDS:
            return plane, scores, Reason.STALLED
        if active.steps and (reason := stop.exhausted(active.steps)):
            return plane, scores, reason
        if len(short) > _POOL:
            short = short[np.argpartition(-shortfalls[short], _POOL)[:_POOL]]
        active.open(short)
        _admit_pool(active, shortfalls[short], min(allowed, 0.5), stop)


def _admit_pool(active: ActiveSet, shortfalls: Array, allowed: float, stop: Stop) -> None:
    """Take the worst row each time, and none twice, so that rounding cannot make a cycle."""
    taken = np.zeros(len(shortfalls), bool)
    while shortfalls[place := int(shortfalls.argmax())] > allowed:
        active.admit(place, shortfalls[place])
        if stop.exhausted(active.steps):
            return
        taken[place] = True
        shortfalls = np.where(taken, 0.0, active.shortfalls())


def _shares(weights: Array, signs: Array) -> Array:
    positive = (signs > 0).astype(np.intp)
    return np.asarray(weights / np.bincount(positive, weights, 2)[positive])


def _half_distance(space: Space, active: ActiveSet, signs: Array) -> float:
    if not active.alpha.any():
        return math.inf
    own = signs[active.rows]
    return space.length(active.rows, own * _shares(active.alpha, own)) / 2


def _graded(found: MarginSolution, signs: Array, stop: Stop) -> MarginSolution:
    """Fill in the lower end of the bracket, the objective and the gap, from the fitted scores."""
    least = float(np.min(signs * found.fitted))
    lower, objective, gap = 0.0, math.inf, 1.0
    if least > 0 and found.norm > 0:
        lower = least / found.norm
        objective, gap = 0.5 / lower**2, abs(1 - (lower / found.upper) ** 2)
    reason = Reason.STALLED if found.converged else found.reason
    return replace(
        found,
        lower=lower,
        upper=max(lower, found.upper),
        objective=objective,
        gap=gap,
        reason=Reason.CONVERGED if gap <= stop.tol else reason,
    )
