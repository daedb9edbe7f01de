"""The columns of X, sorted once and cut into bins, for the stump search.

A column's common value, such as the zero of a sparse or one-hot column, is not stored: its rows
form one implicit bin. The other values are grouped into bins that never divide equal values.
Bins only guide the search, which looks inside any that could hold the best threshold.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import sparse

from riskbound._runtime.compile import compiled
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.memory import require_memory
from riskbound._runtime.threads import blocks, parallel_map, thread_count
from riskbound._runtime.types import Array, Features

# A bin with p rows between it and the nearer end of its column holds about this many times
# sqrt(p) rows. Chance imbalances of weight grow as sqrt(p) too, so few bins need opening.
_BIN_WIDTH = 1.0
# A dense column's common value is sought in this many rows, and must fill this share of them.
_SAMPLE_ROWS = 128
_COMMON_SHARE = 0.4
# Insertion sort beats a call to NumPy up to this length.
_SHORT_COLUMN = 48
# Columns are sorted in groups of about this many values, a group to a thread.
_GROUP_VALUES = 2**16
# A group of dense columns is as wide as a cache line, so that no line is read many times.
_LINE_VALUES = 8
# Below this many entries a round is too short to share between threads.
_THREADED_ENTRIES = 2**21
# A row number, a value and a bin number, with the first two held twice while they are joined.
_BYTES_AN_ENTRY = 28


class SortedColumns(NamedTuple):
    """Sorted columns, end to end. An entry is one stored value."""

    features: Array  # each column's number in X
    common: Array  # each column's unstored value
    first_bin: Array  # where each column's bins start, and the last one's end
    implicit_bin: Array  # the bin of each column's unstored rows, or -1
    first_entry: Array  # where each bin's entries start, and the last one's end
    column: Array  # each bin's column
    mixed: Array  # whether a bin holds several values
    rows: Array  # each entry's row
    values: Array  # each entry's value
    first_column: Array  # where each shard, the columns of one thread, starts; and the last's end
    row_starts: Array  # (shards, rows + 1): each row's part of `row_bins`
    row_bins: Array  # the entries' bins, by shard and then by row


class _Group(NamedTuple):
    """The sorted entries of consecutive columns."""

    common: Array
    counts: Array
    rows: Array
    values: Array


def sort_columns(X: Features) -> SortedColumns:
    """Index the columns of a dense or CSR matrix."""
    n_rows = X.shape[0]
    require_memory(_BYTES_AN_ENTRY * X.size, "Sorting the columns", "Use fewer rows or columns.")
    if sparse.issparse(X):
        features, X = _used_columns(X)
        groups = parallel_map(lambda span: _sparse_group(X, span), _sparse_spans(X))
    else:
        features = np.arange(X.shape[1])
        least = min(_LINE_VALUES, -(-X.shape[1] // thread_count()))
        spans = blocks(X.shape[1], max(least, _GROUP_VALUES // n_rows))
        groups = parallel_map(lambda span: _dense_group(X[:, span]), spans)
    common, counts, rows, values = (np.concatenate(part) for part in zip(*groups, strict=True))
    del groups

    first_bin, implicit_bin = np.empty(len(counts) + 1, np.int64), np.full(len(counts), -1)
    first_entry = np.empty(len(values) + len(counts) + 1, np.int64)
    mixed = np.empty(len(first_entry), np.bool_)
    _cut_bins(values, counts, common, n_rows, first_bin, implicit_bin, first_entry, mixed)
    first_entry, mixed = first_entry[: first_bin[-1] + 1].copy(), mixed[: first_bin[-1]].copy()
    column = np.repeat(np.arange(len(counts), dtype=np.uint32), np.diff(first_bin))
    first_column = _shards(counts + np.diff(first_bin))
    row_starts, row_bins = _bins_by_row(first_entry, rows, first_bin[first_column], n_rows)
    return SortedColumns(
        features,
        common,
        first_bin,
        implicit_bin,
        first_entry,
        column,
        mixed,
        rows,
        values,
        first_column,
        row_starts,
        row_bins,
    )


def _used_columns(X: Features) -> tuple[Array, Features]:
    """Convert to CSC, leaving out the empty columns of a matrix that has many."""
    features = np.arange(X.shape[1]) if X.shape[1] <= X.nnz else np.union1d(X.indices, [0])
    if len(features) < X.shape[1]:
        parts = X.data, np.searchsorted(features, X.indices), X.indptr
        X = sparse.csr_array(parts, shape=(X.shape[0], len(features)))
    X = X.tocsc()
    X.eliminate_zeros()
    return features.astype(np.int64), X


def _sparse_spans(X: Features) -> list[slice]:
    """Group the columns by size. One that is mostly non-zero stands alone."""
    full = np.flatnonzero(2 * np.diff(X.indptr) > X.shape[0])
    by_size = np.searchsorted(X.indptr, np.arange(0, X.nnz, _GROUP_VALUES))
    edges = np.unique(np.concatenate([[0, X.shape[1]], full, full + 1, by_size]))
    return [slice(start, end) for start, end in pairwise(edges)]


def _sparse_group(X: Features, span: slice) -> _Group:
    counts = np.diff(X.indptr[span.start : span.stop + 1])
    stored = slice(X.indptr[span.start], X.indptr[span.stop])
    if 2 * counts[0] > X.shape[0]:
        column = np.zeros((X.shape[0], 1))
        column[X.indices[stored], 0] = X.data[stored]
        return _dense_group(column)
    return _sorted_group(np.zeros(len(counts)), counts, X.indices[stored], X.data[stored])


def _dense_group(X: Array) -> _Group:
    n_rows, n_columns = X.shape
    columns = np.ascontiguousarray(X.T, dtype=np.float64)
    sample = np.sort(columns[:, :: -(-n_rows // _SAMPLE_ROWS)], axis=1)
    run = int(_COMMON_SHARE * sample.shape[1])
    repeated = sample[:, run:] == sample[:, : sample.shape[1] - run]
    # NaN equals nothing, so a column without a common value is stored whole.
    common = np.where(
        repeated.any(axis=1), sample[np.arange(n_columns), repeated.argmax(axis=1)], np.nan
    )
    stored = np.flatnonzero(columns != common[:, None])
    origins = np.arange(n_columns + 1) * n_rows
    counts = np.diff(np.searchsorted(stored, origins))
    rows = stored - np.repeat(origins[:-1], counts)
    return _sorted_group(common, counts, rows, columns.ravel()[stored])


def _sorted_group(common: Array, counts: Array, rows: Array, values: Array) -> _Group:
    out_of_time()
    counts = counts.astype(np.int64)
    rows, values = rows.astype(np.uint32), values.astype(np.float64)
    unsorted = np.zeros(len(counts), np.bool_)
    _sort_short_columns(counts, rows, values, unsorted)
    ends = np.cumsum(counts)
    for start, end in zip((ends - counts)[unsorted], ends[unsorted], strict=True):
        order = values[start:end].argsort()
        rows[start:end], values[start:end] = rows[start:end][order], values[start:end][order]
    return _Group(common, counts, rows, values)


@compiled
def _sort_short_columns(counts: Array, rows: Array, values: Array, unsorted: Array) -> None:
    """Sort the short columns in place, and flag the long ones that are out of order."""
    end = 0
    for column in range(len(counts)):
        start, end = end, end + counts[column]
        for entry in range(start + 1, end):
            row, value, place = rows[entry], values[entry], entry
            if value >= values[entry - 1]:
                continue
            if end - start > _SHORT_COLUMN:
                unsorted[column] = True
                break
            while place > start and values[place - 1] > value:
                rows[place], values[place] = rows[place - 1], values[place - 1]
                place -= 1
            rows[place], values[place] = row, value


@compiled
def _cut_bins(
    values: Array,
    counts: Array,
    common: Array,
    n_rows: int,
    first_bin: Array,
    implicit_bin: Array,
    first_entry: Array,
    mixed: Array,
) -> None:
    """Fill the last four arrays, taking each column one run of equal values at a time."""
    n_bins = entry = 0
    for column in range(len(counts)):
        first_bin[column] = n_bins
        end, unstored = entry + counts[column], n_rows - counts[column]
        passed, room = 0, 0.0
        while passed < n_rows:
            start = entry
            if unstored > 0 and (entry == end or values[entry] > common[column]):
                implicit_bin[column] = n_bins
                run, unstored, room = unstored, 0, 0.0
            else:
                while entry < end and values[entry] == values[start]:
                    entry += 1
                run = entry - start
            if run <= room:
                mixed[n_bins - 1] = True
            else:
                first_entry[n_bins], mixed[n_bins] = start, False
                n_bins += 1
                from_end = passed + 1 if 2 * passed < n_rows else n_rows - passed
                room = _BIN_WIDTH * math.sqrt(from_end) if entry > start else 0.0
            room -= run
            passed += run
    first_bin[len(counts)], first_entry[n_bins] = n_bins, entry


def _shards(work: Array) -> Array:
    """Share out the columns, given the work in each. No result depends on the shares."""
    done = np.cumsum(work)
    shards = thread_count() if done[-1] >= _THREADED_ENTRIES else 1
    inner = np.searchsorted(done, np.arange(1, shards) * done[-1] // shards, "right")
    return np.concatenate([[0], inner, [len(work)]])


def _bins_by_row(first_entry: Array, rows: Array, edges: Array, n_rows: int) -> tuple[Array, Array]:
    """Transpose the entries, for each shard of bins between two edges."""
    shards = len(edges) - 1
    row_starts = np.zeros((shards, n_rows + 1), np.uint64)
    row_bins = np.empty(len(rows), np.uint32)
    parallel_map(
        lambda s: _transpose(first_entry, rows, edges[s], edges[s + 1], row_starts[s], row_bins),
        range(shards),
    )
    return row_starts, row_bins


@compiled
def _transpose(
    first_entry: Array, rows: Array, low: int, high: int, starts: Array, row_bins: Array
) -> None:
    one = np.uint64(1)
    for entry in range(np.uint64(first_entry[low]), np.uint64(first_entry[high])):
        starts[rows[entry]] += one
    starts[0] += np.uint64(first_entry[low])
    for row in range(1, len(starts)):
        starts[row] += starts[row - 1]
    # Each row is filled from its end, which leaves `starts` at the starts.
    for bin_ in range(high - 1, low - 1, -1):
        for entry in range(np.uint64(first_entry[bin_]), np.uint64(first_entry[bin_ + 1])):
            starts[rows[entry]] -= one
            row_bins[starts[rows[entry]]] = bin_
