"""The exponential loss with an L1 penalty, over all stumps, by column generation.

    P(a) = sum_i c_i exp(-z_i) + penalty |a|_1,   z_i = y_i sum_j a_j h_j(x_i)

With u_i = c_i exp(-z_i), stump j has the edge sum_i u_i y_i h_j(x_i). Scaling u by s <= 1, so that
no stump's edge exceeds the penalty, makes it dual feasible, and with Z = sum_i u_i

    P - D = Z (1 - s + s ln s) + penalty |a|_1 - s sum_i u_i z_i.

Each iteration finds every stump's edge, adds the worst violator between each two stumps in use,
and takes a Newton step in which no weight changes sign. It stops when (P - D) / P <= tol.
"""

import math

import numpy as np
from scipy import linalg

from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.memory import require_memory
from riskbound._runtime.types import Array
from riskbound._solvers.boosting.stump_cuts import CutMatrix, Cuts
from riskbound._solvers.solution import Reason, Solution, Stop, relative_gap

# An iteration adds up to this many stumps, or this share of those in use if that is more.
_FEWEST_ADDED = 32
_ADDED_SHARE = 0.5
# Stumps can be linearly dependent. This multiple of the penalty on the Hessian's diagonal keeps it
# definite and stops rounding error from steering; the least is a share of the diagonal, Z.
_DAMPING = 1e-5
_LEAST_DAMPING = 1e-10
# Edges are compared to this many digits of Z, so that rounding does not break their ties.
_EDGE_DIGITS = 11
_SHORTEST_STEP = 2.0**-30
# A fit has stalled after this many iterations that improve neither P nor the gap.
_MOST_IDLE = 3


class _WeightedCuts:
    """Weights on cuts in rising order, with their margins z, row weights u and objective."""

    def __init__(
        self, cuts: Array, weights: Array, margins: Array, costs: Array, penalty: float
    ) -> None:
        self.cuts, self.weights, self.margins = cuts[weights != 0], weights[weights != 0], margins
        with np.errstate(over="ignore"):
            self.u = costs * np.exp(-margins)
        self.price = penalty * float(np.abs(weights).sum())
        self.objective = float(self.u.sum()) + self.price

    def gap(self, largest_edge: float, penalty: float) -> float:
        s = penalty / max(largest_edge, penalty)
        gap = self.u.sum() * (1 - s + s * math.log(s)) + self.price - s * (self.u @ self.margins)
        return relative_gap(float(gap), self.objective)


def solve(
    cuts: Cuts, signs: Array, costs: Array, penalty: float, start: Array | None, stop: Stop
) -> Solution:
    """Labels are -1 and +1. `start`, like the solution's `coef`, is an array of STUMP records."""
    point = _WeightedCuts(np.empty(0, np.intp), np.empty(0), np.zeros(len(signs)), costs, penalty)
    if start is not None:
        warm = _located(cuts, start, signs, costs, penalty)
        point = warm if warm is not None and warm.objective < point.objective else point
    iterations, idle, lowest, least_gap = 0, 0, math.inf, math.inf
    while True:
        edges = cuts.edges(point.u * signs)
        gap = point.gap(float(np.abs(edges).max()), penalty)
        idle = 0 if point.objective < lowest * (1 - 1e-14) or gap < least_gap / 2 else idle + 1
        lowest, least_gap = min(lowest, point.objective), min(least_gap, gap)
        reason = Reason.CONVERGED if gap <= stop.tol else stop.exhausted(iterations)
        if reason or idle >= _MOST_IDLE:
            stumps = cuts.stumps(point.cuts, point.weights)
            reason = reason or Reason.STALLED
            return Solution(stumps, 0.0, None, point.objective, gap, iterations, reason)
        working = np.union1d(point.cuts, _violators(cuts, point, edges, penalty))
        if len(working):
            point = _newton_step(cuts, point, working, edges[working], signs, costs, penalty)
        iterations += 1


def _located(
    cuts: Cuts, stumps: Array, signs: Array, costs: Array, penalty: float
) -> _WeightedCuts | None:
    found = [(cuts.find(feature, threshold), a) for feature, threshold, a in stumps.tolist()]
    kept = [(cut, weight) for cut, weight in found if cut is not None]
    if not kept:
        return None
    chosen, place = np.unique([cut for cut, _ in kept], return_inverse=True)
    weights = np.bincount(place, [weight for _, weight in kept])
    return _WeightedCuts(
        chosen, weights, signs * CutMatrix(cuts, chosen).scores(weights), costs, penalty
    )


