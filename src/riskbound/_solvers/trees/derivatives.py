"""A loss's derivatives in the form that trees are fitted to, and the sums that set their units."""

import math

import numpy as np

from riskbound._losses.loss import Loss, PiecewiseLoss, SmoothLoss
from riskbound._losses.softmax import Softmax
from riskbound._runtime.compile import compiled
from riskbound._runtime.lanes import exp2, line, line_length, store
from riskbound._runtime.types import Array

# The exponentials of this many rows stay in the fastest cache. It is a whole number of lines.
_SOFTMAX_ROWS = 256
_LOG2_E = math.log2(math.e)


def differentiate(
    loss: Loss, scores: Array, targets: Array, rows: slice, dual: Array, curvature: Array
) -> None:
    """Fill in minus the slope and the curvature for some rows; all three are (outputs, rows).

    A loss without curvature is given 1, so that its trees are fitted by least squares.
    """
    if isinstance(loss, Softmax):
        buffer = np.zeros((len(scores), _SOFTMAX_ROWS), np.float32)
        totals = np.empty(_SOFTMAX_ROWS)
        _softmax(scores, targets, rows.start, rows.stop, buffer, totals, dual, curvature)
    elif isinstance(loss, SmoothLoss):
        dual[0, rows], curvature[0, rows], _ = loss.derivatives(scores[0, rows], targets[rows])
    else:
        assert isinstance(loss, PiecewiseLoss)
        lower, upper = loss.limits(targets[rows])
        dual[0, rows] = np.where(targets[rows] >= scores[0, rows], upper, lower)
        curvature[0, rows] = 1


@compiled
def _softmax(
    scores: Array,
    targets: Array,
    start: int,
    stop: int,
    buffer: Array,
    totals: Array,
    dual: Array,
    curvature: Array,
) -> None:
    """As `Softmax.derivatives`, but with float32 exponentials, which vectorise."""
    n_classes = len(scores)
    for first in range(start, stop, _SOFTMAX_ROWS):
        at = np.uint64(first)
        count = np.uint64(stop - first if stop - first < _SOFTMAX_ROWS else _SOFTMAX_ROWS)
        for i in range(count):
            totals[i] = -np.inf
        for k in range(n_classes):
            for i in range(count):
                totals[i] = scores[k, at + i] if scores[k, at + i] > totals[i] else totals[i]
        for k in range(n_classes):
            for i in range(count):
                buffer[k, i] = (scores[k, at + i] - totals[i]) * _LOG2_E
        for offset in range(0, n_classes * _SOFTMAX_ROWS, line_length(buffer)):
            if offset % _SOFTMAX_ROWS < count:
                store(buffer, offset, exp2(line(buffer, offset)))
        for i in range(count):
            totals[i] = 0
        for k in range(n_classes):
            for i in range(count):
                totals[i] += buffer[k, i]
        for i in range(count):
            totals[i] = 1 / totals[i]
        for k in range(n_classes):
            for i in range(count):
                probability = buffer[k, i] * totals[i]
                dual[k, at + i] = (targets[at + i] == k) - probability
                curvature[k, at + i] = probability * (1 - probability)


@compiled(reorder=True)
def add_moments(
    dual: Array, curvature: Array, weights: Array, start: int, stop: int, moments: Array
) -> None:
    """Add to `moments`, (outputs, 3), the weighted sums of |dual|, dual^2 and the curvature."""
    for k in range(len(dual)):
        own = k if k < len(curvature) else 0
        absolute = square = hessian = 0.0
        for row in range(np.uint64(start), np.uint64(stop)):
            gradient = weights[row] * dual[k, row]
            absolute += abs(gradient)
            square += gradient * gradient
            hessian += weights[row] * curvature[own, row]
        moments[k, 0] += absolute
        moments[k, 1] += square
        moments[k, 2] += hessian
