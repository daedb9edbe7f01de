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
from riskbound._solvers.stump_columns import Columns, sort_columns
from riskbound._solvers.stump_search import (
    TIE,
    Split,
    Tally,
    add_on_threads,
    add_to_bins,
    best_split,
    empty_tally,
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


class Ending(IntEnum):
    """Why there can be no further round."""

    NOT_YET = 0
    PERFECT = 1
    NO_EDGE = 2
    OVERFLOW = 3


class _Changes(NamedTuple):
    """Changes of weight that the bins have yet to receive, and the wear on their sums."""

    rows: Array
    amounts: Array
    count: Array  # (1,)
    peak: Array  # (classes,) the largest total since the sums were rebuilt
    wear: Array  # (1,) the sums are rebuilt when this reaches 1


@dataclass(frozen=True)
class Settings:
    """What defines the sequence of rounds, apart from the data."""

    gini: bool
    rate: float


class Booster:
    """A run of AdaBoost that can be carried on. Every row must have a positive weight."""

    def __init__(
        self, X: Features, codes: Array, weights: Array, n_classes: int, settings: Settings
    ) -> None:
        self.rounds = np.empty(0, ROUND)
        self.ending = Ending.NOT_YET
        self._settings = settings
        self._columns = sort_columns(X)
        self._tally = empty_tally(self._columns, codes, n_classes)
        self._changes = _Changes(
            np.empty(len(codes), np.uint32),
            np.empty(len(codes)),
            np.zeros(1, np.int64),
            np.zeros(n_classes),
            np.zeros(1),
        )
        np.divide(weights, weights.max(), out=self._tally.weights)
        _rebuild(self._tally, self._changes)

    def carry_on_from(self, rounds: Array) -> None:
        """Count `rounds` as run. The weights given at the start must be those that they leave."""
        self.rounds = rounds
        if len(rounds) and rounds["error"][-1] == 0:
            self.ending = Ending.PERFECT

    def run_to(self, n_rounds: int) -> bool:
        """Boost until there are `n_rounds` or boosting ends; False if time ran out first."""
        columns, tally, changes = self._columns, self._tally, self._changes
        threaded = len(columns.row_starts) > 1
        step = 1 if threaded else math.ceil(_WORK_A_CALL / (len(columns.rows) + tally.inside.size))
        parts, done = [self.rounds], len(self.rounds)
        while done < n_rounds and not self.ending and not (out_of_time() and done):
            if threaded:
                count, changes.count[0] = changes.count[0], 0
                add_on_threads(columns, tally, changes.rows[:count], changes.amounts[:count])
            part = np.empty(min(step, n_rounds - done), ROUND)
            count, ending = _boost(
                columns, tally, changes, self._settings.gini, self._settings.rate, part
            )
            parts.append(part[:count])
            done, self.ending = done + count, Ending(ending)
        self.rounds = np.concatenate(parts)
        return done >= n_rounds or bool(self.ending)


@compiled
def _boost(
    columns: Columns, tally: Tally, changes: _Changes, gini: bool, rate: float, rounds: Array
) -> tuple[int, int]:
    """Fill `rounds`; return how many were run, and the ending."""
    others, zero = len(tally.scale) - 1, np.int64(0)
    for t in range(len(rounds)):
        add_to_bins(columns, tally, zero, changes.rows, changes.amounts, changes.count[0])
        changes.count[0] = 0
        split = best_split(columns, tally, gini, zero, len(columns.mixed), 0.0)
        error = split.error
        if error < _SMALL_ERROR:
            error = _exact_error(columns.rows, tally, split, changes.rows)
        if error >= others / (others + 1) - TIE:
            return t, Ending.NO_EDGE.value
        vote = rate * math.log(others * (1 - error) / error) if error > 0 else 1.0
        record = rounds[t]
        record.feature, record.threshold = split.feature, split.threshold
        record.below, record.above = split.below, split.above
        record.error, record.vote = error, vote
        if error == 0:
            return t + 1, Ending.PERFECT.value
        if vote > _LARGEST_VOTE:
            return t + 1, Ending.OVERFLOW.value
        _raise_mistakes(columns.rows, tally, changes, split, math.exp(vote))
        changes.wear[0] += 1 / _MOST_ROUNDS + vote / _MOST_VOTES
        if changes.wear[0] >= 1:
            _rebuild(tally, changes)
    return len(rounds), Ending.NOT_YET.value


@compiled
def _exact_error(rows: Array, tally: Tally, split: Split, predicted: Array) -> float:
    for row in range(len(predicted)):
        predicted[row] = split.above if split.lists_below else split.below
    for entry in range(split.start, split.end):
        predicted[rows[entry]] = split.below if split.lists_below else split.above
    error = 0.0
    for row in range(len(predicted)):
        if predicted[row] != tally.codes[row]:
            error += tally.weights[row] * tally.scale[tally.codes[row]]
    return error


@compiled
def _raise_mistakes(
    rows: Array, tally: Tally, changes: _Changes, split: Split, factor: float
) -> None:
    """Multiply the weight of the stump's mistakes by `factor`, and normalise."""
    codes, weights, scale, total = tally.codes, tally.weights, tally.scale, tally.total
    changed, amounts = changes.rows, changes.amounts
    listed = split.below if split.lists_below else split.above
    unlisted = split.above if split.lists_below else split.below
    if listed != unlisted:
        count, lowered, raised, inverse = np.uint64(0), 0.0, 0.0, 1 / factor
        for entry in range(np.uint64(split.start), np.uint64(split.end)):
            changed[count] = rows[entry]
            code = codes[rows[entry]]
            count += np.uint64((code == listed) | (code == unlisted))
        for index in range(count):
            row = changed[index]
            right = codes[row] == listed
            weight = weights[row] * (inverse if right else factor)
            amounts[index] = amount = weight - weights[row]
            weights[row] = weight
            lowered += amount * right
            raised += amount * (not right)
        changes.count[0] = count
        total[listed] += lowered
        total[unlisted] += raised
        tally.stale[listed] = tally.stale[unlisted] = True
        if total[unlisted] > changes.peak[unlisted]:
            changes.peak[unlisted] = total[unlisted]

    mass = passed = 0.0
    for k in range(len(scale)):
        if k != unlisted:
            scale[k] *= factor
        mass += scale[k] * total[k]
        passed += scale[k] * changes.peak[k]
    if passed > _MOST_CANCELLATION * mass:
        changes.wear[0] = 1.0
    else:
        for k in range(len(scale)):
            scale[k] /= mass


@compiled
def _rebuild(tally: Tally, changes: _Changes) -> None:
    """Fold the scales into the weights, empty the bins, and list every row as a change."""
    codes, weights, scale, total = tally.codes, tally.weights, tally.scale, tally.total
    mass = 0.0
    for row in range(len(weights)):
        mass += weights[row] * scale[codes[row]]
    for k in range(len(scale)):
        scale[k], total[k], tally.stale[k] = scale[k] / mass, 0.0, True
        for bin_ in range(tally.inside.shape[1]):
            tally.inside[k, bin_] = 0.0
    for row in range(len(weights)):
        weight = weights[row] * scale[codes[row]]
        weights[row] = weight = weight if weight > _LEAST_WEIGHT else _LEAST_WEIGHT
        changes.rows[row], changes.amounts[row] = row, weight
        total[codes[row]] += weight
    for k in range(len(scale)):
        scale[k], changes.peak[k] = 1.0, total[k]
    changes.count[0], changes.wear[0] = len(weights), 0.0
