"""Turning the values of a column into 16-bit ranks, on which trees are grown and evaluated."""

from collections.abc import Sequence

import numpy as np

from riskbound._runtime.compile import compiled
from riskbound._runtime.types import Array

MISSING = 2**16 - 1
#: An infinite value counts as this, so that thresholds can be finite.
LARGEST = float(np.finfo(np.float64).max)


class Ranker:
    """Ranks some columns of a dense matrix.

    A number's rank is the count of the column's sorted `thresholds` that lie below it. Where the
    thresholds are None the column holds category codes, and a whole number below MISSING is its
    own rank. NaN, and any other code, has the rank MISSING.
    """

    def __init__(self, features: Array, thresholds: Sequence[Array | None]) -> None:
        self._features = np.array(features, np.int64)
        # A search takes the same steps for every value if the table's length is a power of two.
        sizes = [0 if one is None else 1 << len(one).bit_length() for one in thresholds]
        self._starts = np.cumsum([0, *sizes])
        self._table = np.full(self._starts[-1], np.inf)
        for start, one in zip(self._starts, thresholds, strict=False):
            if one is not None:
                self._table[start : start + len(one)] = np.where(one < LARGEST, one, np.inf)

    def __call__(self, X: Array) -> Array:
        """The uint16 ranks, (columns, rows). Give it a block of rows that fits in the cache."""
        values = np.ascontiguousarray(X.T[self._features], np.float64)
        ranks = np.empty(values.shape, np.uint16)
        _rank(values, self._table, self._starts, ranks)
        return ranks


@compiled
def _rank(values: Array, table: Array, starts: Array, ranks: Array) -> None:
    for column in range(len(values)):
        given, found = values[column], ranks[column]
        step = (starts[column + 1] - starts[column]) >> 1
        if starts[column + 1] == starts[column]:
            for row in range(len(given)):
                code = given[row]
                known = (code >= 0) & (code < MISSING) & (code == np.floor(code))
                found[row] = np.int32(code if known else MISSING)
            continue
        for row in range(len(given)):
            found[row] = 0
        # All rows take each step of the binary search together, so that none waits for a load.
        while step:
            first = np.uint64(starts[column] + step - 1)
            for row in range(len(given)):
                found[row] += step * (table[first + found[row]] < given[row])
            step >>= 1
        for row in range(len(given)):
            found[row] |= MISSING * (given[row] != given[row])
