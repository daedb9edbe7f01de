"""The side of the rows: sampling them, moving them to new leaves, and summing them."""

from typing import Any, NamedTuple

import numpy as np

from riskbound._runtime.compile import compiled
from riskbound._runtime.lanes import item
from riskbound._runtime.types import Array
from riskbound._solvers.trees.histogram import accumulate, padded
from riskbound._solvers.trees.state import (
    COUNT,
    FINISH,
    GRADIENT,
    HESSIAN,
    NO_LEAF,
    ROOT,
    SECOND_GRADIENT,
    SPLIT,
    SUMS,
    random_bits,
)

# Rows outside a tree's sample are moved along too, since their scores need their leaves.
SAMPLED, OTHERS = range(2)


class Gradients(NamedTuple):
    """Unweighted derivatives, each with a column for each row.

    Leaf values come from `dual` and `curvature`, (outputs, rows). Splits are chosen by `sketch` and
    `sketch_curvature`: the same arrays or, with a vector in each leaf, (2, rows) and (1, rows).
    """

    dual: Array
    curvature: Array
    sketch: Array
    sketch_curvature: Array


class Rows(NamedTuple):
    """Binned rows, and where they are in the tree that is growing.

    The rows are cut into parts, for threads to share. `order[ranges[part, leaf, group, 0]:ranges[
    part, leaf, group, 1]]` are a part's rows in a leaf, for the groups SAMPLED and OTHERS. A row
    of weight 0 is never sampled. `first_row` is the first row's number among those of all shards.
    """

    by_row: Array  # uint8 (rows, columns)
    by_column: Array  # uint8 (columns, rows)
    weights: Array
    first_row: int
    row_sums: Array  # int32 (rows * SUMS,)
    order: Array
    spare: Array
    ranges: Array
    leaf: Array  # uint16 (rows,)
    leaf_sums: Array  # (parts, width, leaves, 2): the gradient and the Hessian

    @classmethod
    def allocate(
        cls,
        by_row: Array,
        by_column: Array,
        weights: Array,
        first_row: int,
        *,
        parts: int,
        leaves: int,
        width: int,
    ) -> "Rows":
        n_rows = len(weights)
        return cls(
            by_row,
            by_column,
            weights,
            first_row,
            row_sums=np.zeros(n_rows * SUMS, np.int32),
            order=np.empty(n_rows, np.uint32),
            spare=np.empty(n_rows, np.uint32),
            ranges=np.zeros((parts, leaves, 2, 2), np.uint64),
            leaf=np.zeros(n_rows, np.uint16),
            leaf_sums=np.zeros((parts, width, leaves, 2)),
        )


@compiled(allocates=False)
def move_rows(rows: Rows, gradients: Gradients, step: Any, part: int) -> None:
    """Carry out a step on one part of the rows, short of its histograms."""
    ranges, n_rows = rows.ranges, len(rows.weights)
    start, stop = n_rows * part // len(ranges), n_rows * (part + 1) // len(ranges)
    if step.kind == ROOT:
        middle = _sample(rows, gradients, step, np.uint64(start), np.uint64(stop))
        ranges[part, 0, SAMPLED, 0], ranges[part, 0, SAMPLED, 1] = start, middle
        ranges[part, 0, OTHERS, 0], ranges[part, 0, OTHERS, 1] = middle, stop
    elif step.kind == SPLIT:
        for i in range(step.count):
            parent, new = step.first + i, step.n_leaves - step.count + i
            for group in range(2):
                low, high = ranges[part, parent, group, 0], ranges[part, parent, group, 1]
                cut = _partition(rows.order, rows.spare, low, high, rows.by_column, step)
                ranges[part, parent, group, 1] = ranges[part, new, group, 0] = cut
                ranges[part, new, group, 1] = high
    elif step.kind == FINISH:
        _sum_leaves(rows, gradients, step, part, np.uint64(start), np.uint64(stop))


@compiled(allocates=False)
def sum_rows(
    rows: Rows, step: Any, part: int, columns: Array, histograms: Array, slot: int, clear: bool
) -> None:
    """Add a part's histograms of these adjacent columns to the slots from `slot` on."""
    last = columns[len(columns) - 1]
    start, stop = np.uint64(columns[0].offset), np.uint64(last.offset + padded(last.n_bins))
    for i in range(step.n_built):
        leaf, into = step.built[i], slot + i
        if leaf != NO_LEAF:
            for at in range(start, stop if clear else start):
                histograms[np.uint64(into), at] = 0
            low, high = rows.ranges[part, leaf, SAMPLED, 0], rows.ranges[part, leaf, SAMPLED, 1]
            accumulate(
                histograms,
                into,
                rows.by_row,
                rows.row_sums,
                rows.order,
                np.int64(low),
                np.int64(high),
                columns,
            )


