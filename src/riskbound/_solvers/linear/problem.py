"""The problem that every linear solver minimises:

    P(w, b) = l2 |w|^2 / 2 + l1 |w|_1 + C sum_i weight_i loss(x_i . w + b, target_i).

A point is w followed by b, which is never penalised. With several outputs it has a row for each.
"""

from dataclasses import dataclass

import numpy as np

from riskbound._losses.loss import Loss
from riskbound._matrices.shards import Shards
from riskbound._runtime.types import Array
from riskbound._solvers.solution import Solution, Stop


@dataclass(frozen=True)
class Penalty:
    """The elastic net."""

    l2: float = 1.0
    l1: float = 0.0

    def value(self, point: Array) -> float:
        w = point[..., :-1]
        lasso = self.l1 * np.abs(w).sum() if self.l1 else 0.0
        return float(self.l2 * _squared_length(w) / 2 + lasso)

    def conjugate(self, v: Array) -> float:
        """The greatest pull . w - penalty(w). Without l2, |pull| must not exceed l1."""
        if not self.l2:
            return 0.0
        excess = v[..., :-1]
        if self.l1:
            excess = np.maximum(np.abs(excess) - self.l1, 0)
        return _squared_length(excess) / (2 * self.l2)

    def smooth_gradient(self, point: Array) -> Array:
        """The gradient of the l2 term, which is also its Hessian times `point`."""
        gradient = self.l2 * point
        gradient[..., -1] = 0
        return gradient


def _squared_length(w: Array) -> float:
    """`np.vdot` would first copy a matrix that is not contiguous."""
    return float(w @ w if w.ndim == 1 else np.einsum("ij,ij->", w, w))


RIDGE = Penalty()
NO_PENALTY = Penalty(0.0, 0.0)


@dataclass(frozen=True)
class Problem:
    """Rows, a loss and a penalty. A fold is the same rows with zero weights on some."""

    shards: Shards
    loss: Loss
    C: float
    penalty: Penalty = RIDGE

    def first_point(self, start: Solution | None) -> Array:
        """Where a solver begins: at an earlier solution, or at zero."""
        layout = self.shards.layout
        point = np.zeros((*self.loss.outputs, layout.width))
        if start is not None:
            point[..., :-1] = start.coef
            point[..., -1] = start.intercept if layout.intercept else 0.0
        return point


def after(stop: Stop, iterations: int) -> Stop:
    """The stopping rule for a solver that takes over after some iterations."""
    return stop if stop.max_iter is None else Stop(stop.tol, max(0, stop.max_iter - iterations))
