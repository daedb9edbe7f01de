"""The second pass: encode every training row, and write it to scratch space."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from riskbound._matrices.design import MOSTLY_ZERO
from riskbound._matrices.partitions import PARTITION_VALUES, Partition
from riskbound._runtime.errors import warn
from riskbound._runtime.spill import Spill
from riskbound._runtime.threads import blocks, parallel_map, thread_count
from riskbound._runtime.types import Array
from riskbound._tables.encode.base import CellWarnings
from riskbound._tables.encode.target import target_numbers
from riskbound._tables.table import Table
from riskbound._workflow.sources.prepare import PreparedData, row_weights, without_rare_categories
from riskbound._workflow.sources.roles import warn_unlabelled
from riskbound._workflow.sources.source import PartitionedRows
from riskbound._workflow.sources.stream.batch import Batch
from riskbound._workflow.sources.stream.least_hashes import LeastHashes
from riskbound._workflow.sources.stream.scan import Scan
from riskbound._workflow.sources.stream.targets import TargetReader
from riskbound._workflow.sources.stream.writer import Piece, Writer

_BATCHES_A_THREAD = 2


class _Encoded(NamedTuple):
    """A batch's training rows, if it has any, and what to report of it."""

    piece: Piece | None
    unlabelled: Table | None
    tally: CellWarnings
    groups: Array | None = None


class _BatchEncoder:
    def __init__(self, scan: Scan, prepared: PreparedData, writer: Writer) -> None:
        self._scan, self._writer = scan, writer
        self._encoder, self._roles = prepared.encoder, prepared.roles
        self._dependence = prepared.dependence
        self._targets = TargetReader(prepared.roles.target, prepared.classes)
        self._unit_weight = float(row_weights(prepared.train, prepared.roles.weight).mean())

    def __call__(self, batch: Batch) -> _Encoded:
        missing, y = self._targets.read(batch.table)
        unlabelled = None
        if missing.any():
            unlabelled, batch = batch.keep(missing).table, batch.keep(~missing)
            y = None if y is None else y[~missing]
        table, tally = batch.table, CellWarnings()
        # The held-out rows' targets are read too, so that a bad one does not cost a whole fit.
        targets = target_numbers(table, self._roles.target) if y is None else y
        trained = ~self._scan.is_held_out(batch)
        given = None if self._roles.weight is None else row_weights(table, self._roles.weight)
        if given is not None:
            trained &= given > 0
        if not len(rows := np.flatnonzero(trained)):
            return _Encoded(None, unlabelled, tally)
        targets = targets.take(rows, mode="clip")
        if y is not None:
            self._targets.require_classes(table, rows, targets)
        weights = np.ones(len(rows)) if given is None else given[rows] / self._unit_weight
        if self._encoder.packs:
            piece = self._pack(table, trained, targets, weights, tally)
        else:
            X, tally = self._encoder.transform(batch.keep(trained).table)
            piece = self._writer.write(Partition(X, targets, weights))
        groups = self._dependence.unit_keys(table) if self._dependence.subject_columns else None
        return _Encoded(piece, unlabelled, tally, None if groups is None else groups[rows])

    def _pack(
        self, table: Table, kept: Array, y: Array, weights: Array, tally: CellWarnings
    ) -> Piece:
        packed = self._encoder.pack(table, kept, tally)
        as_sparse = self._encoder.sparse or packed.values_a_row(True) <= MOSTLY_ZERO * packed.width
        return self._writer.write_packed(packed, as_sparse, y, weights)


def encode_all(
    scan: Scan, prepared: PreparedData, spill: Spill
) -> tuple[PartitionedRows, Array | None]:
    """Encode as the sample was, and warn once of each trouble. Also the subjects' least hashes."""
    writer = Writer(spill, prepared.encoder.width, prepared.training.n_classes)
    encode, tally = _BatchEncoder(scan, prepared, writer), CellWarnings()
    unlabelled: list[Table] = []
    groups = LeastHashes()
    batches = scan.again() if prepared.encoder.packs else _short_batches(scan, prepared)
    while some := list(islice(batches, _BATCHES_A_THREAD * thread_count())):
        for encoded in parallel_map(encode, some):
            tally += encoded.tally
            if encoded.unlabelled is not None:
                unlabelled = [_counted_together([*unlabelled, encoded.unlabelled])]
            if encoded.groups is not None:
                groups.add([encoded.groups])
            if encoded.piece is not None:
                writer.add(encoded.piece)
    warn_unlabelled(unlabelled, prepared.roles.target)
    for message in without_rare_categories(tally):
        warn(message)
    return writer.finish(), groups.hashes() if prepared.dependence.subject_columns else None


def _short_batches(scan: Scan, prepared: PreparedData) -> Iterator[Batch]:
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
