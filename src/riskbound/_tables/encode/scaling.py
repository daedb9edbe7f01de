"""Choosing centres and scales under which distances and penalties treat columns fairly."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskbound._runtime.types import Array

# A column that seldom leaves its usual value is scaled as if this share of the rows did.
# Its own deviation would turn each of those few rows into an outlier.
_LEAST_VARYING_SHARE = 0.1
# This many columns with one range are pixels or the like, whose differences in spread are signal.
_LEAST_BLOCK_COLUMNS = 32
_BLOCK_SHARE = 0.5
_SMALLEST_SCALE = 1e-100


@dataclass(frozen=True)
class ColumnStats:
    """A summary of one column with no missing values."""

    median: float
    mean: float
    deviation: float
    low: float
    high: float
    varying_share: float
    zero_one: bool

    @classmethod
    def of(cls, values: Array) -> "ColumnStats":
        """Summarise a column, counting NaN as the median of the rest."""
        absent = np.isnan(values)
        ordered = np.sort(values[~absent])
        median = float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2
        filled = np.where(absent, median, values)
        low, high = float(ordered[0]), float(ordered[-1])
        zero_one = (low, high) == (0, 1) and bool(((ordered == 0) | (ordered == 1)).all())
        varying = np.count_nonzero(filled != median) / len(values)
        return cls(median, float(filled.mean()), float(filled.std()), low, high, varying, zero_one)


def centres_and_scales(spreads: Sequence[ColumnStats]) -> tuple[Array, Array]:
    """Standardise, but leave 0/1 columns alone and give a block in one unit a single scale."""
    centres = np.array([spread.mean for spread in spreads])
    deviations = np.array([spread.deviation for spread in spreads])
    shares = np.array([spread.varying_share or 1.0 for spread in spreads])
    scales = deviations * np.sqrt(np.maximum(1, _LEAST_VARYING_SHARE / shares))
    scales[scales < _SMALLEST_SCALE] = 1
    plain = np.array([spread.zero_one for spread in spreads], dtype=bool)
    centres[plain], scales[plain] = 0, 1
    if (block := _same_unit(spreads) & ~plain).any():
        scales[block] = max(_SMALLEST_SCALE, np.sqrt(np.mean(deviations[block] ** 2)))
    return centres, scales


def _same_unit(spreads: Sequence[ColumnStats]) -> Array:
    """The columns inside a range that most columns fill exactly."""
    ranges = Counter((spread.low, spread.high) for spread in spreads if not spread.zero_one)
    if ranges.total() < _LEAST_BLOCK_COLUMNS:
        return np.zeros(len(spreads), dtype=bool)
    (low, high), count = ranges.most_common(1)[0]
    shared = count >= _BLOCK_SHARE * ranges.total() and low < high
    return np.array([shared and low <= spread.low and spread.high <= high for spread in spreads])
