"""Momentum for dual coordinate descent: between sweeps, a Newton step in the span of the last few.

Sweeps alone need passes in proportion to the dual's condition number. With these steps, as with
conjugate gradients, they need about its root. The function that is raised is the one that a sweep
raises: the dual, with the intercept as the multiplier of an augmented Lagrangian.
"""

from typing import NamedTuple

import numpy as np

from riskbound._losses.logistic import ALMOST_ONE, Logistic
from riskbound._runtime.types import Array
from riskbound._solvers.linear.factors import cholesky_inverse
from riskbound._solvers.linear.sweep_loops import DUAL, LOWER, SOFTNESS, UPPER
from riskbound._solvers.linear.sweeps import Sweeper

_STEPS = 3
# A step costs part of a pass, so it waits for this many, and starts only with so many sweeps to go.
_LEAST_PASSES, _MANY = 1.0, 8
# A step of w is X' times that of the duals only up to rounding, which momentum multiplies. A step
# is forgotten before that error exceeds this share of w, or this share of the step's own effect.
_ROUNDING, _MOST_ERROR, _MOST_EFFECT = 1e-15, 1e-9, 0.1
# Keeps the curvature of the entropy finite.
_LEAST_SHARE = 1e-100


class _Expansion(NamedTuple):
    """Each row's slope and minus its second derivative, and the duals between which they hold."""

    slope: Array
    curvature: Array
    lower: Array
    upper: Array


def is_worthwhile(before: float, slack: float, enough: float) -> bool:
    """Whether the slack, falling as it has from `before`, needs many sweeps to reach `enough`."""
    return slack > enough > 0 and before < slack * (slack / enough) ** (1 / _MANY)


class Momentum:
    """Remembers how the duals and w have moved in each of the last sweeps."""

    def __init__(self, sweeper: Sweeper) -> None:
        self._sweeper, self._count = sweeper, 0
        self._duals, self._w = sweeper.rows[:, DUAL], sweeper.state.point[:-1]
        self._lower, self._upper, self._softness = sweeper.rows.T[[LOWER, UPPER, SOFTNESS]]
        self._dual_steps = np.zeros((_STEPS, len(self._duals)))
        self._w_steps, self._errors = np.zeros((_STEPS, len(self._w))), np.zeros(_STEPS)
        self._begin_step(self._duals)

    def step(self) -> None:
        """Take note of the sweeps since the last step, and move on if that raises the dual."""
        if self._sweeper.passes < self._passes + _LEAST_PASSES:
            return
        state, duals, w = self._sweeper.state, self._duals.copy(), self._w
        self._dual_steps[self._count % _STEPS] += duals
        self._w_steps[self._count % _STEPS] += w
        slope, curvature, lower, upper = expansion = self._expand(duals)
        shares = self._best_shares(duals, expansion)
        dual_step, w_step = shares @ self._dual_steps, shares @ self._w_steps
        wanted, error = duals + dual_step, np.abs(shares) @ self._errors
        ends = np.minimum(np.maximum(wanted, lower), upper)
        self._amend(dual_step, w_step, ends - wanted)

        self._begin_step(duals)
        total = float(dual_step.sum())
        gain = dual_step @ (slope - curvature * dual_step / 2) - w_step @ w - w_step @ w_step / 2
        if gain > total * (state.point[-1] + state.coupling * total / 2):
            self._duals[:] = ends
            w += w_step
            state.point[-1] += state.coupling * total
            state.imbalance += total
            self._errors[self._count % _STEPS] += error

    def _begin_step(self, duals: Array) -> None:
        """The oldest step gives way to one that starts here, and so includes the next momentum."""
        self._count += 1
        self._passes: float = self._sweeper.passes
        np.negative(duals, out=self._dual_steps[self._count % _STEPS])
        np.negative(self._w, out=self._w_steps[self._count % _STEPS])
        self._errors[self._count % _STEPS] = _ROUNDING

    def _best_shares(self, duals: Array, expansion: _Expansion) -> Array:
        """Newton's combination of the steps, once they leave alone the duals at their limits."""
        state, w = self._sweeper.state, self._w
        dual_steps, w_steps = self._dual_steps, self._w_steps
        if (held := (duals <= expansion.lower) | (duals >= expansion.upper)).any():
            for dual_step, w_step in zip(dual_steps, w_steps, strict=True):
                self._amend(dual_step, w_step, -dual_step * held)
        totals = dual_steps.sum(axis=1)
        # A row at a time, since BLAS is slow to multiply matrices of this shape.
        pairs = zip(dual_steps * expansion.curvature, w_steps, strict=True)
        hessian = np.array([dual_steps @ bent + w_steps @ w_step for bent, w_step in pairs])
        hessian += state.coupling * np.outer(totals, totals)
        gradient = dual_steps @ expansion.slope - w_steps @ w - totals * state.point[-1]
        sound = self._errors * (w @ w) < _MOST_EFFECT * hessian.diagonal()
        sound &= self._errors < _MOST_ERROR
        return cholesky_inverse(hessian * np.outer(sound, sound))(gradient * sound)

    def _expand(self, duals: Array) -> _Expansion:
        sweeper, lower, upper = self._sweeper, self._lower, self._upper
        loss, targets, sizes = sweeper.loss, sweeper.shard.targets, sweeper.sizes
        if isinstance(loss, Logistic):
            wrong = (np.abs(duals) / sizes).clip(_LEAST_SHARE, ALMOST_ONE)
            right = 1 - wrong
            # A parabola is trusted for half the way to either limit.
            limits = (duals + lower) / 2, (duals + upper) / 2
            return _Expansion(targets * np.log(right / wrong), 1 / (sizes * wrong * right), *limits)
        slope = targets - self._softness * duals
        if loss.epsilon:
            slope -= loss.epsilon * np.sign(duals)
            lower, upper = np.where(duals < 0, lower, 0.0), np.where(duals > 0, upper, 0.0)
        return _Expansion(slope, self._softness, lower, upper)

    def _amend(self, dual_step: Array, w_step: Array, change: Array) -> None:
        """Add a change of the duals to a step. Its zeros cost nothing."""
        if change.any():
            dual_step += change
            w_step += self._sweeper.shard.matrix.rmatvec(change)[:-1]
