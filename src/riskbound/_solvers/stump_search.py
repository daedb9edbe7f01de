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
from riskbound._solvers.stump_columns import Columns

# Merits this close are tied. It is well above the rounding error of the sums, so that the choice
# does not depend on the order of the rows, on their storage, or on weights standing for copies.
TIE = 1e-11
# Bins are rated this many at a time, so that the partial results stay in the first-level cache.
_CHUNK = 512


class Tally(NamedTuple):
    """Row weights, summed by class and bin. Row i weighs `weights[i] * scale[codes[i]]`."""

    codes: Array
    weights: Array
    scale: Array  # (classes,), such that the rows' weights sum to 1
    total: Array  # (classes,) sums of `weights`
    inside: Array  # (classes, bins) sums of `weights`
    before: Array  # (classes, bins): the same, over the column's earlier bins
    stale: Array  # (classes,) whether `before` lags behind `inside`
    ceiling: Array  # (bins,) no threshold at the start of the bin, or inside it, has more merit
    chunk: Array  # (5, _CHUNK) scratch
    below: Array  # (classes,) scratch


class Split(NamedTuple):
    """A stump on the sorted columns. A constant one has feature -1 and lists no entries."""

    feature: int
    threshold: float
    below: int  # the class predicted at or below the threshold
    above: int
    error: float
    start: int  # these entries are all the rows on one side, the smaller where there is a choice
    end: int
    lists_below: bool


def empty_tally(columns: Columns, codes: Array, n_classes: int) -> Tally:
    """A tally of rows that weigh nothing yet."""
    n_bins = len(columns.mixed)
    require_memory(16 * n_classes * n_bins, "The stump search", "Use fewer columns or classes.")
    return Tally(
        codes.astype(np.uint32),
        np.zeros(len(codes)),
        np.ones(n_classes),
        np.zeros(n_classes),
        np.zeros((n_classes, n_bins)),
        np.zeros((n_classes, n_bins)),
        np.ones(n_classes, np.bool_),
        np.empty(n_bins),
        np.empty((5, _CHUNK)),
        np.empty(n_classes),
    )


def largest_edge(columns: Columns, signed_weights: Array) -> float:
    """The maximum of sum_i signed_weights[i] h(x_i) over stumps h with values -1 and +1."""
    mass = float(np.abs(signed_weights).sum())
    if mass == 0:
        return 0.0
    tally = _signed_tally(columns, signed_weights / mass)
    return mass * (1 - 2 * best_split(columns, tally, False, 0, len(columns.mixed), 0.0).error)


def splits_with_edge(columns: Columns, signed_weights: Array, edge: float) -> list[Split]:
    """Each column's best stump, if its edge is above `edge` and above that of the constant."""
    mass = float(np.abs(signed_weights).sum())
    if mass == 0:
        return []
    tally = _signed_tally(columns, signed_weights / mass)
    floor = (1 + edge / mass) / 2
    best_split(columns, tally, False, 0, len(columns.mixed), np.inf)
    hopeful = np.unique(columns.column[tally.ceiling > floor])
    spans = zip(columns.first_bin[hopeful], columns.first_bin[hopeful + 1], strict=True)
    splits = (best_split(columns, tally, False, low, high, floor) for low, high in spans)
    return [split for split in splits if split.feature >= 0]


def _signed_tally(columns: Columns, signed_weights: Array) -> Tally:
    tally = empty_tally(columns, signed_weights > 0, 2)
    np.abs(signed_weights, out=tally.weights)
    tally.total[:] = np.bincount(tally.codes, tally.weights, 2)
    add_on_threads(columns, tally, np.arange(len(tally.codes), dtype=np.uint32), tally.weights)
    return tally


def add_on_threads(columns: Columns, tally: Tally, rows: Array, amounts: Array) -> None:
    """Add each amount to the bins of its row."""
    parallel_map(
        lambda shard: add_to_bins(columns, tally, shard, rows, amounts, len(rows)),
        range(len(columns.row_starts)),
    )


