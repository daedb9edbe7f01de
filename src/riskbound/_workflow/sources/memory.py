"""A table that is read whole."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from riskbound._estimators.linear.partitioned import DatasetStats
from riskbound._matrices.partitions import Partition, StreamedPartitions
from riskbound._runtime.errors import InputError, warn
from riskbound._runtime.progress import announce
from riskbound._tables.read.reader import read_table
from riskbound._tables.table import Table
from riskbound._workflow.evaluation.fingerprint import Fingerprint, row_hashes
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.prepare import encode_target, prepare
from riskbound._workflow.sources.roles import Roles
from riskbound._workflow.sources.source import PartitionedRows, Source


class MemorySource(Source):
    def __init__(self, data: Any, options: FitOptions, scratch: ExitStack) -> None:
        table = read_table(data, options.reading)
        announce("Encoding the columns", 0.02)
        test = None if options.test is None else _read_test(table, options)
        with _explained_by(table):
            self.prepared = prepared = prepare(table, options, test=test)
        training = prepared.training
        whole = Partition(training.X, training.y, training.weights)
        stats = DatasetStats.of(whole, training.n_classes)
        self.rows, self.untold = (
            PartitionedRows(StreamedPartitions.of(whole), stats),
            prepared.tally,
        )
        if test is not None:
            test.require([*prepared.encoder.inputs, prepared.roles.target])
        self.held_out = None if prepared.uncertified else [prepared.held_out]

    def fingerprints(self) -> tuple[Fingerprint, Fingerprint | None]:
        table, training, dependence = (
            self.prepared.train,
            self.prepared.training,
            self.prepared.dependence,
        )
        hashes, places = row_hashes(training.X, training.y), table.places
        if made_up := self.prepared.made_up:
            # They stand for the rows that they were made from, so they are no test of the model.
            X = self.prepared.encoder.transform(made_up).X
            y = encode_target(made_up, self.prepared.roles.target, self.prepared.classes)
            hashes, places = np.append(hashes, row_hashes(X, y)), np.append(places, made_up.places)
        groups = dependence.unit_keys(table) if dependence.subject_columns else None
        return (
            Fingerprint.of(hashes, natural=dependence.copies is None, places=places),
            None if groups is None else Fingerprint.of(groups, natural=False),
        )


@contextmanager
def _explained_by(table: Table) -> Iterator[None]:
    """How the file was read, such as which sheet, may be the cause of an error."""
    try:
        yield
    except InputError as error:
        raise InputError(" ".join([str(error), *table.notes])) from None


def _read_test(table: Table, options: FitOptions) -> Table:
    with _explained_by(table):
        like = table.layout(Roles.of(table, options).target)
    test = read_table(options.test, options.reading, like=like)
    for note in test.notes:
        warn(note)
    return test
