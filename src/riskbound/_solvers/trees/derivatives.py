"""A loss's derivatives in the form that trees are fitted to, and the sums that set their units."""

import math

import numpy as np

from riskbound._losses.logistic import Logistic
from riskbound._losses.loss import Loss, PiecewiseLoss, SmoothLoss
from riskbound._losses.softmax import Softmax
from riskbound._runtime.compile import compiled
from riskbound._runtime.lanes import exp2, line, line_length, store
from riskbound._runtime.types import Array

# The exponentials of this many rows stay in the fastest cache. It is a whole number of lines.
_BLOCK_ROWS = 256
_LOG2_E = math.log2(math.e)


def differentiate(
    loss: Loss, scores: Array, targets: Array, rows: slice, dual: Array, curvature: Array
) -> None:
    """Fill in minus the slope and the curvature for some rows; all three are (outputs, rows).

    A loss without curvature is given 1, so that its trees are fitted by least squares.
    """
    if isinstance(loss, Softmax):
        buffer = np.zeros((len(scores), _BLOCK_ROWS), np.float32)
        totals = np.empty(_BLOCK_ROWS)
        _softmax(scores, targets, rows.start, rows.stop, buffer, totals, dual, curvature)
    elif isinstance(loss, Logistic):
        decays = np.zeros(_BLOCK_ROWS, np.float32)
        _logistic(scores[0, rows], targets[rows], decays, dual[0, rows], curvature[0, rows])
    elif isinstance(loss, SmoothLoss):
        dual[0, rows], curvature[0, rows], _ = loss.derivatives(scores[0, rows], targets[rows])
    else:
        assert isinstance(loss, PiecewiseLoss)
        lower, upper = loss.limits(targets[rows])
        dual[0, rows] = np.where(targets[rows] >= scores[0, rows], upper, lower)
        curvature[0, rows] = 1


@compiled(allocates=False)
def _logistic(scores: Array, targets: Array, buffer: Array, dual: Array, curvature: Array) -> None:
    """As `Logistic.derivatives`, but with float32 exponentials, which are far quicker."""
    for first in range(0, len(scores), _BLOCK_ROWS):
        at = np.uint64(first)
        count = np.uint64(len(scores) - first if len(scores) - first < _BLOCK_ROWS else _BLOCK_ROWS)
        for i in range(count):
            buffer[i] = -abs(scores[at + i]) * _LOG2_E
        for offset in range(0, np.int64(count), line_length(buffer)):
            store(buffer, offset, exp2(line(buffer, offset)))
        for i in range(count):
            decay, target = buffer[i], targets[at + i]
            likelier = np.float32(1) / (np.float32(1) + decay)
            other = decay * likelier
            dual[at + i] = target * (other if target * scores[at + i] > 0 else likelier)
            curvature[at + i] = other * likelier


@compiled(allocates=False)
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
    for first in range(start, stop, _BLOCK_ROWS):
        at = np.uint64(first)
        count = np.uint64(stop - first if stop - first < _BLOCK_ROWS else _BLOCK_ROWS)
        for i in range(count):
            totals[i] = -np.inf
        for k in range(n_classes):
            for i in range(count):
                totals[i] = scores[k, at + i] if scores[k, at + i] > totals[i] else totals[i]
        for k in range(n_classes):
            for i in range(count):
                buffer[k, i] = (scores[k, at + i] - totals[i]) * _LOG2_E
        for offset in range(0, n_classes * _BLOCK_ROWS, line_length(buffer)):
            if offset % _BLOCK_ROWS < count:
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


@compiled(reorder=True, allocates=False)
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