@compiled
def add_to_bins(
    columns: Columns, tally: Tally, shard: int, rows: Array, amounts: Array, count: int
) -> None:
    """Add the first `count` amounts to their rows' bins in one shard."""
    starts, row_bins = columns.row_starts[shard], columns.row_bins
    inside, codes = tally.inside, tally.codes
    for index in range(count):
        row, amount = rows[index], amounts[index]
        code = codes[row]
        for entry in range(starts[row], starts[row + np.uint32(1)]):
            inside[code, row_bins[entry]] += amount


@compiled
def best_split(
    columns: Columns, tally: Tally, gini: bool, low: int, high: int, floor: float
) -> Split:
    """The best stump in bins `low` to `high`; the constant if none has merit above `floor`."""
    first_entry, rows, values = columns.first_entry, columns.rows, columns.values
    codes, weights, scale, total = tally.codes, tally.weights, tally.scale, tally.total
    before, ceiling, below = tally.before, tally.ceiling, tally.below
    _accumulate(columns.first_bin, columns.implicit_bin, tally)
    for k in range(len(scale)):
        below[k] = 0.0
    best = _larger(floor, _merit(below, scale, total, gini))
    best = _larger(best, _rate_bins(tally, columns.mixed, gini, low, high) - 2 * TIE)

    best_bin = best_entry = -1
    for bin_ in range(low, high):
        if ceiling[np.uint64(bin_)] <= best:
            continue
        start = first_entry[bin_]
        for k in range(len(scale)):
            below[k] = before[k, bin_]
        for entry in range(start, first_entry[bin_ + 1] if columns.mixed[bin_] else start + 1):
            if entry > start:
                row = rows[entry - 1]
                below[codes[row]] += weights[row]
                if values[entry] == values[entry - 1]:
                    continue
            merit = _merit(below, scale, total, gini)
            if merit > best + TIE:
                best, best_bin, best_entry = merit, bin_, entry
    return _describe(columns, tally, best_bin, best_entry)


@compiled(inline=True)
def _larger(a: float, b: float) -> float:
    return a if a > b else b


@compiled(inline=True)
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


@compiled
def _accumulate(first_bin: Array, implicit_bin: Array, tally: Tally) -> None:
    """Bring `before` up to date: forwards to each implicit bin, and backwards from the total."""
    inside, before = tally.inside, tally.before
    for k in range(len(inside)):
        if not tally.stale[k]:
            continue
        tally.stale[k] = False
        total = tally.total[k]
        for column in range(len(implicit_bin)):
            end = first_bin[column + 1]
            last = implicit_bin[column] if implicit_bin[column] >= 0 else end - 1
            running = 0.0
            for bin_ in range(np.uint64(first_bin[column]), np.uint64(last + 1)):
                before[k, bin_] = running
                running += inside[k, bin_]
            running = total
            for back in range(end - 1, last, -1):
                running -= inside[k, np.uint64(back)]
                before[k, np.uint64(back)] = running


@compiled
def _rate_bins(tally: Tally, mixed: Array, gini: bool, low: int, high: int) -> float:
    """Set the bins' ceilings, and return the best merit of a threshold between two bins."""
    best = 0.0
    chunk, ceiling = tally.chunk, tally.ceiling
    for start in range(low, high, _CHUNK):
        origin = np.uint64(start)
        size = np.uint64(_CHUNK if start + _CHUNK < high else high - start)
        if gini:
            _rate_by_gini(tally, origin, size)
        else:
            _rate_by_error(tally, origin, size)
        for j in range(size):
            merit, inner = chunk[0, j], ceiling[origin + j]
            ceiling[origin + j] = inner if mixed[origin + j] else merit
        for j in range(size):
            if chunk[0, j] > best:
                best = chunk[0, j]
    return best


