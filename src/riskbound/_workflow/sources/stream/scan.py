"""The first pass: decide which rows are held out, and sample the others."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from riskbound._runtime.errors import InputError
from riskbound._runtime.progress import announce
from riskbound._runtime.spill import Spill
from riskbound._runtime.types import Array
from riskbound._tables.read.numbers import missing_cells, numbers
from riskbound._tables.read.reader import read_batches
from riskbound._tables.table import Table
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.dependence.find import Dependence
from riskbound._workflow.sources.roles import Roles
from riskbound._workflow.sources.stream.batch import Batch, RowBuffer
from riskbound._workflow.sources.stream.batch_cache import BatchCache
from riskbound._workflow.sources.stream.holdout import Holdout
from riskbound._workflow.sources.stream.sampler import Sampler


class Scan:
    """Reads the whole source when it is made. `scratch` closes its files."""

    def __init__(self, data: Any, options: FitOptions, scratch: ExitStack) -> None:
        self._data, self._options, self._scratch = data, options, scratch
        batches = self._read()
        first = next(batches)
        self.head = first.table
        self.roles = Roles.of(first.table, options)
        self.rows = 0
        self.notes: tuple[str, ...] = ()
        self._copy_file = scratch.enter_context(Spill())
        self._copy = None if _is_cheap_to_reread(data, first.table) else BatchCache(self._copy_file)
        holdout = Holdout(options, Dependence(self.roles.group))
        self._split(map(self._count, chain([first], batches)), holdout)

    def split_again(self, holdout: Holdout) -> None:
        """Read the rows once more, for another choice of those held out."""
        announce("Reading the table again, to keep related rows together")
        self._split(self._read() if self._copy is None else self._copy, holdout)

    def _split(self, batches: Iterable[Batch], holdout: Holdout) -> None:
        self.holdout, self.sampler = holdout, Sampler(self.roles, self._options)
        self._undecided = BatchCache(self._scratch.enter_context(Spill()))
        self._buffer = RowBuffer(self._undecided.add)
        for batch in batches:
            self._take_in(batch)
        self._buffer.flush()
        for batch in self._undecided:
            self.sampler.add(batch, ~self.is_held_out(batch) & self._has_weight(batch.table))

    def _read(self) -> Iterator[Batch]:
        start = 0
        for table in read_batches(self._data, self._options.reading):
            yield Batch(table, np.arange(start, start + len(table), dtype=np.uint64))
            start += len(table)

    def _count(self, batch: Batch) -> Batch:
        self.rows += len(batch.table)
        self.notes += batch.table.notes
        announce(f"Reading the table: {self.rows:,} rows")
        if self._copy is not None:
            self._copy.add(batch)
        return batch

    def _take_in(self, batch: Batch) -> None:
        target = batch.table.text(self.roles.target)
        if target.dtype.is_float():
            batch = batch.keep(~missing_cells(target))
        elif target.has_nulls():
            batch = batch.keep(target.is_not_null().to_numpy())
        keys = self.holdout.keys(*batch)
        self.holdout.see(keys)
        # The cut may yet fall, so the rows below it wait until the end.
        undecided = self.holdout.holds(keys)
        self._buffer.pick(batch, undecided)
        self.sampler.add(batch, ~undecided & self._has_weight(batch.table))

    def _has_weight(self, table: Table) -> Array:
        """A weight that is no number is refused in the second pass, if its row has a target."""
        if self.roles.weight is None:
            return np.ones(len(table), dtype=bool)
        return numbers(table.text(self.roles.weight), table.decimal) > 0

    def is_held_out(self, batch: Batch) -> Array:
        """For rows that have a target."""
        return self.holdout.holds(self.holdout.keys(*batch))

    def held_out(self) -> Iterator[Table]:
        for batch in self._undecided:
            if (held := self.is_held_out(batch)).any():
                yield batch.keep(held).table

    def again(self) -> Iterator[Batch]:
        """All the rows, for the last time."""
        rows = 0
        for batch in self._read() if self._copy is None else self._copy:
            rows += len(batch.table)
            announce(f"Encoding the columns: {rows:,} of {self.rows:,} rows")
            yield batch
        self._copy_file.close()
        if rows != self.rows:
            raise InputError(
                f"{self._data} changed while it was being read: it had {self.rows:,} rows, and "
                f"now has {rows:,}. Fit again once it is complete."
            )

    def sample(self) -> Table | None:
        """A sample of the training rows, with the notes on reading all of them."""
        table = self.sampler.sample()
        return None if table is None else replace(table, notes=self.notes)


def _is_cheap_to_reread(data: Any, first: Table) -> bool:
    """Parquet files and data in memory need no parsing."""
    if not isinstance(data, str | os.PathLike):
        return True
    return bool(first.origin.files) and os.fspath(data) != "-"
