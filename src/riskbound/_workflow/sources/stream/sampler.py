"""What one pass keeps of the training rows: a uniform sample, and whatever a sample could miss."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from riskbound._runtime.types import Array
from riskbound._tables.distinct import distinct
from riskbound._tables.encode.encoder import Encoder
from riskbound._tables.encode.sparse import SparseEncoder
from riskbound._tables.encode.target import target_task
from riskbound._tables.encode.text import inverse_document_frequency
from riskbound._tables.limits import MAX_CLASSES
from riskbound._tables.table import Table
from riskbound._workflow.evaluation.fingerprint import mix
from riskbound._workflow.options import CLASSIFICATION, FitOptions
from riskbound._workflow.sources.roles import Roles
from riskbound._workflow.sources.stream.batch import Batch, RowBuffer, join
from riskbound._workflow.sources.stream.holdout import salts

SAMPLE_ROWS = 100_000
# Wide rows make a shorter sample, of about 64 MB once it is encoded.
_SAMPLE_CELLS = 2**23
_FEWEST_SAMPLE_ROWS = 2_000
# Rows that have left the sample may hold on to this much text.
_DROPPED_BYTES = 2**25
_ROWS_OF_EACH_LABEL = 10
# A target with more spellings than this is a quantity, or is refused.
_MOST_LABELS = 2 * MAX_CLASSES


class _Reservoir:
    """The rows with the least hashes, which is a uniform sample however the file is sorted."""

    def __init__(self, seed: int) -> None:
        self._salt = salts(seed)[1]
        self._cut = np.iinfo(np.uint64).max
        self._buffer = RowBuffer(self._receive)
        self._batches: list[Batch] = []
        self._keys, self._cells = np.empty(0, np.uint64), np.empty(0, np.int64)
        self._dropped_bytes = 0

    def add(self, batch: Batch, eligible: Array) -> None:
        self._buffer.pick(batch, eligible & (mix(batch.positions + self._salt) < self._cut))

    def _receive(self, batch: Batch) -> None:
        """Lower the cut at once, but let rows above it lie until they are as many as the rest."""
        self._batches.append(batch)
        keys = np.append(self._keys, mix(batch.positions + self._salt))
        cells = np.append(self._cells, batch.cells())
        if (count := _affordable(keys, cells)) < len(keys):
            self._cut = min(self._cut, np.partition(keys, count)[count])
        self._keys, self._cells = keys[keys < self._cut], cells[keys < self._cut]
        if sum(len(each.table) for each in self._batches) > 2 * len(self._keys):
            self._trim()

    def _trim(self) -> None:
        whole = join(self._batches)
        kept = whole.keep(mix(whole.positions + self._salt) < self._cut)
        self._dropped_bytes += whole.text_bytes() - kept.text_bytes()
        if self._dropped_bytes > _DROPPED_BYTES:
            kept, self._dropped_bytes = kept.detached(), 0
        self._batches = [kept]

    def finish(self) -> Batch | None:
        self._buffer.flush()
        if not self._batches:
            return None
        self._trim()
        return self._batches[0]


def _affordable(keys: Array, cells: Array) -> int:
    """How many rows the sample can hold, taken in the order of their keys."""
    in_order = cells if cells.min() == cells.max() else cells[np.argsort(keys)]
    count = int(np.searchsorted(np.cumsum(in_order), _SAMPLE_CELLS, "right"))
    return min(max(count, _FEWEST_SAMPLE_ROWS), SAMPLE_ROWS)


class _Labels:
    """The first few rows with each spelling of the target, so that no class is lost."""

    def __init__(self, target: str) -> None:
        self._target = target
        self._counts: Counter[Any] | None = Counter()
        self._batches: list[Batch] = []

    def add(self, batch: Batch, eligible: Array) -> None:
        if (counts := self._counts) is None:
            return
        series = batch.table.text(self._target)
        present = series[distinct(series).examples].to_list()
        if all(counts[label] >= _ROWS_OF_EACH_LABEL for label in present):
            return
        labels = series.filter(eligible).unique().to_list()
        if len(counts.keys() | labels) > _MOST_LABELS:
            self._counts, self._batches = None, []
            return
        chosen = np.zeros(len(series), dtype=bool)
        for label in labels:
            if (room := _ROWS_OF_EACH_LABEL - counts[label]) > 0:
                rows = np.flatnonzero(eligible & (series == label).fill_null(False).to_numpy())
                chosen[rows[:room]] = True
                counts[label] += len(rows[:room])
        if chosen.any():
            self._batches.append(batch.keep(chosen).detached())

    def lacking(self, sample: Table) -> list[Batch]:
        """The rows of the labels that are scarce in the sample."""
        if not self._batches:
            return []
        kept = join(self._batches)
        counts = Counter(sample.text(self._target).to_list())
        labels = kept.table.text(self._target).to_list()
        return [kept.keep(np.array([counts[label] < _ROWS_OF_EACH_LABEL for label in labels]))]


class _Variation:
    """Two rows that differ in each column, so that a rare flag is not taken for a constant."""

    def __init__(self, columns: list[str]) -> None:
        self._constant = columns
        self._first: Batch | None = None
        self._others: list[Batch] = []

    def add(self, batch: Batch, eligible: Array) -> None:
        if not self._constant or not eligible.any():
            return
        first = self._first = self._first or _rows(batch, [int(eligible.argmax())])
        frames = [first.table.frame, batch.table.frame]
        frame = pl.concat(
            [pl.DataFrame([each[name] for name in self._constant]) for each in frames],
            how="vertical_relaxed",
        )
        differs = pl.all().ne_missing(pl.all().first()).slice(1) & pl.Series(eligible)
        differing = frame.select(differs.arg_true().first()).row(0)
        self._constant = [
            n for n, row in zip(self._constant, differing, strict=True) if row is None
        ]
        if rows := sorted({row for row in differing if row is not None}):
            self._others.append(_rows(batch, rows))

    def lacking(self, sample: Table) -> list[Batch]:
        """The rows that show variation, if the sample misses any."""
        if self._first is None or not self._others:
            return []
        kept = join([self._first, *self._others])
        missed = any(
            sample.text(name).n_unique() == 1 < kept.table.text(name).n_unique()
            for name in sample.names
            if sample.text(name).head(100).n_unique() == 1
        )
        return [kept] if missed else []


def _rows(batch: Batch, rows: list[int]) -> Batch:
    return batch.keep(np.isin(np.arange(len(batch.table)), rows)).detached()


class _SparseFeatures:
    """The index of every sparse feature in use, and its largest size."""

    def __init__(self) -> None:
        self._tables: list[pl.DataFrame] = []

    def add(self, batch: Batch, eligible: Array) -> None:
        if (block := batch.table.block) is None:
            return
        used = np.repeat(eligible, np.diff(block.indptr)) & (block.data != 0)
        entries = {"index": block.indices[used].astype(np.int64), "size": np.abs(block.data[used])}
        self._tables.append(pl.DataFrame(entries))
        # Merging only when the new entries outnumber the known ones keeps the work linear.
        if sum(map(len, self._tables[1:])) > len(self._tables[0]):
            self._tables = [self._merged()]

    def _merged(self) -> pl.DataFrame:
        return pl.concat(self._tables).group_by("index").max()

    def complete(self, part: SparseEncoder, sample_rows: int) -> SparseEncoder:
        """The sample's encoding, with a like one for each feature that the sample lacks."""
        merged = self._merged().sort("index")
        indices, sizes = merged["index"].to_numpy(), merged["size"].to_numpy()
        centre, scale = np.zeros(len(indices)), np.ones(len(indices))
        if part.counts:
            scale /= inverse_document_frequency(np.ones(1), sample_rows)
        elif (part.scale != 1).any():
            scale = sizes.astype(np.float64)
        known = np.searchsorted(indices, part.indices)
        centre[known], scale[known] = part.centre, part.scale
        return replace(part, indices=indices, centre=centre, scale=scale)


