"""Binned rows in one process's memory, with their current scores."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, TypeAlias

import numpy as np

from riskbound._losses.loss import Loss
from riskbound._runtime.threads import blocks, parallel_map, thread_count
from riskbound._runtime.types import Array
from riskbound._solvers.trees.derivatives import add_moments, differentiate
from riskbound._solvers.trees.grower import Grower
from riskbound._solvers.trees.rows import Gradients, Rows, add_values
from riskbound._solvers.trees.targets import weighted_quantile
from riskbound._solvers.trees.team import Team

# Derivatives are taken for this many scores at a time, which stay in cache.
_BLOCK_SCORES = 2**16
#: With fewer rows than this for each thread, sharing out the columns is quicker.
ROWS_A_PART = 2**16
# With few columns that point comes sooner: at this many rows for each.
_ROWS_A_COLUMN = 2048
# One thread merges the others' work, so more than this many gain nothing.
_MOST_THREADS = 16

# Each row's loss, from scores and targets as a Loss takes them.
Criterion: TypeAlias = Callable[[Array, Array], Array]


class Bins(NamedTuple):
    """The same uint8 bins twice: histograms read whole rows, and partitions read one column."""

    by_row: Array
    by_column: Array

    @classmethod
    def of(cls, by_column: Array) -> "Bins":
        by_row = np.empty(by_column.shape[::-1], np.uint8)
        # In blocks, since a transposition that misses the cache is ten times slower.
        for rows in blocks(len(by_row), 2048):
            by_row[rows] = by_column[:, rows].T
        return cls(by_row, by_column)


class RowStats(NamedTuple):
    """What boosting must know of the rows before it starts. It adds up over shards."""

    n_training: int
    weight: float
    validation_weight: float
    has_missing: Array


class TrainingRows(Protocol):
    """What boosting asks of the rows, wherever they are.

    A `seat` is the working memory for one tree; trees that grow at once have different seats.
    """

    def stats(self) -> RowStats: ...

    def prepare(self, seats: int, leaves: int, width: int) -> tuple[int, int]:
        """Make room for trees; return how many may grow at once, and on how many threads each."""

    def differentiate(self, projection: Array | None) -> Array:
        """Take the derivatives, and return their sums: see `add_moments`.

        `projection`, (2, outputs), makes the sketch by which trees with vector leaves are split.
        """

    def grow(self, grower: Grower, seat: int) -> Array:
        """Grow a tree, and return the leaves' sums, (width, leaves, 2)."""

    def add(self, seat: int, output: int, values: Array) -> None:
        """Add the values of the tree just grown, (width, leaves), to the scores."""

    def validation_loss(self, criterion: Criterion) -> float:
        """The weighted sum of the validation rows' losses."""


