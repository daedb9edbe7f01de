"""A table that is read whole."""

from contextlib import ExitStack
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
from riskbound._workflow.sources.source import PartitionedRows, Source


class MemorySource(Source):
    def __init__(self, data: Any, options: FitOptions, scratch: ExitStack) -> None:
        table = read_table(data, options.reading)
        announce("Encoding the columns", 0.02)
        try:
            self.prepared = prepared = prepare(table, options)
        except InputError as error:
            # How the file was read, such as which sheet, may be the cause.
            raise InputError(" ".join([str(error), *table.notes])) from None
        training = prepared.training
        whole = Partition(training.X, training.y, training.weights)
        stats = DatasetStats.of(whole, training.n_classes)
        self.rows, self.untold = (
            PartitionedRows(StreamedPartitions.of(whole), stats),
            prepared.tally,
        )
        self.held_out = None if prepared.uncertified else [self._to_certify_on(options)]

    def _to_certify_on(self, options: FitOptions) -> Table:
        if options.test is None:
            return self.prepared.held_out
        test = read_table(options.test, options.reading, like=self.prepared.layout)
        test.require([*self.prepared.encoder.inputs, self.prepared.roles.target])
        for note in test.notes:
            warn(note)
        return test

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
