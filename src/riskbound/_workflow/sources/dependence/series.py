"""Finding that the rows follow each other in time although no column dates them."""

import numpy as np
from scipy.stats import rankdata

from riskbound._runtime.types import Array
from riskbound._workflow.sources.dependence.points import Points

_LAGS = (8, 64, 512)
# Sorting by a column makes rows alike too, but hardly more so within this share of the table.
_LONGEST_LAG = 1 / 25
# The squared step to the next row, as a share of that over a lag. A random walk's is 1 / lag.
_SLOW = 0.3
# The target's step to the next row, as a share of that to a random one.
_SLOW_TARGET = 0.85
_MOST_PAIRS = 2_000


def is_series(points: Points) -> bool:
    """Whether the target wanders from row to row, and so do the measurements in most directions.

    Directions are counted, not columns: sorting by size makes every measure of size move slowly.
    """
    lags = [lag for lag in _LAGS if lag <= _LONGEST_LAG * len(points.y)]
    if not lags or points.measured.sum() < 2 or not _target_wanders(points):
        return False
    X = points.X[:, points.measured]
    rows = np.arange(0, len(X) - lags[-1], 1 + len(X) // _MOST_PAIRS)
    ranks = rankdata(np.vstack([X[rows + lag] for lag in (0, 1, *lags)]), axis=0, nan_policy="omit")
    here, *later = np.split(ranks, 2 + len(lags))
    step, *strides = (np.nan_to_num(there - here) for there in later)
    return any(_mostly_slow(step, stride) for stride in strides)


def _target_wanders(points: Points) -> bool:
    y = points.y
    strangers = np.random.default_rng(0).permutation(y)
    if not points.classes:
        return bool(np.abs(np.diff(y)).mean() < _SLOW_TARGET * np.abs(y - strangers).mean())
    # A table that is sorted by class has each in one run.
    return bool(y.max() < np.sum(y[1:] != y[:-1]) < _SLOW_TARGET * np.sum(y != strangers))


def _mostly_slow(step: Array, stride: Array) -> bool:
    sizes, directions = np.linalg.eigh(stride.T @ stride)
    kept = sizes > 1e-6 * sizes[-1]
    whitened = step @ (directions[:, kept] / np.sqrt(sizes[kept]))
    slow = np.linalg.eigvalsh(whitened.T @ whitened) < _SLOW
    return bool(slow.sum() > max(1, len(slow) / 2))
