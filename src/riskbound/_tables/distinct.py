"""Finding a column's distinct cells, so that slow work on a cell is done once for each."""

from typing import NamedTuple

import numpy as np
import polars as pl

from riskbound._runtime.types import Array
from riskbound._tables.read.numbers import WHOLE

# Multiplying by an odd number loses nothing, and spreads small differences over the high bits.
_ODD = np.uint64(0x9E3779B97F4A7C15)
_NARROW = 2**12


class Distinct(NamedTuple):
    """As `numpy.unique`'s index, of shape (n_distinct,), and inverse, (n_rows,). Null counts."""

    examples: Array
    positions: Array


def distinct(cells: pl.Series) -> Distinct:
    """Several times quicker than Polars' own ways.

    Text is told apart by a 64-bit hash, which confuses two given cells once in 10^19.
    """
    if _is_narrow(cells):
        values = cells.to_numpy()
        return _by_slot(values.astype(np.int64) - values.min().astype(np.int64), _NARROW)
    hashes, bits = _hashes(cells), max(1, len(cells) - 1).bit_length()
    examples, index = _by_slot((hashes >> np.uint64(64 - bits)).view(np.int64), 2**bits)
    # Cells that lost their slot to another are sorted out among themselves.
    if len(losers := np.flatnonzero(hashes[examples].take(index, mode="clip") != hashes)):
        _, firsts, among = np.unique(hashes[losers], return_index=True, return_inverse=True)
        index[losers] = len(examples) + among
        examples = np.append(examples, losers[firsts])
    return Distinct(examples, index)


def _is_narrow(cells: pl.Series) -> bool:
    """Whether the cells are whole numbers so close together that each can have its own slot."""
    if (
        cells.has_nulls()
        or not len(cells)
        or not (cells.dtype in WHOLE or cells.dtype == pl.Boolean)
    ):
        return False
    least, greatest = cells.min(), cells.max()
    return isinstance(least, int) and isinstance(greatest, int) and greatest - least < _NARROW


def _by_slot(slots: Array, count: int) -> Distinct:
    owners = np.full(count, -1)
    owners[slots] = np.arange(len(slots))
    used = np.flatnonzero(owners >= 0)
    examples = owners[used]
    owners[used] = np.arange(len(used))
    return Distinct(examples, owners.take(slots, mode="clip"))


def _hashes(cells: pl.Series) -> Array:
    # Polars hashes -0.0 as it does 0.0, but writes them differently.
    if cells.dtype.is_float():
        return cells.to_numpy().astype(np.float64, copy=False).view(np.uint64) * _ODD
    return cells.hash().to_numpy()
