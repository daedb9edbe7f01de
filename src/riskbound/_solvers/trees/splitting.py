"""Finding the best split from cumulative histograms.

With G and H the sums of gradients and Hessians, a leaf takes the value v = G / (H + l2), and a
split gains G v of both children less G v of the parent (Chen and Guestrin 2016). A symmetric tree
splits all its leaves alike, so their gains are added before the best cut is chosen.
"""

from typing import Any

import numpy as np

from riskbound._runtime.compile import compiled
from riskbound._runtime.lanes import (
    fields,
    filled,
    if_greater,
    item,
    largest,
    load,
    maximum,
    minimum,
    store,
    to_float32,
)
from riskbound._runtime.types import Array
from riskbound._solvers.trees.histogram import padded
from riskbound._solvers.trees.state import (
    COUNT,
    GRADIENT,
    GROUP,
    HESSIAN,
    SECOND_GRADIENT,
    SUMS,
    random_bits,
)

#: Each thread has this many bins at the end of each histogram, to put categories in sorted order.
SORTED_BINS = 256 + GROUP
_NOISE_STARTS = 2**12
NOISE = np.random.default_rng(0).standard_normal(_NOISE_STARTS + SORTED_BINS, np.float32)

_GROUP_SUMS = GROUP * SUMS
# A gain that is a smaller share than this of the parent's term may be a float32 rounding error.
_ABOVE_ROUNDING = 1 + 5e-7
# As in scikit-learn, a category with fewer rows than this is not trusted to be sorted.
_LEAST_CATEGORY_ROWS = 10


@compiled(allocates=False, internal=True)
def find_split(
    histograms: Array,
    leaves: Array,
    first: int,
    count: int,
    columns: Array,
    step: Any,
    rules: Any,
    share: tuple[int, int, int],
    scratch: Array,
    places: Array,
    best: Any,
) -> None:
    """Note in `best` the best split for the `count` leaves from `first`.

    `share` has a thread's number, and the start and end of the columns that it looks at. `places`
    gets each column's order of bins. `scratch` has two rows for each cut's gain; the first holds
    zeros between calls.
    """
    stride, (part, low, high) = histograms.shape[1], share
    seed, wanted = random_bits(step.seed, -(step.n_leaves << 16) - first), rules.columns_per_split
    gains, noisy, zeros = scratch[0], scratch[1], filled(load(scratch, 0, GROUP), 0)
    for j in range(high):
        # Selection sampling: each column in turn, with the chance that leaves the number wanted.
        chosen = random_bits(seed, j) * (step.n_columns - j) >> 32 < wanted
        wanted -= chosen
        if j < low or not chosen:
            continue
        column = columns[j]
        offset, n_bins, n_missing = np.int64(column.offset), np.int64(column.n_bins), 0
        if not column.ordered:
            offset = stride - (part + 1) * SUMS * SORTED_BINS
            n_bins = sort_categories(
                histograms, leaves, first, count, column, rules, noisy, places[j], offset
            )
        elif column.has_missing:
            for leaf in range(first, first + count):
                if leaves[leaf].open:
                    n_missing += item(histograms, leaves[leaf].slot * stride + offset + COUNT)
        if count == 1 and leaves[first].open and n_missing == 0 and column.ordered:
            # In a small leaf a sparse column has nearly all its rows in the first bin.
            in_first = item(histograms, leaves[first].slot * stride + offset + SUMS + COUNT)
            if in_first > leaves[first].sums[COUNT] - rules.min_count:
                continue
        n_cuts = padded(n_bins) // SUMS
        # Missing values, in bin 0, are on the left of every cut unless they are taken out.
        for missing_right in range(1 if n_missing else 0, -1, -1):
            for leaf in range(first, first + count):
                if leaves[leaf].open:
                    at = leaves[leaf].slot * stride + offset
                    _add_gains(
                        gains, histograms, at, n_cuts, missing_right, leaves[leaf], column, rules
                    )
            if column.ordered:
                # No threshold lies below every value. The last cut parts the same rows.
                gains[0] = 0
            most = zeros
            draw = random_bits(seed, ~(2 * j + missing_right)) & (_NOISE_STARTS - 1)
            for cut in range(0, n_cuts, GROUP):
                gain = load(gains, cut, GROUP)
                gain = if_greater(gain, 0, gain + rules.noise * load(NOISE, draw + cut, GROUP), 0)
                store(gains, cut, zeros)
                store(noisy, cut, gain)
                most = maximum(most, gain)
            found = largest(most)
            if found > best.gain:
                best.gain, best.column, best.cut = found, j, 0
                best.missing_right = missing_right if n_missing else -1
                while item(noisy, _lane(best.cut)) != found:
                    best.cut += 1


