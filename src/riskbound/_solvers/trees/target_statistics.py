"""Ordering categories by the mean of the target (Prokhorenkova and others 2018).

A training row must not see its own target, or the trees would trust rare categories. So it gets
the mean of the rows that precede it in a random order. Any other row gets the mean of all the
training rows, and a cut on that is a set of categories.
"""

import numpy as np

from riskbound._functions.ranks import MISSING
from riskbound._runtime.types import Array
from riskbound._solvers.trees.binning import Column, find_thresholds

# The mean of all the rows counts as this many rows of each category.
_PRIOR_ROWS = 1.0


def target_column(
    feature: int,
    codes: Array,
    values: Array,
    weights: Array,
    max_bins: int,
    random: np.random.Generator,
) -> tuple[Column, Array]:
    """The column, and each row's bin. Rows of weight 0 are not training rows.

    `codes` are as from `category_codes`; missing values are one more category. `values` are the
    numbers to average, and `weights` have a mean of about 1.
    """
    n_codes = int(codes.max(initial=0, where=codes != MISSING)) + 1
    codes = np.minimum(codes, n_codes)
    excess = weights * (values - weights @ values / weights.sum())
    sums, counts = (np.bincount(codes, one, n_codes + 1) for one in (excess, weights))
    means = sums / (counts + _PRIOR_ROWS)

    rows = random.permutation(np.flatnonzero(weights))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    earlier_sums, earlier_counts = (
        np.cumsum(each[rows]) - each[rows] - (np.cumsum(totals) - totals)[codes[rows]]
        for each, totals in ((excess, sums), (weights, counts))
    )
    seen = earlier_sums / (earlier_counts + _PRIOR_ROWS)

    thresholds = find_thresholds(seen, max_bins)
    code_bins = (1 + np.searchsorted(thresholds, means)).astype(np.uint8)
    bins = code_bins[codes]
    bins[rows] = 1 + np.searchsorted(thresholds, seen)
    column = Column(feature, len(thresholds) + 2, None, code_bins[:-1], int(code_bins[-1]))
    return column, bins
