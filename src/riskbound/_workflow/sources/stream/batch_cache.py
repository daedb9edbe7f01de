"""Parsed batches, kept on disk so that text is parsed once and a pipe can be read twice."""

import io
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
from scipy import sparse

from riskbound._runtime.spill import Spill, Spilled
from riskbound._tables.table import Table
from riskbound._workflow.sources.stream.batch import Batch


class BatchCache:
    """Gives back the batches that it was given, any number of times."""

    def __init__(self, spill: Spill) -> None:
        self._spill = spill
        # For each batch: its table without the rows, its block's width, and the rows.
        self._entries: list[tuple[Table, int | None, Spilled]] = []

    def add(self, batch: Batch) -> None:
        table, block = batch.table, batch.table.block
        cells = io.BytesIO()
        table.frame.write_ipc(cells)
        arrays = [np.frombuffer(cells.getbuffer(), np.uint8), table.places, batch.positions]
        arrays += [] if block is None else [block.data, block.indices, block.indptr]
        shell = replace(table, frame=pl.DataFrame(), places=np.empty(0, np.int64), block=None)
        width = None if block is None else block.shape[1]
        self._entries.append((shell, width, self._spill.write(arrays)))

    def __iter__(self) -> Iterator[Batch]:
        for shell, width, spilled in self._entries:
            cells, places, positions, *stored = spilled.read()
            block = sparse.csr_array(tuple(stored), (len(places), width)) if stored else None
            frame = pl.read_ipc(cells.tobytes())
            yield Batch(replace(shell, frame=frame, places=places, block=block), positions)
