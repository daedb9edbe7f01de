"""The compiled loops of dual coordinate descent: one sweep over the rows in `order`.

A sweep writes to `slacks`, place for place with `order`, each row's part of the gap as it was met.
"""

import math

import numpy as np

from riskbound._matrices.prefetch import prefetch
from riskbound._matrices.rows import add_row, shuffled_row_dot
from riskbound._runtime.compile import compiled
from riskbound._runtime.types import Array
from riskbound._solvers.linear.envelope import clip

# A row's numbers lie side by side, so that a visit costs one cache line.
TARGET, NORM, LOWER, UPPER, SOFTNESS, DUAL, VIOLATION = range(7)

# Margins are held within this, so that no exponential overflows.
_LARGEST_MARGIN = 300.0
# Within this of the margin that a dual implies, one Newton step does, and needs no exponential.
_LINEAR = 0.5
# Otherwise a row's margin is found to within this, in at most this many steps.
_CLOSE, _MOST_STEPS = 0.05, 50


@compiled(allocates=False)
def shuffle(order: Array, draws: Array) -> None:
    """Fisher and Yates's shuffle by uniform `draws`. NumPy's takes a seventh of a sparse sweep."""
    for place in range(1, len(order)):
        other = np.uint64(draws[place] * (place + 1))
        order[place], order[other] = order[other], order[place]


@compiled(reorder=True)
def piecewise(
    values: Array,
    columns: Array | None,
    starts: Array,
    rows: Array,
    order: Array,
    slacks: Array,
    point: Array,
    epsilon: float,
    coupling: float,
    threshold: float,
) -> tuple[int, float, float]:
    """One sweep. Rows that are held in place by more than `threshold` move to the end of `order`.

    Returns how many remain, the largest violation of a row's optimality condition, and the sum of
    the duals' changes.
    """
    active, violation, moved, last = 0, 0.0, 0.0, len(order) - 1
    for place in range(len(order)):
        prefetch(rows, 8 * order[min(place + 2, last)])
        row = order[place]
        score = shuffled_row_dot(values, columns, starts, order, place, point) + point[-1]
        dual, low, high = rows[row, DUAL], rows[row, LOWER], rows[row, UPPER]
        softness = rows[row, SOFTNESS]
        residual = rows[row, TARGET] - score
        slope = residual - softness * dual
        rise = slope - (epsilon if dual >= 0 else -epsilon) if dual < high else -np.inf
        fall = (-epsilon if dual <= 0 else epsilon) - slope if dual > low else -np.inf
        rows[row, VIOLATION] = max(rise, fall)
        if rise < -threshold and fall < -threshold:
            continue
        order[place], order[active] = order[active], row
        slacks[active] = 0.0
        active += 1
        if rise <= 0 and fall <= 0:
            continue
        violation = max(violation, max(rise, fall))
        excess = residual - clip(residual, -epsilon, epsilon)
        best = clip(excess / (softness + 1e-300), low, high)
        loss = best * (excess - softness * best / 2)
        slacks[active - 1] = loss - dual * (residual - softness * dual / 2) + epsilon * abs(dual)
        curvature = rows[row, NORM] + coupling + softness + 1e-300
        trial = dual * curvature + slope
        new = clip((trial - clip(trial, -epsilon, epsilon)) / curvature, low, high)
        rows[row, DUAL] = new
        add_row(values, columns, starts, row, new - dual, point)
        point[-1] += coupling * (new - dual)
        moved += new - dual
    return active, violation, moved


@compiled(reorder=True)
def logistic(
    values: Array,
    columns: Array | None,
    starts: Array,
    rows: Array,
    order: Array,
    slacks: Array,
    point: Array,
    coupling: float,
) -> float:
    """One sweep. Returns the sum of the duals' changes.

    A dual's share of its limit is the chance of a mistake at some margin. A row's slack is
    estimated from how far that margin is from the row's own.
    """
    moved, last = 0.0, len(order) - 1
    for place in range(len(order)):
        prefetch(rows, 8 * order[min(place + 2, last)])
        row = order[place]
        sign, size = rows[row, TARGET], rows[row, UPPER] - rows[row, LOWER]
        share, reach = sign * rows[row, DUAL] / size, size * (rows[row, NORM] + coupling)
        implied = math.log(max(1 - share, 1e-16) / max(share, 1e-16))
        margin = sign * (shuffled_row_dot(values, columns, starts, order, place, point) + point[-1])
        excess = margin - implied
        if abs(excess) < _LINEAR:
            spread = share * (1 - share)
            wanted, best = share - spread * excess, share - spread * excess / (1 + reach * spread)
        else:
            wanted = _mistake(margin)
            best = _best_share(margin, implied, share, wanted, reach)
        # The implied margin of a share near its limit is far greater than matters.
        distance = min(abs(excess), 2 + abs(margin))
        slacks[place], new = size * abs(share - wanted) * distance / 2, sign * size * best
        change, rows[row, DUAL] = new - rows[row, DUAL], new
        add_row(values, columns, starts, row, change, point)
        point[-1] += coupling * change
        moved += change
    return moved


@compiled(inline=True, internal=True)
def _mistake(margin: float) -> float:
    return 1 / (1 + math.exp(clip(margin, -_LARGEST_MARGIN, _LARGEST_MARGIN)))


@compiled(internal=True)
def _best_share(margin: float, implied: float, share: float, wanted: float, reach: float) -> float:
    """Solve z = margin + reach (mistake(z) - share), whose root is between the two margins.

    Newton's steps would jump to and fro across zero, where the curve bends the other way. Kept on
    the root's side of it, they converge.
    """
    low, high = (0.0, math.inf) if margin + reach * (0.5 - share) > 0 else (-math.inf, 0.0)
    spread = (share * (1 - share) + wanted * (1 - wanted)) / 2
    z = implied + (margin - implied) / (1 + reach * spread) if share > 0 else margin
    for _ in range(_MOST_STEPS):
        z = clip(z, low, high)
        wanted = _mistake(z)
        excess = z - margin - reach * (wanted - share)
        if abs(excess) <= _CLOSE:
            break
        z -= excess / (1 + reach * wanted * (1 - wanted))
    return wanted
