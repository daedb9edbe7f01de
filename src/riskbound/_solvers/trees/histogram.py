"""Summing rows into histograms, and making those cumulative.

All the histograms of a tree are the rows of one int32 array; see `state.py` for their layout.
"""

from typing import Any

import numpy as np

from riskbound._matrices.prefetch import prefetch
from riskbound._runtime.compile import compiled
from riskbound._runtime.lanes import filled, item, load, store
from riskbound._runtime.types import Array
from riskbound._solvers.trees.state import GROUP, SUMS

# Rows far enough ahead to arrive from memory before they are needed.
_AHEAD = 16
_CACHED_CELLS = 2**20
_BLOCK_ROWS = 2048


@compiled(inline=True, allocates=False, internal=True)
def padded(n_bins: int) -> int:
    """How many sums a column of `n_bins` takes in a histogram."""
    return SUMS * ((n_bins + GROUP - 1) & -GROUP)


@compiled(allocates=False, internal=True)
def accumulate(
    histograms: Array,
    slot: int,
    by_row: Array,
    row_sums: Array,
    order: Array,
    start: int,
    stop: int,
    columns: Array,
    n_columns: int,
) -> None:
    """Add the rows `order[start:stop]` to a histogram, given their bins and their own four sums."""
    width, base = by_row.shape[1], slot * histograms.shape[1]
    # Four columns at a time, whose histograms stay in the fastest cache while a block passes.
    for first in range(start, stop, _BLOCK_ROWS):
        last = first + _BLOCK_ROWS if first + _BLOCK_ROWS < stop else stop
        for j in range(0, n_columns - 3, 4):
            a, b, c, d = columns[j], columns[j + 1], columns[j + 2], columns[j + 3]
            from_a, from_b, from_c, from_d = a.index, b.index, c.index, d.index
            to_a, to_b, to_c, to_d = (
                a.offset + base,
                b.offset + base,
                c.offset + base,
                d.offset + base,
            )
            ahead = stop - _AHEAD if j == 0 and by_row.size > _CACHED_CELLS else 0
            for at in range(first, last):
                if at < ahead:
                    soon = np.int64(item(order, at + _AHEAD))
                    prefetch(row_sums, SUMS * soon)
                    prefetch(by_row, width * soon)
                    prefetch(by_row, width * soon + width - 1)
                row = np.int64(item(order, at))
                sums, bins = load(row_sums, SUMS * row, SUMS), width * row
                _add(histograms, to_a, item(by_row, bins + from_a), sums)
                _add(histograms, to_b, item(by_row, bins + from_b), sums)
                _add(histograms, to_c, item(by_row, bins + from_c), sums)
                _add(histograms, to_d, item(by_row, bins + from_d), sums)
        for j in range(n_columns & -4, n_columns):
            from_a, to_a = columns[j].index, columns[j].offset + base
            for at in range(first, last):
                row = np.int64(item(order, at))
                sums = load(row_sums, SUMS * row, SUMS)
                _add(histograms, to_a, item(by_row, width * row + from_a), sums)


@compiled(inline=True, allocates=False, internal=True)
def _add(histograms: Array, column: int, own_bin: int, sums: Any) -> None:
    at = column + SUMS * np.int64(own_bin)
    store(histograms, at, load(histograms, at, SUMS) + sums)


@compiled(allocates=False, internal=True)
def cumulate(
    histograms: Array, slot: int, parent: int, is_left: bool, columns: Array, n_columns: int
) -> None:
    """Make a child's histogram cumulative within each column, and derive its sibling's.

    The left child's ends up in the slot `parent`, and the right child's in `slot`. A negative
    `parent` means that there is no sibling.
    """
    own, other = slot * histograms.shape[1], parent * histograms.shape[1]
    child, sibling = (other, own) if is_left else (own, other)
    for j in range(n_columns):
        start = columns[j].offset
        running = filled(load(histograms, own, SUMS), 0)
        for group in range(start, start + padded(columns[j].n_bins), SUMS * GROUP):
            for within in range(GROUP):
                at = group + SUMS * within
                running = running + load(histograms, own + at, SUMS)
                if parent >= 0:
                    store(histograms, sibling + at, load(histograms, other + at, SUMS) - running)
                store(histograms, child + at, running)
