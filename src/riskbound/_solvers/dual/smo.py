"""Sequential minimal optimisation on a working set whose kernel block is in memory.

Each step raises the variable with the greatest rise, and lowers the partner that promises the most
gain to second order (Fan, Chen and Lin, JMLR 6, 2005). It stops when the greatest rise exceeds the
least fall by no more than a goal. Residuals have the block's float type; beta is always float64.
"""

import math
from typing import NamedTuple

import numpy as np

from riskbound._kernels.lazy import LazyBlock, diagonal_entry, fetch
from riskbound._runtime.compile import compiled
from riskbound._runtime.lanes import (
    filled,
    if_greater,
    item,
    largest,
    line,
    line_length,
    maximum,
    minimum,
    positions,
    store,
)
from riskbound._runtime.types import Array
from riskbound._solvers.dual.problem import Box, slopes

# A step that stops this close to a limit, beside the pair's size, has only missed it by rounding.
_SNAP = 2.0**-46


class KernelBlock(NamedTuple):
    """A padded kernel block, with variable k's row at values[slots[k]], which may be `lazy`'s."""

    values: Array
    slots: Array
    lazy: LazyBlock = LazyBlock()


@compiled
def optimise(
    block: KernelBlock, box: Box, beta: Array, residual: Array, tolerance: float, most: int
) -> int:
    """Improve beta in place by at most `most` steps, and return how many were taken.

    `residual` should be less its intercept: those that matter are then near zero, where floats
    are dense. It is updated too.
    """
    lower, upper, groups, epsilon = box
    tile, slots, lazy = block
    size = tile.shape[1]
    work = np.empty((6, size), tile.dtype)
    # Rows 0 and 1 turn a residual into group 0's rise and fall, rows 2 and 3 into group 1's.
    errors, diagonal = work[4], work[5]
    n_groups, flat = 1, 0.0
    for k in range(size):
        work[0, k] = work[2, k] = -math.inf
        work[1, k] = work[3, k] = math.inf
        errors[k] = 0.0
        diagonal[k] = diagonal_entry(lazy, k) if len(lazy.missing) else tile[slots[k], k]
        flat = max(flat, abs(diagonal[k]))
        if k < len(beta):
            n_groups, row = max(n_groups, groups[k] + 1), 2 * groups[k]
            work[row, k], work[row + 1, k] = slopes(beta[k], lower[k], upper[k], epsilon)
            errors[k] = residual[k]
    # A curvature below this is rounding error.
    flat = (flat if flat > 0 else 1.0) * (1e-7 if tile.itemsize == 4 else 1e-16)

    steps, i, j, step = 0, 0, 0, 0.0
    fetch(lazy, i)
    while True:
        first, top, bottom = _update(tile, slots[i], slots[j], step, errors, work, 0)
        falls = size
        if n_groups == 2:
            other, other_top, other_bottom = _update(
                tile, slots[i], slots[j], 0.0, errors, work, 2 * size
            )
            if other_top - other_bottom > top - bottom:
                first, top, bottom, falls = other, other_top, other_bottom, 3 * size
        if steps >= most or not top - bottom > tolerance:
            break
        i = first
        fetch(lazy, i)
        scale = 1 / (top - bottom)
        j = _partner(tile, slots[i], diagonal[i], top, scale, flat, errors, diagonal, work, falls)
        fetch(lazy, j)
        # The objective has a kink at zero, so a step stops there.
        high, low = beta[i], beta[j]
        ceiling, floor = 0.0 if high < 0 else upper[i], 0.0 if low > 0 else lower[j]
        curvature = float(diagonal[i]) + diagonal[j] - 2.0 * tile[slots[i], j]
        step = (top - errors[j] - item(work, falls + j)) / max(curvature, flat)
        step = min(step, min(ceiling - high, low - floor))
        if not 0 < step < math.inf:
            break
        reach = step + _SNAP * max(step, max(abs(high), abs(low)))
        beta[i] = ceiling if reach >= ceiling - high else high + step
        beta[j] = floor if reach >= low - floor else low - step
        for k in (i, j):
            row = 2 * groups[k]
            work[row, k], work[row + 1, k] = slopes(beta[k], lower[k], upper[k], epsilon)
        steps += 1
    for k in range(len(beta)):
        residual[k] = errors[k]
    return steps


@compiled(inline=True, internal=True)
def _update(
    tile: Array, i: int, j: int, step: float, errors: Array, work: Array, rises: int
) -> tuple[int, float, float]:
    """Apply the last step; return the place of the greatest rise, that rise, and the least fall."""
    size, lanes = tile.shape[1], line_length(tile)
    top = filled(line(errors, 0), -math.inf)
    bottom, place, best = filled(top, math.inf), positions(top), filled(top, 0)
    for k in range(0, size, lanes):
        error = line(errors, k) - step * (line(tile, i * size + k) - line(tile, j * size + k))
        store(errors, k, error)
        rise = error + line(work, rises + k)
        best = maximum(if_greater(rise, top, place, 0), best)
        top = maximum(rise, top)
        bottom = minimum(error + line(work, rises + size + k), bottom)
        place = place + lanes
    peak = largest(top)
    return int(largest(if_greater(peak, top, 0, best))), peak, -largest(0 - bottom)


@compiled(inline=True, internal=True)
def _partner(
    tile: Array,
    i: int,
    own: float,
    top: float,
    scale: float,
    flat: float,
    errors: Array,
    diagonal: Array,
    work: Array,
    falls: int,
) -> int:
    """The variable whose lowering, against raising that of row i, gains the most."""
    size, lanes = tile.shape[1], line_length(tile)
    most = filled(line(errors, 0), 0)
    place, best = positions(most), most
    for k in range(0, size, lanes):
        # Scaled to at most 1, so that its square neither overflows nor vanishes.
        slope = maximum((top - (line(errors, k) + line(work, falls + k))) * scale, 0)
        curvature = maximum(line(diagonal, k) + own - 2 * line(tile, i * size + k), flat)
        gain = slope * slope / curvature
        best = maximum(if_greater(gain, most, place, 0), best)
        most = maximum(gain, most)
        place = place + lanes
    return int(largest(if_greater(largest(most), most, 0, best)))
