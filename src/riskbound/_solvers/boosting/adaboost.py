"""AdaBoost on exact stumps, in the multi-class form SAMME of Zhu, Zou, Rosset and Hastie.

With K classes, each round takes the best stump for the row weights, whose error is e, gives it the
vote  a = rate * ln((K - 1)(1 - e) / e),  and multiplies the weight of its mistakes by exp(a).
Boosting ends early at a stump with no mistakes, or when none is better than chance.

Within a class, a stump's mistakes are all the rows on one side, or all the rows, or none. So a
round rescales each class as a whole and corrects only the rows on the smaller side; the sums that
the search needs are corrected with them, and rebuilt before rounding error can build up.
"""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from riskbound._runtime.compile import compiled
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.types import Array, Features
from riskbound._solvers.boosting.stump_columns import SortedColumns, sort_columns
from riskbound._solvers.boosting.stump_search import (
    TIE,
    StumpSplit,
    WeightHistogram,
    add_to_bins,
    best_cut,
    describe,
    empty_histogram,
    rate_by_error,
    rate_by_gini,
    update_on_threads,
)

# The sums are rebuilt after this many rounds, after votes this large in all, or when the weight
# that has passed through a class's sums is this many times the weight of all rows.
_MOST_ROUNDS = 128
_MOST_VOTES = 100.0
_MOST_CANCELLATION = 32.0
# With these two limits no weight can overflow, or underflow into slow subnormal numbers.
_LARGEST_VOTE = 200.0
_LEAST_WEIGHT = 1e-150
# An error below this has lost too many digits to subtraction, and is summed from the rows.
_SMALL_ERROR = 1e-3
# Rows are put in order, for the cache's sake, when the side holds this share of this many rows.
_ORDERED_SHARE = 1 / 16
_CACHED_ROWS = 8192
# Python regains control, for Ctrl-C and the time limit, after about this many additions.
_WORK_A_CALL = 5e7

ROUND = np.dtype(
    [
        ("feature", np.int64),
        ("threshold", np.float64),
        ("below", np.int64),
        ("above", np.int64),
        ("error", np.float64),
        ("vote", np.float64),
    ]
)


class EndReason(IntEnum):
    """Why there can be no further round."""

    NOT_YET = 0
    PERFECT = 1
    NO_EDGE = 2
    OVERFLOW = 3


class _Changes(NamedTuple):
    """Pending changes of row weights, and a measure of the rounding error in the bins' sums."""

    rows: Array
    amounts: Array
    pending: Array  # (1,) how many of them there are
    marked: Array  # (rows,) scratch, all False between uses
    peak: Array  # (classes,) the largest total since the sums were rebuilt
    staleness: Array  # (1,) the sums are rebuilt when this reaches 1


@dataclass(frozen=True)
class BoostingSettings:
    """The split criterion (Gini impurity, or else the error) and the learning rate."""

    gini: bool
    rate: float


class Booster:
    """A resumable run of AdaBoost. Every row must have a positive weight."""

    def __init__(
        self, X: Features, codes: Array, weights: Array, n_classes: int, settings: BoostingSettings
    ) -> None:
        self.rounds = np.empty(0, ROUND)
        self.ending = EndReason.NOT_YET
        self._settings = settings
        self._columns = sort_columns(X)
        self._histogram = empty_histogram(self._columns, codes, n_classes)
        self._changes = _Changes(
            np.empty(len(codes), np.uint32),
            np.empty(len(codes)),
            np.zeros(1, np.int64),
            np.zeros(len(codes), np.bool_),
            np.zeros(n_classes),
            np.ones(1),
        )
        np.divide(weights, weights.max(), out=self._histogram.weights)

    def carry_on_from(self, rounds: Array) -> None:
        """Count `rounds` as run. The weights given at the start must be those that they leave."""
        self.rounds = rounds
        if len(rounds) and rounds["error"][-1] == 0:
            self.ending = EndReason.PERFECT

    def run_to(self, n_rounds: int) -> bool:
        """Boost until there are `n_rounds` or boosting ends; False if time ran out first."""
        parts, done = [self.rounds], len(self.rounds)
        while done < n_rounds and not self.ending and not (out_of_time() and done):
            parts.append(self._advance(n_rounds - done))
            done += len(parts[-1])
        self.rounds = np.concatenate(parts)
        return done >= n_rounds or bool(self.ending)

    def _advance(self, most: int) -> Array:
        """Run a few rounds in one compiled call, or one round on several threads."""
        columns, histogram, changes = self._columns, self._histogram, self._changes
        gini, rate = self._settings.gini, self._settings.rate
        if changes.staleness[0] >= 1:
            self._rebuild()
        step, reached = math.ceil(_WORK_A_CALL / (len(columns.rows) + histogram.inside.size)), -1.0
        if len(columns.row_starts) > 1:
            pending = slice(changes.pending[0])
            rows, amounts = changes.rows[pending], changes.amounts[pending]
            step, reached = 1, update_on_threads(columns, histogram, gini, rows, amounts)
        rounds = np.empty(min(step, most, _MOST_ROUNDS), ROUND)
        count, ending = _boost(columns, histogram, changes, gini, rate, reached, rounds)
        self.ending = EndReason(ending)
        return rounds[:count]

    def _rebuild(self) -> None:
        """Fold the scales into the weights, empty the bins, and list every row as a change."""
        histogram, changes, weights = self._histogram, self._changes, self._histogram.weights
        weights *= histogram.scale.take(histogram.codes)
        weights /= weights.sum()
        changes.amounts[:] = np.maximum(weights, _LEAST_WEIGHT, out=weights)
        changes.peak[:] = histogram.total[:] = np.bincount(
            histogram.codes, weights, len(histogram.total)
        )
        changes.rows[:] = np.arange(len(weights), dtype=np.uint32)
        changes.pending[0], changes.staleness[0] = len(weights), 0.0
        histogram.scale[:], histogram.inside[:], histogram.stale[:] = 1.0, 0.0, True


