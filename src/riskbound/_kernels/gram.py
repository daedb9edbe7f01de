"""The kernel matrix of the training rows, as a solver sees it: blocks and products."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from riskbound._kernels.evaluate import Pairing
from riskbound._kernels.kernel import Kernel
from riskbound._kernels.lanes import item
from riskbound._kernels.rows import Rows
from riskbound._runtime.compile import compiled
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.threads import blocks, parallel_map
from riskbound._runtime.types import Array

# Squared lengths, gamma and kernel values within this factor of 1 are safe in float32.
_FLOAT32_RANGE = 1e12
# Entries that one thread reads from a stored matrix at a time.
_TASK_ENTRIES = 2**20


class Gram(ABC):
    """A symmetric matrix K that may never be held whole. Indices are int64 arrays."""

    #: False if K is known not to be positive semidefinite.
    definite: bool
    #: The estimated nanoseconds for one entry.
    cost: float

    @abstractmethod
    def block(self, rows: Array, columns: Array) -> Array:
        """K[rows, columns], as a new array."""

    @abstractmethod
    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        """K[rows, columns] coef, in float64."""

    @property
    def rough(self) -> "Gram":
        """The same matrix in float32, if that is faster and safe; otherwise this one."""
        return self


class ComputedGram(Gram):
    """Computes each entry when it is needed, and stores none."""

    def __init__(self, kernel: Kernel, rows: Rows) -> None:
        self._pairing = Pairing(kernel, rows, rows)
        self.definite = kernel.definite
        self.cost = self._pairing.cost

    def block(self, rows: Array, columns: Array) -> Array:
        return self._pairing.block(rows, columns)

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        return self._pairing.product(rows, columns, coef)

    @cached_property
    def rough(self) -> Gram:
        kernel, rows = self._pairing.kernel, self._pairing.X
        longest = float(rows.squares.max())
        sizes = np.array([longest, kernel.gamma, kernel.largest(longest)])
        if np.all((sizes < _FLOAT32_RANGE) & (sizes > 1 / _FLOAT32_RANGE)):
            return ComputedGram(kernel, rows.in_float32())
        return self


class StoredGram(Gram):
    """Reads a whole C-ordered float64 matrix, taking its row j for column j."""

    cost = 0.7

    def __init__(self, matrix: Array, definite: bool) -> None:
        # One array type, whether or not the caller's is writable, means one compilation.
        self._matrix = matrix.view()
        self._matrix.flags.writeable = False
        self.definite = definite

    def block(self, rows: Array, columns: Array) -> Array:
        block = np.empty((len(rows), len(columns)))
        _gather(self._matrix, rows, columns, block)
        return block

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        def add(part: slice) -> Array:
            out_of_time()
            sums = np.zeros(len(rows))
            _combine(self._matrix, columns[part], coef[part], rows, sums)
            return sums

        size = max(64, _TASK_ENTRIES // max(1, len(rows)))
        first, *rest = parallel_map(add, blocks(len(columns), size))
        return sum(rest, first)


@compiled
def _gather(matrix: Array, rows: Array, columns: Array, block: Array) -> None:
    for i in range(len(rows)):
        start = rows[i] * matrix.shape[1]
        for j in range(len(columns)):
            block[i, j] = item(matrix, start + columns[j])


@compiled(reorder=True)
def _combine(matrix: Array, rows: Array, coef: Array, columns: Array, sums: Array) -> None:
    """Add coef' matrix[rows, columns] to `sums`, four rows at a time."""
    width, last = matrix.shape[1], len(rows) - 1
    for i in range(0, len(rows), 4):
        r0, c0 = rows[i] * width, coef[i]
        r1, c1 = rows[min(i + 1, last)] * width, coef[i + 1] if i + 1 <= last else 0.0
        r2, c2 = rows[min(i + 2, last)] * width, coef[i + 2] if i + 2 <= last else 0.0
        r3, c3 = rows[min(i + 3, last)] * width, coef[i + 3] if i + 3 <= last else 0.0
        for j in range(len(columns)):
            at = columns[j]
            pair = c0 * item(matrix, r0 + at) + c1 * item(matrix, r1 + at)
            sums[j] += pair + c2 * item(matrix, r2 + at) + c3 * item(matrix, r3 + at)
