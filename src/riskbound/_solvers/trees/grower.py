"""The side of the tree: the leaf-wise and the symmetric grower.

A leaf-wise tree splits the one leaf that gains most, as in scikit-learn and LightGBM. A symmetric
tree splits all its leaves by one condition, as in CatBoost. Either way, only the smaller child's
histogram is summed from rows.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from riskbound._runtime.compile import compiled
from riskbound._runtime.lanes import load, store
from riskbound._runtime.memory import aligned_zeros
from riskbound._runtime.types import Array
from riskbound._solvers.trees.binning import Column
from riskbound._solvers.trees.histogram import cumulate, padded
from riskbound._solvers.trees.splitting import SORTED_BINS, find_split, leaf_value, note_sides
from riskbound._solvers.trees.state import (
    CANDIDATE,
    COLUMN,
    COUNT,
    FINISH,
    GRADIENT,
    GROUP,
    HESSIAN,
    LEAF,
    NO_LEAF,
    ROOT,
    RULES,
    SPLIT,
    STEP,
    SUMS,
    TreeSettings,
    random_bits,
)

# Past this, further leaves keep no histogram, and both their children are summed from rows.
HISTOGRAM_BYTES = 2**28
# The magnitudes of all rows add up to at most this, which leaves int32 room for their rounding.
_INTEGER_TOTAL = 2**30
# With more rows than this each has few digits left, so they are rounded at random, without bias.
_DITHER_FROM = 2**21
# A thread earns its share of the columns from this many cells and bins a tree.
_CELLS_A_THREAD = 100_000


class GradientSums(NamedTuple):
    """Sums over all rows, of weighted derivatives, that fix the units of one tree's histograms."""

    absolute: float
    square: float
    hessian: float
    #: No leaf's sum of either derivative exceeds this.
    bound: float


class Growth(NamedTuple):
    """The tree that is growing. `step` and `rules` hold one record each."""

    step: Array
    rules: Array
    all_columns: Array
    columns: Array
    leaves: Array
    histograms: Array
    candidates: Array  # (threads, 2): for each of the newest leaves
    gains: Array
    places: Array
    splits: Array  # (splits, 2): the leaf and the column
    sides: Array  # (splits, 256): whether each bin goes right


def describe_columns(
    columns: Sequence[Column], has_missing: Array, monotonic: Array | None = None
) -> Array:
    """The COLUMN records. `monotonic` has -1, 0 or 1 for each feature."""
    records = np.zeros(len(columns), COLUMN)
    records["index"] = np.arange(len(columns))
    records["n_bins"] = [column.n_bins for column in columns]
    records["ordered"] = [column.ordered for column in columns]
    records["has_missing"] = has_missing
    if monotonic is not None:
        records["monotonic"] = monotonic[[column.feature for column in columns]]
    return records


