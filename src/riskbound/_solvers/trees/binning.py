"""Cutting each column into at most 255 bins, and bin 0 for missing values."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskbound._functions.ranks import LARGEST, Ranker
from riskbound._runtime.threads import blocks, parallel_map
from riskbound._runtime.types import Array

MOST_BINS = 255
#: Thresholds are quantiles of at most this many rows, as in scikit-learn.
SAMPLE_ROWS = 200_000

_BLOCK_CELLS = 2**15
# Sorting or binning fewer cells than this is not worth waking a thread for.
_CELLS_A_TASK = 2**18


@dataclass(frozen=True)
class Column:
    """How one feature becomes a column of bins.

    A number's bin is one more than the count of `thresholds` below it. A category's is
    `code_bins[code]`; a missing value's, or an unknown code's, is `missing_bin`. Unless they are
    `ordered`, the bins are sorted by their gradients before each split. `n_bins` counts bin 0.
    """

    feature: int
    n_bins: int
    thresholds: Array | None = None
    code_bins: Array | None = None
    missing_bin: int = 0
    ordered: bool = True


def find_thresholds(values: Array, max_bins: int) -> Array:
    """Midpoints between distinct values, which leave about as many rows in each bin.

    A value with more rows than a bin's share counts as one share, so that it wastes no bins.
    """
    values = np.sort(values)
    values = values[: np.searchsorted(values, np.nan)].astype(np.float64).clip(-LARGEST, LARGEST)
    last = np.flatnonzero(values[1:] != values[:-1])
    if len(last) >= max_bins:
        counts = np.diff(last, prepend=-1, append=len(values) - 1)
        shares = np.cumsum(np.minimum(counts, _bin_share(counts, max_bins)))
        wanted = (np.arange(1, max_bins) - 1e-6) * (shares[-1] / max_bins)
        last = last[np.unique(np.searchsorted(shares, wanted).clip(max=len(last) - 1))]
    below, above = values[last], values[last + 1]
    middle = below / 2 + above / 2
    # Between neighbouring floats the middle may round up to the greater.
    return np.where(middle < above, middle, below)


def _bin_share(counts: Array, n_bins: int) -> float:
    """The number c for which the counts, each capped at c, add up to `n_bins` times c."""
    share, total = np.inf, counts.sum()
    for _ in range(n_bins):
        heavy = counts[counts > share]
        share, previous = (total - heavy.sum()) / (n_bins - len(heavy)), share
        if share == previous:
            break
    return float(share)


def category_codes(values: Array) -> Array:
    """Each value as a code, or as MISSING if it is not one."""
    return Ranker(np.zeros(1), [None])(values[:, None])[0]


def frequent_categories(feature: int, counts: Array, max_bins: int, least_rows: int = 1) -> Column:
    """A bin for each of the categories with the greatest `counts`. The others count as missing."""
    kept = np.argsort(-counts, kind="stable")[:max_bins]
    kept = np.sort(kept[counts[kept] >= least_rows])
    code_bins = np.zeros(kept.max(initial=-1) + 1, np.uint8)
    code_bins[kept] = np.arange(1, len(kept) + 1)
    return Column(feature, len(kept) + 1, code_bins=code_bins, ordered=False)


def numeric_columns(X: Array, features: Sequence[int], max_bins: int, seed: int) -> list[Column]:
    """The thresholds of these features, from a sample of the rows if there are many."""
    rows: Array | slice = slice(None)
    if len(X) > SAMPLE_ROWS:
        rows = np.sort(np.random.default_rng(seed).choice(len(X), SAMPLE_ROWS, replace=False))

    def some(part: slice) -> list[Column]:
        found = {one: find_thresholds(X[rows, one], max_bins) for one in features[part]}
        return [Column(one, len(cuts) + 2, cuts) for one, cuts in found.items()]

    parts = blocks(len(features), max(1, _CELLS_A_TASK // max(1, len(X))))
    return [column for found in parallel_map(some, parts) for column in found]


def bin_rows(X: Array, columns: Sequence[Column]) -> Array:
    """The uint8 bins, (columns, rows)."""
    ranker = Ranker(np.array([c.feature for c in columns]), [c.thresholds for c in columns])
    lookups = {
        at: np.append(column.code_bins, np.uint8(column.missing_bin))
        for at, column in enumerate(columns)
        if column.code_bins is not None
    }
    bins = np.empty((len(columns), len(X)), np.uint8)
    width = max(1, len(columns))

    def fill(task: slice) -> None:
        given, found = X[task], bins[:, task]
        for rows in blocks(len(given), max(256, _BLOCK_CELLS // width)):
            ranks = ranker(given[rows])
            # The rank of a missing value wraps round to bin 0.
            found[:, rows] = ranks + np.uint16(1)
            for at, lookup in lookups.items():
                found[at, rows] = lookup.take(ranks[at], mode="clip")

    parallel_map(fill, blocks(len(X), max(256, _CELLS_A_TASK // width)))
    return bins