@compiled(allocates=False)
def _boost(
    columns: SortedColumns,
    histogram: WeightHistogram,
    changes: _Changes,
    gini: bool,
    rate: float,
    reached: float,
    rounds: Array,
) -> tuple[int, int]:
    """Fill `rounds`, or stop when the sums need rebuilding; return the count and the ending.

    `reached` is the result of rating the bins, or negative if that is still to do.
    """
    others, zero = len(histogram.scale) - 1, np.int64(0)
    for t in range(len(rounds)):
        if t > 0 or reached < 0:
            count = changes.pending[0]
            add_to_bins(columns, histogram, zero, changes.rows[:count], changes.amounts[:count])
            if gini:
                reached = rate_by_gini(columns, histogram, zero)
            else:
                reached = rate_by_error(columns, histogram, zero)
        bin_, entry = best_cut(columns, histogram, gini, zero, len(columns.mixed), reached)
        split = describe(columns, histogram, bin_, entry)
        error = split.error
        if error < _SMALL_ERROR:
            error = _exact_error(columns.rows, histogram, split, changes.rows)
        if error >= others / (others + 1) - TIE:
            return t, EndReason.NO_EDGE.value
        vote = rate * math.log(others * (1 - error) / error) if error > 0 else 1.0
        record = rounds[t]
        record.feature, record.threshold = split.feature, split.threshold
        record.below, record.above = split.below, split.above
        record.error, record.vote = error, vote
        if error == 0:
            return t + 1, EndReason.PERFECT.value
        if vote > _LARGEST_VOTE:
            return t + 1, EndReason.OVERFLOW.value
        _raise_mistakes(columns.rows, histogram, changes, split, math.exp(vote))
        changes.staleness[0] += 1 / _MOST_ROUNDS + vote / _MOST_VOTES
        if changes.staleness[0] >= 1:
            return t + 1, EndReason.NOT_YET.value
    return len(rounds), EndReason.NOT_YET.value


@compiled(allocates=False, internal=True)
def _exact_error(
    rows: Array, histogram: WeightHistogram, split: StumpSplit, predicted: Array
) -> float:
    for row in range(len(predicted)):
        predicted[row] = split.above if split.lists_below else split.below
    for entry in range(split.start, split.end):
        predicted[rows[entry]] = split.below if split.lists_below else split.above
    error = 0.0
    for row in range(len(predicted)):
        if predicted[row] != histogram.codes[row]:
            error += histogram.weights[row] * histogram.scale[histogram.codes[row]]
    return error


@compiled(allocates=False, internal=True)
def _raise_mistakes(
    rows: Array, histogram: WeightHistogram, changes: _Changes, split: StumpSplit, factor: float
) -> None:
    """Multiply the weight of the stump's mistakes by `factor`, and normalise."""
    codes, weights, scale, total = (
        histogram.codes,
        histogram.weights,
        histogram.scale,
        histogram.total,
    )
    changed, amounts = changes.rows, changes.amounts
    listed = split.below if split.lists_below else split.above
    unlisted = split.above if split.lists_below else split.below
    count = np.uint64(0)
    for k in range(len(scale)):
        histogram.stale[k] = (k == listed) != (k == unlisted)
    if listed != unlisted:
        stale, marked, start, end = histogram.stale, changes.marked, split.start, split.end
        if len(codes) > _CACHED_ROWS and end - start > _ORDERED_SHARE * len(codes):
            for entry in range(np.uint64(start), np.uint64(end)):
                marked[rows[entry]] = True
            for row in range(len(codes)):
                changed[count] = row
                count += np.uint64(marked[row] & stale[codes[row]])
                marked[row] = False
        else:
            for entry in range(np.uint64(start), np.uint64(end)):
                changed[count] = rows[entry]
                count += np.uint64(stale[codes[rows[entry]]])
        lowered, raised, inverse = 0.0, 0.0, 1 / factor
        for index in range(count):
            row = changed[index]
            right = codes[row] == listed
            weight = weights[row] * (inverse if right else factor)
            amounts[index] = amount = weight - weights[row]
            weights[row] = weight
            lowered += amount * right
            raised += amount * (not right)
        total[listed] += lowered
        total[unlisted] += raised
        if total[unlisted] > changes.peak[unlisted]:
            changes.peak[unlisted] = total[unlisted]
    changes.pending[0] = count

    mass = passed = 0.0
    for k in range(len(scale)):
        if k != unlisted:
            scale[k] *= factor
        mass += scale[k] * total[k]
        passed += scale[k] * changes.peak[k]
    if passed > _MOST_CANCELLATION * mass:
        changes.staleness[0] = 1.0
    else:
        for k in range(len(scale)):
            scale[k] /= mass
