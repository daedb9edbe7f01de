"""Exact steps on the few hundred coefficients for which `column_descent` is slowest.

Near copies of a column trade weight over many sweeps. So do the levels of a one-hot block, which
add up to the constant column. Solving for them together leaves descent an easier problem.
"""

import math

import numpy as np

from riskbound._matrices.columns import Columns
from riskbound._matrices.sparse import SparseMatrix
from riskbound._runtime.types import Array
from riskbound._solvers.linear import lasso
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

# The most coefficients. At this share of the root of the entries, a step costs less than a sweep.
_MOST, _SHARE = 400, 0.18
# They must account for this share of the recent movement.
_CONCENTRATED = 0.6
# Their Hessian costs as much as sweeping this many entries: for an entry, and for a pair in a row.
_AN_ENTRY, _A_PAIR = 8.0, 0.3
# This share of the diagonal is added, since centring leaves a one-hot block exactly singular.
_DAMPING = 1e-7


def slowest(columns: Columns, rows: int, movement: Array, sweeps: int) -> Array:
    """The coefficients that move most; none unless that pays, after this many sweeps without."""
    entries = int(columns.ends[-1])
    count = min(_MOST, int(_SHARE * math.sqrt(entries)), int(np.count_nonzero(movement)))
    chosen = np.sort(np.argpartition(-movement, count - 1)[:count])
    own = float(np.sum(columns.ends[chosen] - columns.starts[chosen]))
    cheap = own * (_AN_ENTRY + _A_PAIR * own / rows) <= sweeps * entries
    concentrated = movement[chosen].sum() >= _CONCENTRATED * movement.sum()
    return chosen if cheap and concentrated else chosen[:0]


class SlowColumns:
    """The `chosen` coefficients of one output. The other arguments are `column_sweep.sweep`'s."""

    def __init__(
        self, columns: Columns, rows: int, total: float, known: Array, chosen: Array
    ) -> None:
        self._chosen, self._known, self._total = chosen, known[chosen].T, total
        starts, means = np.append(columns.starts, columns.ends[-1]), self._known[MEAN]
        whole = SparseMatrix(columns.values, columns.rows.view(np.int32), starts, rows, False)
        block = whole.features()[chosen]
        scaled = self._known[SCALE].repeat(np.diff(block.indptr))
        block.data = np.multiply(scaled, block.data, out=scaled)
        self._block, self._transposed = block, block.T
        gram = SparseMatrix.of(block.T.tocsr(), False).gram(np.ones(rows))[:-1, :-1]
        self._hessian = gram - np.outer(total * means, means)
        diagonal = self._known[CURVATURE] + self._known[RIDGE] + _DAMPING * gram.diagonal()
        np.fill_diagonal(self._hessian, diagonal)

    def step(self, x: Array, change: Array, level: Array) -> tuple[float, float, bool]:
        """Minimise over them. Returns the gain, the violation, and whether all were in reach."""
        known, now = self._known, x[self._chosen]
        limits, moved = known[THRESHOLD], now - known[START]
        slope = known[GRADIENT] + known[RIDGE] * moved - known[MEAN] * level + self._block @ change
        step = lasso.solve_with_hessian(self._hessian, slope, limits, now) - now
        violation = float(np.abs(self._hessian @ step).max())
        room = (known[REACH] - np.sign(step) * moved).clip(0)
        beyond = np.abs(step) > room
        step *= (room[beyond] / np.abs(step[beyond])).min(initial=1.0)
        x[self._chosen] += step
        change += self._transposed @ step
        level += self._total * (known[MEAN] @ step)
        cost = limits @ (np.abs(now + step) - np.abs(now))
        return -float(cost + step @ (slope + self._hessian @ step / 2)), violation, not beyond.any()
