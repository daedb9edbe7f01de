"""A Gram matrix that keeps the columns in use: the support vectors', and few others."""

import copy
from functools import cached_property
from itertools import pairwise

import numpy as np

from riskbound._kernels.gram import Gram, pad_rows
from riskbound._kernels.stored import READ_COST, gather_square, sum_rows
from riskbound._matrices.matrix import read_only
from riskbound._runtime.compile import compiled
from riskbound._runtime.lanes import item
from riskbound._runtime.threads import blocks, parallel_map, thread_count
from riskbound._runtime.types import Array

# The estimated nanoseconds to write a byte to fresh memory.
_BYTE_COST = 0.6
# Columns kept in float64 make the exact evaluation free, but double SMO's memory traffic, which
# slows as the matrix grows. That pays above this many nanoseconds for a value, and more for a row.
_EXACT_FROM, _EXACT_PER_ROW = 10.0, 0.003
# With room for less than this share of the columns in float64, twice as many are kept in float32.
_LEAST_EXACT_SHARE = 0.6
# A task fills up to this many columns, and computes about this many entries: enough to repay
# packing the columns, and few enough to stay in the processor's cache until they are transposed.
_FILL_COLUMNS, _FILL_ENTRIES = 256, 2**18
# Copying an entry costs about this share of computing it.
_COPY_SHARE = 0.15
# Copying does not pay if the columns lie this far apart for each nanosecond that a value costs.
_MOST_SCATTERED = 2.0
# Rows that are transposed together.
_TRANSPOSED = 128


class CachedGram(Gram):
    """The square block of `source` on `rows`, indexed by position among them.

    A column is kept, while `memory` lasts, once products have spent as much on it as keeping it
    costs. Its entries in the rows of earlier columns are copied from those.
    """

    def __init__(self, source: Gram, rows: Array, memory: float) -> None:
        self._exact = self._source = source
        self._rows, self._memory, self.definite = pad_rows(rows), memory, source.definite
        dtype, size = source.block(rows[:1], rows[:1]).dtype, len(self._rows)
        room = min(size, int(memory / dtype.itemsize / size))
        dear = source.cost > _EXACT_FROM + _EXACT_PER_ROW * size
        exact = source.rough is source or (dear and room >= _LEAST_EXACT_SHARE * size)
        self._keeps_rough, self._keep_cost = not exact, _BYTE_COST * dtype.itemsize
        self._kept = np.empty((0 if self._keeps_rough else room, size), dtype)
        self._slots, self._spent = np.full(size, -1), np.zeros(size)

    @property
    def cost(self) -> float:
        used = self._slots.max() + 1
        eager = used < len(self._kept) and self._exact.rough.cost >= self._keep_cost
        return READ_COST if eager or used == len(self._rows) else self._source.cost

    @property
    def in_memory(self) -> tuple[Array, Array] | None:
        return (self._kept, self._slots) if self._slots.min() >= 0 else None

    @cached_property
    def rough(self) -> Gram:
        """Computes in float32 what is not kept."""
        if self._keeps_rough:
            return CachedGram(self._exact.rough, self._rows, self._memory)
        twin = copy.copy(self)
        twin._source = self._exact.rough
        return twin

    def block(self, rows: Array, columns: Array) -> Array:
        return self._source.block(self._rows[rows], self._rows[columns])

    def square(self, rows: Array) -> Array:
        slots = self._slots[rows]
        new = np.flatnonzero(slots < 0)
        corner = self._source.square(self._rows[rows[new]])
        if len(new) == len(rows):
            return corner
        block = gather_square(read_only(self._kept), slots, rows, corner.dtype)
        block[new[:, None], new] = corner
        return block

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        self._spent[columns] += self._exact.rough.cost * len(rows) / len(self._rows)
        self._keep(columns[self._spent[columns] >= self._keep_cost])
        slots = self._slots[columns]
        held = slots >= 0
        sums = sum_rows(read_only(self._kept), slots[held], coef[held], rows)
        if not held.all():
            sums += self._source.product(self._rows[rows], self._rows[columns[~held]], coef[~held])
        return sums

    def square_product(self, rows: Array, coef: Array) -> Array:
        if self._exact.rough.cost >= self._keep_cost:
            self._keep(rows[coef != 0])
        held = self._slots[rows] >= 0
        sums = super().square_product(rows, coef * held)
        return sums + self._source.square_product(self._rows[rows], coef * ~held)

    def _keep(self, columns: Array) -> None:
        if not len(new := columns[self._slots[columns] < 0]):
            return
        used, size = self._slots.max() + 1, len(self._rows)
        new = np.unique(new)[: len(self._kept) - used]
        if len(self._kept) == size < 2 * (used + len(new)):
            # The rest is a quarter of the work, and neighbouring columns are the quickest to copy.
            new = np.flatnonzero(self._slots < 0)
        for band in blocks(len(new), _FILL_COLUMNS) if len(new) else ():
            self._fill(new[band], used + band.start)

    def _fill(self, new: Array, first: int) -> None:
        """Write the columns `new` to the free slots from `first` on."""
        kept, target = read_only(self._kept), self._kept[first : first + len(new)]
        scattered = new[-1] - new[0] > _MOST_SCATTERED * self._exact.cost * len(new)
        sources = np.full(len(self._rows), -1) if scattered else self._slots

        def fill(part: slice) -> None:
            slots = sources[part]
            computed = self._exact.block(self._rows[part][slots < 0], self._rows[new])
            _merge_transposed(kept, slots, new, computed, target, part.start)

        # Tasks of equal cost, and as many for each thread. No value depends on the cuts.
        costs = np.cumsum(np.where(sources < 0, 1.0, _COPY_SHARE))
        count = -(-costs[-1] * len(new) // (_FILL_ENTRIES * thread_count())) * thread_count()
        cuts = np.searchsorted(costs, np.arange(count) * costs[-1] / count)
        parallel_map(fill, [slice(*ends) for ends in pairwise([*cuts.tolist(), len(costs)])])
        self._slots[new] = first + np.arange(len(new))


@compiled
def _merge_transposed(
    kept: Array, slots: Array, columns: Array, computed: Array, target: Array, left: int
) -> None:
    """Write kept[slots, columns] as the columns of `target` from `left` on.

    Where a slot is -1, the next row of `computed` stands in.
    """
    width, taken = len(columns), 0
    block = np.empty((_TRANSPOSED, width | 8), target.dtype)
    for top in range(0, len(slots), _TRANSPOSED):
        height = min(_TRANSPOSED, len(slots) - top)
        for i in range(height):
            start = slots[top + i] * kept.shape[1]
            if start < 0:
                for j in range(width):
                    block[i, j] = item(computed, taken * width + j)
                taken += 1
            else:
                for j in range(width):
                    block[i, j] = item(kept, start + columns[j])
        for j in range(width):
            row = target[j, left + top :]
            for i in range(height):
                row[i] = item(block, i * block.shape[1] + j)
