"""A matrix that stores only its non-zero entries, row by row."""

from functools import cached_property

import numpy as np
from scipy import sparse

from riskbound._matrices.matrix import Layout, Matrix, Ranges, Storage, read_only
from riskbound._runtime.compile import compiled
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.lanes import filled, item, load, store
from riskbound._runtime.memory import aligned_zeros
from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array, Features

# Above this share of stored entries, BLAS on dense blocks forms X'X faster than scattered sums.
DENSE_GRAM_SHARE = 0.2
# Products of two entries between looks at the clock: about a tenth of a second.
_PRODUCTS_A_CALL = 2**26
#: This many outputs share one reading of X, and take little longer than one does.
TOGETHER = 4
# Reading X once for two products pays only while two vectors of this length share the cache.
_TWO_IN_CACHE = 2**16


class SparseMatrix(Matrix):
    """Canonical CSR arrays, for fewer than 2**31 features. `starts` need not begin at zero."""

    def __init__(
        self, values: Array, columns: Array, starts: Array, features: int, intercept: bool
    ) -> None:
        self._values = read_only(values)
        self._columns = read_only(columns if columns.itemsize == 4 else columns.astype(np.int32))
        self._starts = read_only(starts.astype(np.int64, copy=False))
        stored = int(starts[-1] - starts[0])
        super().__init__(
            Storage(self._values, self._columns.view(np.uint32), self._starts.view(np.uint64)),
            Layout(len(starts) - 1, features + 1, stored, True, intercept),
        )

    @classmethod
    def of(cls, X: Features, intercept: bool) -> "SparseMatrix":
        """Wrap a canonical SciPy CSR array."""
        return cls(X.data, X.indices, X.indptr, X.shape[1], intercept)

    @classmethod
    def compress(cls, dense: Matrix, capacity: int) -> Matrix:
        """A dense matrix's non-zeros; the matrix itself if they exceed `capacity`."""
        X = dense.features()
        values = np.empty(capacity + X.shape[1], dtype=X.dtype)
        columns = np.empty(len(values), dtype=np.int32)
        starts = np.zeros(len(X) + 1, dtype=np.int64)
        if not _compress(X, capacity, values, columns, starts):
            return dense
        stored = slice(starts[-1])
        return cls(values[stored], columns[stored], starts, X.shape[1], dense.layout.intercept)

    def features(self) -> Features:
        entries = slice(self._starts[0], self._starts[-1])
        starts = self._starts - self._starts[0]
        if self.layout.stored < 2**31:
            starts = starts.astype(np.int32)
        shape = (self.layout.rows, self.layout.width - 1)
        return sparse.csr_array((self._values[entries], self._columns[entries], starts), shape)

    def take(self, rows: slice | Array) -> "SparseMatrix":
        intercept = self.layout.intercept
        if isinstance(rows, slice):
            starts = self._starts[rows.start : rows.stop + 1]
            features = self.layout.width - 1
            return SparseMatrix(self._values, self._columns, starts, features, intercept)
        return SparseMatrix.of(self.features()[rows], intercept)

    def recode(self, kept: Array, shifts: Array | None = None) -> "SparseMatrix":
        places = np.full(self.layout.width - 1, -1, dtype=np.int32)
        places[kept] = np.arange(len(kept), dtype=np.int32)
        starts = np.empty(self.layout.rows + 1, dtype=np.int64)
        values = np.empty(self.layout.stored + 1, dtype=self._values.dtype)
        columns = np.empty(self.layout.stored + 1, dtype=np.int32)
        _renumber(*self.storage, places, values, columns, starts)
        values, columns = values[: starts[-1]], columns[: starts[-1]]
        if shifts is not None:
            for part in blocks(len(values), 2**16):
                values[part] -= shifts[columns[part]]
        return SparseMatrix(values, columns, starts, len(kept), self.layout.intercept)

    def extended(self, extra: Array) -> "SparseMatrix":
        X = sparse.vstack([self.features(), sparse.csr_array(extra)], "csr", np.float64)
        return SparseMatrix.of(X, self.layout.intercept)

    def outer(self, rows: Array, scales: Array) -> Array:
        chosen = self.features()[rows]
        chosen.data = chosen.data * scales[chosen.indices]
        return np.asarray((chosen @ chosen.T).toarray())

    @cached_property
    def column_lengths(self) -> Array:
        lengths = np.zeros(self.layout.width, np.int64)
        _count(self._columns[self._starts[0] : self._starts[-1]].view(np.uint32), lengths)
        lengths[-1] = self.layout.rows
        return lengths

    def gram_product(self, weights: Array, w: Array) -> Array:
        """It also takes several outputs."""
        if w.ndim == 1 and (
            len(w) <= _TWO_IN_CACHE or 2 * np.count_nonzero(weights) < len(weights)
        ):
            return super().gram_product(weights, w)
        return self.rmatvec(weights * self.matvec(w))

    def gram(self, weights: Array, precision: type = np.float64) -> Array:
        if self._is_full():
            return super().gram(weights, precision)
        return self.signed_gram(weights).astype(precision, copy=False)

    def _ranges(self, weights: Array) -> Ranges:
        found = np.tile([np.inf, -np.inf, 0.0], (self.layout.width - 1, 1))
        _widen_ranges(*self.storage, weights, found)
        has_zero = found[:, 2] < np.count_nonzero(weights)
        least, greatest = found[:, 0], found[:, 1]
        np.minimum(least, 0.0, out=least, where=has_zero)
        np.maximum(greatest, 0.0, out=greatest, where=has_zero)
        return Ranges(least, greatest)

    def _is_full(self) -> bool:
        return self.layout.stored >= DENSE_GRAM_SHARE * self.layout.rows * (self.layout.width - 1)

    def signed_gram(self, weights: Array) -> Array:
        if self._is_full():
            return super().signed_gram(weights)
        layout = self.layout
        upper = np.zeros((layout.width, layout.width))
        size = int(_PRODUCTS_A_CALL / (1 + layout.stored / layout.rows) ** 2) + 1
        for part in blocks(layout.rows, size):
            out_of_time()
            _add_gram(*self.storage, weights, part.start, part.stop, self.constant, upper)
        full = upper + upper.T
        np.fill_diagonal(full, upper.diagonal())
        return full

    def _multiply_many(self, w: Array) -> Array:
        w, out = np.ascontiguousarray(w), np.empty((len(w), self.layout.rows))
        packed = aligned_zeros(self.layout.width + 1, TOGETHER)
        for group in blocks(len(w), TOGETHER):
            _multiply_together(*self.storage, self.constant, w[group], packed, out[group])
        return out

    def _combine_many(self, v: Array) -> Array:
        v, out = np.ascontiguousarray(v), np.empty((len(v), self.layout.width))
        packed = aligned_zeros(self.layout.width + 1, TOGETHER)
        for group in blocks(len(v), TOGETHER):
            _combine_together(*self.storage, v[group], packed, out[group])
        out[:, -1] = self.constant * v.sum(axis=1)
        return out