class Sampler:
    """Sees each training row once, in bounded memory."""

    def __init__(self, roles: Roles, options: FitOptions) -> None:
        self._target, self._task = roles.target, options.task
        self._reservoir = _Reservoir(options.seed)
        self._labels = _Labels(roles.target)
        self._variation = _Variation([*roles.features, roles.target])
        self._sparse = _SparseFeatures()

    def add(self, batch: Batch, eligible: Array) -> None:
        """Take in the rows under the mask."""
        for part in (self._reservoir, self._labels, self._variation, self._sparse):
            part.add(batch, eligible)

    def sample(self) -> Table | None:
        """The sample in the source's order, with every label and every varying column in it."""
        if (uniform := self._reservoir.finish()) is None:
            return None
        extra = self._variation.lacking(uniform.table)
        if (self._task or target_task(uniform.table, self._target)) == CLASSIFICATION:
            extra += self._labels.lacking(uniform.table)
        table, positions = join([uniform, *extra])
        return table.take(np.unique(positions, return_index=True)[1])

    def complete(self, encoder: Encoder, sample_rows: int) -> Encoder:
        """The sample's encoder, with all the training rows' sparse features."""
        parts = [
            self._sparse.complete(part, sample_rows) if isinstance(part, SparseEncoder) else part
            for part in encoder.parts
        ]
        return replace(encoder, parts=tuple(parts))
