"""Piecewise linear losses on very tall data, solved on the few rows that are near a kink.

Rows that lie clearly on one linear piece are replaced by their weighted mean. By convexity that
problem's dual bound holds for the whole, and its solution is the whole's unless a row has crossed
a kink; such rows join the others for the next round (Portnoy and Koenker's preprocessing). It stops
when the relative duality gap over all the rows reaches tol.
"""

from dataclasses import replace

import numpy as np

from riskbound._losses.loss import BoxLoss
from riskbound._matrices.shards import LocalShards, Shard
from riskbound._runtime.types import Array
from riskbound._solvers.linear import augmented_lagrangian
from riskbound._solvers.linear.problem import Problem, after
from riskbound._solvers.solution import Reason, Solution, Stop, relative_gap

# With more than this share of the rows near a kink, screening no longer pays.
_MOST_NEAR = 0.35
_ROUNDS = 5
# The distance within which the wanted number of rows lie is read from about this many of them.
_PROBE = 2000


def solve(problem: Problem, start: Solution, stop: Stop, size: int) -> Solution:
    """Minimise the problem from a good start, taking about `size` rows a round to be near.

    If the start was not good enough, the result is the best point seen, marked as stalled.
    """
    shards, loss = problem.shards, problem.loss
    assert isinstance(shards, LocalShards)
    assert isinstance(loss, BoxLoss)
    whole, iterations = shards.whole, 0
    near = np.zeros(len(whole.weights), dtype=bool)
    scores, primal = _measure(problem, shards, start)
    best = replace(start, objective=primal, gap=1.0)
    for _ in range(_ROUNDS):
        residuals = whole.targets - scores
        near |= _nearest(np.abs(np.abs(residuals) - loss.epsilon), size)
        near &= whole.weights > 0
        if np.count_nonzero(near) > _MOST_NEAR * len(near):
            break
        reduction = _ReducedProblem(whole, loss, near, residuals)
        small = replace(problem, shards=LocalShards(reduction.shard, shards.sharers))
        rule = replace(after(stop, iterations), tol=0.8 * stop.tol)
        found = augmented_lagrangian.solve(small, reduction.start(start, problem.C), rule)
        iterations += found.iterations
        scores, primal = _measure(problem, shards, found)
        gap = relative_gap(primal - found.objective * (1 - found.gap), primal)
        start = replace(found, dual=reduction.spread(found), objective=primal, gap=gap)
        if gap <= stop.tol or found.reason in (Reason.MAX_ITER, Reason.TIME_LIMIT):
            reason = Reason.CONVERGED if gap <= stop.tol else found.reason
            return replace(start, iterations=iterations, reason=reason)
        best = min(start, best, key=lambda solution: solution.objective)
        near |= _piece(whole.targets - scores, loss) != _piece(residuals, loss)
        size //= 2
    return replace(best, iterations=iterations, reason=Reason.STALLED)


def _measure(problem: Problem, shards: LocalShards, solution: Solution) -> tuple[Array, float]:
    """Every row's score, and the objective."""
    point = problem.first_point(solution)
    scores = shards.matvec(point)
    loss = float(shards.whole.weights @ problem.loss.value(scores, shards.whole.targets))
    return scores, problem.penalty.value(point) + problem.C * loss


def _nearest(distances: Array, count: int) -> Array:
    probe = np.sort(distances[:: max(1, len(distances) // _PROBE) | 1])
    return distances <= probe[len(probe) * count // len(distances)]


def _piece(residuals: Array, loss: BoxLoss) -> Array:
    """-1, 0 or 1: below the kinks, between them, or above them."""
    return (residuals > loss.epsilon).view(np.int8) - (residuals < -loss.epsilon).view(np.int8)


class _ReducedProblem:
    """The near rows, followed by one row for each group of others that share a non-zero dual."""

    def __init__(self, whole: Shard, loss: BoxLoss, near: Array, residuals: Array) -> None:
        self.whole, self.rows = whole, np.flatnonzero(near)
        pieces, positive, far = _piece(residuals, loss), whole.targets > 0, ~near
        groups = [(side, piece) for side in (positive, ~positive) for piece in (-1, 1)]
        self.shares, means, targets, totals, limits = [], [], [], [], []
        for (side, piece), limit in zip(groups, loss.box, strict=True):
            if limit and (members := far & side & (pieces == piece)).any():
                weights = whole.weights * members
                if (total := weights.sum()) > 0:
                    weights /= total
                    self.shares.append(weights)
                    means.append(whole.matrix.rmatvec(weights)[:-1])
                    targets.append(weights @ whole.targets)
                    totals.append(total)
                    limits.append(limit)
        extra = np.reshape(means, (len(means), whole.matrix.layout.width - 1))
        self.shard = Shard(
            whole.matrix.take(self.rows).extended(extra),
            np.append(whole.targets[self.rows], targets),
            np.append(whole.weights[self.rows], totals),
        )
        lower, upper = loss.limits(whole.targets[self.rows])
        self.guess = np.append(np.clip(pieces[self.rows] * 1e300, lower, upper), limits)

    def start(self, solution: Solution, C: float) -> Solution:
        """The same point, with duals for the reduced rows."""
        dual = C * self.shard.weights * self.guess
        if solution.dual is not None and solution.dual.shape == self.whole.weights.shape:
            dual[: len(self.rows)] = solution.dual[self.rows]
        return replace(solution, dual=dual)

    def spread(self, solution: Solution) -> Array:
        """Every row's dual: a group's is shared out by weight."""
        assert solution.dual is not None
        dual = np.zeros(len(self.whole.weights))
        dual[self.rows] = solution.dual[: len(self.rows)]
        for shares, total in zip(self.shares, solution.dual[len(self.rows) :], strict=True):
            dual += total * shares
        return dual
