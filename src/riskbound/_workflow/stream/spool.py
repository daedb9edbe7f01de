"""Parsed batches, kept on disk so that text is parsed once and a pipe can be read twice."""

import io
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from riskbound._runtime.spill import Spill, Spilled
from riskbound._runtime.types import Array
from riskbound._tables.table import Table


class Batch(NamedTuple):
    """Rows with their positions in the whole source, counted from 0."""

    table: Table
    positions: Array

    def keep(self, mask: Array) -> "Batch":
        """The rows under the mask."""
        if mask.all():
            return self
        # Several times quicker than Table.take, which gathers, and queues behind Polars' reader.
        table, chosen = self.table, pl.Series(mask)
        frame = pl.DataFrame([series.filter(chosen) for series in table.frame.get_columns()])
        block = None if table.block is None else table.block[np.flatnonzero(mask)]
        kept = replace(table, frame=frame, places=table.places[mask], block=block)
        return Batch(kept, self.positions[mask])

    def extract(self, mask: Array) -> "Batch":
        """As `keep`, for rows that outlive the batch. Filtered text would hold on to all of it."""
        table, positions = self.keep(mask)
        columns = [
            (series + " ").str.strip_suffix(" ") if series.dtype == pl.String else series
            for series in table.frame.get_columns()
        ]
        return Batch(replace(table, frame=pl.DataFrame(columns)), positions)


class _Entry(NamedTuple):
    shell: Table  # everything but the rows
    block_width: int | None
    arrays: Spilled


class Spool:
    """Gives back the batches that it was given, any number of times."""

    def __init__(self, spill: Spill) -> None:
        self._spill = spill
        self._entries: list[_Entry] = []

    def add(self, batch: Batch) -> None:
        table, block = batch.table, batch.table.block
        cells = io.BytesIO()
        table.frame.write_ipc(cells)
        arrays = [np.frombuffer(cells.getbuffer(), np.uint8), table.places, batch.positions]
        arrays += [] if block is None else [block.data, block.indices, block.indptr]
        shell = replace(table, frame=pl.DataFrame(), places=np.empty(0, np.int64), block=None)
        width = None if block is None else block.shape[1]
        self._entries.append(_Entry(shell, width, self._spill.write(arrays)))

    def __iter__(self) -> Iterator[Batch]:
        for shell, width, spilled in self._entries:
            cells, places, positions, *stored = spilled.read()
            block = sparse.csr_array(tuple(stored), (len(places), width)) if stored else None
            frame = pl.read_ipc(cells.tobytes())
            yield Batch(replace(shell, frame=frame, places=places, block=block), positions)
