"""The duality gap, and the decision to stop.

For feasible duals u_i whose weighted sum is zero, and v = C sum_i weight_i u_i x_i,

    D = C sum_i weight_i conjugate(u_i) - penalty*(v)

is at most the optimum. The duals are the surrogate's, shrunk until they balance and, under a pure
l1 penalty, until no |v_j| exceeds it. P is computed afresh from the coefficients.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from riskbound._losses.loss import Loss
from riskbound._matrices.shards import LocalShards, Shard
from riskbound._runtime.types import Array
from riskbound._solvers.linear.iterate import Iterate, new_token
from riskbound._solvers.linear.problem import NO_PENALTY, Problem
from riskbound._solvers.linear.surrogate import Surrogate, TaylorExpansion
from riskbound._solvers.solution import Reason, Solution, Stop, relative_gap

#: A picklable function that gives a shard's duals, per unit of weight.
Duals: TypeAlias = Callable[[Shard], Array]

# Duals that sum to more than this share of their size do not balance, and prove nothing.
_IMBALANCE = 1e-11
# Below this gap an iterate may be the best that rounding allows, so its exact gap is computed.
_NEAR_ROUNDING = 1e-7
# An iteration counts as progress if it cuts the gap, or the objective, by these factors.
_GAP_PROGRESS = 0.9
_OBJECTIVE_PROGRESS = 1 - 1e-13


class ObjectiveSums(NamedTuple):
    """The sums over rows that the primal P and the dual D are made of.

    `negative_gradient` is X'(weight u), in the shape of a point.
    """

    loss: float
    conjugate: float
    negative_gradient: Array
    size: float  # of the duals


def total_loss(shard: Shard, loss: Loss, point: Array) -> float:
    """The weighted loss, from scores that owe nothing to any cache."""
    return float(shard.weights @ loss.value(shard.matrix.matvec(point), shard.targets))


def objective(problem: Problem, point: Array) -> float:
    """P at a point."""
    loss = problem.shards.total(total_loss, problem.loss, point)
    return problem.penalty.value(point) + problem.C * loss


def sum_flows(shard: Shard, loss: Loss, duals: Duals) -> Array:
    """The sums of the weighted duals that `Loss.balance` needs to make them add up to zero."""
    return loss.flows(duals(shard), shard.targets, shard.weights)


def sum_bounds(
    shard: Shard, loss: Loss, point: Array, duals: Duals, flows: Array, token: int
) -> ObjectiveSums:
    """Balance the duals, keep them under the token, and sum both objectives' terms."""
    dual = _balanced(shard, loss, duals, flows)
    weighted = shard.keep("balanced", token, dual * shard.weights)
    return ObjectiveSums(
        total_loss(shard, loss, point),
        float(shard.weights @ loss.conjugate(dual, shard.targets)),
        shard.matrix.rmatvec(weighted),
        float(np.abs(weighted).sum()),
    )


def sum_shrunk_conjugate(
    shard: Shard, loss: Loss, duals: Duals, flows: Array, shrink: float
) -> float:
    """The dual objective's terms, once the balanced duals are multiplied by `shrink`."""
    dual = shrink * _balanced(shard, loss, duals, flows)
    return float(shard.weights @ loss.conjugate(dual, shard.targets))


def _balanced(shard: Shard, loss: Loss, duals: Duals, flows: Array) -> Array:
    dual = duals(shard)
    return loss.balance(dual, shard.targets, flows) if shard.matrix.layout.intercept else dual


