"""Gram matrices that keep their entries: all of them, or the rows that have been used."""

import copy
from functools import cached_property

import numpy as np

from riskbound._kernels.gram import Gram
from riskbound._runtime.compile import compiled
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.lanes import item
from riskbound._runtime.threads import blocks, parallel_map
from riskbound._runtime.types import Array

# Entries that one thread reads at a time.
_TASK_ENTRIES = 2**20
# Rows and columns are computed in bands this wide, whose transposes stay in the processor's cache.
_BAND = 128
# The estimated nanoseconds to read an entry from memory.
_READ_COST = 0.7


class StoredGram(Gram):
    """Reads a whole C-ordered matrix, taking its row j for column j."""

    cost = _READ_COST

    def __init__(self, matrix: Array, definite: bool) -> None:
        self.matrix, self.definite = _read_only(matrix), definite

    @classmethod
    def of(cls, source: Gram, size: int) -> "StoredGram":
        """Compute one triangle of `source`, and mirror it."""
        rows = np.arange(size)
        matrix = np.empty((size, size), source.block(rows[:1], rows[:1]).dtype)

        def fill(start: int) -> None:
            band = slice(start, start + _BAND)
            block = source.block(rows[start:], rows[band])
            matrix[band, start:], matrix[start:, band] = block.T, block

        parallel_map(fill, range(0, size, _BAND))
        return cls(matrix, source.definite)

    def block(self, rows: Array, columns: Array) -> Array:
        return _block(self.matrix, rows, columns)

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        return _product(self.matrix, columns, coef, rows)


class CachedGram(Gram):
    """The square block of `source` on `rows`, indexed by position among them.

    A column is computed whole, in float64, when a product first needs it, and is kept until
    `memory` is full. Those are the support vectors and few others, so for a dear kernel even the
    final exact evaluation is free. Columns that find no room are computed every time.
    """

    def __init__(self, source: Gram, rows: Array, memory: float) -> None:
        self._exact = self._source = source
        self._rows = rows
        self._kept = np.empty((min(len(rows), int(memory / 8 / len(rows))), len(rows)))
        self._slots = np.full(len(rows), -1)
        self.definite = source.definite

    @property
    def cost(self) -> float:
        full = self._slots.max() + 1 == len(self._kept) < len(self._rows)
        return self._source.cost if full else _READ_COST

    @cached_property
    def rough(self) -> Gram:
        """Shares the kept columns, and computes what is not kept in float32."""
        twin = copy.copy(self)
        twin._source = self._exact.rough
        return twin

    def block(self, rows: Array, columns: Array) -> Array:
        kept = _read_only(self._kept)
        held = self._slots[rows] >= 0
        if not held.any():
            return self._source.block(self._rows[rows], self._rows[columns])
        block = _block(kept, self._slots[rows].clip(0), columns)
        if len(new := np.flatnonzero(~held)):
            across = _block(kept, self._slots[columns].clip(0), rows[new]).T
            unknown = np.flatnonzero(self._slots[columns] < 0)
            across[:, unknown] = self._source.block(
                *(self._rows[k] for k in (rows[new], columns[unknown]))
            )
            block[new] = across
        return block

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        self._keep(columns)
        slots = self._slots[columns]
        held = slots >= 0
        sums = _product(_read_only(self._kept), slots[held], coef[held], rows)
        if not held.all():
            sums += self._source.product(self._rows[rows], self._rows[columns[~held]], coef[~held])
        return sums

    def _keep(self, columns: Array) -> None:
        used = self._slots.max() + 1
        new = np.unique(columns[self._slots[columns] < 0])[: len(self._kept) - used]
        for start in range(0, len(new), _BAND):
            band, first = new[start : start + _BAND], used + start
            self._kept[first : first + len(band)] = self._exact.block(
                self._rows, self._rows[band]
            ).T
            self._slots[band] = first + np.arange(len(band))


def _read_only(matrix: Array) -> Array:
    """One array type, whether or not the caller's is writable, means one compilation."""
    view = matrix.view()
    view.flags.writeable = False
    return view


def _block(matrix: Array, rows: Array, columns: Array) -> Array:
    block = np.empty((len(rows), len(columns)), matrix.dtype)
    _gather(matrix, rows, columns, block)
    return block


def _product(matrix: Array, rows: Array, coef: Array, columns: Array) -> Array:
    """coef' matrix[rows, columns], summed in an order that does not depend on the threads."""

    def add(part: slice) -> Array:
        sums = np.zeros(len(columns))
        combine(matrix, rows[part], coef[part], columns, sums)
        return sums

    if len(rows) * len(columns) <= _TASK_ENTRIES:
        return add(slice(None))
    out_of_time()
    first, *rest = parallel_map(add, blocks(len(rows), max(64, _TASK_ENTRIES // len(columns))))
    return sum(rest, first)


@compiled
def _gather(matrix: Array, rows: Array, columns: Array, block: Array) -> None:
    for i in range(len(rows)):
        start = rows[i] * matrix.shape[1]
        for j in range(len(columns)):
            block[i, j] = item(matrix, start + columns[j])


@compiled(reorder=True)
def combine(matrix: Array, rows: Array, coef: Array, columns: Array, sums: Array) -> None:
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
