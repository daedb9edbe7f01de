"""The second pass: encode every training row, and write it to scratch space."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from riskbound._estimators.linear.partitioned import Census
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
from riskbound._tables.cells import as_text, look_up, quoted
from riskbound._tables.parts.base import UNSEEN_CATEGORY, Tally
from riskbound._tables.table import Table
from riskbound._tables.target import ClassNames, missing_rows, target_numbers
from riskbound._workflow.partitioned import AllRows
from riskbound._workflow.prepare import Prepared, row_weights
from riskbound._workflow.roles import warn_unlabelled
from riskbound._workflow.stream.scan import Scan
from riskbound._workflow.stream.spool import Batch

# Smaller pieces are joined, since every partition costs each pass some Python, and a sum as long
# as a row.
_FEWEST_VALUES = PARTITION_VALUES // 8
_VALUES_A_FEATURE = 2
_BATCHES_A_THREAD = 2
_NO_TARGET = -2


@dataclass
class _Piece:
    """A batch's training rows, in memory or written already, and what to report of the batch."""

    unlabelled: Table | None
    tally: Tally = field(default_factory=Tally)
    census: Census | None = None
    rows: Partition | None = None
    loader: Loader | None = None


class _Writer:
    def __init__(self, spill: Spill, width: int) -> None:
        self._spill, self._fewest = spill, max(_FEWEST_VALUES, _VALUES_A_FEATURE * width)
        self._waiting: list[Partition] = []
        self._loaders: list[Loader] = []
        self._census: Any = None

    def write_if_large(self, piece: _Piece) -> _Piece:
        """Any thread may call this, so that writing overlaps encoding."""
        if piece.rows is None or piece.rows.X.size < self._fewest:
            return piece
        return replace(piece, rows=None, loader=piece.rows.spill(self._spill))

    def add(self, piece: _Piece) -> None:
        """Pieces must come in the source's order, which fixes the rounding of every sum."""
        self._census = add_up([self._census, piece.census])
        self._loaders += filter(None, [piece.loader])
        self._waiting += filter(None, [piece.rows])
        if sum(part.X.size for part in self._waiting) >= self._fewest:
            self._flush()

    def _flush(self) -> None:
        self._loaders.append(join(self._waiting).spill(self._spill))
        self._waiting = []

    def finish(self) -> AllRows:
        if self._waiting:
            self._flush()
        return AllRows(StreamedPartitions(self._loaders), self._census)


def encode_all(scan: Scan, prepared: Prepared, spill: Spill) -> AllRows:
    """Encode as the sample was encoded, and warn once of each kind of trouble."""
    writer, tally = _Writer(spill, prepared.encoder.width), Tally()
    unlabelled: list[Table] = []
    unit_weight = float(row_weights(prepared.train, prepared.roles.weight).mean())

    def process(batch: Batch) -> _Piece:
        return writer.write_if_large(_encode(batch, scan, prepared, unit_weight))

    batches = _short_batches(scan, prepared)
    while some := list(islice(batches, _BATCHES_A_THREAD * thread_count())):
        for piece in parallel_map(process, some):
            tally += piece.tally
            if piece.unlabelled is not None:
                unlabelled = [_counted_together([*unlabelled, piece.unlabelled])]
            writer.add(piece)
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
    roles, classes = prepared.roles, prepared.classes
    if classes is None:
        missing = missing_rows(batch.table.column(roles.target))
    else:
        y = _class_codes(batch.table, roles.target, classes)
        missing = y == _NO_TARGET
    piece = _Piece(batch.table.take(missing) if missing.any() else None)
    batch = batch.keep(~missing)
    # The held-out rows' targets are read too, so that a bad one does not cost a whole fit.
    y = target_numbers(batch.table, roles.target) if classes is None else y[~missing]
    weights = row_weights(batch.table, roles.weight)
    trained = ~scan.is_held_out(batch) & (weights > 0)
    if trained.any():
        table, y = batch.keep(trained).table, y[trained]
        if classes is not None and y.min() < 0:
            raise _unknown_label(table, roles.target, int(y.argmin()))
        X, piece.tally = prepared.encoder.transform(table)
        piece.rows = Partition(X, y, weights[trained] / unit_weight)
        piece.census = Census.of(piece.rows, prepared.training.n_classes)
    return piece


def _class_codes(table: Table, target: str, classes: ClassNames) -> Array:
    """Each spelling is read once. A label that is no class gives -1."""
    spellings = _number_spellings(table.text(target))
    examples = np.zeros(spellings.max() + 1, dtype=np.int64)
    examples[spellings] = np.arange(len(spellings))
    labels = table.take(examples).column(target)
    codes = np.where(missing_rows(labels, classes), _NO_TARGET, classes.encode(labels).codes)
    return codes.astype(np.int16).take(spellings)


def _number_spellings(cells: pl.Series) -> Array:
    """Number the distinct cells from 0."""
    if cells.dtype.is_integer() and not cells.has_nulls():
        values = cells.to_numpy()
        return np.searchsorted(np.unique(values), values)
    text = as_text(cells)
    numbered = {spelling: number for number, spelling in enumerate(text.drop_nulls().unique())}
    return look_up(text, numbered, len(numbered))


def _unknown_label(table: Table, target: str, row: int) -> InputError:
    return InputError(
        f"{table.where(row)}, column {quoted(target)}: {quoted(table.text(target)[row])} "
        "matches none of the classes. Correct the row or, for numbers, give --task regression."
    )
