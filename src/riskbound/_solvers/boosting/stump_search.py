"""The best decision stump for weighted rows, found exactly by branch and bound.

Let the weights sum to 1, with p_k in class k, and let a threshold leave L_k of class k, and L in
all, below it. Each side predicts its heaviest class, and the threshold maximises

    Gini:   sum_k (L_k - p_k L)^2 / (L (1 - L)),   the fall in Gini impurity
    error:  max_k L_k + max_k (p_k - L_k),         the weight that is classified correctly

The weight of each class in each bin gives the merit of the thresholds between bins, and a ceiling
on those inside each. Rows are read only in bins whose ceiling beats the best merit so far. Ties go
to the constant stump, then to the first column and the lowest threshold.
"""

from typing import NamedTuple

import numpy as np

from riskbound._runtime.compile import compiled
from riskbound._runtime.memory import require_memory
from riskbound._runtime.threads import parallel_map
from riskbound._runtime.types import Array
from riskbound._solvers.boosting.stump_columns import SortedColumns

# Merits this close are tied. It is well above the rounding error of the sums, so that the choice
# does not depend on the order of the rows, on their storage, or on weights standing for copies.
TIE = 1e-11
# Bins are rated this many at a time, so that the partial results stay in the first-level cache.
_CHUNK = 512


class WeightHistogram(NamedTuple):
    """Row weights, summed by class and bin. Row i weighs `weights[i] * scale[codes[i]]`."""

    codes: Array
    weights: Array
    scale: Array  # (classes,), such that the rows' weights sum to 1
    total: Array  # (classes,) sums of `weights`
    inside: Array  # (classes, bins) sums of `weights`
    before: Array  # (classes, bins): the same, over the column's earlier bins
    stale: Array  # (classes,) whether `before` lags behind `inside`
    ceiling: Array  # (bins,) no threshold at the start of the bin, or inside it, has more merit
    chunk: Array  # (shards, 4, _CHUNK) scratch
    below: Array  # (classes,) scratch


class StumpSplit(NamedTuple):
    """A stump on the sorted columns. A constant one has feature -1 and lists no entries."""

    feature: int
    threshold: float
    below: int  # the class predicted at or below the threshold
    above: int
    error: float
    start: int  # these entries are all the rows on one side, the smaller where there is a choice
    end: int
    lists_below: bool


def empty_histogram(columns: SortedColumns, codes: Array, n_classes: int) -> WeightHistogram:
    """A histogram in which every row has weight zero."""
    n_bins = len(columns.mixed)
    require_memory(16 * n_classes * n_bins, "The stump search", "Use fewer columns or classes.")
    return WeightHistogram(
        codes.astype(np.uint32),
        np.zeros(len(codes)),
        np.ones(n_classes),
        np.zeros(n_classes),
        np.zeros((n_classes, n_bins)),
        np.zeros((n_classes, n_bins)),
        np.ones(n_classes, np.bool_),
        np.empty(n_bins),
        np.empty((len(columns.row_starts), 4, _CHUNK)),
        np.empty(n_classes),
    )


def update_on_threads(
    columns: SortedColumns, histogram: WeightHistogram, gini: bool, rows: Array, amounts: Array
) -> float:
    """Add each amount to the bins of its row, and rate the bins; return a merit that is reached."""

    def update(shard: int) -> float:
        add_to_bins(columns, histogram, shard, rows, amounts)
        return float((rate_by_gini if gini else rate_by_error)(columns, histogram, shard))

    return max(parallel_map(update, range(len(columns.row_starts))))


@compiled(allocates=False)
def add_to_bins(
    columns: SortedColumns, histogram: WeightHistogram, shard: int, rows: Array, amounts: Array
) -> None:
    """Add the amounts to their rows' bins in one shard, and bring `before` up to date.

    Its sums run forwards as far as a column's implicit bin, and backwards from the total after.
    """
    starts, row_bins = columns.row_starts[shard], columns.row_bins
    first_bin, implicit_bin = columns.first_bin, columns.implicit_bin
    inside, before, codes = histogram.inside, histogram.before, histogram.codes
    for index in range(len(rows)):
        row, amount = rows[index], amounts[index]
        code = codes[row]
        for entry in range(starts[row], starts[row + np.uint32(1)]):
            inside[code, row_bins[entry]] += amount

    for k in range(len(inside)):
        if not histogram.stale[k]:
            continue
        for column in range(columns.first_column[shard], columns.first_column[shard + 1]):
            end = first_bin[column + 1]
            last = implicit_bin[column] if implicit_bin[column] >= 0 else end - 1
            running = 0.0
            for bin_ in range(np.uint64(first_bin[column]), np.uint64(last + 1)):
                before[k, bin_] = running
                running += inside[k, bin_]
            running = histogram.total[k]
            for back in range(end - 1, last, -1):
                running -= inside[k, np.uint64(back)]
                before[k, np.uint64(back)] = running


