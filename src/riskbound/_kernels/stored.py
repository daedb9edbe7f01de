"""A Gram matrix that is held whole."""

import numpy as np

from riskbound._kernels.gram import Gram, pad_rows
from riskbound._matrices.matrix import read_only
from riskbound._matrices.prefetch import prefetch
from riskbound._runtime.compile import compiled
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.lanes import item
from riskbound._runtime.threads import blocks, parallel_map
from riskbound._runtime.types import Array

# Entries that one thread reads at a time.
_TASK_ENTRIES = 2**20
# Rows of a block that one task gathers.
_GATHER_ROWS = 96
# The estimated nanoseconds to read an entry from memory.
READ_COST = 0.7


class StoredGram(Gram):
    """Reads a whole C-ordered matrix, taking its row j for column j."""

    cost = READ_COST

    def __init__(self, matrix: Array, definite: bool) -> None:
        self.matrix, self.definite = read_only(matrix), definite
        self._in_memory: tuple[Array, Array] | None = None

    @classmethod
    def of(cls, source: Gram, size: int) -> "StoredGram":
        matrix = source.square(pad_rows(np.arange(size)))
        gram = cls(matrix, source.definite)
        gram._in_memory = matrix, np.arange(len(matrix))
        return gram

    @property
    def in_memory(self) -> tuple[Array, Array] | None:
        return self._in_memory

    @property
    def lazy_source(self) -> tuple[Array, float] | None:
        return self.matrix, 0.0

    def block(self, rows: Array, columns: Array) -> Array:
        block = np.empty((len(rows), len(columns)), self.matrix.dtype)
        _gather(self.matrix, rows, columns, block)
        return block

    def square(self, rows: Array) -> Array:
        return gather_square(self.matrix, rows, rows, self.matrix.dtype)

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        return sum_rows(self.matrix, columns, coef, rows)


def sum_rows(matrix: Array, rows: Array, coef: Array, columns: Array) -> Array:
    """coef' matrix[rows, columns], summed in an order that does not depend on the threads."""
    # Whole rows are summed by vector instructions, and come from memory anyway.
    whole = 3 * len(columns) > matrix.shape[1]

    def add(part: slice) -> Array:
        sums = np.zeros(matrix.shape[1] if whole else len(columns))
        combine(matrix, rows[part], coef[part], columns[:0] if whole else columns, sums)
        return sums[columns] if whole else sums

    if len(rows) * len(columns) <= _TASK_ENTRIES:
        return add(slice(None))
    out_of_time()
    first, *rest = parallel_map(add, blocks(len(rows), max(64, _TASK_ENTRIES // len(columns))))
    return sum(rest, first)


def gather_square(kept: Array, slots: Array, rows: Array, dtype: np.dtype) -> Array:
    """The symmetric block kept[slots, rows], unset where the slots of both sides are -1."""
    block = np.empty((len(rows), len(rows)), dtype)
    # With the kept rows first, one triangle needs only them. In order, a row is read forwards.
    order = np.lexsort((rows, slots < 0))
    parts = blocks(int(np.count_nonzero(slots >= 0)), _GATHER_ROWS)
    parallel_map(lambda p: _gather_pairs(kept, slots, rows, order, p.start, p.stop, block), parts)
    return block


@compiled
def _gather_pairs(
    kept: Array, slots: Array, rows: Array, order: Array, first: int, last: int, block: Array
) -> None:
    """Copy the entries that pair order[first:last] with later members, and their mirror images."""
    size, width = len(order), kept.shape[1]
    for a in range(first, last):
        i, ahead = np.uint64(order[a]), slots[order[min(a + 1, last - 1)]] * width
        start = slots[i] * width
        for b in range(a, size):
            j = np.uint64(item(order, b))
            prefetch(kept, ahead + rows[j])
            block[i, j] = block[j, i] = item(kept, start + rows[j])


@compiled
def _gather(matrix: Array, rows: Array, columns: Array, block: Array) -> None:
    for i in range(len(rows)):
        start = rows[i] * matrix.shape[1]
        for j in range(len(columns)):
            block[i, j] = item(matrix, start + columns[j])


@compiled(reorder=True)
def combine(matrix: Array, rows: Array, coef: Array, columns: Array, sums: Array) -> None:
    """Add coef' matrix[rows, columns] to `sums`, four rows at a time. No columns means all."""
    width, last = matrix.shape[1], len(rows) - 1
    for i in range(0, len(rows), 4):
        r0, c0 = rows[i] * width, coef[i]
        r1, c1 = rows[min(i + 1, last)] * width, coef[i + 1] if i + 1 <= last else 0.0
        r2, c2 = rows[min(i + 2, last)] * width, coef[i + 2] if i + 2 <= last else 0.0
        r3, c3 = rows[min(i + 3, last)] * width, coef[i + 3] if i + 3 <= last else 0.0
        for j in range(0 if len(columns) else len(sums)):
            pair = c0 * item(matrix, r0 + j) + c1 * item(matrix, r1 + j)
            sums[j] += pair + c2 * item(matrix, r2 + j) + c3 * item(matrix, r3 + j)
        for j in range(len(columns)):
            at = columns[j]
            pair = c0 * item(matrix, r0 + at) + c1 * item(matrix, r1 + at)
            sums[j] += pair + c2 * item(matrix, r2 + at) + c3 * item(matrix, r3 + at)