@compiled(inline=True, allocates=False, internal=True)
def _lane(cut: int) -> int:
    """Where a cut's gain is, since `fields` takes a group's even bins before its odd ones."""
    return (cut & -GROUP) + (cut & 1) * (GROUP // 2) + (cut & (GROUP - 1)) // 2


@compiled(inline=True, allocates=False, internal=True)
def _add_gains(
    gains: Array,
    histograms: Array,
    at: int,
    n_cuts: int,
    missing_right: int,
    leaf: Any,
    column: Any,
    rules: Any,
) -> None:
    """Add one leaf's gain for each cut of the column whose sums start at `at`."""
    l2, sums = rules.l2, leaf.sums
    total_h, total_n, total_g, total_s = (
        sums[HESSIAN],
        sums[COUNT],
        sums[GRADIENT],
        sums[SECOND_GRADIENT],
    )
    moved_h = missing_right * item(histograms, at + HESSIAN)
    moved_n = missing_right * item(histograms, at + COUNT)
    moved_g = missing_right * item(histograms, at + GRADIENT)
    moved_s = missing_right * item(histograms, at + SECOND_GRADIENT)
    parent = total_g * leaf_value(total_g, total_h, leaf, rules)
    parent = (parent + float(total_s) * total_s / (total_h + l2)) * _ABOVE_ROUNDING
    least_n, least_h = rules.min_count - 0.5, rules.min_hessian
    monotonic, lower, upper, sign = rules.monotonic, leaf.lower, leaf.upper, column.monotonic
    # In a small leaf most cuts leave too few rows on one side, and are passed over.
    fewest, most = moved_n + rules.min_count, moved_n + total_n - rules.min_count
    for group in range(n_cuts // GROUP):
        start = at + _GROUP_SUMS * group
        if item(histograms, start + COUNT) > most:
            break
        if item(histograms, start + _GROUP_SUMS - SUMS + COUNT) < fewest:
            continue
        h, n, g, s = fields(histograms, start)
        h, n, g, s = h - moved_h, n - moved_n, g - moved_g, s - moved_s
        left_h, right_h = to_float32(h), to_float32(total_h - h)
        left_g, right_g = to_float32(g), to_float32(total_g - g)
        if monotonic:
            left = minimum(maximum(left_g / (left_h + l2), lower), upper)
            right = minimum(maximum(right_g / (right_h + l2), lower), upper)
            gain = if_greater(sign * (left - right), 0, 0, left_g * left + right_g * right - parent)
        else:
            left_s, right_s = to_float32(s), to_float32(total_s - s)
            left = (left_g * left_g + left_s * left_s) / (left_h + l2)
            gain = left + (right_g * right_g + right_s * right_s) / (right_h + l2) - parent
        gain = if_greater(minimum(to_float32(n), to_float32(total_n - n)), least_n, gain, 0)
        gain = if_greater(minimum(left_h, right_h), least_h, gain, 0)
        store(gains, GROUP * group, load(gains, GROUP * group, GROUP) + gain)


@compiled(inline=True, allocates=False, internal=True)
def leaf_value(gradient: int, hessian: int, leaf: Any, rules: Any) -> float:
    """The Newton step, within the leaf's bounds."""
    value = gradient / (hessian + rules.l2)
    return leaf.lower if value < leaf.lower else leaf.upper if value > leaf.upper else value


@compiled(allocates=False, internal=True)
def sort_categories(
    histograms: Array,
    leaves: Array,
    first: int,
    count: int,
    column: Any,
    rules: Any,
    keys: Array,
    places: Array,
    offset: int,
) -> int:
    """Put a column's bins in the order of their mean gradient (Fisher 1958); return how many.

    Rare categories share the middle place, so they go with the side that has more categories.
    Each bin's place is noted in `places`, and each histogram gets the sorted sums at `offset`.
    """
    stride, n_bins = histograms.shape[1], column.n_bins
    total_h, total_n, n_sorted = 0.0, 0.0, 0
    for leaf in range(first, first + count):
        total_h += leaves[leaf].open * leaves[leaf].sums[HESSIAN]
        total_n += leaves[leaf].open * leaves[leaf].sums[COUNT]
    before_g = before_h = 0
    for b in range(n_bins):
        g = h = 0
        for leaf in range(first, first + count):
            if leaves[leaf].open:
                at = leaves[leaf].slot * stride + column.offset + SUMS * b
                g += item(histograms, at + GRADIENT)
                h += item(histograms, at + HESSIAN)
        trusted = (h - before_h) * total_n >= (_LEAST_CATEGORY_ROWS - 1e-4) * total_h
        keys[b] = (before_g - g) / (h - before_h + rules.category_smoothing) if trusted else np.nan
        before_g, before_h, n_sorted = g, h, n_sorted + trusted
    middle = (n_sorted + 1) // 2
    for b in range(n_bins):
        key, place = keys[b], np.int32(0)
        for other in range(n_bins):
            place += (keys[other] < key) | ((keys[other] == key) & (other < b))
        places[b] = place + (place >= middle) if key == key else middle
    for leaf in range(first, first + count):
        if leaves[leaf].open:
            given = leaves[leaf].slot * stride + column.offset
            start = leaves[leaf].slot * stride + offset
            before = running = filled(load(histograms, given, SUMS), 0)
            for at in range(start, start + padded(n_sorted + 1), SUMS):
                store(histograms, at, before)
            for b in range(n_bins):
                here, at = load(histograms, given + SUMS * b, SUMS), start + SUMS * places[b]
                store(histograms, at, load(histograms, at, SUMS) + (here - before))
                before = here
            for at in range(start, start + padded(n_sorted + 1), SUMS):
                running = running + load(histograms, at, SUMS)
                store(histograms, at, running)
    return n_sorted + 1


@compiled(inline=True, allocates=False, internal=True)
def note_sides(
    histograms: Array,
    leaves: Array,
    first: int,
    count: int,
    column: Any,
    places: Array,
    chosen: Any,
) -> None:
    """Write the chosen split in leaf `first`, and the sums that go right in each leaf."""
    best, cut, missing_right, excess = leaves[first], chosen.cut, chosen.missing_right, 0
    best.gain, best.column = chosen.gain, chosen.column
    goes_right, own_places, ordered = best.goes_right, places[chosen.column], column.ordered
    for b in range(256):
        goes_right[b] = (b if ordered else own_places[b]) > cut
    if ordered:
        goes_right[0] = missing_right > 0
    for leaf in range(first, first + count):
        found = leaves[leaf]
        right = before = filled(load(found.sums, 0, SUMS), 0)
        at = found.slot * histograms.shape[1] + column.offset
        if found.open and ordered:
            right = load(found.sums, 0, SUMS) - load(histograms, at + SUMS * cut, SUMS)
        # That leaves only the missing values of an ordered column.
        for b in range(0 if not found.open else 1 if ordered else column.n_bins):
            here = load(histograms, at + SUMS * b, SUMS)
            if goes_right[b]:
                right = right + (here - before)
            before = here
        store(found.right_sums, 0, right)
        excess += 2 * np.int64(found.right_sums[COUNT]) - found.sums[COUNT]
    if column.ordered and missing_right < 0:
        best.goes_right[0] = excess >= 0
