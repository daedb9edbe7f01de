"""A table's rows as points, for finding those that were made from others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array
from riskbound._tables.read.numbers import missing_cells
from riskbound._tables.table import Table
from riskbound._workflow.sources.dependence.copies import are_classes, names_rows
from riskbound._workflow.sources.dependence.similarity import Similarity, is_measurement

_BLOCK_VALUES = 2**21


@dataclass(frozen=True)
class Points:
    """Standardised columns with NaN for gaps, and which of them are measurements.

    `y` has class indices if `classes`, and else the standardised quantity.
    """

    X: Array
    measured: Array
    y: Array
    classes: bool

    @classmethod
    def of(cls, table: Table, features: Sequence[str], target: str) -> "Points":
        values = dict(Similarity(table, [*features, target]).values)
        y, ordered = values.pop(target)
        labels = np.unique(y, return_inverse=True)[1]
        classes = not ordered or are_classes(labels, np.ones(len(y)))
        columns, measured = [], []
        for name, (column, ordered) in values.items():
            # Copies often get ids of their own, and their free text may be typed anew.
            if names_rows(table, name) or not (ordered or 4 * column.max() < len(table)):
                continue
            known = np.isfinite(column) & ~missing_cells(table.text(name))
            if 2 * known.sum() > len(table) and column[known].min() < column[known].max():
                columns.append(_standardised(np.where(known, column, np.nan)))
                measured.append(ordered and is_measurement(column))
        X = np.array(columns).reshape(-1, len(table)).T
        return cls(X, np.array(measured, bool), labels if classes else _standardised(y), classes)

    def take(self, rows: Array) -> "Points":
        return Points(self.X[rows], self.measured, self.y[rows], self.classes)


def squared_distances(A: Array, B: Array) -> Iterator[tuple[slice, Array]]:
    """For each block of A's rows, the mean squared differences from B's in the columns both have.

    Rows that have under half the columns in common are infinitely far apart.
    """
    width, gaps = A.shape[1], np.isnan(A).any() or np.isnan(B).any()
    has, filled = (~np.isnan(B)).astype(float), np.nan_to_num(B)
    terms = np.hstack([has, filled**2, filled])
    for part in blocks(len(A), max(1, _BLOCK_VALUES // len(B))):
        known, own = ~np.isnan(A[part]), np.nan_to_num(A[part])
        sums = np.hstack([own**2, known, -2 * own]) @ terms.T
        if gaps:
            shared = known @ has.T
            yield part, np.where(2 * shared >= width, sums / np.maximum(shared, 1), np.inf)
        else:
            yield part, sums / width


def neighbours(A: Array, B: Array, count: int) -> tuple[Array, Array]:
    """For each row of A, the nearest rows of B in order, and their distances."""
    nearest, distances = [], []
    for _, squares in squared_distances(A, B):
        some = np.argpartition(squares, count - 1, axis=1)[:, :count]
        order = np.argsort(np.take_along_axis(squares, some, axis=1), axis=1)
        nearest.append(np.take_along_axis(some, order, axis=1))
        distances.append(np.take_along_axis(squares, nearest[-1], axis=1))
    # The floor is above the products' rounding, so that equal rows are equally far.
    return np.vstack(nearest), np.sqrt(np.maximum(np.vstack(distances), 1e-12))


def _standardised(values: Array) -> Array:
    values = np.where(np.isfinite(values), values, np.nan)
    # Scaled first, so that huge values can be squared.
    values = values / (np.nanmax(np.abs(values)) or 1)
    return np.asarray((values - np.nanmean(values)) / (np.nanstd(values) or 1))
