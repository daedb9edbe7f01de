"""Kernel values and their weighted sums, spread over threads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskbound._kernels.kernel import Kernel
from riskbound._kernels.rows import Rows, RowTransform
from riskbound._kernels.tiles import KernelCoefficients, sweep
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.threads import blocks, parallel_map, thread_count
from riskbound._runtime.types import Array, Features

# Costs are estimates in nanoseconds on one core, in float64. They only choose between methods and
# split up work, and are never measured, so that a fit does not depend on the machine's load.
_VALUE_COST = 1.1
_DENSE_COLUMN_COST = 0.045
_SPARSE_ENTRY_COST = 0.1
# Waking another thread costs about a quarter of this.
_WORTH_A_THREAD = 3e5
# Ctrl-C is noticed between tasks.
_LONGEST_TASK = 5e7
# Each task packs the vectors anew, which costs about as much as ten more rows.
_FEWEST_ROWS = 192
# A task's rows are read once for each strip of vectors, so they should stay in the cache.
_MOST_ROWS = 4096
# A triangle is summed in bands this wide, of which this many hold their sums at a time.
_BAND, _BANDS_HELD = 256, 64

_NO_SUMS = np.empty(0)


@dataclass(frozen=True)
class Pairing:
    """A kernel between two sets of rows that share a frame and a float type."""

    kernel: Kernel
    X: Rows
    Z: Rows

    @cached_property
    def cost(self) -> float:
        """The estimated nanoseconds for one kernel value."""
        each = _DENSE_COLUMN_COST if self.X.dense else _SPARSE_ENTRY_COST
        entries = len(self.X.values) / max(1, len(self.X.squares))
        return (_VALUE_COST + each * entries) * self.X.values.itemsize / 8

    @cached_property
    def _recipe(self) -> KernelCoefficients:
        return KernelCoefficients.of(self.kernel, self.X.values.dtype)

    def block(self, rows: Array, vectors: Array) -> Array:
        """K(X[rows], Z[vectors])."""
        rows, vectors = _indices(rows), _indices(vectors)
        block = np.empty((len(rows), len(vectors)), self.X.values.dtype)

        def fill(part: slice) -> None:
            out_of_time()
            sweep(
                self._recipe, self.X, rows[part], self.Z, vectors, _NO_SUMS, _NO_SUMS, block[part]
            )

        parallel_map(fill, self._tasks(len(rows), len(vectors)))
        return block

    def product(self, rows: Array, vectors: Array, coef: Array) -> Array:
        """K(X[rows], Z[vectors]) coef, in float64. No row's sum depends on the other rows."""
        rows, vectors, coef = _indices(rows), _indices(vectors), np.ascontiguousarray(coef)
        sums, no_block = np.zeros(len(rows)), np.empty((0, 0), self.X.values.dtype)

        def add(part: slice) -> None:
            for chunk in blocks(len(vectors), self._chunk):
                out_of_time()
                chosen, weights = vectors[chunk], coef[chunk]
                sweep(
                    self._recipe, self.X, rows[part], self.Z, chosen, weights, sums[part], no_block
                )

        if len(rows):
            parallel_map(add, self._tasks(len(rows), len(vectors)))
        return sums

    def symmetric_product(self, rows: Array, coef: Array) -> Array:
        """K(X[rows], X[rows]) coef, where Z is X, computing each pair's value once."""
        rows, sums = _indices(rows), np.zeros(len(rows))
        no_block = np.empty((0, 0), self.X.values.dtype)

        def add(band: slice) -> Array:
            partial = np.zeros(band.stop)
            partial[band] = self.product(rows[band], rows[band], coef[band])
            for part in blocks(band.start, min(self._chunk, _MOST_ROWS)) if band.start else ():
                out_of_time()
                weights = np.append(coef[band], coef[part])
                found = np.zeros(len(weights))
                sweep(
                    self._recipe, self.X, rows[part], self.Z, rows[band], weights, found, no_block
                )
                partial[part] = found[: part.stop - part.start]
                partial[band] += found[part.stop - part.start :]
            return partial

        bands = [slice(top, min(top + _BAND, len(rows))) for top in range(0, len(rows), _BAND)]
        for wave in blocks(len(bands), _BANDS_HELD):
            for partial in parallel_map(add, bands[wave][::-1]):
                sums[: len(partial)] += partial
        return sums

    @cached_property
    def _chunk(self) -> int:
        """Vectors to a call, so that even the fewest rows do not make too long a one."""
        return max(1024, int(_LONGEST_TASK / (_FEWEST_ROWS * self.cost)))

    def _tasks(self, n_rows: int, n_vectors: int) -> list[slice]:
        per_row = max(1, n_vectors) * self.cost
        if n_rows * per_row < 2 * _WORTH_A_THREAD:
            return [slice(None)]
        size = min(_MOST_ROWS, max(_FEWEST_ROWS, int(_LONGEST_TASK / per_row)))
        threads = max(1, min(thread_count(), int(n_rows * per_row / _WORTH_A_THREAD)))
        rounds = max(1, -(-n_rows // (size * threads)))
        return blocks(n_rows, max(1, -(-n_rows // (rounds * threads))))


def _indices(values: Array) -> Array:
    return np.ascontiguousarray(values, dtype=np.int64)


def kernel_block(kernel: Kernel, X: Features, vectors: Features) -> Array:
    """The float64 matrix K(X, vectors). Either side may be dense or CSR."""
    frame = RowTransform.around(vectors, kernel)
    packed = frame.rows(vectors)
    pairing = Pairing(kernel, packed if X is vectors else frame.rows(X), packed)
    return pairing.block(np.arange(X.shape[0]), np.arange(vectors.shape[0]))