class Shard:
    """TrainingRows in this process. `scores`, (outputs, rows), are updated in place.

    Rows of weight 0 are not trained on, but are scored; so folds can share their bins. `validation`
    has the rows that `validation_loss` scores, and their weights.
    """

    def __init__(
        self,
        bins: Bins,
        loss: Loss,
        targets: Array,
        weights: Array,
        scores: Array,
        validation: tuple[Array, Array] | None = None,
        first_row: int = 0,
    ) -> None:
        self.bins, self.loss, self.scores, self.first_row = bins, loss, scores, first_row
        self.targets = np.require(targets, np.int64 if loss.outputs else np.float64, ["C", "W"])
        self.weights = np.require(weights, np.float64, ["C", "W"])
        self.validation = validation or (np.empty(0, np.intp), np.empty(0))
        self.seats: Sequence[Rows] = ()
        self._blocks = blocks(len(weights), max(1024, _BLOCK_SCORES // len(scores)))
        self.gradients: Gradients

    def take(self, rows: slice) -> "Shard":
        """A copy of some of the rows."""
        held, weights = self.validation
        own = (held >= rows.start) & (held < rows.stop)
        return Shard(
            Bins(self.bins.by_row[rows].copy(), self.bins.by_column[:, rows].copy()),
            self.loss,
            self.targets[rows].copy(),
            self.weights[rows].copy(),
            self.scores[:, rows].copy(),
            (held[own] - rows.start, weights[own]),
            self.first_row + rows.start,
        )

    def stats(self) -> RowStats:
        return RowStats(
            int(np.count_nonzero(self.weights)),
            float(self.weights.sum()),
            float(self.validation[1].sum()),
            self.bins.by_column.min(axis=1, initial=1) == 0,
        )

    def prepare(self, seats: int, leaves: int, width: int) -> tuple[int, int]:
        n_rows, threads = len(self.weights), thread_count()
        seats = min(seats, threads)
        threads = min(threads // seats, _MOST_THREADS)
        parts = max(
            1, min(threads, n_rows // min(ROWS_A_PART, _ROWS_A_COLUMN * len(self.bins.by_column)))
        )
        self.seats = [
            Rows.allocate(
                *self.bins, self.weights, self.first_row, parts=parts, leaves=leaves, width=width
            )
            for _ in range(seats)
        ]
        dual, curvature = np.empty((2, *self.scores.shape))
        sketches = (
            (np.empty((2, n_rows)), np.empty((1, n_rows))) if width > 1 else (dual, curvature)
        )
        self.gradients = Gradients(dual, curvature, *sketches)
        self._teams: dict[int, Team] = {}
        return seats, threads

    def differentiate(self, projection: Array | None) -> Array:
        dual, curvature, sketch, sketch_curvature = self.gradients

        def some(rows: slice) -> Array:
            differentiate(self.loss, self.scores, self.targets, rows, dual, curvature)
            if projection is not None:
                sketch[:, rows] = projection @ dual[:, rows]
                sketch_curvature[0, rows] = np.mean(projection**2, axis=0) @ curvature[:, rows]
            moments = np.zeros((len(sketch), 3))
            add_moments(sketch, sketch_curvature, self.weights, rows.start, rows.stop, moments)
            return moments

        if len(self._blocks) == 1:
            return some(self._blocks[0])
        return np.sum(parallel_map(some, self._blocks), axis=0)

    def grow(self, grower: Grower, seat: int) -> Array:
        rows = self.seats[seat]
        if seat not in self._teams:
            self._teams[seat] = Team(grower.growth, rows, self.gradients)
        self._teams[seat].grow()
        sums = rows.leaf_sums[:, :, : grower.n_leaves]
        return sums[0] if len(sums) == 1 else sums.sum(axis=0)

    def add(self, seat: int, output: int, values: Array) -> None:
        add_values(self.scores[output : output + len(values)], self.seats[seat].leaf, values)

    def validation_loss(self, criterion: Criterion) -> float:
        return self._loss(criterion, *self.validation)

    def training_loss(self) -> float:
        """The weighted sum of the training rows' losses."""
        return sum(
            parallel_map(
                lambda rows: self._loss(self.loss.value, rows, self.weights[rows]), self._blocks
            )
        )

    def _loss(self, criterion: Criterion, rows: Array | slice, weights: Array) -> float:
        scores = self.scores[:, rows] if self.loss.outputs else self.scores[0, rows]
        return float(weights @ criterion(scores, self.targets[rows]))

    def residual_quantiles(self, seat: int, n_leaves: int, quantile: float) -> Array:
        """The quantile of the training rows' residuals in each leaf, (1, leaves)."""
        rows = np.flatnonzero(self.weights)
        leaf = self.seats[seat].leaf[rows]
        ends = np.cumsum(np.bincount(leaf, minlength=n_leaves))[:-1]
        residuals = self.targets - self.scores[0]
        groups = np.split(rows[np.argsort(leaf, kind="stable")], ends)
        return np.array(
            [[weighted_quantile(residuals[own], self.weights[own], quantile) for own in groups]]
        )
