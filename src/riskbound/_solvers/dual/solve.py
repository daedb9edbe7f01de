"""Maximise the dual of problem.py until the relative duality gap is at most `tol`.

Rounds of working-set SMO, which may use float32 and leave settled variables out, alternate with an
exact evaluation of every residual in float64. Only that evaluation can declare convergence. Where
no gap exists, the rule is LIBSVM's: no violation of the optimality conditions above 10 tol.
"""

import math
from dataclasses import dataclass

import numpy as np

from riskbound._runtime.types import Array
from riskbound._solvers.dual.copies import MergedVariables
from riskbound._solvers.dual.descent import RoundTolerance, WorkingSetRound
from riskbound._solvers.dual.problem import (
    VIOLATION_PER_TOL,
    DualProblem,
    DualSolution,
    KKTStatus,
    dual_objective,
    kkt_status,
)
from riskbound._solvers.dual.start import Start, feasible
from riskbound._solvers.solution import Reason, Stop, relative_gap

# A round is idle unless it cuts the error by a tenth, or closes this share of the gap from below.
_SLOWEST_GAIN = 1e-5
# With an infinite C on inseparable rows the dual rises for ever, so a steady climb does not count.
_SLOWEST_UNBOUNDED_GAIN = 0.2
_MOST_IDLE_ROUNDS = 4
_POLISHING_ROUNDS = 4
# float32 is given up when its error in a round is this share of the violation that it set out from.
_MOST_DRIFT = 0.1
# With fewer variables float32 saves less time than compiling for it takes.
_FEWEST_ROUGH = 700
# The error of a float32 score, over |beta| and the size of the kernel.
_FLOAT32_NOISE = 2e-7


@dataclass(frozen=True)
class _EvaluatedPoint:
    """A feasible point, evaluated exactly. `error` is what must fall to `tol`."""

    beta: Array
    scores: Array
    state: KKTStatus
    dual: float
    error: float


def solve(problem: DualProblem, start: Start | None, stop: Stop) -> DualSolution:
    """Solve from `start`, which is first made feasible. Iterations are SMO steps."""
    if start is None:
        start = Start(np.zeros(len(problem.rows)))
    if (merger := MergedVariables.of(problem)) is None:
        return _solve_distinct(problem, start, stop)
    return merger.share_out(_solve_distinct(merger.problem(problem), merger.start(start), stop))


def _solve_distinct(problem: DualProblem, start: Start, stop: Stop) -> DualSolution:
    point = best = _move(problem, start, feasible(problem, start.beta), stop)
    gram = problem.gram.rough if len(problem.rows) >= _FEWEST_ROUGH else problem.gram
    tolerance = RoundTolerance(VIOLATION_PER_TOL * stop.tol * problem.unit, stop.tol)
    steps, rounds, idle, highest = 0, 0, 0, point.dual
    reason = stop.exhausted(steps)
    while reason is None and not _finished(point, tolerance, rounds):
        descent = WorkingSetRound(
            problem, gram, point.beta, problem.targets - point.scores, point.dual
        )
        reason = descent.run(point.state, tolerance, stop, steps)
        steps, rounds, last = steps + descent.steps, rounds + 1, point
        point = _move(problem, Start(last.beta, last.scores), descent.solution(), stop)
        if stop.tol < point.error and point.state.violation < stop.tol:
            point = min(point, _clear_margin(problem, point), key=lambda each: each.error)

        progress = point.error < 0.9 * best.error or point.dual > highest + _worthwhile(
            problem, point
        )
        idle, highest = 0 if progress else idle + 1, max(highest, point.dual)
        best = point if point.error < best.error else best
        if idle or descent.drift(point.scores) > _MOST_DRIFT * last.state.violation:
            gram = problem.gram
        if reason is None and idle >= _MOST_IDLE_ROUNDS:
            point, reason = best, Reason.STALLED
    if point.error <= stop.tol or reason is None:
        reason = Reason.CONVERGED
    return DualSolution(
        coef=point.beta,
        intercept=point.state.intercepts[: len(problem.totals)],
        dual=point.beta,
        objective=point.dual + (point.state.gap if math.isfinite(point.state.gap) else 0.0),
        gap=point.error if problem.has_gap else math.nan,
        iterations=steps,
        reason=reason,
        scores=point.scores,
        rough=problem.trial and _float32_suffices(problem, point.beta, stop),
    )


def _finished(point: _EvaluatedPoint, tolerance: RoundTolerance, rounds: int) -> bool:
    """A small gap can hide a few large violations, so the first rounds also remove those."""
    polished = rounds >= _POLISHING_ROUNDS or point.state.violation <= 2 * tolerance.violation
    return polished and point.error <= tolerance.gap


def _worthwhile(problem: DualProblem, point: _EvaluatedPoint) -> float:
    """The least rise in the dual that counts as progress."""
    if not problem.bounded:
        return _SLOWEST_UNBOUNDED_GAIN * abs(point.dual)
    return _SLOWEST_GAIN * min(abs(point.dual), point.state.gap if problem.has_gap else math.inf)


def _float32_suffices(problem: DualProblem, beta: Array, stop: Stop) -> bool:
    if len(beta) < _FEWEST_ROUGH:
        return False
    noise = _FLOAT32_NOISE * problem.diagonal * float(np.linalg.norm(beta))
    return noise <= VIOLATION_PER_TOL * stop.tol * problem.unit


def _move(problem: DualProblem, origin: Start, beta: Array, stop: Stop) -> _EvaluatedPoint:
    """Evaluate beta, from the origin's scores if few of the variables differ."""
    change, base = beta - origin.beta, origin.scores
    gram = problem.gram
    if problem.trial and _float32_suffices(problem, beta, stop):
        gram = gram.rough
    elif problem.trial and len(beta) >= _FEWEST_ROUGH and gram.rough is not gram:
        base = None
    if base is None or 1.25 * np.count_nonzero(change) > np.count_nonzero(beta):
        change, base = beta, np.zeros(len(beta))
    return _evaluate(problem, beta, base + gram.square_product(problem.rows, change))


def _evaluate(problem: DualProblem, beta: Array, scores: Array) -> _EvaluatedPoint:
    state = kkt_status(problem.box, beta, problem.targets - scores)
    dual = dual_objective(problem, beta, scores)
    if problem.has_gap:
        error = relative_gap(state.gap, max(abs(dual + state.gap), problem.floor))
    else:
        error = state.violation / (VIOLATION_PER_TOL * problem.unit)
    return _EvaluatedPoint(beta, scores, state, dual, error)


def _clear_margin(problem: DualProblem, point: _EvaluatedPoint) -> _EvaluatedPoint:
    """Enlarge beta by a hair, if the box allows.

    With separable classes and a huge C, rounding error in the margins times C is all of the gap.
    """
    factor = 1 + max(4 * point.state.violation, 1e-13)
    beta = factor * point.beta
    if problem.totals.any() or np.any((beta < problem.box.lower) | (beta > problem.box.upper)):
        return point
    return _evaluate(problem, beta, factor * point.scores)
