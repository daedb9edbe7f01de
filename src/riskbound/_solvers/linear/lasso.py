"""The subproblem of a proximal Newton step: over x, from x0, minimise

    gradient . (x - x0) + (x - x0)' H (x - x0) / 2 + sum_j thresholds_j |x_j|.

With H at hand, coordinate descent finds the support and Cholesky steps on it finish exactly,
however badly H is conditioned. Otherwise see `column_descent`.
"""

import numpy as np

from riskbound._runtime.compile import compiled
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.types import Array
from riskbound._solvers.linear.envelope import clip
from riskbound._solvers.linear.factors import cholesky_inverse

_ROUNDS = 30
_SWEEPS_A_ROUND = 10
# Descent ends once a sweep gains less than this share of all that has been gained.
_SETTLED = 1e-5
_TINY = 1e-300


def solve_with_hessian(hessian: Array, gradient: Array, thresholds: Array, start: Array) -> Array:
    """The minimiser, for a dense H."""
    x, slope, gained, exact, blocked = start.copy(), gradient.copy(), 0.0, False, False
    for _ in range(_ROUNDS):
        # Among collinear columns, descent would bring back the one that blocked the last step.
        gain = 0.0 if blocked else _descend(hessian, thresholds, _SWEEPS_A_ROUND, x, slope)
        if (exact and gain <= _SETTLED * gained) or out_of_time():
            break
        polished, exact, blocked = _step_on_support(hessian, thresholds, x, slope)
        gained += gain + polished
    return x


def _step_on_support(
    hessian: Array, thresholds: Array, x: Array, slope: Array
) -> tuple[float, bool, bool]:
    """Move x and `slope` by Newton's step, zeroing what changes sign.

    Returns the gain, whether no sign changed, and whether the step ended at the first that would.
    """
    support = np.flatnonzero((x != 0) | (thresholds == 0))
    block, now, limits = hessian[support][:, support], x[support], thresholds[support]
    steepness = slope[support] + limits * np.sign(now)
    step = -cholesky_inverse(block.copy())(steepness)
    reach = np.full(len(now), np.inf)
    np.divide(-now, step, out=reach, where=(now * step < 0) & (limits > 0))
    first = min(1.0, reach.min())
    for length in (*(length for length in (1.0, 0.25, 0.05) if length > first), first):
        change = np.where(reach <= length, -now, length * step)
        gain = -float(change @ (steepness + block @ change / 2))
        if gain > 0:
            x[support] += change
            slope += change @ hessian[support]
            return gain, first == 1, length == first < 1
    return 0.0, True, False


@compiled(reorder=True)
def _descend(hessian: Array, thresholds: Array, sweeps: int, x: Array, slope: Array) -> float:
    """Cyclic coordinate descent. Returns a measure of the gain."""
    gain = 0.0
    for _ in range(sweeps):
        for j in range(len(x)):
            curvature = hessian[j, j] + _TINY
            trial = x[j] * curvature - slope[j]
            change = (trial - clip(trial, -thresholds[j], thresholds[j])) / curvature - x[j]
            if change != 0 and (hessian[j, j] > 0 or thresholds[j] > 0):
                x[j] += change
                gain += curvature * change * change / 2
                for other in range(len(x)):
                    slope[other] += change * hessian[j, other]
    return gain
