"""Dual coordinate descent with shrinking, for piecewise losses with an l2 penalty on wide data.

Each row's dual is maximised in turn while w follows. The intercept is the multiplier of the
constraint that the duals sum to zero: within a sweep it acts as one more feature, and after it
that feature's centre moves. It stops when the relative duality gap reaches tol, or gives up when
its pace shows that its budget will not do, as happens on badly scaled columns and for large C.
"""

import math
from dataclasses import replace
from operator import attrgetter

import numpy as np

from riskbound._losses.loss import PiecewiseLoss
from riskbound._matrices.prefetch import prefetch, prefetch_row
from riskbound._matrices.rows import add_row, row_dot
from riskbound._matrices.shards import LocalShards
from riskbound._runtime.compile import compiled
from riskbound._runtime.types import Array
from riskbound._solvers.linear.augmented_lagrangian import first_multipliers
from riskbound._solvers.linear.envelope import clip
from riskbound._solvers.linear.gap import certify
from riskbound._solvers.linear.problem import Problem
from riskbound._solvers.solution import Reason, Solution, Stop

# The square of the intercept's stand-in feature, as a share of the typical row's.
_INTERCEPT_SHARE = 0.03
# Shrunk rows are looked at again when the others' slack has fallen by this factor.
_REVIEW = 0.01
# Near copies of a row converge slowly and end up holding most of the slack. So after each sweep,
# the rows with this many times the mean slack get this many sweeps to themselves.
_STUBBORN = 5.0
_EXTRA_SWEEPS = 4
# The pace is first judged after this many passes, and again whenever they have doubled.
_FIRST_CHECK = 6

# A row's numbers lie side by side, so that a visit costs one cache line.
_TARGET, _NORM, _LOWER, _UPPER, _GIVE, _DUAL, _SLACK = range(7)


def solve(problem: Problem, start: Solution | None, stop: Stop, passes: float) -> Solution:
    """Minimise the problem, visiting at most about `passes` times as many rows as there are."""
    state, pace = _State(problem, start), _Pace(passes)
    sweeps, review, hopeless = 0, math.inf, False
    while True:
        reason = stop.exhausted(sweeps) or (Reason.STALLED if hopeless else None)
        complete = state.active == len(state.order)
        if reason is None:
            slack, enough = state.sweep(), stop.tol * abs(state.dual_objective())
            sweeps += 1
            hopeless = pace.is_hopeless(state.passes, slack, enough)
            review = _REVIEW * slack if complete else review
            if slack > max(enough, review):
                continue
        if reason is not None or slack <= enough:
            solution = state.certify()
            reason = Reason.CONVERGED if solution.gap <= stop.tol else reason
            if reason is not None:
                return replace(solution, iterations=sweeps, reason=reason)
        state.active = len(state.order)


class _Pace:
    """Extrapolates the fall of the slack, to give up early on a budget that will not suffice."""

    def __init__(self, budget: float) -> None:
        self.budget, self.check = budget, _FIRST_CHECK / 2
        self.passes, self.slack = 0.0, math.inf

    def is_hopeless(self, passes: float, slack: float, enough: float) -> bool:
        if passes < self.check or not slack > enough > 0:
            return passes > self.budget
        rate = math.log(self.slack / slack) / (passes - self.passes)
        self.passes, self.slack, self.check = passes, slack, 2 * passes
        return rate * (self.budget - passes) < math.log(slack / enough)


