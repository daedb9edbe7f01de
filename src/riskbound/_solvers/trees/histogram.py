"""Summing rows into histograms, and making those cumulative.

All the histograms of a tree are the rows of one int32 array; see `state.py` for their layout.
"""

import numpy as np

from riskbound._matrices.prefetch import prefetch
from riskbound._runtime.compile import compiled
from riskbound._runtime.lanes import filled, item, load, store
from riskbound._runtime.types import Array
from riskbound._solvers.trees.state import GROUP, SUMS

# Rows far enough ahead to arrive from memory before they are needed.
_AHEAD = 16


@compiled(inline=True)
def padded(n_bins: int) -> int:
    """How many sums a column of `n_bins` takes in a histogram."""
    return SUMS * ((n_bins + GROUP - 1) & -GROUP)


@compiled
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
    # Rows go in pairs to share the look-up of the column. The last may be paired with nothing.
    for at in range(start, stop, 2):
        if at + _AHEAD + 1 < stop:
            for ahead in range(_AHEAD, _AHEAD + 2):
                soon = np.int64(item(order, at + ahead))
                prefetch(row_sums, SUMS * soon)
                prefetch(by_row, width * soon)
                prefetch(by_row, width * soon + width - 1)
        one = other = np.int64(item(order, at))
        first = load(row_sums, SUMS * one, SUMS)
        second = filled(first, 0)
        if at + 1 < stop:
            other = np.int64(item(order, at + 1))
            second = load(row_sums, SUMS * other, SUMS)
        for j in range(n_columns):
            index, offset = columns[j].index, base + columns[j].offset
            here = offset + SUMS * np.int64(item(by_row, width * one + index))
            there = offset + SUMS * np.int64(item(by_row, width * other + index))
            store(histograms, here, load(histograms, here, SUMS) + first)
            store(histograms, there, load(histograms, there, SUMS) + second)


@compiled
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
