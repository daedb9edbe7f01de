"""The compiled loop of `column_descent`: one sweep over the coefficients in `order`."""

import numpy as np

from riskbound._matrices.columns import Columns
from riskbound._matrices.rows import sparse_dot
from riskbound._runtime.compile import compiled
from riskbound._runtime.types import Array
from riskbound._solvers.linear.envelope import clip

# A coefficient's numbers lie side by side, so that a visit costs one cache line.
GRADIENT, THRESHOLD, RIDGE, START, CURVATURE, MEAN, REACH, SCALE = range(8)
# A visit costs as much as this many entries, beside its own.
_VISIT = 12


@compiled(reorder=True, allocates=False)
def sweep(
    columns: Columns,
    curvature: Array,
    coupling: Array | None,
    total: float,
    known: Array,
    x: Array,
    change: Array,
    shared: Array,
    level: Array,
    rates: Array,
    order: Array,
    relaxation: float,
) -> tuple[float, float, float]:
    """Minimise over each coefficient in `order`, and note in `rates` its gain for its work.

    Returns the gain, the work in entries, and the largest violation of optimality that it met.
    """
    values, rows, starts, ends = columns
    gain = work = violation = 0.0
    for k in order:
        output, j = (0, k) if coupling is None else divmod(k, len(starts))
        start, limit, own = known[k, START], known[k, THRESHOLD], change[output]
        first, last, dot = starts[j], ends[j], 0.0
        if coupling is None:
            dot = sparse_dot(values, rows, np.int64(first), np.int64(last), own, None)
        else:
            for entry in range(first, last):
                row = rows[entry]
                link = coupling[output, row]
                others = link * (shared[row] - link * own[row])
                dot += values[entry] * (curvature[output, row] * own[row] - others)
        slope = known[k, GRADIENT] + known[k, RIDGE] * (x[k] - start) - known[k, MEAN] * level[0]
        slope += known[k, SCALE] * dot
        second_derivative = known[k, CURVATURE] + known[k, RIDGE]
        trial = x[k] * second_derivative - slope
        best = (trial - clip(trial, -limit, limit)) / (second_derivative + 1e-300)
        beyond = x[k] + relaxation * (best - x[k])
        best = beyond if min(best * x[k], best * beyond) > 0 else best
        best = clip(best, start - known[k, REACH], start + known[k, REACH])
        step, cost, rates[k] = best - x[k], last - first + _VISIT, 0.0
        work += cost / 2
        if step == 0 or (second_derivative == 0 and limit == 0):
            continue
        gained = limit * (abs(x[k]) - abs(best)) - step * (slope + second_derivative * step / 2)
        gain, work, rates[k] = gain + gained, work + cost / 2, gained / cost
        violation = max(violation, abs(step) * second_derivative)
        x[k] = best
        level[0] += step * known[k, MEAN] * total
        step *= known[k, SCALE]
        for entry in range(first, last):
            row = rows[entry]
            own[row] += step * values[entry]
            if coupling is not None:
                shared[row] += step * values[entry] * coupling[output, row]
    return gain, work, violation