@compiled(inline=True, allocates=False, internal=True)
def _sample(rows: Rows, gradients: Gradients, step: Any, start: Any, stop: Any) -> Any:
    """Put the sampled rows first and round their derivatives to integers; return their end."""
    order, spare, sums, weights = rows.order, rows.spare, rows.row_sums, rows.weights
    second = 1 if rows.leaf_sums.shape[1] > 1 else 0
    one, other = gradients.sketch[step.output], gradients.sketch[step.output + second]
    curvature, hessian_scale = gradients.sketch_curvature[step.output], step.hessian_scale
    scale, other_scale = step.gradient_scale, second * step.gradient_scale
    seed, first_row, dither, n_weighted = step.seed, rows.first_row, step.dither * 2.0**-32, 0
    for row in range(start, stop):
        # Multiples of the golden ratio, in 32 bits, are spread evenly from -1/2 to 1/2.
        shift = dither * np.int32(
            np.int32(seed + first_row + np.int64(row)) * np.int32(-0x61C88647)
        )
        weight, at = weights[row], SUMS * np.int64(row)
        h = np.rint(weight * curvature[row] * hessian_scale + shift)
        g = np.rint(weight * one[row] * scale + shift)
        s = np.rint(weight * other[row] * other_scale + shift)
        sums[np.uint64(at + HESSIAN)], sums[np.uint64(at + COUNT)] = h, 1
        sums[np.uint64(at + GRADIENT)], sums[np.uint64(at + SECOND_GRADIENT)] = g, s
        order[row] = row
        n_weighted += weight > 0
    if step.subsample == 1 and n_weighted == np.int64(stop - start):
        return stop
    limit = np.int64(step.subsample * 2.0**32)
    kept = left_out = start
    for row in range(start, stop):
        bits = random_bits(seed, first_row + np.int64(row))
        sampled = np.uint64((bits < limit) & (weights[row] > 0))
        order[kept] = spare[left_out] = row
        kept, left_out = kept + sampled, left_out + (sampled ^ np.uint64(1))
    for moved in range(left_out - start):
        order[kept + moved] = spare[start + moved]
    return kept


@compiled(inline=True, allocates=False, internal=True)
def _partition(
    order: Array, spare: Array, start: Any, stop: Any, by_column: Array, step: Any
) -> Any:
    """Move the rows that go right to the end, keeping both sides sorted; return their start."""
    column, goes_right = step.column * by_column.shape[1], step.goes_right
    left = right = start
    for at in range(start, stop):
        row = order[at]
        moves = np.uint64(goes_right[item(by_column, column + row)])
        order[left] = spare[right] = row
        left, right = left + (moves ^ np.uint64(1)), right + moves
    for at in range(right - start):
        order[left + at] = spare[start + at]
    return left


@compiled(inline=True, allocates=False, internal=True)
def _sum_leaves(
    rows: Rows, gradients: Gradients, step: Any, part: int, start: Any, stop: Any
) -> None:
    """Note each row's leaf, and sum the derivatives of all the rows, sampled or not, by leaf.

    Adding and subtracting `rounder` puts each term on a grid on which float64 sums are exact.
    """
    order, ranges, leaf_of, weights = rows.order, rows.ranges, rows.leaf, rows.weights
    dual, curvature, rounder = gradients.dual, gradients.curvature, step.rounder
    for leaf in range(step.n_leaves):
        for group in range(2):
            for at in range(ranges[part, leaf, group, 0], ranges[part, leaf, group, 1]):
                leaf_of[order[at]] = leaf
    for k in range(rows.leaf_sums.shape[1]):
        sums, output = rows.leaf_sums[part, k], np.uint64(step.output + k)
        for leaf in range(step.n_leaves):
            sums[leaf, 0] = sums[leaf, 1] = 0
        for row in range(start, stop):
            own, weight = leaf_of[row], weights[row]
            # Both are read before either is written, so that they are added as one vector.
            gradient = sums[own, 0] + ((weight * dual[output, row] + rounder) - rounder)
            hessian = sums[own, 1] + ((weight * curvature[output, row] + rounder) - rounder)
            sums[own, 0], sums[own, 1] = gradient, hessian


@compiled(allocates=False)
def add_values(scores: Array, leaf: Array, values: Array) -> None:
    """Add to each row of `scores`, (width, rows), its leaf's column of `values`."""
    for k in range(len(scores)):
        for row in range(len(leaf)):
            scores[k, row] += values[k, leaf[row]]