@compiled(inline=True, internal=True)
def _larger(a: float, b: float) -> float:
    return a if a > b else b


@compiled(allocates=False)
def rate_by_gini(columns: SortedColumns, histogram: WeightHistogram, shard: int) -> float:
    """Set the ceilings in a shard, and return the best merit of a threshold between its bins.

    Inside a bin, L_k - p_k L is extreme when the rows of class k all come first, or all last.
    """
    before, inside, ceiling, mixed = (
        histogram.before,
        histogram.inside,
        histogram.ceiling,
        columns.mixed,
    )
    merit, left, mass = (
        histogram.chunk[shard, 0],
        histogram.chunk[shard, 1],
        histogram.chunk[shard, 2],
    )
    best, end = 0.0, columns.first_bin[columns.first_column[shard + 1]]
    for start in range(columns.first_bin[columns.first_column[shard]], end, _CHUNK):
        origin, size = np.uint64(start), np.uint64(_CHUNK if start + _CHUNK < end else end - start)
        for j in range(size):
            merit[j] = left[j] = mass[j] = ceiling[origin + j] = 0.0
        for k in range(len(inside)):
            scale = histogram.scale[k]
            for j in range(size):
                left[j] += scale * before[k, origin + j]
                mass[j] += scale * inside[k, origin + j]
        for k in range(len(inside)):
            scale = histogram.scale[k]
            share = scale * histogram.total[k]
            for j in range(size):
                excess = scale * before[k, origin + j] - share * left[j]
                own = scale * inside[k, origin + j]
                most = _larger(excess + (1 - share) * own, share * (mass[j] - own) - excess)
                merit[j] += excess * excess
                ceiling[origin + j] += most * most
        for j in range(size):
            after = left[j] + mass[j]
            spread, later = left[j] * (1 - left[j]), after * (1 - after)
            merit[j] = at_start = merit[j] / _larger(spread, TIE)
            inner = ceiling[origin + j] / _larger(spread if spread < later else later, TIE)
            ceiling[origin + j] = inner if mixed[origin + j] else at_start
        for j in range(size):
            best = _larger(merit[j], best)
    return best


@compiled(allocates=False)
def rate_by_error(columns: SortedColumns, histogram: WeightHistogram, shard: int) -> float:
    """As `rate_by_gini`. Each class is paired with the best earlier one, on either side.

    At best, the rows of a bin that belong to the class predicted below all come first.
    """
    before, inside, ceiling, chunk = (
        histogram.before,
        histogram.inside,
        histogram.ceiling,
        histogram.chunk,
    )
    merit, left, reach, right = chunk[shard, 0], chunk[shard, 1], chunk[shard, 2], chunk[shard, 3]
    best, end = 0.0, columns.first_bin[columns.first_column[shard + 1]]
    for start in range(columns.first_bin[columns.first_column[shard]], end, _CHUNK):
        origin, size = np.uint64(start), np.uint64(_CHUNK if start + _CHUNK < end else end - start)
        for j in range(size):
            merit[j] = ceiling[origin + j] = left[j] = reach[j] = right[j] = -1.0
        for k in range(len(inside)):
            scale, total = histogram.scale[k], histogram.total[k]
            for j in range(size):
                below = scale * before[k, origin + j]
                above, most = scale * total - below, below + scale * inside[k, origin + j]
                merit[j] = _larger(merit[j], _larger(below + right[j], above + left[j]))
                ceiling[origin + j] = _larger(
                    ceiling[origin + j], _larger(most + right[j], above + reach[j])
                )
                left[j], reach[j] = _larger(left[j], below), _larger(reach[j], most)
                right[j] = _larger(right[j], above)
        for j in range(size):
            best = _larger(merit[j], best)
            ceiling[origin + j] = ceiling[origin + j] if columns.mixed[origin + j] else merit[j]
    return best


