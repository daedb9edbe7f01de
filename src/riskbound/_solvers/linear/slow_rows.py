"""Newton steps on the few hundred rows for which dual coordinate descent is slowest.

Long rows that are nearly parallel, as in raw word counts, trade their duals over thousands of
sweeps. Solving for them together, between sweeps, leaves descent a far easier problem.
"""

import numpy as np

from riskbound._runtime.types import Array
from riskbound._solvers.linear.factors import cholesky_inverse
from riskbound._solvers.linear.sweep_loops import DUAL, LOWER, SOFTNESS, TARGET, UPPER
from riskbound._solvers.linear.sweeps import Sweeper

# The most rows, and the most that they may be of all the rows.
_MOST_ROWS, _MOST_SHARE = 400, 0.1
# Rows are first chosen after this many passes, and again when the passes have grown by this factor.
_FIRST_CHOICE, _GROWTH = 50.0, 1.3
# A step costs part of a pass, so it waits for this many.
_LEAST_PASSES = 1.0
# Rows are ranked by their slack, of which this share is remembered from one step to the next.
_MEMORY = 0.9
# The shares of Newton's step that are tried, since it ignores the duals' limits.
_LENGTHS = (1.0, 0.3, 0.1, 0.01)


class SlowRows:
    """For a piecewise loss with this `epsilon`. It does nothing in a fit that ends soon."""

    def __init__(self, sweeper: Sweeper, epsilon: float) -> None:
        self._sweeper, self._epsilon = sweeper, epsilon
        self._slacks = np.zeros(len(sweeper.rows))
        self._next_step, self._next_choice = _FIRST_CHOICE / 2, _FIRST_CHOICE
        self._chosen = np.empty(0, np.intp)

    def step(self) -> None:
        """Take note of the last sweep, and raise the dual over the chosen rows."""
        sweeper, state = self._sweeper, self._sweeper.state
        if sweeper.passes < self._next_step:
            return
        self._next_step = sweeper.passes + _LEAST_PASSES
        self._slacks *= _MEMORY
        self._slacks[sweeper.order[: sweeper.active]] += sweeper.slacks
        if sweeper.passes >= self._next_choice:
            self._next_choice = _GROWTH * sweeper.passes
            self._choose()
        if not len(self._chosen):
            return
        rows = sweeper.rows[self._chosen]
        residuals = rows[:, TARGET] - self._matrix.matvec(state.point)
        duals = _newton_step(self._hessian, residuals, rows, self._epsilon)
        change, sweeper.rows[self._chosen, DUAL] = duals - rows[:, DUAL], duals
        state.point[:-1] += self._matrix.rmatvec(change)[:-1]
        state.point[-1] += state.coupling * change.sum()
        state.imbalance += change.sum()

    def _choose(self) -> None:
        sweeper = self._sweeper
        ranked = np.argsort(-self._slacks)[: min(_MOST_ROWS, int(_MOST_SHARE * len(sweeper.order)))]
        self._chosen = chosen = np.sort(ranked[self._slacks[ranked] > 0])
        if len(chosen):
            self._matrix = matrix = sweeper.shard.matrix.take(chosen)
            self._hessian = matrix.outer(np.arange(len(chosen)), np.ones(matrix.layout.width - 1))
            self._hessian += sweeper.state.coupling + np.diag(sweeper.rows[chosen, SOFTNESS])


def _newton_step(hessian: Array, residuals: Array, rows: Array, epsilon: float) -> Array:
    """The rows' duals after a projected step that raises the dual, or else as they are."""
    duals, lower, upper, softness = rows.T[[DUAL, LOWER, UPPER, SOFTNESS]]
    slope = residuals - softness * duals
    if epsilon:
        # The dual has a kink at zero, so a step stays on one side of it.
        side = np.sign(np.where(duals == 0, slope, duals))
        slope -= epsilon * side
        lower, upper = np.where(side < 0, lower, 0.0), np.where(side > 0, upper, 0.0)
    held = ((duals <= lower) & (slope <= 0)) | ((duals >= upper) & (slope >= 0))
    free, step = np.flatnonzero(~held), np.zeros(len(duals))
    if len(free):
        step[free] = cholesky_inverse(hessian[free][:, free])(slope[free])
    for length in _LENGTHS:
        ends: Array = (duals + length * step).clip(lower, upper)
        if (ends - duals) @ (slope - hessian @ (ends - duals) / 2) > 0:
            return ends
    return np.asarray(duals)
