"""A proximal Newton step's subproblem (see `lasso`), by coordinate descent on the columns of X.

Three things make it quick on text. With one output the intercept is eliminated, which centres the
columns and so removes what they all have in common. Near copies of a column, which trade weight
slowly, get further visits, or are solved for together (see `slow_columns`). And each sweep is
followed by the best step in the span of the last few.

The columns are rounded to float32. That changes only the Hessian, never the gradient or the gap.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from riskbound._matrices.columns import Transposed
from riskbound._matrices.matrix import hessian_times
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.types import Array
from riskbound._solvers.linear import column_sweep
from riskbound._solvers.linear.column_sweep import (
    CURVATURE,
    GRADIENT,
    MEAN,
    REACH,
    RIDGE,
    SCALE,
    START,
    THRESHOLD,
)
from riskbound._solvers.linear.factors import cholesky_inverse
from riskbound._solvers.linear.slow_columns import SlowColumns, slowest

_MOST_SWEEPS = 100
# Descent ends once a sweep gains less than some share of all that has been gained. A long step's
# model is poor, so between these limits the share is this many times the gain over the objective.
_SETTLED, _ROUGHLY, _DOUBT = 1e-3, 0.05, 30.0
# Steps are lengthened by these factors (over-relaxation): in a sweep, and in further visits.
_RELAXATION, _FURTHER_RELAXATION = 1.25, 1.5
# Further visits go to the coefficients that gain this many times the sweep's mean for their work.
# They are chosen anew after so many rounds, and end at this many or this share of the sweep's work.
_HIGH_RATE, _ROUNDS_A_CHOICE, _MOST_ROUNDS, _FURTHER_SHARE = 5.0, 4, 50, 0.3
_SWEEPS_COMBINED = 3
# The slowest coefficients are chosen after these sweeps.
_CHOICES = (3, 6, 12, 24, 48)
# Columns are sorted by length within runs of this many. Sorting them all would slow convergence.
_RUN = 512
# Centring cancels digits, so it leaves a column at least this share of its curvature.
_LEAST_SPREAD = 1e-12


class Subproblem(NamedTuple):
    """Each array has a row for each output. The last coefficient is the constant column's."""

    gradient: Array
    thresholds: Array
    ridge: Array
    start: Array


class Hessian(NamedTuple):
    """The columns at `places`, and the rows' Hessians as in `hessian_times`.

    Several outputs also need the `diagonal`, in the shape of a subproblem's arrays.
    """

    transposed: Transposed
    places: Array
    curvature: Array
    coupling: Array | None = None
    diagonal: Array | None = None


def solve(
    hessian: Hessian, subproblem: Subproblem, radius: float, enough: float, objective: float
) -> tuple[Array, int]:
    """The minimiser, or a point that violates optimality by no more than `enough`; and the sweeps.

    No coefficient moves by more than half its size plus what would change the scores of its
    column's typical entry by `radius`.
    """
    # Everything is laid out in the order of the visits, so that a sweep reads memory forwards.
    order = _visiting_order(hessian.transposed.lengths(hessian.places[:-1]))
    diagonal = None if hessian.diagonal is None else hessian.diagonal[:, order]
    hessian = hessian._replace(places=hessian.places[order], diagonal=diagonal)
    subproblem = Subproblem(*(each.take(order, axis=1) for each in subproblem))
    descent, gained = _Descent(hessian, subproblem, radius), 0.0
    steps = np.zeros((_SWEEPS_COMBINED, len(descent.state)))
    for sweeps in range(1, _MOST_SWEEPS + 1):
        step = np.negative(descent.state, out=steps[(sweeps - 1) % len(steps)])
        gain, violation = descent.sweep()
        gained += gain
        share = min(max(_DOUBT * gained / objective, _SETTLED), _ROUGHLY)
        settled = gain <= share * gained or violation <= enough
        if settled or sweeps == _MOST_SWEEPS or out_of_time():
            break
        step += descent.state
        step += descent.move_in_span(steps[:sweeps])
        if sweeps in _CHOICES and hessian.coupling is None:
            descent.choose_slow(
                steps[[(sweeps - 2) % len(steps), (sweeps - 1) % len(steps)]], sweeps
            )
    best = np.empty_like(subproblem.start)
    best[:, order] = descent.solution()
    return best, sweeps