def _violators(cuts: Cuts, point: _WeightedCuts, edges: Array, penalty: float) -> Array:
    """The cuts to add: distinct as functions of the rows, and each the worst in its stretch."""
    violating = np.abs(edges) > penalty
    violating[point.cuts] = False
    found = np.flatnonzero(violating)
    if not len(found):
        return found
    sizes = np.round(np.abs(edges[found]) / point.u.sum(), _EDGE_DIGITS)
    stretch = np.searchsorted(point.cuts, found) + cuts.column[found] + (found > 0)
    starts = np.flatnonzero(np.diff(stretch, prepend=-1))
    peaks = np.repeat(np.maximum.reduceat(sizes, starts), np.diff(starts, append=len(found)))
    at_peak = np.flatnonzero(sizes == peaks)
    at_peak = at_peak[np.diff(stretch[at_peak], prepend=-1) > 0]
    ranked = np.r_[point.cuts, found[at_peak[np.argsort(-sizes[at_peak], kind="stable")]]]
    first = np.sort(np.unique(cuts.fingerprints[ranked], return_index=True)[1])
    most = max(_FEWEST_ADDED, int(_ADDED_SHARE * len(point.cuts)))
    return ranked[first[first >= len(point.cuts)][:most]]


def _newton_step(
    cuts: Cuts,
    point: _WeightedCuts,
    working: Array,
    edges: Array,
    signs: Array,
    costs: Array,
    penalty: float,
) -> _WeightedCuts:
    """With each stump's sign fixed, the penalty is linear and the sizes must stay non-negative."""
    require_memory(40 * len(working) ** 2, f"A model of {len(working):,} stumps", "Raise alpha.")
    weights = np.zeros(len(working))
    weights[np.searchsorted(working, point.cuts)] = point.weights
    polarity = np.sign(np.where(weights == 0, edges, weights))
    chosen, mass = CutMatrix(cuts, working), point.u.sum()
    hessian = chosen.gram(point.u / mass) * polarity * polarity[:, None]
    hessian[np.diag_indices(len(working))] += max(_DAMPING * penalty / mass, _LEAST_DAMPING)
    descent = (polarity * edges - penalty) / mass
    move = polarity * (_bounded_minimum(hessian, descent, np.abs(weights)) - np.abs(weights))

    # The allowance lets the last steps through, whose gain is below P's rounding error.
    gain, allowance = mass * (descent @ (polarity * move)), 1e-14 * point.objective
    step = 1.0
    while step >= _SHORTEST_STEP:
        trial = weights + step * move
        moved = _WeightedCuts(working, trial, signs * chosen.scores(trial), costs, penalty)
        if moved.objective <= point.objective - step * gain / 10 + allowance:
            return moved
        step /= 2
    return point


def _bounded_minimum(hessian: Array, descent: Array, origin: Array) -> Array:
    """Lower d'Hd / 2 - descent'd, keeping x = origin + d non-negative, and return x.

    x heads for the minimum; an entry that reaches zero is held there, and x heads for the new
    minimum. With H = L L', holding an entry is one more orthogonal projection of L'x.
    """
    size = len(origin)
    factor = np.asfortranarray(linalg.cholesky(hessian, lower=True, check_finite=False))
    held, normals = np.zeros(size, bool), np.empty((size, size))
    image = linalg.blas.dtrsv(factor, descent, lower=1)
    x = origin.copy()
    for count in range(size):
        target = np.where(held, 0.0, origin + linalg.blas.dtrsv(factor, image, lower=1, trans=1))
        blocked = np.flatnonzero(target < 0)
        if not len(blocked) or out_of_time():
            return x if len(blocked) else target
        shares = x[blocked] / (x[blocked] - target[blocked])
        # Of the entries that cannot move at all, the one that pulls hardest is held first.
        entry = blocked[np.lexsort((target[blocked], shares))[0]]
        x = np.maximum(x + shares.min() * (target - x), 0.0)
        x[entry], held[entry] = 0.0, True
        normal = linalg.blas.dtrsv(factor, 1.0 * (np.arange(size) == entry), lower=1)
        for _ in range(2):
            normal -= (normals[:count] @ normal) @ normals[:count]
        length = np.linalg.norm(normal)
        normals[count] = normal / length
        image -= normals[count] * (target[entry] / length)
    return x
