"""The compiled loop of dual descent on the softmax loss, which moves a row's duals together.

A row's duals are its size times the indicator of its class less some chances. The coefficients are
(features + 1, classes), with the classes padded to a multiple of LANES.
"""

import math

import numpy as np

from riskbound._losses.logistic import TINY, decay
from riskbound._matrices.prefetch import prefetch, prefetch_row
from riskbound._runtime.compile import compiled
from riskbound._runtime.lanes import item, load, store
from riskbound._runtime.types import Array

LANES = 4
# A row's log-chances are found to within this, in at most this many steps.
_CLOSE, _MOST_STEPS = 0.05, 50


@compiled(reorder=True, allocates=False)
def sweep(
    values: Array,
    columns: Array | None,
    starts: Array,
    rows: Array,
    chances: Array,
    order: Array,
    slacks: Array,
    point: Array,
    coupling: float,
    imbalance: Array,
    work: Array,
) -> None:
    """`rows` has each row's class, size and squared length; `work` is (4, padded classes)."""
    classes, width, last = chances.shape[1], len(point) - 1, len(order) - 1
    scores, change, padded = work[0], work[1], point.shape[1]
    for place in range(len(order)):
        row, soon = order[place], order[min(place + 1, last)]
        later = order[min(place + 2, last)]
        prefetch_row(values, columns, starts, width, later, order[min(place + 3, last)])
        prefetch(rows, 3 * later)
        prefetch(chances, classes * later)
        if columns is None:
            first, count = np.int64(row * width), np.int64(width)
            ahead = end = first
        else:
            first, count = np.int64(starts[row]), np.int64(starts[row + 1] - starts[row])
            ahead, end = np.int64(starts[soon]), np.int64(starts[soon + 1])
        for k in range(0, padded, LANES):
            store(scores, k, load(point, width * padded + k, LANES))
        for i in range(count):
            at = padded * (i if columns is None else np.int64(item(columns, first + i)))
            value = item(values, first + i)
            for k in range(0, padded, LANES):
                store(scores, k, load(scores, k, LANES) + value * load(point, at + k, LANES))
        own, size = np.int64(rows[row, 0]), rows[row, 1]
        reach = size * (rows[row, 2] + coupling)
        slacks[place] = size * _best_chances(scores, chances[row], reach, change, work[2], work[3])
        change[own], total = 0.0, 0.0
        for k in range(classes):
            change[k] *= size
            total += change[k]
        change[own] = -total
        for k in range(classes):
            point[width, k] += coupling * change[k]
            imbalance[k] += change[k]
        for i in range(count):
            if columns is not None and ahead + i < end:
                wanted = padded * np.int64(item(columns, ahead + i))
                for k in range(0, padded + 4, 8):
                    prefetch(point, wanted + k)
            at = padded * (i if columns is None else np.int64(item(columns, first + i)))
            value = item(values, first + i)
            for k in range(0, padded, LANES):
                store(point, at + k, load(point, at + k, LANES) + value * load(change, k, LANES))


@compiled(allocates=False, internal=True)
def _best_chances(
    scores: Array, old: Array, reach: float, fall: Array, logs: Array, new: Array
) -> float:
    """Replace the `old` chances by those with log p = scores - reach (p - old) + a constant.

    Writes how far each has fallen. Returns their divergence from the scores' own chances before.
    """
    classes, top, total, slack, shrink = len(old), -math.inf, 0.0, 0.0, math.log1p(reach)
    for k in range(classes):
        top = max(top, scores[k])
    for k in range(classes):
        new[k] = decay(scores[k] - top)
        total += new[k]
    top += math.log(total)
    for k in range(classes):
        scores[k] -= top
        implied = math.log(max(old[k], TINY))
        slack += old[k] * (implied - scores[k])
        between = implied + (scores[k] - implied) / (1 + reach * max(old[k], new[k] / total))
        logs[k] = max(between, scores[k] - shrink)
    for step in range(_MOST_STEPS):
        for k in range(classes):
            new[k] = decay(logs[k])
        total = pull = weight = worst = 0.0
        for k in range(classes):
            fall[k] = scores[k] - logs[k] - reach * (new[k] - old[k])
            share = new[k] / (1 + reach * new[k])
            total, pull, weight = total + new[k], pull + share * fall[k], weight + share
        level = (pull + total - 1) / weight
        for k in range(classes):
            fall[k] = (fall[k] - level) / (1 + reach * new[k])
            worst = max(worst, abs(fall[k]))
        if worst <= _CLOSE or step == _MOST_STEPS - 1:
            break
        for k in range(classes):
            rise, force = fall[k], reach * new[k]
            if rise > 1 and rise * (1 + force) < force * math.exp(min(rise, 700.0)):
                # Newton's step overshoots on the exponential; this is another bound on the root.
                rise = math.log1p(rise * (1 + force) / force)
            logs[k] = min(logs[k] + rise, 0.0)
    total = 0.0
    for k in range(classes):
        new[k] *= 1 + max(fall[k], -0.5)
        total += new[k]
    for k in range(classes):
        fall[k], old[k] = old[k] - new[k] / total, new[k] / total
    return max(slack, 0.0)
