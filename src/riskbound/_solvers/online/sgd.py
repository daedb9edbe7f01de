"""Stochastic gradient descent on a linear model, a row at a time.

    minimise  mean_i c_i loss(y_i, w x_i + b) + l2 |w|^2 / 2 + l1 |w|_1

A step costs only the row's stored entries. w is kept as scale * v, so shrinking it is one product
(Bottou); the L1 penalty is charged when a feature is next seen (Tsuruoka, Tsujii and Ananiadou);
and the sum of all iterates is kept as span * v - lag, where span sums the scales. Nothing bounds
the distance to the optimum: the caller decides when to stop.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riskbound._matrices.matrix import Matrix
from riskbound._matrices.prefetch import prefetch, prefetch_row
from riskbound._matrices.rows import add_row, row_dot
from riskbound._runtime.compile import compiled
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array

HINGE, LOGISTIC, SQUARED, PERCEPTRON = range(4)

# Below this the scale is folded into v, before span * v - lag loses its digits.
_LEAST_SCALE = 1e-6
# Python regains control, for Ctrl-C and the time limit, after about this many entries.
_ENTRIES_A_CALL = 2**24
# Rows are fetched from memory this many steps before their turn.
_AHEAD = 6

_COUNTERS = np.dtype(
    [(name, np.float64) for name in ("t", "averaged", "intercept_sum", "owed")]
    + [(name, np.float64) for name in ("loss", "updates", "total_step", "shortened")]
)


class UpdateRule(NamedTuple):
    """The loss, penalties and step sizes: step t, from 1, is rate / (delay + t)^power long."""

    loss: int
    rate: float
    delay: float
    power: float
    l2: float
    l1: float
    average_from: float  # the first step in the average; infinite for none


class EpochData(NamedTuple):
    """The training rows, with (rows,) targets, weights and, for the squared loss, |x|^2."""

    matrix: Matrix
    targets: Array
    weights: Array
    squares: Array


@dataclass(frozen=True)
class EpochStats:
    """Sums over the rows of one pass."""

    loss: float  # weighted, each row's measured before its own step
    updates: int
    total_step: float  # the sizes of the multiples of rows that were added to w
    shortened: int  # steps of the squared loss that would have made their own row's error grow


class SGDState:
    """The state of the descent. Vectors end with the intercept.

    The intercept moves `pace` times as fast as the weight of a column of ones would.
    """

    def __init__(self, n_features: int, pace: float) -> None:
        self.pace = pace
        self.weights = np.zeros(n_features + 1)
        self._lag = np.zeros(n_features + 1)
        self._paid = np.zeros(n_features + 1)
        self._counters = np.zeros(1, _COUNTERS)
        self._counters["t"] = 1.0

    @property
    def next_step(self) -> float:
        return float(self._counters["t"][0])

    def square_length(self, vector: Array) -> float:
        """|vector|^2, with the intercept as the weight of a column of sqrt(pace)."""
        return float(vector[:-1] @ vector[:-1] + vector[-1] ** 2 / (self.pace or 1.0))

    def result(self) -> Array:
        """The average of the iterates if one has begun, and otherwise the last."""
        counters = self._counters[0]
        if not counters["averaged"]:
            return self.weights.copy()
        return np.append(-self._lag[:-1], counters["intercept_sum"]) / counters["averaged"]

    def epoch(self, rows: EpochData, order: Array, rule: UpdateRule) -> EpochStats | None:
        """Take a step on each row in `order`; None if time ran out on the way."""
        matrix, counters = rows.matrix, self._counters[0]
        counters["loss"] = counters["updates"] = counters["total_step"] = counters["shortened"] = (
            0.0
        )
        size = max(1, _ENTRIES_A_CALL // (1 + matrix.layout.stored // matrix.layout.rows))
        for part in blocks(len(order), size):
            if part.start and out_of_time():
                return None
            _steps(
                *matrix.storage,
                self.pace,
                rows.targets,
                rows.weights,
                rows.squares,
                order[part],
                rule,
                self.weights,
                self._lag,
                self._paid,
                self._counters,
            )
        loss, total_step = float(counters["loss"]), float(counters["total_step"])
        return EpochStats(loss, int(counters["updates"]), total_step, int(counters["shortened"]))


@compiled(reorder=True)
def _steps(
    values: Array,
    columns: Array | None,
    starts: Array,
    pace: float,
    targets: Array,
    weights: Array,
    squares: Array,
    order: Array,
    rule: UpdateRule,
    v: Array,
    lag: Array,
    paid: Array,
    clocks: Array,
) -> None:
    """Run the steps, and leave the scale at 1 and no penalty owing."""
    counters, last, count = clocks[0], len(v) - 1, len(order)
    t, scale, span, intercept = counters.t, 1.0, 0.0, v[last]
    for index in range(count):
        if index + 2 * _AHEAD < count:
            soon = order[index + _AHEAD]
            prefetch_row(values, columns, starts, last, soon, order[index + 2 * _AHEAD])
            prefetch(targets, soon)
            prefetch(weights, soon)
            prefetch(squares, soon if rule.loss == SQUARED else 0)
        row, eta = order[index], _step_length(rule, t)
        score = scale * row_dot(values, columns, starts, row, v) + intercept
        loss, slope = _loss_and_slope(rule.loss, targets[row], score)
        counters.loss += weights[row] * loss
        step = eta * weights[row]
        if rule.loss == SQUARED and step * (squares[row] + pace) > 2:
            step = 1 / (squares[row] + pace)
            counters.shortened += 1
        scale *= max(0.0, 1 - eta * rule.l2)
        if scale < _LEAST_SCALE:
            _fold(v, lag, scale, span)
            scale, span = 1.0, 0.0

        if slope != 0:
            move = -step * slope
            add_row(values, columns, starts, row, move / scale, v)
            if span:
                add_row(values, columns, starts, row, span * move / scale, lag)
            intercept += pace * move
            counters.updates += 1
            counters.total_step += abs(move)
        if rule.l1:
            counters.owed += eta * rule.l1
            _charge_row(values, columns, starts, row, v, lag, paid, counters.owed, scale, span)
        if t >= rule.average_from:
            span += scale
            counters.intercept_sum += intercept
            counters.averaged += 1
        t += 1
    counters.t, v[last] = t, intercept
    _fold(v, lag, scale, span)
    for j in range(last if rule.l1 else 0):
        v[j], paid[j], _ = _charged(v[j], paid[j], counters.owed, 1.0)


@compiled(inline=True, internal=True)
def _step_length(rule: UpdateRule, t: float) -> float:
    """The usual powers are spelt out, as a general one would cost as much as the whole step."""
    time = rule.delay + t
    if rule.power == 0:
        return rule.rate
    if rule.power == 1:
        return rule.rate / time
    if rule.power == 0.5:
        return rule.rate / math.sqrt(time)
    if rule.power == 0.25:
        return rule.rate / math.sqrt(math.sqrt(time))
    return rule.rate / math.pow(time, rule.power)


@compiled(inline=True, internal=True)
def _loss_and_slope(loss: int, target: float, score: float) -> tuple[float, float]:
    if loss == SQUARED:
        return (score - target) * (score - target) / 2, score - target
    margin = target * score
    if loss == LOGISTIC:
        small = math.exp(-abs(margin))
        if margin > 0:
            return math.log(1 + small), -target * small / (1 + small)
        return math.log(1 + small) - margin, -target / (1 + small)
    short = (1.0 if loss == HINGE else 0.0) - margin
    return (0.0, 0.0) if short < 0 else (short, -target)


@compiled(internal=True)
def _fold(v: Array, lag: Array, scale: float, span: float) -> None:
    """Prepare v and lag for a scale of 1 and a span of 0."""
    for j in range(len(v) - 1):
        lag[j] -= span * v[j]
        v[j] *= scale


@compiled(reorder=True, inline=True, internal=True)
def _charge_row(
    values: Array,
    columns: Array | None,
    starts: Array,
    row: int,
    v: Array,
    lag: Array,
    paid: Array,
    owed: float,
    scale: float,
    span: float,
) -> None:
    """Charge the row's non-zero features, so that dense and sparse storage agree."""
    if columns is None:
        first, end = np.uint64(row * (len(v) - 1)), np.uint64((row + 1) * (len(v) - 1))
    else:
        first, end = starts[row], starts[row + 1]
    for entry in range(first, end):
        j = entry - first if columns is None else columns[entry]
        if values[entry] != 0:
            v[j], paid[j], change = _charged(v[j], paid[j], owed, scale)
            if span:
                lag[j] += span * change


@compiled(reorder=True, inline=True, internal=True)
def _charged(old: float, paid: float, owed: float, scale: float) -> tuple[float, float, float]:
    """Move a weight towards zero, but not past it, by the penalty that it has yet to pay.

    Returns the new weight, the signed total that it has paid, and the change in the weight.
    """
    sign = math.copysign(1.0, old) * (old != 0)
    size = abs(old) - (owed + sign * paid) * (1 / scale)
    new = sign * (size if size > 0 else 0.0)
    return new, paid + scale * (new - old), new - old
