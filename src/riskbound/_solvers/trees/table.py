"""A table's features as columns of bins, which are found once and serve every fold."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from riskbound._functions.ranks import MISSING
from riskbound._runtime.types import Array
from riskbound._solvers.trees.binning import (
    MOST_BINS,
    Column,
    bin_rows,
    category_codes,
    frequent_categories,
    numeric_columns,
)
from riskbound._solvers.trees.shard import Bins
from riskbound._solvers.trees.target_statistics import target_column

# A feature also gets target statistics if this share of the rows have a category without a bin.
_RARE_SHARE = 0.1
_STATISTIC_BINS = 32
# With many classes, only the commonest have their share in each category as a statistic.
_MOST_STATISTICS = 4


class BinnedTable:
    """Numbers are cut into `max_bins`, and up to 255 categories with `least_rows` have a bin each.

    Features with many rare categories get further columns from the target, in `for_training`.
    The bins are found from X. The rows that are kept are X's, or else those of `blocks`.
    """

    def __init__(
        self,
        X: Array,
        is_categorical: Array,
        max_bins: int,
        least_rows: int,
        seed: int,
        blocks: Iterable[Array] | None = None,
    ) -> None:
        numbers = np.flatnonzero(~is_categorical).tolist()
        columns = numeric_columns(X, numbers, max_bins, seed)
        rare: dict[int, list[Array]] = {}
        for feature in np.flatnonzero(is_categorical).tolist():
            codes = category_codes(X[:, feature])
            counts = np.bincount(codes[codes != MISSING])
            if np.count_nonzero(counts) <= 2:
                # Two categories are in order either way.
                columns.append(replace(frequent_categories(feature, counts, 2), ordered=True))
                continue
            columns.append(column := frequent_categories(feature, counts, MOST_BINS, least_rows))
            binned = counts[np.flatnonzero(column.code_bins)].sum()  # type: ignore[arg-type]
            if counts.sum() - binned > _RARE_SHARE * len(X):
                rare[feature] = []
        self.columns = sorted(columns, key=lambda column: column.feature)
        parts = []
        for block in [X] if blocks is None else blocks:
            parts.append(bin_rows(block, self.columns))
            for feature, found in rare.items():
                found.append(category_codes(block[:, feature]))
        by_column = parts.pop() if len(parts) == 1 else np.hstack(parts)
        del parts
        self.bins = Bins.of(by_column)
        self._rare = {feature: np.concatenate(found) for feature, found in rare.items()}

    def for_training(
        self, targets: Array, weights: Array, n_classes: int, seed: int
    ) -> tuple[Sequence[Column], Bins]:
        """The columns and bins for a fit to the rows that have weight."""
        if not self._rare:
            return self.columns, self.bins
        averaged = [targets]
        if n_classes > 2:
            commonest = np.argsort(-np.bincount(targets, weights), kind="stable")
            averaged = [targets == one for one in commonest[:_MOST_STATISTICS]]
        weights, random = weights / weights[weights > 0].mean(), np.random.default_rng(seed)
        columns, bins = zip(
            *[
                target_column(feature, codes, values, weights, _STATISTIC_BINS, random)
                for feature, codes in self._rare.items()
                for values in averaged
            ],
            strict=True,
        )
        return [*self.columns, *columns], Bins.of(np.vstack([self.bins.by_column, *bins]))