class _State:
    """The duals, which include C and the weights, and the point that they imply."""

    def __init__(self, problem: Problem, start: Solution | None) -> None:
        assert isinstance(problem.shards, LocalShards)
        assert isinstance(problem.loss, PiecewiseLoss)
        self.problem, self.shards, self.loss = problem, problem.shards, problem.loss
        self.whole = whole = problem.shards.whole
        self.order = np.flatnonzero(whole.weights > 0)
        self.sizes = np.where(whole.weights > 0, problem.C * whole.weights, 1.0)
        self.rows = rows = np.zeros((len(self.sizes), 8))
        rows[:, _TARGET], rows[:, _NORM] = whole.targets, whole.matrix.row_norms
        rows[:, _LOWER], rows[:, _UPPER] = self.sizes * self.loss.limits(whole.targets)
        rows[:, _GIVE] = self.loss.softness / self.sizes
        self.point = problem.first_point(start)
        if (shares := first_multipliers(whole, self.loss, problem.C, start)) is None:
            self.point[:] = 0
        else:
            rows[:, _DUAL] = duals = shares * self.sizes
            self.point[:-1] = whole.matrix.rmatvec(duals)[:-1]
        typical = float(rows[self.order, _NORM].mean()) or 1.0
        self.coupling = _INTERCEPT_SHARE * typical * whole.matrix.constant
        self.shuffler = np.random.default_rng(0)
        self.active, self.violation, self.passes = len(self.order), math.inf, 0.0

    def sweep(self) -> float:
        """Visit the active rows; return their part of the gap, as it was when each was met."""
        self.point[-1] += self.coupling * self.rows[:, _DUAL].sum()
        self.active, self.violation = self._visit(self.order[: self.active], self.violation)
        active = self.order[: self.active]
        slacks = self.rows[active, _SLACK]
        slack = float(slacks.sum())
        stubborn = active[slacks > _STUBBORN * slack / max(1, len(active))]
        for _ in range(_EXTRA_SWEEPS):
            self._visit(stubborn, math.inf)
        return slack

    def _visit(self, order: Array, threshold: float) -> tuple[int, float]:
        self.shuffler.shuffle(order)
        self.passes += max(len(order) / len(self.order), 0.01)
        settings = (self.loss.epsilon, self.coupling, threshold)
        active, violation = _sweep(
            *self.whole.matrix.storage, self.rows, order, self.point, *settings
        )
        return active, violation

    def dual_objective(self) -> float:
        gains = self.loss.conjugate(self.rows[:, _DUAL] / self.sizes, self.whole.targets)
        return float(self.sizes @ gains) - self.problem.penalty.value(self.point)

    def certify(self) -> Solution:
        shares = self.rows[:, _DUAL] / self.sizes
        self.shards.set_multipliers(shares.clip(*self.loss.limits(self.whole.targets)))
        return certify(self.problem, self.point.copy(), attrgetter("multipliers"))


@compiled(reorder=True)
def _sweep(
    values: Array,
    columns: Array | None,
    starts: Array,
    rows: Array,
    order: Array,
    point: Array,
    epsilon: float,
    coupling: float,
    threshold: float,
) -> tuple[int, float]:
    """One sweep. Rows that are held in place by more than `threshold` move to the end of `order`.

    Returns how many remain, and the largest violation of a row's optimality condition.
    """
    active, violation, last = 0, 0.0, len(order) - 1
    for place in range(len(order)):
        row, soon, later = order[place], order[min(place + 1, last)], order[min(place + 2, last)]
        prefetch_row(values, columns, starts, len(point) - 1, soon, later)
        prefetch(rows, 8 * soon)
        dual, low, high = rows[row, _DUAL], rows[row, _LOWER], rows[row, _UPPER]
        give = rows[row, _GIVE]
        residual = rows[row, _TARGET] - row_dot(values, columns, starts, row, point) - point[-1]
        slope = residual - give * dual
        rise = slope - (epsilon if dual >= 0 else -epsilon) if dual < high else -np.inf
        fall = (-epsilon if dual <= 0 else epsilon) - slope if dual > low else -np.inf
        if rise < -threshold and fall < -threshold:
            continue
        order[place], order[active] = order[active], row
        active += 1
        rows[row, _SLACK] = 0.0
        if rise <= 0 and fall <= 0:
            continue
        violation = max(violation, max(rise, fall))
        excess = residual - clip(residual, -epsilon, epsilon)
        best = clip(excess / (give + 1e-300), low, high)
        loss = best * (excess - give * best / 2)
        rows[row, _SLACK] = loss - dual * (residual - give * dual / 2) + epsilon * abs(dual)
        curvature = rows[row, _NORM] + coupling + give + 1e-300
        trial = dual * curvature + slope
        new = clip((trial - clip(trial, -epsilon, epsilon)) / curvature, low, high)
        rows[row, _DUAL] = new
        add_row(values, columns, starts, row, new - dual, point)
        point[-1] += coupling * (new - dual)
    return active, violation
