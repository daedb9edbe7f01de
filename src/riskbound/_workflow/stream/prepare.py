"""Preparing a streamed fit in two passes.

The first keeps a sample of the training rows, which `prepare` then treats as it would any table.
The second encodes every training row as the sample was, and writes it to scratch space.
"""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from riskbound._runtime.errors import InputError, warn
from riskbound._runtime.memory import keep_freed_memory
from riskbound._runtime.spill import Spill
from riskbound._tables.parts.block import SparseBlock
from riskbound._tables.read import read_batches
from riskbound._tables.table import Table
from riskbound._workflow.options import FitOptions
from riskbound._workflow.partitioned import AllRows
from riskbound._workflow.prepare import Prepared, prepare
from riskbound._workflow.roles import labelled_rows, require_enough
from riskbound._workflow.stream.batch import Batch
from riskbound._workflow.stream.encode import encode_all
from riskbound._workflow.stream.scan import Scan
from riskbound._workflow.stream.spool import Spool


@dataclass(frozen=True)
class Streamed:
    """`prepared` is of a sample of `rows`. `held_out` is None with --refit."""

    prepared: Prepared
    rows: AllRows
    held_out: Iterable[Table] | None


def prepare_streamed(data: Any, options: FitOptions, scratch: ExitStack) -> Streamed:
    """Nothing that this learns depends on a held-out row. `scratch` closes its files."""
    _refuse_unstreamable(options)
    keep_freed_memory()
    scan = Scan(data, options, scratch)
    prepared = _prepare_sample(scan, options)
    held_out = _held_out(scan, prepared, options, scratch)
    rows = encode_all(scan, prepared, scratch.enter_context(Spill()))
    if len(prepared.training) < rows.census.rows:
        note = (
            f"Streamed: the encoding and the settings come from a sample of "
            f"{len(prepared.training):,} training rows."
        )
        prepared = replace(prepared, train=prepared.train.noting(note))
    return Streamed(prepared, rows, held_out)


def _refuse_unstreamable(options: FitOptions) -> None:
    if options.time is not None:
        raise InputError(
            "--time cannot be combined with --stream, which holds rows out by a hash. Put the "
            "latest rows in a file of their own, and name it with --test."
        )
    if options.model == "adaboost":
        raise InputError(
            "--model adaboost cannot be combined with --stream: it needs every column sorted in "
            "memory. Choose auto, svm, linear-svm or logistic."
        )


def _prepare_sample(scan: Scan, options: FitOptions) -> Prepared:
    if (sample := scan.sample()) is None:
        raise InputError(
            f"None of the {scan.rows:,} rows is left to train on: each is held out, has no "
            f"weight, or has no value in the target column {scan.roles.target!r}."
        )
    labelled, _ = labelled_rows(sample, scan.roles.target)
    prepared = prepare(labelled, replace(options, holdout=None, test=None, refit=True))
    encoder = scan.survey.complete(prepared.encoder, len(prepared.train))
    blocks = [part for part in encoder.parts if isinstance(part, SparseBlock)]
    if encoder.width == prepared.encoder.width:
        return prepared
    layout = replace(prepared.layout, first_index=0) if 0 in blocks[0].indices else prepared.layout
    training = replace(prepared.training, X=encoder.transform(prepared.train).X)
    return replace(prepared, layout=layout, encoder=encoder, training=training)


def _held_out(
    scan: Scan, prepared: Prepared, options: FitOptions, scratch: ExitStack
) -> Iterator[Table] | None:
    """A test file is read now, so that a fault in it costs no fit."""
    target = prepared.roles.target
    if options.test is not None:
        spool = Spool(scratch.enter_context(Spill()))
        for table in read_batches(options.test, options.reading, like=prepared.layout):
            table.require([*prepared.encoder.inputs, target])
            for note in table.notes:
                warn(note)
            spool.add(Batch(table, table.places))
        return (batch.table for batch in spool)
    if options.refit:
        return None
    unit = "row" if prepared.roles.group is None else "group"
    remedy = "Add more, raise --holdout, or use --refit for a model with no certificate."
    require_enough(scan.holdout.units, unit, prepared.task, options.confidence, remedy)
    # The second pass reports the rows without a target, held out or not.
    return (labelled_rows(table, target, prepared.classes)[0] for table in scan.held_out())
