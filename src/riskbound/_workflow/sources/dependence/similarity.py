"""Whether paired rows are more alike than other pairs, column by column."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import polars as pl

from riskbound._runtime.types import Array
from riskbound._tables.distinct import distinct
from riskbound._tables.read.numbers import missing_cells, numbers
from riskbound._tables.table import Table

_MOST_COLUMNS = 60
_MOST_PAIRS = 1_000
_MOST_GRADES = 20
# A column that is nearly always the same would look alike by luck.
_OFTEN_DIFFERENT = 0.15
# So would one in which even the controls are this close in rank; random pairs are a third apart.
_FAR_APART = 0.05
# Pairs are alike in a column if they differ this much less: an intraclass correlation of 0.6.
ALIKE = 0.63


class Similarity:
    """Compares rows of a table in the last of `columns`, and others spread evenly over them."""

    def __init__(self, table: Table, columns: Sequence[str]) -> None:
        self._table = table
        self.columns = columns[:: -1 - len(columns) // _MOST_COLUMNS]

    def ratios(self, pairs: Array, controls: Array, without: str) -> dict[str, float]:
        """For each telling column, the mean difference within `pairs` over that within `controls`.

        Both are (2, n) arrays of rows.
        """
        step = 1 + pairs.shape[1] // _MOST_PAIRS
        pairs, controls = pairs[:, ::step], controls[:, ::step]
        rows, found = np.hstack([pairs, controls]), {}
        for name, (values, ordered) in self.values.items():
            first, second = pl.Series(values[rows].ravel()).rank().to_numpy().reshape(2, -1)
            steps = np.abs(first - second) if ordered else first != second
            within, between = np.split(steps, [pairs.shape[1]])
            apart = not ordered or between.mean() > _FAR_APART * rows.size
            if name != without and apart and np.mean(between > 0) > _OFTEN_DIFFERENT:
                found[name] = float(within.mean() / between.mean())
        return found

    @cached_property
    def values(self) -> dict[str, tuple[Array, bool]]:
        """Each column as numbers, and whether their order means anything."""
        return {name: comparable(self._table, name) for name in self.columns}


def comparable(table: Table, name: str) -> tuple[Array, bool]:
    """A column's numbers with gaps lowest, and True; or else codes for its values, and False."""
    series = table.text(name)
    head = series.head(_MOST_PAIRS)
    if not series.dtype.is_temporal():
        readable = np.count_nonzero(~np.isnan(numbers(head, table.decimal)))
        if 2 * readable > np.count_nonzero(~missing_cells(head)):
            return np.nan_to_num(numbers(series, table.decimal), nan=-np.inf), True
    return distinct(series).positions, False


def is_measurement(values: Array) -> bool:
    """Whether there are too many different numbers for grades, flags or a design's settings."""
    return len(np.unique(values[:: 1 + len(values) // (10 * _MOST_PAIRS)])) > _MOST_GRADES


def mostly_alike(ratios: dict[str, float]) -> bool:
    """Whether the pairs are alike in most columns, and in more than one."""
    alike = sum(ratio < ALIKE for ratio in ratios.values())
    return alike > max(1, len(ratios) / 2)