@compiled
def _rate_by_gini(tally: Tally, origin: int, size: int) -> None:
    """Inside a bin, L_k - p_k L is extreme when class k's rows all come first, or all last."""
    before, inside, ceiling = tally.before, tally.inside, tally.ceiling
    merit, left, mass = tally.chunk[0], tally.chunk[1], tally.chunk[2]
    for j in range(size):
        merit[j] = left[j] = mass[j] = ceiling[origin + j] = 0.0
    for k in range(len(inside)):
        scale = tally.scale[k]
        for j in range(size):
            left[j] += scale * before[k, origin + j]
            mass[j] += scale * inside[k, origin + j]
    for k in range(len(inside)):
        scale = tally.scale[k]
        share = scale * tally.total[k]
        for j in range(size):
            excess, own = scale * before[k, origin + j] - share * left[j], inside[k, origin + j]
            most = _larger(
                excess + (1 - share) * scale * own, share * (mass[j] - scale * own) - excess
            )
            merit[j] += excess * excess
            ceiling[origin + j] += most * most
    for j in range(size):
        after = left[j] + mass[j]
        spread, later = left[j] * (1 - left[j]), after * (1 - after)
        merit[j] /= _larger(spread, TIE)
        ceiling[origin + j] /= _larger(spread if spread < later else later, TIE)


@compiled
def _rate_by_error(tally: Tally, origin: int, size: int) -> None:
    """Pair each class with the best earlier one; at most, a bin's rows all fall on their side."""
    before, inside, ceiling = tally.before, tally.inside, tally.ceiling
    merit, left, reach, right = tally.chunk[0], tally.chunk[1], tally.chunk[2], tally.chunk[3]
    for j in range(size):
        merit[j] = ceiling[origin + j] = 0.0
        left[j] = reach[j] = right[j] = -1.0
    for k in range(len(inside)):
        scale, total = tally.scale[k], tally.total[k]
        for j in range(size):
            below = scale * before[k, origin + j]
            above, most = scale * total - below, below + scale * inside[k, origin + j]
            merit[j] = _larger(merit[j], _larger(below + right[j], above + left[j]))
            ceiling[origin + j] = _larger(
                ceiling[origin + j], _larger(most + right[j], above + reach[j])
            )
            left[j], reach[j] = _larger(left[j], below), _larger(reach[j], most)
            right[j] = _larger(right[j], above)


@compiled
def _describe(columns: Columns, tally: Tally, bin_: int, entry: int) -> Split:
    """The stump whose threshold lies just before `entry` of `bin_`; the constant for bin -1."""
    first_entry, below = columns.first_entry, tally.below
    for k in range(len(below)):
        below[k] = tally.total[k] if bin_ < 0 else tally.before[k, bin_]
    for earlier in range(first_entry[bin_], entry):
        below[tally.codes[columns.rows[earlier]]] += tally.weights[columns.rows[earlier]]
    low_class = high_class = 0
    low_weight = high_weight = -1.0
    for k in range(len(below)):
        left, right = tally.scale[k] * below[k], tally.scale[k] * (tally.total[k] - below[k])
        if left > low_weight + TIE:
            low_class, low_weight = k, left
        if right > high_weight + TIE:
            high_class, high_weight = k, right
    error = 1 - low_weight - high_weight
    if bin_ < 0:
        return Split(-1, 0.0, low_class, low_class, error, 0, 0, True)

    column = columns.column[bin_]
    implicit, common = columns.implicit_bin[column], columns.common[column]
    after_implicit = bin_ - 1 == implicit >= 0 and entry == first_entry[bin_]
    lower = common if after_implicit else columns.values[entry - 1]
    upper = common if bin_ == implicit else columns.values[entry]
    middle = lower / 2 + upper / 2
    start, end = first_entry[columns.first_bin[column]], first_entry[columns.first_bin[column + 1]]
    lists_below = 2 * entry <= start + end if implicit < 0 else bin_ <= implicit
    return Split(
        columns.features[column],
        middle if lower <= middle < upper else lower,
        low_class,
        high_class,
        error,
        start if lists_below else entry,
        entry if lists_below else end,
        lists_below,
    )
