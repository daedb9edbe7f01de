"""Turning the values of a column into 16-bit ranks, on which trees are grown and evaluated."""

from collections.abc import Sequence

import numpy as np

from riskbound._runtime.compile import compiled
from riskbound._runtime.lanes import count_below, load
from riskbound._runtime.types import Array

MISSING = 2**16 - 1
#: An infinite value counts as this, so that thresholds can be finite.
LARGEST = float(np.finfo(np.float64).max)

# A value is compared with this many thresholds at once.
_FAN = 16


class Ranker:
    """Ranks some columns of a dense matrix.

    A number's rank is the count of the column's sorted `thresholds` that lie below it. Where the
    thresholds are None the column holds category codes, and a whole number below MISSING is its
    own rank. NaN, and any other code, has the rank MISSING.
    """

    def __init__(self, features: Array, thresholds: Sequence[Array | None]) -> None:
        self._features = np.array(features, np.int64)
        tables = [[] if one is None else _search_tree(one) for one in thresholds]
        self._levels = np.array([len(levels) for levels in tables], np.int64)
        self._table = np.concatenate([np.empty(0), *(level for one in tables for level in one)])

    def __call__(self, X: Array) -> Array:
        """The uint16 ranks, (columns, rows). Give it a block of rows that fits in the cache."""
        values = np.ascontiguousarray(X.T[self._features], np.float64)
        ranks = np.empty(values.shape, np.uint16)
        _rank(values, self._table, self._levels, ranks)
        return ranks


def _search_tree(thresholds: Array) -> list[Array]:
    """The thresholds, padded with infinity; before them every _FAN-th, and so on up to a root."""
    size = _FAN
    while size <= len(thresholds):
        size *= _FAN
    levels = [np.full(size, np.inf)]
    levels[0][: len(thresholds)] = np.where(thresholds < LARGEST, thresholds, np.inf)
    while len(levels[0]) > _FAN:
        levels.insert(0, levels[0][_FAN - 1 :: _FAN])
    return levels


@compiled(allocates=False)
def _rank(values: Array, table: Array, levels: Array, ranks: Array) -> None:
    start = 0
    for column in range(len(values)):
        given, found = values[column], ranks[column]
        if levels[column] == 0:
            for row in range(len(given)):
                code = given[row]
                known = (code >= 0) & (code < MISSING) & (code == np.floor(code))
                found[row] = np.int32(code if known else MISSING)
            continue
        for row in range(len(given)):
            found[row] = 0
        size = _FAN
        # All the rows descend a level together, so that none waits for its own last step.
        for _ in range(levels[column]):
            for row in range(len(given)):
                node = _FAN * np.int64(found[row])
                found[row] = node + count_below(load(table, start + node, _FAN), given[row])
            start, size = start + size, size * _FAN
        for row in range(len(given)):
            found[row] |= MISSING * (given[row] != given[row])