class _Descent:
    """The subproblem and a state, which is one vector since all its parts are affine in x.

    The parts are x; A (x - start), with one output times the roots of the curvature; that change's
    sum over the outputs by coupling; and its sum over the rows by curvature, the level.
    """

    def __init__(self, hessian: Hessian, subproblem: Subproblem, radius: float) -> None:
        self._hessian, self._subproblem = hessian, subproblem
        transposed, places, curvature, coupling, diagonal = hessian
        gradient, thresholds, ridge, start = subproblem
        # With several outputs the sweep applies the curvature, and the roots only drop rows.
        roots = np.sqrt(curvature[0] if coupling is None else np.sign(curvature.max(axis=0)))
        columns, scales, sizes, sums, squares = transposed.weighted(places, roots)
        moving = (start != 0) | (np.abs(gradient) > thresholds) | (thresholds == 0)
        self._total, means = 0.0, np.zeros(len(places))
        if coupling is None and sums[-1] > 0:
            self._total, moving[0, -1] = float(curvature.sum()), False
            means = sums / self._total
            gradient = gradient - means * gradient[0, -1]
            squares = np.maximum(squares - sums * means, _LEAST_SPREAD * squares)
        self._linear = (gradient - ridge * start).ravel()

        known = np.empty((*start.shape, 8))
        known[..., GRADIENT], known[..., THRESHOLD], known[..., RIDGE] = gradient, thresholds, ridge
        known[..., START], known[..., REACH] = start, radius / sizes + np.abs(start) / 2
        known[..., CURVATURE] = squares if diagonal is None else diagonal
        known[..., MEAN], known[..., SCALE] = means, scales
        self._order = self._moving = np.flatnonzero(moving)

        shared = 0 if coupling is None else curvature.shape[1]
        self._cuts = np.cumsum([start.size, curvature.size, shared]).tolist()
        self.state = np.zeros(self._cuts[-1] + 1)
        self._x, change, *totals = np.split(self.state, self._cuts)
        self._x[:], self._rates = start.ravel(), np.zeros(start.size)
        self._columns, self._known = columns, known.reshape(-1, 8)
        model = columns, curvature, coupling, self._total, self._known
        state = self._x, change.reshape(curvature.shape), *totals, self._rates
        self._visit = partial(column_sweep.sweep, *model, *state)
        self._slow: SlowColumns | None = None
        self._chosen_at = 0

    def choose_slow(self, steps: Array, sweeps: int) -> None:
        """From now on, solve together for the coefficients that these steps have moved most."""
        rows, known = self._hessian.curvature.size, self._known
        movement = np.square(steps[:, : len(known)]).sum(axis=0) * known[:, CURVATURE]
        if len(chosen := slowest(self._columns, rows, movement, sweeps - self._chosen_at)):
            self._slow = None  # Frees the last ones first.
            self._slow = SlowColumns(self._columns, rows, self._total, known, chosen)
            self._order, self._chosen_at = self._moving[~np.isin(self._moving, chosen)], sweeps

    def sweep(self) -> tuple[float, float]:
        """Visit every coefficient, and the most rewarding again. Returns the gain and violation."""
        gain, work, violation = self._visit(self._order, _RELAXATION)
        rate, chosen, left = gain / max(work, 1), self._order, _FURTHER_SHARE * work
        for done in range(_MOST_ROUNDS):
            if done % _ROUNDS_A_CHOICE == 0:
                chosen = chosen[self._rates[chosen] > _HIGH_RATE * rate]
            more, cost, _ = self._visit(chosen, _FURTHER_RELAXATION)
            gain, left = gain + more, left - cost
            if more <= rate * cost or left < 0:
                break
        if self._slow is None:
            return gain, violation
        more, worst, in_reach = self._slow.step(
            self._x, self.state[len(self._x) : -1], self.state[-1:]
        )
        if not in_reach:
            self._slow, self._order = None, self._moving
        return gain + more, max(violation, worst)

    def move_in_span(self, steps: Array) -> Array | float:
        """Move along the steps' best combination, found as if no sign changed; return the move."""
        x, limits = self._x, self._subproblem.thresholds.ravel()
        moves = steps[:, : len(x)]
        hessian = np.array([self._products(steps, step) for step in steps])
        slopes = self._products(steps, self.state) + moves @ self._linear
        shares = -cholesky_inverse(hessian.copy())(slopes + moves @ (limits * np.sign(x)))
        move, slope, curvature = shares @ moves, shares @ slopes, shares @ hessian @ shares
        if not curvature > 0:
            return 0.0
        combined: Array = (_best_length(x, move, limits, slope, curvature) * shares) @ steps
        self.state += combined
        return combined

    def _products(self, steps: Array, other: Array) -> Array:
        """The quadratic form between each step and another state."""
        (size, end, _), (_, _, curvature, coupling, _) = self._cuts, self._hessian
        change = other[size:end]
        if coupling is not None:
            change = hessian_times(curvature, coupling, change.reshape(curvature.shape)).ravel()
        products: Array = steps[:, size:end] @ change
        if self._subproblem.ridge[0, 0]:
            products += steps[:, :size] @ (self._subproblem.ridge.ravel() * other[:size])
        return products - steps[:, -1] * (other[-1] / self._total if self._total else 0.0)

    def solution(self) -> Array:
        """x, with the eliminated intercept put back."""
        x = self._x.reshape(self._subproblem.start.shape)
        if self._total:
            x[0, -1] -= (self._subproblem.gradient[0, -1] + self.state[-1]) / self._total
        return x


def _best_length(x: Array, move: Array, limits: Array, slope: float, curvature: float) -> float:
    """Where a parabola plus the penalty, which bends at each change of sign, is least."""
    slope += limits @ np.where(x == 0, np.abs(move), move * np.sign(x))
    crossing = np.flatnonzero((x * move < 0) & (curvature * np.abs(x) < -slope * np.abs(move)))
    kinks = -x[crossing] / move[crossing]
    order = np.argsort(kinks)
    jumps = 2 * np.cumsum((limits[crossing] * np.abs(move[crossing]))[order])
    lengths = -(slope + np.append(0, jumps)) / curvature
    return max(0.0, float(np.minimum(lengths, np.append(kinks[order], np.inf)).max()))


def _visiting_order(lengths: Array) -> Array:
    """A shuffle, sorted by length within short runs so that the loops' ends can be predicted.

    The constant column, which has no entry in `lengths`, comes last.
    """
    order = np.random.default_rng(0).permutation(len(lengths))
    keys = np.arange(len(order)) // _RUN * 2**32 + lengths[order].astype(np.int64)
    return np.append(order[np.argsort(keys, kind="stable")], len(order))
