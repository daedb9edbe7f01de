"""Dual coordinate descent with shrinking, for piecewise linear losses on wide data.

Each row's dual is maximised in turn while w follows. The intercept is the multiplier of the
constraint that the duals sum to zero: within a sweep it acts as one more feature, and after it
that feature's centre moves. It stops when the relative duality gap reaches tol, or gives up when
its budget is spent, as it is slow on badly scaled columns and for large C.
"""

from dataclasses import replace

import numpy as np

from riskbound._losses.loss import BoxLoss
from riskbound._matrices.rows import add_row, row_dot
from riskbound._matrices.shards import LocalShards
from riskbound._runtime.compile import compiled
from riskbound._runtime.types import Array
from riskbound._solvers.linear.augmented_lagrangian import first_multipliers
from riskbound._solvers.linear.envelope import Envelope, clip
from riskbound._solvers.linear.gap import certify
from riskbound._solvers.linear.iterate import Iterate
from riskbound._solvers.linear.problem import Problem
from riskbound._solvers.solution import Reason, Solution, Stop

# The square of the intercept's stand-in feature, as a share of the typical row's.
_INTERCEPT_SHARE = 0.1
# Shrunk rows are looked at again when the others' slack has fallen by this factor.
_REVIEW = 0.03


def solve(problem: Problem, start: Solution | None, stop: Stop, passes: float) -> Solution:
    """Minimise the problem, visiting at most about `passes` times as many rows as there are."""
    state = _State(problem, start)
    budget, sweeps, goal = passes * len(state.order), 0, np.inf
    while True:
        reason = stop.exhausted(sweeps) or (Reason.STALLED if budget < 0 else None)
        complete = state.active == len(state.order)
        if reason is None:
            budget -= max(state.active, len(state.order) / 20)
            slack = state.sweep()
            sweeps += 1
            enough = stop.tol * state.dual_objective() / 2
            if slack > (enough if complete else max(enough, goal)):
                goal = _REVIEW * slack if complete else goal
                continue
        if reason is not None or slack <= enough:
            solution = state.certify()
            if solution.gap <= stop.tol or reason is not None:
                reason = Reason.CONVERGED if solution.gap <= stop.tol else reason
                return replace(solution, iterations=sweeps, reason=reason)
        state.unshrink()


class _State:
    """The duals, which include C and the weights, and the point that they imply."""

    def __init__(self, problem: Problem, start: Solution | None) -> None:
        assert isinstance(problem.shards, LocalShards)
        assert isinstance(problem.loss, BoxLoss)
        self.problem, self.shards, self.loss = problem, problem.shards, problem.loss
        self.whole = whole = problem.shards.whole
        self.sizes = problem.C * whole.weights
        self.lower, self.upper = (self.sizes * limit for limit in self.loss.limits(whole.targets))
        shares = first_multipliers(whole, self.loss, problem.C, start)
        self.duals = np.zeros(len(self.sizes)) if shares is None else shares * self.sizes
        self.point = whole.matrix.rmatvec(self.duals)
        self.point[-1] = problem.first_point(start)[-1]
        self.order = np.flatnonzero(whole.weights > 0)
        self.norms = whole.matrix.squares(np.sign(whole.weights)).by_row
        typical = float(self.norms[self.order].mean()) or 1.0
        self.coupling = _INTERCEPT_SHARE * typical * whole.matrix.constant
        self.shuffler = np.random.default_rng(0)
        self.unshrink()

    def unshrink(self) -> None:
        self.active, self.violation = len(self.order), np.inf

    def sweep(self) -> float:
        """Visit the active rows in a random order; return their part of the gap as it was met."""
        self.shuffler.shuffle(self.order[: self.active])
        self.point[-1] += self.coupling * self.duals.sum()
        self.active, self.violation, slack = _sweep(
            *self.whole.matrix.storage,
            self.whole.targets,
            self.norms,
            self.lower,
            self.upper,
            self.loss.epsilon,
            self.coupling,
            self.order[: self.active],
            self.violation,
            self.duals,
            self.point,
        )
        return slack

    def dual_objective(self) -> float:
        gain = self.loss.conjugate(self.duals, self.whole.targets).sum()
        return float(gain) - self.problem.penalty.value(self.point)

    def certify(self) -> Solution:
        whole = self.whole
        shares = np.divide(self.duals, self.sizes, out=self.duals * 0, where=self.sizes > 0)
        self.shards.set_multipliers(shares)
        flows = self.loss.flows(shares, whole.targets, whole.weights)
        return certify(self.problem, Envelope(self.loss, 0.0), Iterate(self.point.copy()), flows)


@compiled(reorder=True)
def _sweep(
    values: Array,
    columns: Array | None,
    starts: Array,
    targets: Array,
    norms: Array,
    lower: Array,
    upper: Array,
    epsilon: float,
    coupling: float,
    order: Array,
    threshold: float,
    duals: Array,
    point: Array,
) -> tuple[int, float, float]:
    """One sweep. Rows that are held in place by more than `threshold` move to the end of `order`.

    Returns how many remain, the largest change of a score that was made, and the slack.
    """
    place, active, violation, slack = 0, len(order), 0.0, 0.0
    while place < active:
        row = order[place]
        dual, low, high = duals[row], lower[row], upper[row]
        residual = targets[row] - row_dot(values, columns, starts, row, point) - point[-1]
        rise = residual - (epsilon if dual >= 0 else -epsilon) if dual < high else -np.inf
        fall = (-epsilon if dual <= 0 else epsilon) - residual if dual > low else -np.inf
        if rise < -threshold and fall < -threshold:
            active -= 1
            order[place], order[active] = order[active], row
            continue
        place += 1
        if rise <= 0 and fall <= 0:
            continue
        excess = residual - clip(residual, -epsilon, epsilon)
        slack += excess * (high if excess > 0 else low) - dual * residual + epsilon * abs(dual)
        violation = max(violation, rise, fall)
        curvature = norms[row] + coupling + 1e-300
        trial = dual * curvature + residual
        new = clip((trial - clip(trial, -epsilon, epsilon)) / curvature, low, high)
        duals[row] = new
        add_row(values, columns, starts, row, new - dual, point)
        point[-1] += coupling * (new - dual)
    return active, violation, slack