def solution_with_gap(
    problem: Problem, point: Array, duals: Duals, flows: Array | None = None
) -> Solution:
    """The point with its objective and gap. The caller sets the iterations and the reason."""
    shards, penalty, C, token = problem.shards, problem.penalty, problem.C, new_token()
    if flows is None:
        flows = shards.total(sum_flows, problem.loss, duals)
    dual, gap = None, math.nan
    if penalty == NO_PENALTY:
        primal = objective(problem, point)
    else:
        bounds = shards.total(sum_bounds, problem.loss, point, duals, flows, token)
        conjugate, shrink, pull = bounds.conjugate, 1.0, C * bounds.negative_gradient
        if not penalty.l2 and (strongest := np.abs(pull[..., :-1]).max(initial=0.0)) > penalty.l1:
            shrink = penalty.l1 / strongest
            conjugate = shards.total(sum_shrunk_conjugate, problem.loss, duals, flows, shrink)
        primal = penalty.value(point) + C * bounds.loss
        lower = C * conjugate - penalty.conjugate(pull)
        balanced = np.abs(bounds.negative_gradient[..., -1]).max() <= _IMBALANCE * bounds.size
        # Zero duals are always feasible, and give D = 0.
        useful = balanced and lower > 0
        gap = relative_gap(primal - lower if useful else primal, primal)
        if isinstance(shards, LocalShards):
            dual = C * useful * shrink * shards.gather(Shard.recall, "balanced", token)
    intercept = point[..., -1] if point.ndim > 1 else float(point[-1])
    return Solution(point[..., :-1], intercept, dual, primal, gap, 0, Reason.STALLED)


class ConvergenceMonitor:
    """Decides when a solver stops, and keeps the point with the least duality gap so far.

    An exact gap costs a pass over the rows, so it is computed only when an estimate is near tol.
    """

    def __init__(self, problem: Problem, stop: Stop, patience: int) -> None:
        self.problem, self.stop, self.patience = problem, stop, patience
        self.iterations = -1
        self.objective = self.estimate = math.inf
        self._least_objective = self._least_estimate = math.inf
        self._idle = 0
        self._best: Solution | None = None

    def check(self, surrogate: Surrogate, at: Iterate, sums: TaylorExpansion) -> Solution | None:
        """Take note of the next iterate, and return the result if it is time to stop."""
        self.iterations += 1
        improved = self._estimate(at, sums)
        reason = self.stop.exhausted(self.iterations)
        if reason is None and self._idle >= self.patience:
            reason = Reason.STALLED
        promising = self.estimate <= self.stop.tol or (improved and self.estimate < _NEAR_ROUNDING)
        # With a tiny C any point meets tol, but only after a step does it rank the rows.
        promising &= self.iterations > 0
        if reason is None and not promising:
            return None
        duals = partial(surrogate.duals, at)
        return self.record(solution_with_gap(self.problem, at.values, duals, sums.flows), reason)

    def record(self, solution: Solution, reason: Reason | None = None) -> Solution | None:
        """Keep the least gap so far; return its solution if within tol, or given a `reason`."""
        if self._best is not None and self._best.gap < solution.gap:
            solution = self._best
        self._best = solution
        if solution.gap <= self.stop.tol:
            reason = Reason.CONVERGED
        if reason is None:
            return None
        return replace(solution, iterations=self.iterations, reason=reason)

    def reset_progress(self) -> None:
        """Forget the least objective, after a step that was not meant to descend."""
        self._least_objective = math.inf

    def _estimate(self, at: Iterate, sums: TaylorExpansion) -> bool:
        """Find the gap that the duals would give if they balanced; say whether it is a record."""
        penalty, C = self.problem.penalty, self.problem.C
        cost, negative_gradient = penalty.value(at.values), C * sums.negative_gradient
        self.objective = cost + C * sums.loss
        w, v = at.values[..., :-1], negative_gradient[..., :-1]
        if not penalty.l1:
            miss = penalty.l2 * w - v
            gap = float(np.vdot(miss, miss)) / (2 * penalty.l2) if penalty.l2 else math.nan
        else:
            shrink = 1.0 if penalty.l2 else penalty.l1 / np.abs(v).max(initial=penalty.l1)
            gap = cost + penalty.conjugate(negative_gradient) - shrink * float(np.vdot(w, v))
            gap += (1 - shrink) ** 2 * self.objective / 4
        self.estimate = relative_gap(gap + C * sums.slack, self.objective)
        improved = self.estimate < _GAP_PROGRESS * self._least_estimate
        if improved:
            self._least_estimate = self.estimate
        descended = self.objective < _OBJECTIVE_PROGRESS * self._least_objective
        self._least_objective = min(self._least_objective, self.objective)
        self._idle = 0 if improved or descended else self._idle + 1
        return improved
