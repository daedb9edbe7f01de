"""Solving a linear problem that is posed in the caller's own columns."""

import math
from dataclasses import replace

import numpy as np

from riskbound._losses.loss import Loss
from riskbound._matrices.design import Recoding, as_matrix, compact
from riskbound._matrices.shards import LocalShards, Shard
from riskbound._runtime.memory import keep_freed_memory
from riskbound._runtime.types import Array, Features
from riskbound._solvers.linear.gap import objective
from riskbound._solvers.linear.problem import RIDGE, Penalty, Problem
from riskbound._solvers.linear.solve import solve
from riskbound._solvers.solution import Reason, Solution, Stop, relative_gap


class Design:
    """Validated features, recoded once for any number of problems.

    Rows without weight here are ignored in choosing the recoding, and must never get any.
    """

    def __init__(self, X: Features, weights: Array, intercept: bool) -> None:
        keep_freed_memory()
        matrix = compact(as_matrix(X, intercept))
        self.recoding = Recoding.plan(matrix.ranges(weights), intercept, X.dtype)
        self.matrix = self.recoding.apply(matrix)

    def shards(self, targets: Array, weights: Array, sharers: int = 1) -> LocalShards:
        """The rows of one of `sharers` problems that are solved side by side."""
        return LocalShards(Shard(self.matrix, targets, weights), sharers)

    def scores(self, coef: Array, intercept: float) -> Array:
        """X w + b, for coefficients in the caller's columns."""
        point = np.append(*self.recoding.from_caller(coef, intercept))
        return np.concatenate(self.matrix.in_parts(lambda part, _: part.matvec(point)))


def solve_recoded(
    problem: Problem, recoding: Recoding, start: Solution | None, stop: Stop, offset: float = 0.0
) -> Solution:
    """Solve a problem over recoded columns, with `start` and the result in the caller's.

    The gap allows for the rounding of the intercept, to which the caller will add `offset`.
    """
    if start is not None:
        coef, intercept = recoding.from_caller(start.coef, start.intercept)
        start = replace(start, coef=coef, intercept=intercept)
    found = solve(problem, start, stop)
    coef, intercept = recoding.to_caller(found.coef, found.intercept)
    intercept = (intercept + offset) - offset
    found = remeasure(problem, found, recoding.from_caller(coef, intercept)[1], stop)
    return replace(found, coef=coef, intercept=intercept)


def remeasure(problem: Problem, found: Solution, intercept: float | Array, stop: Stop) -> Solution:
    """The objective and gap with the intercept as it will be stored, after its rounding."""
    if np.array_equal(intercept, found.intercept):
        return found
    primal = objective(problem, problem.first_point(replace(found, intercept=intercept)))
    gap = found.gap
    if not math.isnan(gap):
        gap = relative_gap(primal - found.objective + gap * found.objective, primal)
    reason = Reason.STALLED if found.converged and gap > stop.tol else found.reason
    return replace(found, intercept=intercept, objective=primal, gap=gap, reason=reason)


def fit_linear(
    X: Features,
    targets: Array,
    weights: Array,
    loss: Loss,
    C: float,
    stop: Stop,
    start: Solution | None = None,
    intercept: bool = True,
    penalty: Penalty = RIDGE,
) -> Solution:
    """Fit one model with a single output. Its duals are signed, and include C and the weights."""
    targets, weights = np.array(targets, dtype=np.float64), np.array(weights, dtype=np.float64)
    design = Design(X, weights, intercept)
    problem = Problem(design.shards(targets, weights), loss, float(C), penalty)
    return solve_recoded(problem, design.recoding, start, stop)
