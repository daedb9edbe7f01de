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
# Rows are far apart if they span more bins than this, and are under half of those in their span.
_CACHED_CELLS = 2**21
_SPARSE = 2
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
) -> None:
    """Add the rows `order[start:stop]` to a histogram, given their bins and their own four sums."""
    width, base, n_columns = by_row.shape[1], slot * histograms.shape[1], len(columns)
    # Rows that lie far apart in a large table come slowly from memory. Each is fetched ahead, and
    # summed whole while the next ones arrive.
    span = np.int64(item(order, stop - 1)) - item(order, start) if stop > start else 0
    far = span * width > _CACHED_CELLS and span > _SPARSE * (stop - start)
    n_by_row, ahead = (n_columns, stop - _AHEAD) if far else (n_columns & 3, 0)
    for first in range(start, stop, _BLOCK_ROWS):
        last = first + _BLOCK_ROWS if first + _BLOCK_ROWS < stop else stop
        for at in range(first, last if n_by_row else first):
            if at < ahead:
                soon = np.int64(item(order, at + _AHEAD))
                prefetch(row_sums, SUMS * soon)
                prefetch(by_row, width * soon)
                prefetch(by_row, width * soon + width - 1)
            row = np.int64(item(order, at))
            sums = load(row_sums, SUMS * row, SUMS)
            for j in range(n_by_row):
                own_bin = item(by_row, width * row + columns[j].index)
                _add(histograms, base + columns[j].offset, own_bin, sums)
        # Otherwise four columns go at a time, whose histograms stay in the fastest cache.
        for j in range(n_by_row, n_columns, 4):
            a, b, c, d = columns[j], columns[j + 1], columns[j + 2], columns[j + 3]
            from_a, from_b, from_c, from_d = a.index, b.index, c.index, d.index
            to_a, to_b, to_c, to_d = a.offset, b.offset, c.offset, d.offset
            for at in range(first, last):
                row = np.int64(item(order, at))
                sums, bins = load(row_sums, SUMS * row, SUMS), width * row
                _add(histograms, base + to_a, item(by_row, bins + from_a), sums)
                _add(histograms, base + to_b, item(by_row, bins + from_b), sums)
                _add(histograms, base + to_c, item(by_row, bins + from_c), sums)
                _add(histograms, base + to_d, item(by_row, bins + from_d), sums)


@compiled(inline=True, allocates=False, internal=True)
def _add(histograms: Array, column: int, own_bin: int, sums: Any) -> None:
    at = column + SUMS * np.int64(own_bin)
    store(histograms, at, load(histograms, at, SUMS) + sums)


@compiled(allocates=False, internal=True)
def cumulate(histograms: Array, slot: int, parent: int, is_left: bool, columns: Array) -> None:
    """Make a child's histogram cumulative within each column, and derive its sibling's.

    The left child's ends up in the slot `parent`, and the right child's in `slot`. A negative
    `parent` means that there is no sibling.
    """
    own, other = slot * histograms.shape[1], parent * histograms.shape[1]
    child, sibling = (other, own) if is_left else (own, other)
    for j in range(len(columns)):
        start = columns[j].offset
        running = filled(load(histograms, own, SUMS), 0)
        for group in range(start, start + padded(columns[j].n_bins), SUMS * GROUP):
            for within in range(GROUP):
                at = group + SUMS * within
                running = running + load(histograms, own + at, SUMS)
                if parent >= 0:
                    store(histograms, sibling + at, load(histograms, other + at, SUMS) - running)
                store(histograms, child + at, running)
