"""The second pass: encode every training row, and write it to scratch space."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np

from riskbound._estimators.partitioned import Census
from riskbound._matrices.partitions import (
    PARTITION_VALUES,
    Loader,
    Partition,
    StreamedPartitions,
    add_up,
    join,
)
from riskbound._runtime.errors import InputError, warn
from riskbound._runtime.spill import Spill
from riskbound._runtime.threads import blocks, parallel_map, thread_count
from riskbound._runtime.types import Array
from riskbound._tables.cells import quoted
from riskbound._tables.parts.base import UNSEEN_CATEGORY, Tally
from riskbound._tables.table import Table
from riskbound._tables.target import missing_rows, target_numbers
from riskbound._workflow.partitioned import AllRows
from riskbound._workflow.prepare import Prepared, encode_target, row_weights
from riskbound._workflow.roles import warn_unlabelled
from riskbound._workflow.stream.scan import Scan
from riskbound._workflow.stream.spool import Batch

# Smaller pieces than this are joined, since every partition costs each pass some Python.
_FEWEST_VALUES = PARTITION_VALUES // 4


@dataclass
class _Piece:
    """A batch's training rows, and what is to be reported of the batch."""

    unlabelled: Table
    rows: Partition | None = None
    tally: Tally = field(default_factory=Tally)


class _Writer:
    def __init__(self, spill: Spill, n_classes: int) -> None:
        self._spill, self._n_classes = spill, n_classes
        self._waiting: list[Partition] = []
        self._loaders: list[Loader] = []
        self._census: Any = None

    def add(self, rows: Partition) -> None:
        self._waiting.append(rows)
        if sum(part.X.size for part in self._waiting) >= _FEWEST_VALUES:
            self._flush()

    def _flush(self) -> None:
        rows, self._waiting = join(self._waiting), []
        self._loaders.append(rows.spill(self._spill))
        self._census = add_up([self._census, Census.of(rows, self._n_classes)])

    def finish(self) -> AllRows:
        if self._waiting:
            self._flush()
        return AllRows(StreamedPartitions(self._loaders), self._census)


def encode_all(scan: Scan, prepared: Prepared, spill: Spill) -> AllRows:
    """Encode as the sample was encoded, and warn once of each kind of trouble."""
    writer, tally = _Writer(spill, prepared.training.n_classes), Tally()
    unlabelled: list[Table] = []
    unit_weight = float(row_weights(prepared.train, prepared.roles.weight).mean())
    batches = _short_batches(scan, prepared)
    while some := list(islice(batches, thread_count())):
        for piece in parallel_map(lambda batch: _encode(batch, scan, prepared, unit_weight), some):
            tally += piece.tally
            if len(piece.unlabelled):
                unlabelled = [_counted_together([*unlabelled, piece.unlabelled])]
            if piece.rows is not None:
                writer.add(piece.rows)
    warn_unlabelled(unlabelled, prepared.roles.target)
    # A category that the sample lacks is rare, and is rightly encoded as such.
    for message in Tally({k: n for k, n in tally.counts.items() if k[1] != UNSEEN_CATEGORY}):
        warn(message)
    return writer.finish()


def _short_batches(scan: Scan, prepared: Prepared) -> Iterator[Batch]:
    """Batches that are no larger than a partition once they are encoded."""
    X = prepared.training.X
    most = max(1, PARTITION_VALUES * X.shape[0] // max(1, X.size))
    for table, positions in scan.again():
        for rows in blocks(len(table), most):
            yield Batch(table.take(rows), positions[rows])


def _counted_together(tables: list[Table]) -> Table:
    """Stands for all these rows in a message, which needs only their number and the first."""
    places = np.broadcast_to(tables[0].places[0], sum(map(len, tables)))
    return replace(tables[0].take([0]), places=places)


def _encode(batch: Batch, scan: Scan, prepared: Prepared, unit_weight: float) -> _Piece:
    roles = prepared.roles
    missing = missing_rows(batch.table.column(roles.target), prepared.classes)
    piece = _Piece(batch.table.take(missing))
    batch = batch.keep(~missing)
    if prepared.classes is None:
        target_numbers(batch.table, roles.target)  # A bad held-out row must not cost a whole fit.
    weights = row_weights(batch.table, roles.weight)
    trained = ~scan.is_held_out(batch) & (weights > 0)
    if trained.any():
        table = batch.keep(trained).table
        X, piece.tally = prepared.encoder.transform(table)
        piece.rows = Partition(X, _targets(table, prepared), weights[trained] / unit_weight)
    return piece


def _targets(table: Table, prepared: Prepared) -> Array:
    target = prepared.roles.target
    y = encode_target(table, target, prepared.classes)
    if prepared.classes is None:
        return y
    if y.min() < 0:
        row = int(y.argmin())
        raise InputError(
            f"{table.where(row)}, column {quoted(target)}: {quoted(table.text(target)[row])} "
            "matches none of the classes. Correct the row or, for numbers, give --task regression."
        )
    return y.astype(np.int16)