@compiled
def _compress(X: Array, capacity: int, values: Array, columns: Array, starts: Array) -> bool:
    count = np.uint64(0)
    for row in range(len(X)):
        for j in range(X.shape[1]):
            values[count], columns[count] = X[row, j], j
            count += np.uint64(X[row, j] != 0)
        if count > capacity:
            return False
        starts[row + 1] = count
    return True


@compiled
def _count(columns: Array, counts: Array) -> None:
    for column in columns:
        counts[column] += 1


@compiled(allocates=False)
def _widen_ranges(values: Array, columns: Array, starts: Array, weights: Array, out: Array) -> None:
    """A column's least value, greatest value and count lie side by side, in one cache line."""
    for row in range(len(weights)):
        if weights[row] != 0:
            for entry in range(starts[row], starts[row + 1]):
                j, value = columns[entry], values[entry]
                least, greatest, count = out[j, 0], out[j, 1], out[j, 2]
                out[j, 0] = value if value < least else least
                out[j, 1] = value if value > greatest else greatest
                out[j, 2] = count + 1


@compiled
def _renumber(
    values: Array,
    columns: Array,
    starts: Array,
    places: Array,
    new_values: Array,
    new_columns: Array,
    new_starts: Array,
) -> None:
    """Move each entry to its column's new place, or drop it where that is negative."""
    count = new_starts[0] = 0
    for row in range(len(starts) - 1):
        for entry in range(starts[row], starts[row + 1]):
            place = places[columns[entry]]
            new_values[count], new_columns[count] = values[entry], place
            count += place >= 0
        new_starts[row + 1] = count