class Grower:
    """The memory for growing one tree at a time, on up to `threads` threads."""

    def __init__(self, columns: Array, settings: TreeSettings, n_rows: int, threads: int) -> None:
        self.settings, self._dither = settings, float(n_rows > _DITHER_FROM)
        self._n_columns = math.ceil(settings.columns_per_tree * len(columns))
        widest = np.sort(-(-columns["n_bins"] // GROUP) * GROUP)[len(columns) - self._n_columns :]
        most, n_bins = settings.most_leaves(n_rows), int(widest.sum())
        worth = (n_rows * self._n_columns + most * n_bins) // _CELLS_A_THREAD
        searchers = max(1, min(threads, self._n_columns // 2, worth))
        stride = SUMS * (n_bins + searchers * SORTED_BINS)
        if settings.symmetric:
            # The last level needs no histograms.
            kept, most_built = most // 2, max(1, most // 4)
        else:
            kept, most_built = min(most, max(2, HISTOGRAM_BYTES // (4 * stride))), 2
        rules = np.zeros(1, RULES)
        rules["symmetric"], rules["max_leaves"] = settings.symmetric, most
        rules["max_depth"], rules["min_count"] = settings.max_depth, settings.min_samples_leaf
        rules["kept_slots"], rules["most_built"] = kept, most_built
        rules["columns_per_split"] = math.ceil(settings.columns_per_split * self._n_columns)
        rules["monotonic"] = self.is_monotonic = columns["monotonic"].any()
        self.growth = Growth(
            step=np.zeros(1, STEP),
            rules=rules,
            all_columns=columns,
            columns=columns.copy(),
            leaves=np.zeros(most, LEAF),
            histograms=aligned_zeros(kept + 2 + (threads - 1) * most_built, stride, np.int32),
            candidates=np.zeros((searchers, 2), CANDIDATE),
            gains=np.zeros((searchers, 2, SORTED_BINS + 3 * GROUP), np.float32),
            places=np.zeros((2, len(columns), 256), np.int16),
            splits=np.zeros((most, 2), np.int32),
            sides=np.zeros((most, 256), np.uint8),
        )
        self._value_unit = 1.0
        self._n_leaves, self._n_splits = self.growth.step["n_leaves"], rules["n_splits"]

    @property
    def n_leaves(self) -> int:
        return int(self._n_leaves[0])

    def splits(self) -> tuple[Array, Array]:
        """Copies of the tree's `splits`, and of its `sides` packed into bits."""
        count = self._n_splits[0]
        return self.growth.splits[:count].copy(), np.packbits(self.growth.sides[:count], axis=1)

    def begin(self, output: int, moments: GradientSums, seed: int) -> None:
        """Set the units, draw the columns, and write the ROOT step."""
        settings = self.settings
        gradient_scale, hessian_scale = _scale(moments.absolute), _scale(moments.hessian)
        self._value_unit = hessian_scale / gradient_scale
        chance = moments.square * gradient_scale * gradient_scale / _INTEGER_TOTAL
        _begin(
            self.growth,
            output,
            self._n_columns,
            seed,
            settings.subsample,
            self._dither,
            gradient_scale,
            hessian_scale,
            math.ldexp(1.5, math.frexp(moments.bound)[1] + 1),
            settings.l2 * hessian_scale,
            max(settings.min_hessian * hessian_scale * (1 - 1e-6), 0.5),
            settings.noise * chance,
            settings.category_smoothing * hessian_scale,
        )

    def bounded(self, values: Array) -> Array:
        """Clip the leaves' values to what the monotonic constraints allow."""
        leaves, unit = self.growth.leaves[: values.shape[1]], np.float64(self._value_unit)
        return values.clip(leaves["lower"] * unit, leaves["upper"] * unit)


def _scale(total: float) -> float:
    return _INTEGER_TOTAL / max(total, 1e-150)


@compiled(allocates=False)
def _begin(
    growth: Growth,
    output: int,
    n_columns: int,
    seed: int,
    subsample: float,
    dither: float,
    gradient_scale: float,
    hessian_scale: float,
    rounder: float,
    l2: float,
    min_hessian: float,
    noise: float,
    category_smoothing: float,
) -> None:
    step, rules, every, columns = (
        growth.step[0],
        growth.rules[0],
        growth.all_columns,
        growth.columns,
    )
    step.seed, step.subsample, step.dither, step.rounder = seed, subsample, dither, rounder
    step.gradient_scale, step.hessian_scale = gradient_scale, hessian_scale
    rules.l2, rules.min_hessian, rules.noise = l2, min_hessian, noise
    rules.category_smoothing, rules.n_splits = category_smoothing, 0
    step.kind, step.n_leaves, step.slot, step.n_built, step.built[0] = ROOT, 1, 0, 1, 0
    step.output, step.first, step.n_columns, step.size = output, 0, 0, 0
    root = growth.leaves[0]
    root.depth, root.slot, root.lower, root.upper = 0, 0, -np.inf, np.inf
    for j in range(len(every)):
        if random_bits(~seed, j) * (len(every) - j) >> 32 < n_columns - step.n_columns:
            columns[step.n_columns] = every[j]
            columns[step.n_columns].offset = step.size
            step.n_columns += 1
            step.size += padded(every[j].n_bins)


@compiled(allocates=False)
def search(growth: Growth, part: int, low: int, high: int) -> None:
    """Take in the last step's histograms of the columns from `low` to `high`, and scan them."""
    step, rules, leaves = growth.step[0], growth.rules[0], growth.leaves
    histograms, columns = growth.histograms, growth.columns
    first_new = step.n_leaves - step.count
    for i in range(step.n_built):
        built = step.built[i]
        if built != NO_LEAF:
            subtract = step.kind == SPLIT and step.n_built == step.count
            parent = leaves[step.first + i].slot if subtract else -1
            is_left = subtract and built < first_new
            cumulate(histograms, step.slot + i, parent, is_left, columns[low:high])
    if step.kind == ROOT:
        # Any column has the totals, so every thread writes the same.
        root, end = leaves[0], columns[low].offset + padded(columns[low].n_bins)
        store(root.sums, 0, load(histograms, end - SUMS, SUMS))
        root.open = _may_split(root, step, rules)
    count = step.n_leaves if rules.symmetric else 1
    for side in range(1 if rules.symmetric or step.kind == ROOT else 2):
        first, best = first_new if side else step.first, growth.candidates[part, side]
        best.gain = 0
        if rules.symmetric or leaves[first].open:
            share, gains = (part, low, high), growth.gains[part]
            find_split(
                histograms,
                leaves,
                first,
                count,
                columns,
                step,
                rules,
                share,
                gains,
                growth.places[side],
                best,
            )


@compiled(allocates=False)
def advance(growth: Growth, parts: int) -> None:
    """Choose among what the parts' searches found, and write the next step."""
    step, rules, leaves = growth.step[0], growth.rules[0], growth.leaves
    count = step.n_leaves if rules.symmetric else 1
    for side in range(1 if rules.symmetric or step.kind == ROOT else 2):
        first, chosen = (
            step.n_leaves - step.count if side else step.first,
            growth.candidates[0, side],
        )
        for part in range(1, parts):
            if growth.candidates[part, side].gain > chosen.gain:
                chosen = growth.candidates[part, side]
        leaves[first].gain = 0
        if chosen.gain > 0:
            column = growth.columns[chosen.column]
            note_sides(growth.histograms, leaves, first, count, column, growth.places[side], chosen)
    best: Any = np.int64(0)
    for leaf in range(0 if rules.symmetric else step.n_leaves):
        if leaves[leaf].gain > leaves[best].gain:
            best = leaf
    if leaves[best].gain > 0 and step.n_leaves + count <= rules.max_leaves:
        _split(growth, best, count)
    else:
        step.kind, step.n_built = FINISH, 0


@compiled(inline=True, allocates=False, internal=True)
def _may_split(leaf: Any, step: Any, rules: Any) -> bool:
    room = (leaf.depth < rules.max_depth) & (step.n_leaves < rules.max_leaves)
    return bool(room & (leaf.sums[COUNT] >= 2 * rules.min_count))


@compiled(inline=True, allocates=False, internal=True)
def _split(growth: Growth, first: int, count: int) -> None:
    """Record the split that is noted in leaf `first`, and make the children."""
    step, rules, leaves = growth.step[0], growth.rules[0], growth.leaves
    column, first_new, made = growth.columns[leaves[first].column], step.n_leaves, rules.n_splits
    growth.splits[made, 0], growth.splits[made, 1] = -1 if rules.symmetric else first, column.index
    for b in range(256):
        growth.sides[made, b] = step.goes_right[b] = leaves[first].goes_right[b]
    rules.n_splits += 1
    step.kind, step.first, step.count, step.column = SPLIT, first, count, column.index
    step.n_leaves, step.n_built, step.n_rows = first_new + count, count, 0
    step.slot = first_new if first_new <= rules.kept_slots else rules.kept_slots + 1
    any_open = False
    for i in range(count):
        left, right = leaves[first + i], leaves[first_new + i]
        step.n_rows += left.sums[COUNT]
        store(right.sums, 0, load(left.right_sums, 0, SUMS))
        store(left.sums, 0, load(left.sums, 0, SUMS) - load(right.sums, 0, SUMS))
        right.lower, right.upper, right.slot = left.lower, left.upper, step.slot + i
        if column.monotonic:
            middle = leaf_value(left.sums[GRADIENT], left.sums[HESSIAN], left, rules) / 2
            middle += leaf_value(right.sums[GRADIENT], right.sums[HESSIAN], right, rules) / 2
            if column.monotonic > 0:
                left.upper = right.lower = middle
            else:
                left.lower = right.upper = middle
        left.depth = right.depth = left.depth + 1
        left.open, right.open = _may_split(left, step, rules), _may_split(right, step, rules)
        step.built[i] = NO_LEAF
        if left.open or right.open:
            any_open = True
            step.built[i] = first + i if left.sums[COUNT] < right.sums[COUNT] else first_new + i
    if not any_open:
        step.n_built = 0
    elif first >= rules.kept_slots:
        # The parent's histogram was not kept, so the children take the two spare slots.
        step.n_built, step.built[0], step.built[1] = 2, first, first_new
        step.slot = leaves[first].slot = rules.kept_slots
