"""Dense and one-hot features kept as the columns that they come from, in the fewest bytes.

A category takes one byte instead of eight for each of its levels, and a number stays unscaled so
that it keeps a narrow type. Nothing is rounded: unpacking gives the very same float64 features.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from riskbound._matrices.matrix import read_only
from riskbound._runtime.compile import compiled
from riskbound._runtime.spill import Stack
from riskbound._runtime.types import Array, Features

_TYPES = (np.uint8, np.float32, np.float64)
_TRIED_FIRST = 16
# Columns are turned into rows in tiles that stay in the cache. A power of two would alias there.
_TILE_ROWS = 248
_TILE_VALUES = 16_000
_TYPE, _PLACE, _FEATURE, _ONE_HOT = range(4)


class Column(NamedTuple):
    """The feature (values - centre) / scale, or if `one_hot` a run of features from that one.

    A one-hot value of k sets the run's k-th feature, and 0 sets none.
    """

    feature: int
    values: Array
    centre: float = 0.0
    scale: float = 1.0
    one_hot: bool = False


@dataclass(frozen=True)
class Packed:
    """Columns, grouped by type, and a mask of the rows that count.

    The other rows stay in, whatever they hold, so that a column can be written without a copy.
    """

    stacks: Sequence[Stack]
    kept: Array
    plan: Array
    scaling: Array
    width: int

    @classmethod
    def of(cls, columns: Sequence[Column], kept: Array, width: int) -> "Packed":
        stacks: list[list[Array]] = [[] for _ in _TYPES]
        plan, scaling = [], []
        for column in sorted(columns, key=lambda column: column.feature):
            kind, values = _narrowest(column.values)
            plan.append((kind, len(stacks[kind]), column.feature, column.one_hot))
            scaling.append((column.centre, column.scale))
            stacks[kind].append(values)
        return cls(stacks, kept, np.array(plan, np.int64), np.array(scaling, np.float64), width)

    def values_a_row(self, as_sparse: bool) -> int:
        """The most that an unpacked row stores."""
        return len(self.plan) if as_sparse else self.width

    def unpack(self, as_sparse: bool, rows: slice = slice(None)) -> Features:
        """The features of the kept ones among some consecutive rows."""
        # Stacks from disk are read-only, and one compilation should serve both kinds.
        stacks = [
            read_only(np.asarray(stack, dtype).reshape(-1, len(self.kept)))
            for stack, dtype in zip(self.stacks, _TYPES, strict=True)
        ]
        kept = read_only(self.kept[rows])
        tile = np.empty((len(self.plan), min(_TILE_VALUES // len(self.plan) + 24, _TILE_ROWS)))
        count = int(np.count_nonzero(kept))
        values = np.empty(count * self.values_a_row(as_sparse))
        features = np.empty(len(values) * as_sparse, np.int32)
        starts = np.zeros((count + 1) * as_sparse, np.int32)
        source = (*stacks, self.plan, self.scaling, rows.start or 0, kept, tile)
        _unpack(*source, values, features, starts, self.width)
        if not as_sparse:
            return values.reshape(count, self.width)
        stored = slice(starts[-1])
        return sparse.csr_array((values[stored], features[stored], starts), (count, self.width))


def _narrowest(values: Array) -> tuple[int, Array]:
    """The position of the first of the types that holds the values exactly, and those in it."""
    with np.errstate(all="ignore"):
        for kind, dtype in enumerate(_TYPES[:-1]):
            if np.can_cast(values.dtype, dtype):
                return kind, values.astype(dtype, copy=False)
            head = values[:_TRIED_FIRST]
            if (head.astype(dtype) == head).all():
                narrowed = values.astype(dtype)
                if (narrowed == values).all():
                    return kind, narrowed
    return len(_TYPES) - 1, values.astype(_TYPES[-1], copy=False)


@compiled(inline=True)
def _scale(values: Array, centre: float, scale: float, out: Array) -> None:
    for row in range(len(values)):
        out[row] = (values[row] - centre) / scale


@compiled
def _unpack(
    small: Array,
    single: Array,
    double: Array,
    plan: Array,
    scaling: Array,
    first: int,
    kept: Array,
    tile: Array,
    values: Array,
    features: Array,
    starts: Array,
    width: int,
) -> None:
    """Fill CSR arrays or, if `starts` is empty, the `values` of a dense matrix."""
    done = 0
    for start in range(0, len(kept), tile.shape[1]):
        some = kept[start : start + tile.shape[1]]
        rows = slice(first + start, first + start + len(some))
        for column in range(len(plan)):
            kind, place = plan[column, _TYPE], plan[column, _PLACE]
            centre, scale = scaling[column, 0], scaling[column, 1]
            if kind == 0:
                _scale(small[place, rows], centre, scale, tile[column])
            elif kind == 1:
                _scale(single[place, rows], centre, scale, tile[column])
            else:
                _scale(double[place, rows], centre, scale, tile[column])
        if len(starts):
            done += _store_sparse(tile, plan, some, values, features, starts[done:])
        else:
            done += _store_dense(tile, plan, some, values[done * width :], width)


@compiled(internal=True)
def _store_dense(tile: Array, plan: Array, kept: Array, values: Array, width: int) -> int:
    """Write a tile's kept rows at the start of `values`, and count them."""
    count = 0
    if len(plan) == width:
        # A run of one feature is set by 1, so every column is its feature as it stands.
        for row in range(len(kept)):
            if kept[row]:
                for column in range(width):
                    values[np.uint64(count * width + column)] = tile[column, row]
                count += 1
        return count
    for entry in range(min(len(values), len(kept) * width)):
        values[entry] = 0.0
    for column in range(len(plan)):
        feature, one_hot, count = plan[column, _FEATURE], plan[column, _ONE_HOT], 0
        for row in range(len(kept)):
            if kept[row]:
                offset, value = _entry(tile[column, row], one_hot)
                values[np.uint64(count * width + feature + offset)] = value
                count += 1
    return count


@compiled(internal=True)
def _store_sparse(
    tile: Array, plan: Array, kept: Array, values: Array, features: Array, starts: Array
) -> int:
    """Add a tile's kept rows from `starts[0]` on, and count them."""
    count, stored = 0, np.uint64(starts[0])
    for row in range(len(kept)):
        if kept[row]:
            for column in range(len(plan)):
                offset, value = _entry(tile[column, row], plan[column, _ONE_HOT])
                features[stored], values[stored] = plan[column, _FEATURE] + offset, value
                stored += np.uint64(value != 0)
            count += 1
            starts[count] = stored
    return count


@compiled(inline=True, internal=True)
def _entry(value: float, one_hot: int) -> tuple[int, float]:
    """Which of a column's features a value goes to, and what it becomes there."""
    if one_hot:
        return max(int(value) - 1, 0), min(value, 1.0)
    return 0, value
