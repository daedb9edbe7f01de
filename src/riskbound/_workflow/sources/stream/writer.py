"""Putting encoded rows in scratch space, as partitions of a useful size."""

from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from riskbound._estimators.linear.partitioned import DatasetStats
from riskbound._matrices.packed import Packed
from riskbound._matrices.partitions import (
    PARTITION_VALUES,
    Loader,
    Partition,
    StreamedPartitions,
    add_up,
    join,
    stored_weights,
    unit_weights_restored,
)
from riskbound._runtime.spill import Spill, Spilled
from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array
from riskbound._workflow.sources.source import PartitionedRows

# Smaller pieces are joined, since every partition costs each pass some Python, and a sum as long
# as a row.
_FEWEST_VALUES = PARTITION_VALUES // 16
_VALUES_A_FEATURE = 2


@dataclass
class Piece:
    """A batch's training rows: written already, or still in memory as they are too few."""

    stats: DatasetStats
    loaders: list[Loader] = field(default_factory=list)
    waiting: Partition | None = None


class Writer:
    """Any thread may `write`, so that writing overlaps encoding."""

    def __init__(self, spill: Spill, width: int, n_classes: int) -> None:
        self._spill, self._n_classes = spill, n_classes
        self._fewest = max(_FEWEST_VALUES, _VALUES_A_FEATURE * width)
        self._waiting: list[Partition] = []
        self._loaders: list[Loader] = []
        self._stats: Any = None

    def write(self, part: Partition) -> Piece:
        stats = DatasetStats.of(part, self._n_classes)
        if part.X.size < self._fewest:
            return Piece(stats, waiting=part)
        return Piece(stats, [part.spill(self._spill)])

    def write_packed(self, packed: Packed, as_sparse: bool, y: Array, weights: Array) -> Piece:
        """`y` and `weights` are those of the kept rows."""
        stored = len(y) * packed.values_a_row(as_sparse)
        if stored < self._fewest:
            return self.write(Partition(packed.unpack(as_sparse), y, weights))
        stats = DatasetStats.of(Partition(np.empty((len(y), 0)), y, weights), self._n_classes)
        spilled = self._spill.write([y, stored_weights(weights), packed.kept, *packed.stacks])
        load = partial(_unpack, spilled, replace(packed, stacks=(), kept=np.empty(0)), as_sparse)
        most_rows = max(1, PARTITION_VALUES // packed.values_a_row(as_sparse))
        return Piece(
            replace(stats, features=packed.width, stored=stored, sparse=as_sparse),
            [partial(load, rows) for rows in blocks(len(packed.kept), most_rows)],
        )

    def add(self, piece: Piece) -> None:
        """Pieces must come in the source's order, which fixes the rounding of every sum."""
        self._stats = add_up([self._stats, piece.stats])
        self._loaders += piece.loaders
        self._waiting += filter(None, [piece.waiting])
        if sum(part.X.size for part in self._waiting) >= self._fewest:
            self._flush()

    def _flush(self) -> None:
        self._loaders.append(join(self._waiting).spill(self._spill))
        self._waiting = []

    def finish(self) -> PartitionedRows:
        if self._waiting:
            self._flush()
        return PartitionedRows(StreamedPartitions(self._loaders), self._stats)


def _unpack(spilled: Spilled, shell: Packed, as_sparse: bool, rows: slice) -> Partition:
    y, weights, kept, *stacks = spilled.read()
    X = replace(shell, stacks=stacks, kept=kept).unpack(as_sparse, rows)
    before = np.count_nonzero(kept[: rows.start])
    own = slice(before, before + X.shape[0])
    return Partition(X, y[own], unit_weights_restored(weights[own], X.shape[0]))
