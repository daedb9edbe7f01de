"""Rows in the one layout that the compiled loops read, whatever the caller stored them in."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from riskbound._kernels.kernel import Kernel
from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array, Features

# A stored zero costs about a third of what a sparse entry does, which must be looked up.
_SPARSE_DENSITY = 0.3
# Rows enough to find a column's typical value, and the share of zeros.
_SAMPLE_ROWS = 101
# A table with a cell for each column is quicker than sorting, up to this many for an entry.
_COLUMNS_PER_ENTRY = 8
# Dense input is converted this many values at a time, so that no whole temporary copy is made.
_BLOCK_VALUES = 2**17


class Rows(NamedTuple):
    """CSR arrays, except that dense rows have no `columns`. `squares` are the squared lengths."""

    values: Array
    columns: Array
    starts: Array
    squares: Array
    width: int
    dense: bool

    def in_float32(self) -> "Rows":
        return self._replace(values=self.values.astype(np.float32))

    def column_sums(self) -> Array:
        if self.dense:
            return np.asarray(self.values.reshape(-1, self.width).sum(axis=0))
        return np.bincount(self.columns, self.values)


@dataclass(frozen=True)
class RowTransform:
    """Coordinates that suit a set of vectors and leave the kernel's values as they are.

    Of sparse vectors only the columns in use are `kept`. For the RBF kernel dense ones lose their
    median, which removes offsets, ignores outliers, and makes scaled indicators sparse again.
    The Laplace kernel subtracts coordinates, so its rows are always dense.
    """

    kept: Array | None
    centre: Array | None
    dense: bool

    @classmethod
    def around(cls, vectors: Features, kernel: Kernel) -> "RowTransform":
        n_rows, kept = vectors.shape[0], None
        sample = vectors[:: -(-n_rows // _SAMPLE_ROWS)]
        subtracts = kernel.name == "laplace"
        if sparse.issparse(vectors):
            used, narrow = vectors.indices, vectors.shape[1] <= _COLUMNS_PER_ENTRY * vectors.nnz
            kept = np.flatnonzero(np.bincount(used)) if narrow else np.unique(used)
            if not subtracts and vectors.nnz < _SPARSE_DENSITY * n_rows * len(kept):
                return cls(kept, None, dense=False)
            sample = _keep_columns(sample, kept).toarray()
        centre = np.zeros(sample.shape[1])
        if kernel.name == "rbf" or subtracts:
            centre += np.sort(sample, axis=0)[len(sample) // 2]
        full = np.count_nonzero(sample != centre) >= _SPARSE_DENSITY * sample.size
        return cls(kept, centre, subtracts or full)

    def rows(self, X: Features) -> Rows:
        """Express X, dense or CSR, in this frame, as new float64 arrays."""
        if self.kept is not None:
            X = _keep_columns(sparse.csr_array(X), self.kept)
        n_rows, width = X.shape
        if self.centre is None:
            return _sparse_rows(X.data, X.indices, X.indptr, width)
        parts = blocks(n_rows, max(1, _BLOCK_VALUES // width))
        if self.dense:
            values = np.empty((n_rows, width))
            for part in parts:
                np.subtract(_as_array(X[part]), self.centre, out=values[part])
            squares = np.einsum("ij,ij->i", values, values)
            starts = np.arange(n_rows + 1) * width
            return Rows(values.ravel(), np.empty(0, np.int32), starts, squares, width, True)
        places, entries = [], []
        for part in parts:
            block = (_as_array(X[part]) - self.centre).ravel()
            found = np.flatnonzero(block != 0)
            places.append(found + part.start * width)
            entries.append(block[found])
        flat = np.concatenate(places)
        starts = np.searchsorted(flat, np.arange(n_rows + 1) * width)
        return _sparse_rows(np.concatenate(entries), flat % width, starts, width)


def _as_array(X: Features) -> Array:
    return np.asarray(X.toarray() if sparse.issparse(X) else X)


def _row_sums(values: Array, starts: Array) -> Array:
    sums = np.zeros(len(starts) - 1)
    used = starts[:-1] < starts[1:]
    sums[used] = np.add.reduceat(values, starts[:-1][used])
    return sums


def _sparse_rows(values: Array, columns: Array, starts: Array, width: int) -> Rows:
    with np.errstate(over="ignore"):
        squares = _row_sums(values * values, starts)
    return Rows(values, columns.astype(np.int32), starts.astype(np.int64), squares, width, False)


def _keep_columns(X: Features, kept: Array) -> Features:
    """Renumber the kept columns, and fold all others into a last one that has their length."""
    spare = len(kept)
    values = X.data.astype(np.float64)
    if X.shape[1] <= _COLUMNS_PER_ENTRY * X.nnz:
        numbers = np.full(X.shape[1], spare, dtype=np.int32)
        numbers[kept] = np.arange(spare)
        columns = numbers[X.indices]
    else:
        columns = np.searchsorted(kept, X.indices)
        columns[np.append(kept, -1)[columns] != X.indices] = spare
    stray = columns == spare
    values[stray] **= 2
    folded = sparse.csr_array((values, columns, X.indptr.copy()), shape=(X.shape[0], spare + 1))
    folded.sum_duplicates()
    np.sqrt(folded.data, out=folded.data, where=folded.indices == spare)
    return folded
