"""The dual of every kernel machine, and its duality gap.

    maximise    D(beta) = t'beta - epsilon |beta|_1 - beta'K beta / 2
    subject to  lower <= beta <= upper,  and a fixed sum s_g of beta over each group g.

The fitted function is f = K beta + b_g, where b_g is the multiplier of the group's sum. With the
residual r = t - K beta and h_i(u) = max of (a u - epsilon |a|) over a in row i's box, the primal is

    P(beta, b) = beta'K beta / 2 + sum_g b_g s_g + sum_i h_i(r_i - b_g).

h is the weighted hinge, or the epsilon-insensitive loss. P - D is then a sum of one non-negative
term a row, h_i(u) - (beta_i u - epsilon |beta_i|) at u = r_i - b_g, which no cancellation spoils.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from riskbound._kernels.gram import Gram
from riskbound._runtime.compile import compiled
from riskbound._runtime.types import Array
from riskbound._solvers.solution import OBJECTIVE_FLOOR, Solution

# Makes the default tol of 1e-4 ask for LIBSVM's default violation of 1e-3.
VIOLATION_PER_TOL = 10.0


class Box(NamedTuple):
    """Each variable's limits, which enclose zero, and its group: 0 or 1."""

    lower: Array
    upper: Array
    groups: Array
    epsilon: float = 0.0

    def take(self, chosen: Array) -> "Box":
        return Box(self.lower[chosen], self.upper[chosen], self.groups[chosen], self.epsilon)


@dataclass(frozen=True)
class DualProblem:
    """Variable i stands for row `rows[i]` of the Gram matrix; rows may repeat.

    `totals` has the sum of each of the one or two groups. `unit` is the size of a residual that
    matters, and `memory` is the bytes that the solver may spend on kernel values. A `trial`
    is a fit whose gap nobody will see, so it may be judged in float32 where that is close enough.
    """

    gram: Gram
    rows: Array
    targets: Array
    box: Box
    totals: Array
    unit: float = 1.0
    memory: float = 200 * 2**20
    trial: bool = False

    @cached_property
    def has_gap(self) -> bool:
        """Without convexity or with an infinite penalty, P - D bounds nothing."""
        return self.gram.definite and self.bounded

    @cached_property
    def bounded(self) -> bool:
        return math.isfinite(self.box.upper.max() - self.box.lower.min())

    @cached_property
    def floor(self) -> float:
        """The least objective that the gap is measured against.

        Without targets the objective is -|w|^2 / 2, and w may be zero only as a sum of large terms.
        """
        if self.targets.any():
            return OBJECTIVE_FLOOR
        return OBJECTIVE_FLOOR * max(1.0, float(np.abs(self.totals).sum()) ** 2 * self.diagonal)

    @cached_property
    def diagonal(self) -> float:
        """The typical size of K(x, x)."""
        sample = self.rows[:: -(-len(self.rows) // 16)].copy()
        return float(np.abs(self.gram.block(sample, sample).diagonal()).mean())


@dataclass(frozen=True)
class DualSolution(Solution):
    """`coef` and `dual` are beta, `intercept` has one entry a group, and `scores` is K beta.

    It is `rough` if it was a trial, and float32 was close enough to judge it.
    """

    scores: Array
    rough: bool


class KKTStatus(NamedTuple):
    """How far a point is from the optimality conditions, in each group of variables.

    Raising a variable gains its `rise` per unit, and lowering it loses its `fall`. At the optimum
    no rise in a group, the greatest being `top`, exceeds any fall, the least being `bottom`.
    """

    rise: Array
    fall: Array
    top: Array
    bottom: Array
    intercepts: Array
    violation: float
    gap: float
    n_free: int
    n_settled: int


def kkt_status(box: Box, beta: Array, residual: Array) -> KKTStatus:
    """Measure the optimality conditions, and choose the intercepts as LIBSVM does."""
    rise, fall, levels = np.empty(len(beta)), np.empty(len(beta)), np.empty((3, 2))
    return KKTStatus(rise, fall, *levels, *kkt_status_into(box, beta, residual, rise, fall, levels))


@compiled(inline=True)
def slopes(beta: float, lower: float, upper: float, epsilon: float) -> tuple[float, float]:
    """What to add to a residual to get its rise and fall; infinite where the box forbids a move."""
    rise = -epsilon if beta >= 0 else epsilon
    fall = epsilon if beta <= 0 else -epsilon
    return (rise if beta < upper else -math.inf), (fall if beta > lower else math.inf)


@compiled(allocates=False)
def kkt_status_into(
    box: Box, beta: Array, residual: Array, rise: Array, fall: Array, levels: Array
) -> tuple[float, float, int, int]:
    """`kkt_status` for compiled callers. `levels` is (3, groups): top, bottom and intercept."""
    lower, upper, groups, epsilon = box
    for i in range(len(beta)):
        up, down = slopes(beta[i], lower[i], upper[i], epsilon)
        rise[i], fall[i] = residual[i] + up, residual[i] + down
    violation, gap, n_free, n_settled = 0.0, 0.0, 0, 0
    for group in range(2):
        top, bottom, free_sum, free_count, members = -math.inf, math.inf, 0.0, 0, 0
        for i in range(len(beta)):
            if groups[i] == group:
                members += 1
                top, bottom = max(top, rise[i]), min(bottom, fall[i])
                free = rise[i] == fall[i]
                free_sum += rise[i] if free else 0.0
                free_count += free
        if free_count:
            level = free_sum / free_count
        elif math.isfinite(top - bottom):
            level = (top + bottom) / 2
        else:
            level = top if math.isfinite(top) else bottom if math.isfinite(bottom) else 0.0
        levels[0, group], levels[1, group], levels[2, group] = top, bottom, level
        violation = max(violation, top - bottom)
        n_free += free_count
        for i in range(len(beta) if members else 0):
            if groups[i] == group:
                u = residual[i] - level
                above, below = u - epsilon, u + epsilon
                best = upper[i] if above > 0 else lower[i] if below < 0 else 0.0
                gap += (max(best, 0.0) - max(beta[i], 0.0)) * above
                gap += (min(best, 0.0) - min(beta[i], 0.0)) * below
                n_settled += (rise[i] < bottom) & (fall[i] > top)
    return violation, gap, n_free, n_settled


def dual_objective(problem: DualProblem, beta: Array, scores: Array) -> float:
    """D(beta), given scores = K beta."""
    return float(beta @ (problem.targets - scores / 2) - problem.box.epsilon * np.abs(beta).sum())