@compiled(reorder=True)
def _add_gram(
    values: Array,
    columns: Array,
    starts: Array,
    weights: Array,
    first: int,
    last: int,
    constant: float,
    upper: Array,
) -> None:
    """Add the rows' weighted outer products to an upper triangle."""
    edge = np.uint64(len(upper) - 1)
    for row in range(first, last):
        weight = weights[row]
        if weight == 0:
            continue
        entry, end, one = starts[row], starts[row + 1], np.uint64(1)
        # Two entries at a time share the reading of those that follow them.
        while entry + one < end:
            j, k = columns[entry], columns[entry + one]
            left, right = weight * values[entry], weight * values[entry + one]
            upper[j, j] += left * values[entry]
            for other in range(entry + one, end):
                column, value = columns[other], values[other]
                upper[j, column] += left * value
                upper[k, column] += right * value
            upper[j, edge] += left * constant
            upper[k, edge] += right * constant
            entry += one + one
        if entry < end:
            j, left = columns[entry], weight * values[entry]
            upper[j, j] += left * values[entry]
            upper[j, edge] += left * constant
        upper[edge, edge] += weight * constant


@compiled(allocates=False)
def _multiply_together(
    values: Array,
    columns: Array,
    starts: Array,
    constant: float,
    w: Array,
    packed: Array,
    out: Array,
) -> None:
    """`packed` is room for each column's coefficients side by side, and then for one row's sums."""
    outputs, width = w.shape
    for j in range(width):
        for k in range(outputs):
            packed[j, k] = w[k, j]
    offsets = constant * load(packed, TOGETHER * (width - 1), TOGETHER)
    for row in range(out.shape[1]):
        entry, end = np.int64(starts[row]), np.int64(starts[row + 1])
        a, b = offsets, filled(offsets, 0)
        while entry + 1 < end:
            a = a + item(values, entry) * load(packed, TOGETHER * item(columns, entry), TOGETHER)
            second = load(packed, TOGETHER * item(columns, entry + 1), TOGETHER)
            b, entry = b + item(values, entry + 1) * second, entry + 2
        if entry < end:
            a = a + item(values, entry) * load(packed, TOGETHER * item(columns, entry), TOGETHER)
        store(packed, TOGETHER * width, a + b)
        for k in range(outputs):
            out[k, row] = packed[width, k]


@compiled(allocates=False)
def _combine_together(
    values: Array, columns: Array, starts: Array, v: Array, packed: Array, out: Array
) -> None:
    """`packed` is zero, and is left so. It holds the columns' sums, and then one row's factors."""
    outputs, width = out.shape
    for row in range(v.shape[1]):
        size = 0.0
        for k in range(TOGETHER):
            packed[width, k] = v[k, row] if k < outputs else 0.0
            size += abs(packed[width, k])
        factors = load(packed, TOGETHER * width, TOGETHER)
        for entry in range(np.int64(starts[row]), np.int64(starts[row + 1]) if size != 0 else 0):
            at = TOGETHER * item(columns, entry)
            store(packed, at, load(packed, at, TOGETHER) + item(values, entry) * factors)
    for j in range(width):
        for k in range(outputs):
            out[k, j], packed[j, k] = packed[j, k], 0.0
