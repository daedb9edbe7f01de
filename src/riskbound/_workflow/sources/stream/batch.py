"""Rows of a source, and ways to keep a few of them without keeping the rest."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from riskbound._runtime.types import Array
from riskbound._tables.table import Table, concatenate

# Picked rows wait until this much text, or this many cells or batches, is held on their account.
_HELD_BYTES = 2**25
_HELD_CELLS = 2**20
_HELD_BATCHES = 32


class Batch(NamedTuple):
    """Rows with their positions in the whole source, counted from 0."""

    table: Table
    positions: Array

    def keep(self, mask: Array) -> "Batch":
        """The rows under the mask. Their text still holds on to the others'."""
        if len(rows := np.flatnonzero(mask)) == len(mask):
            return self
        # Several times quicker than Table.take, which gathers, and queues behind Polars' reader.
        table, chosen = self.table, pl.Series(mask)
        frame = pl.DataFrame([series.filter(chosen) for series in table.frame.get_columns()])
        block = None if table.block is None else table.block[rows]
        kept = replace(table, frame=frame, places=table.places[rows], block=block)
        return Batch(kept, self.positions[rows])

    def detached(self) -> "Batch":
        """The same rows with a copy of their text, so that they may outlive their batch."""
        columns = [
            (series + "" if series.dtype == pl.String else series).rechunk()
            for series in self.table.frame.get_columns()
        ]
        return Batch(replace(self.table, frame=pl.DataFrame(columns)), self.positions)

    def cells(self) -> Array:
        """How many each row has."""
        block = self.table.block
        stored = np.zeros(len(self.table), np.int64) if block is None else np.diff(block.indptr)
        return np.asarray(stored + self.table.frame.width, dtype=np.int64)

    def text_bytes(self) -> int:
        columns = self.table.frame.get_columns()
        return int(sum(series.estimated_size() for series in columns if series.dtype == pl.String))


def join(batches: Sequence[Batch]) -> Batch:
    tables, positions = zip(*batches, strict=True)
    return Batch(concatenate(tables), np.concatenate(positions))


class RowBuffer:
    """Takes some rows from each batch, and delivers them detached, many batches' worth at a time.

    Most calls to Polars cost as much for ten rows as for ten thousand.
    """

    def __init__(self, deliver: Callable[[Batch], None]) -> None:
        self._deliver = deliver
        self._waiting: list[Batch] = []
        self._bytes = self._cells = 0

    def pick(self, batch: Batch, mask: Array) -> None:
        if not mask.any():
            return
        self._waiting.append(batch.keep(mask))
        self._bytes += batch.text_bytes()
        self._cells += int(self._waiting[-1].cells().sum())
        held = (self._bytes / _HELD_BYTES, self._cells / _HELD_CELLS)
        if max(held) >= 1 or len(self._waiting) == _HELD_BATCHES:
            self.flush()

    def flush(self) -> None:
        """Deliver the rows that are waiting."""
        waiting, self._waiting, self._bytes, self._cells = self._waiting, [], 0, 0
        if waiting:
            self._deliver(join(waiting).detached())