@compiled(allocates=False, internal=True)
def best_cut(
    columns: SortedColumns,
    histogram: WeightHistogram,
    gini: bool,
    low: int,
    high: int,
    floor: float,
) -> tuple[int, int]:
    """The bin and entry just after the best threshold in the rated bins `low` to `high`.

    Both are -1 if no threshold beats the constant stump and comes up to the merit `floor`.
    """
    first_entry, rows, values = columns.first_entry, columns.rows, columns.values
    codes, weights, scale, total = (
        histogram.codes,
        histogram.weights,
        histogram.scale,
        histogram.total,
    )
    ceiling, below = histogram.ceiling, histogram.below
    best, best_bin, best_entry = floor - 2 * TIE, -1, -1
    for k in range(len(scale)):
        best = _larger(best, 0.0 if gini else scale[k] * total[k])
    for bin_ in range(low, high):
        if ceiling[np.uint64(bin_)] <= best:
            continue
        start = first_entry[bin_]
        for k in range(len(scale)):
            below[k] = histogram.before[k, bin_]
        for entry in range(start, first_entry[bin_ + 1] if columns.mixed[bin_] else start + 1):
            if entry > start:
                row = rows[entry - 1]
                below[codes[row]] += weights[row]
                if values[entry] == values[entry - 1]:
                    continue
            merit = _merit(below, scale, total, gini)
            if merit > best + TIE:
                best, best_bin, best_entry = merit, bin_, entry
    return best_bin, best_entry


@compiled(inline=True, internal=True)
def _merit(below: Array, scale: Array, total: Array, gini: bool) -> float:
    left = right = squares = 0.0
    if gini:
        for k in range(len(scale)):
            left += scale[k] * below[k]
        for k in range(len(scale)):
            excess = scale[k] * (below[k] - total[k] * left)
            squares += excess * excess
        return squares / _larger(left * (1 - left), TIE)
    for k in range(len(scale)):
        left = _larger(left, scale[k] * below[k])
        right = _larger(right, scale[k] * (total[k] - below[k]))
    return left + right


@compiled(allocates=False, internal=True)
def describe(
    columns: SortedColumns, histogram: WeightHistogram, bin_: int, entry: int
) -> StumpSplit:
    """The stump whose threshold lies just before `entry` of `bin_`; the constant for bin -1."""
    first_entry, below = columns.first_entry, histogram.below
    for k in range(len(below)):
        below[k] = histogram.total[k] if bin_ < 0 else histogram.before[k, bin_]
    for earlier in range(first_entry[bin_], entry):
        below[histogram.codes[columns.rows[earlier]]] += histogram.weights[columns.rows[earlier]]
    low_class = high_class = 0
    low_weight = high_weight = -1.0
    for k in range(len(below)):
        left, right = (
            histogram.scale[k] * below[k],
            histogram.scale[k] * (histogram.total[k] - below[k]),
        )
        if left > low_weight + TIE:
            low_class, low_weight = k, left
        if right > high_weight + TIE:
            high_class, high_weight = k, right
    error = 1 - low_weight - high_weight
    if bin_ < 0:
        return StumpSplit(-1, 0.0, low_class, low_class, error, 0, 0, True)

    column = columns.column[bin_]
    implicit, common = columns.implicit_bin[column], columns.common[column]
    after_implicit = bin_ - 1 == implicit >= 0 and entry == first_entry[bin_]
    lower = common if after_implicit else columns.values[entry - 1]
    upper = common if bin_ == implicit else columns.values[entry]
    middle = lower / 2 + upper / 2
    start, end = first_entry[columns.first_bin[column]], first_entry[columns.first_bin[column + 1]]
    lists_below = 2 * entry <= start + end if implicit < 0 else bin_ <= implicit
    return StumpSplit(
        columns.features[column],
        middle if lower <= middle < upper else lower,
        low_class,
        high_class,
        error,
        start if lists_below else entry,
        entry if lists_below else end,
        lists_below,
    )
