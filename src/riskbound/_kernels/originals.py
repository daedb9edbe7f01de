"""Finding the rows that are copies of earlier ones."""

import numpy as np

from riskbound._kernels.rows import Rows
from riskbound._runtime.compile import compiled
from riskbound._runtime.types import Array

_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


def originals(rows: Rows) -> Array:
    """For each row, the first that equals it."""
    firsts = np.empty(len(rows.squares), dtype=np.int64)
    table = np.full(1 << (2 * len(firsts)).bit_length(), -1)
    _look_up(rows.values.view(np.uint64), rows.columns, rows.starts, table, firsts)
    return firsts


@compiled
def _look_up(bits: Array, columns: Array, starts: Array, table: Array, firsts: Array) -> None:
    """Enter each row in a hash table with open addressing, or find its equal there."""
    mask, dense = len(table) - 1, len(columns) == 0
    for row in range(len(firsts)):
        start, length, code = starts[row], starts[row + 1] - starts[row], np.uint64(0)
        for k in range(start, start + length):
            code = (code + bits[k] + np.uint64(0 if dense else columns[k])) * _MULTIPLIER
            code ^= code >> _HALF
        place = np.int64((code * _MULTIPLIER) >> _HALF) & mask
        while table[place] >= 0:
            other = starts[table[place]]
            same = starts[table[place] + 1] - other == length
            for k in range(length if same else 0):
                same &= bits[start + k] == bits[other + k]
                same &= dense or columns[start + k] == columns[other + k]
            if same:
                break
            place = (place + 1) & mask
        if table[place] < 0:
            table[place] = row
        firsts[row] = table[place]
