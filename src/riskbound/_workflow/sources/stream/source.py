"""A table that is read in batches, in two passes.

The first keeps a sample of the training rows, which `prepare` then treats as it would any table.
The second encodes every training row as the sample was, and writes it to scratch space.
"""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from riskbound._runtime.errors import InputError, warn
from riskbound._runtime.memory import keep_freed_memory
from riskbound._runtime.spill import Spill
from riskbound._tables.encode.base import CellWarnings
from riskbound._tables.encode.sparse import SparseEncoder
from riskbound._tables.read.reader import read_batches
from riskbound._tables.table import Table
from riskbound._workflow.evaluation.fingerprint import Fingerprint, row_hashes
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.prepare import PreparedData, prepare
from riskbound._workflow.sources.roles import labelled_rows, require_enough
from riskbound._workflow.sources.source import Source
from riskbound._workflow.sources.stream.batch import Batch
from riskbound._workflow.sources.stream.batch_cache import BatchCache
from riskbound._workflow.sources.stream.dependence import settle_split
from riskbound._workflow.sources.stream.encode import encode_all
from riskbound._workflow.sources.stream.least_hashes import LeastHashes
from riskbound._workflow.sources.stream.scan import Scan


class StreamSource(Source):
    def __init__(self, data: Any, options: FitOptions, scratch: ExitStack) -> None:
        keep_freed_memory()
        scan = Scan(data, options, scratch)
        prepared = _prepare_sample(scan, options)
        self.held_out, self.untold = _held_out(scan, prepared, options, scratch), CellWarnings()
        self.rows, self._groups = encode_all(scan, prepared, scratch.enter_context(Spill()))
        if self.rows.stats.extremes[0] < 0:
            prepared = replace(prepared, floor=None)
        if len(prepared.training) < len(self):
            note = (
                f"Streamed: the encoding and the settings come from a sample of "
                f"{len(prepared.training):,} training rows."
            )
            prepared = replace(prepared, train=prepared.train.noting(note))
        self.prepared = prepared

    def fingerprints(self) -> tuple[Fingerprint, Fingerprint | None]:
        hashes = LeastHashes().add(self.rows.partitions.map(lambda p: row_hashes(p.X, p.y)))
        return (
            Fingerprint.of(hashes.hashes(), natural=self.prepared.dependence.copies is None),
            None if self._groups is None else Fingerprint.of(self._groups, natural=False),
        )


def _labelled_sample(scan: Scan) -> Table:
    if (sample := scan.sample()) is None:
        raise InputError(
            f"None of the {scan.rows:,} rows is left to train on: each is held out, has no "
            f"weight, or has no value in the target column {scan.roles.target!r}."
        )
    return labelled_rows(sample, scan.roles.target)[0]


def _prepare_sample(scan: Scan, options: FitOptions) -> PreparedData:
    sample, sampler = _labelled_sample(scan), scan.sampler
    dependence, uncertified = settle_split(scan, sample, options)
    sample = sample if scan.sampler is sampler else _labelled_sample(scan)
    prepared = prepare(sample, replace(options, holdout=None, test=None, refit=True), dependence)
    prepared = replace(prepared, uncertified=uncertified)
    encoder = scan.sampler.complete(prepared.encoder, len(prepared.train))
    blocks = [part for part in encoder.parts if isinstance(part, SparseEncoder)]
    if encoder.width == prepared.encoder.width:
        return prepared
    layout = replace(prepared.layout, first_index=0) if 0 in blocks[0].indices else prepared.layout
    training = replace(prepared.training, X=encoder.transform(prepared.train).X)
    return replace(prepared, layout=layout, encoder=encoder, training=training)


def _held_out(
    scan: Scan, prepared: PreparedData, options: FitOptions, scratch: ExitStack
) -> Iterator[Table] | None:
    """A test file is read now, so that a fault in it costs no fit."""
    target = prepared.roles.target
    if options.test is not None:
        cache = BatchCache(scratch.enter_context(Spill()))
        for table in read_batches(options.test, options.reading, like=prepared.layout):
            table.require([*prepared.encoder.inputs, target])
            for note in table.notes:
                warn(note)
            cache.add(Batch(table, table.places))
        return (batch.table for batch in cache)
    if prepared.uncertified is not None:
        return None
    unit = prepared.dependence.unit
    remedy = "Raise --holdout."
    require_enough(scan.holdout.units, unit, prepared.task, options.confidence, remedy)
    # The second pass reports the rows without a target, held out or not.
    return (labelled_rows(table, target, prepared.classes)[0] for table in scan.held_out())
