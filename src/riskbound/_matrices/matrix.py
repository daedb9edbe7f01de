"""The interface of a block of rows in memory.

A Matrix stands for A = [X c]: the features, then a constant column c that is 1 with an intercept
and 0 without. Coefficients therefore have `width` = d + 1 entries. They are a vector, or an array
with a row for each output; values per row of X likewise run along the last axis. Whatever X's
dtype, arithmetic is in float64 unless less is asked for, and X is only widened a block at a time.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import NamedTuple, TypeVar

import numpy as np

from riskbound._matrices import rows as loops
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.threads import blocks, parallel_map, thread_count
from riskbound._runtime.types import Array, Features

Result = TypeVar("Result")

# A widened block of this many values stays in the level 2 cache; BLAS wants some rows even so.
_BLOCK_VALUES = 2**15
_BLOCK_ROWS = 512
# The entries that repay handing a pass to another thread, and more for each column, since the
# thread may need its own results for them all.
_WORTH_A_THREAD, _A_COLUMN = 800_000, 16


@dataclass(frozen=True)
class Layout:
    """The shape of a matrix, which is all that the choice of method may depend on."""

    rows: int
    width: int
    stored: int
    sparse: bool
    intercept: bool


class Storage(NamedTuple):
    """A matrix as the compiled loops take it: CSR arrays, or dense values and two Nones.

    The arrays are read-only, so that each loop is compiled only once.
    """

    values: Array
    columns: Array | None
    starts: Array | None


class Ranges(NamedTuple):
    """Each feature's least and greatest value, both (features,)."""

    least: Array
    greatest: Array


class Squares(NamedTuple):
    """Sums of weighted squares. A row's leaves out the constant column."""

    by_column: Array
    by_row: Array


def read_only(array: Array) -> Array:
    """A contiguous view that cannot be written to."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


class Matrix(ABC):
    """A block of rows in memory, seen as [X c], where c is the intercept's constant column."""

    def __init__(self, storage: Storage, layout: Layout) -> None:
        self.storage = storage
        self.layout = layout
        self.constant = float(layout.intercept)

    @abstractmethod
    def features(self) -> Features:
        """X, as a NumPy or SciPy array that shares this matrix's memory."""

    @abstractmethod
    def take(self, rows: slice | Array) -> "Matrix":
        """Some of the rows. A slice shares memory."""

    @abstractmethod
    def recode(self, kept: Array, shifts: Array | None = None) -> "Matrix":
        """A copy with only the `kept` features, in rising order, each less its shift.

        Only a feature that every row stores can be shifted.
        """

    @abstractmethod
    def extended(self, extra: Array) -> "Matrix":
        """A float64 copy, followed by some dense rows of features."""

    @abstractmethod
    def outer(self, rows: Array, scales: Array) -> Array:
        """Inner products of the chosen rows of X, after multiplying each feature by its scale."""

    @abstractmethod
    def _multiply_many(self, w: Array) -> Array: ...

    @abstractmethod
    def _combine_many(self, v: Array) -> Array: ...

    def matvec(self, w: Array) -> Array:
        """A w."""
        if w.ndim > 1:
            return self._multiply_many(w)
        out = np.empty(self.layout.rows)
        loops.multiply(*self.storage, w, self.constant * w[-1], out)
        return out

    def rmatvec(self, v: Array) -> Array:
        """A'v."""
        if v.ndim > 1:
            return self._combine_many(v)
        out = np.zeros(self.layout.width)
        out[-1] = self.constant * loops.combine(*self.storage, v, out)
        return out

    def gram_product(self, weights: Array, w: Array) -> Array:
        """A' diag(weights) A w for one vector w."""
        out = np.zeros(self.layout.width)
        total = loops.multiply_and_combine(*self.storage, weights, w, self.constant * w[-1], out)
        out[-1] = self.constant * total
        return out

    def coupled_product(self, curvature: Array, coupling: Array, w: Array) -> Array:
        """`gram_product` for several outputs, with row Hessians as in `hessian_times`."""
        return self.rmatvec(hessian_times(curvature, coupling, self.matvec(w)))

    def gram(self, weights: Array, precision: type = np.float64) -> Array:
        """A' diag(weights) A. Weights must not be negative, and zeros cost nothing."""
        width = self.layout.width
        rows = np.flatnonzero(weights > 0)
        roots = np.sqrt(weights[rows])
        total: Array = np.zeros((width, width), precision)
        for part in blocks(len(rows), block_rows(width)):
            out_of_time()
            block = self.dense_rows(rows[part], roots[part], precision)
            total += block.T @ block
        return total

    def signed_gram(self, weights: Array) -> Array:
        """The same for weights of either sign."""
        return self.gram(np.maximum(weights, 0)) - self.gram(np.maximum(-weights, 0))

    def dense_rows(self, rows: Array, factors: Array, precision: type = np.float64) -> Array:
        """The chosen rows of A, each times its factor."""
        block: Array = np.empty((len(rows), self.layout.width), precision)
        loops.widen_rows(*self.storage, rows, factors, self.constant, block)
        return block

    def squares(self, weights: Array) -> Squares:
        """The diagonals of A' diag(weights) A and of diag(weights) X X'."""
        squares = Squares(np.zeros(self.layout.width), np.zeros(self.layout.rows))
        loops.sum_squares(*self.storage, weights, *squares)
        squares.by_column[-1] = self.constant * weights.sum()
        return squares

    def column_squares(self, weights: Array) -> Array:
        """The diagonal of A' diag(w) A for each row w of `weights`."""
        return np.array([self.squares(each).by_column for each in weights])

    @cached_property
    def row_norms(self) -> Array:
        """The squared length of each row of X."""
        norms, (values, _, starts) = np.empty(self.layout.rows), self.storage
        if starts is None:
            starts = read_only(np.arange(len(norms) + 1, dtype=np.uint64) * (self.layout.width - 1))
        loops.row_squares(values, starts, norms)
        return norms

    @cached_property
    def column_lengths(self) -> Array:
        """The most entries that each column of A can have."""
        return np.full(self.layout.width, self.layout.rows)

    def in_parts(self, function: Callable[["Matrix", slice], Result]) -> list[Result]:
        """Apply a function to runs of the rows and their places, with a run for each thread."""
        layout = self.layout
        count = min(
            thread_count(), 1 + layout.stored // (_WORTH_A_THREAD + _A_COLUMN * layout.width)
        )
        runs = blocks(layout.rows, max(1, -(-layout.rows // count)))
        return parallel_map(lambda rows: function(self.take(rows), rows), runs)

    def ranges(self, weights: Array) -> Ranges:
        """Each feature's extremes over the rows that have weight."""
        parts = self.in_parts(lambda part, rows: part._ranges(weights[rows]))
        least, greatest = zip(*parts, strict=True)
        return Ranges(reduce(np.minimum, least), reduce(np.maximum, greatest))

    @abstractmethod
    def _ranges(self, weights: Array) -> Ranges: ...


def hessian_times(curvature: Array, coupling: Array | None, change: Array) -> Array:
    """Each row's Hessian times its change of scores.

    `curvature` is the Hessian's diagonal, and its other entries are -coupling[a] coupling[b].
    """
    if coupling is None:
        return curvature * change
    shares = coupling * change
    return curvature * change - coupling * (shares.sum(axis=0) - shares)


def block_rows(width: int) -> int:
    """How many rows to widen at a time."""
    return max(_BLOCK_VALUES // width, min(_BLOCK_ROWS, _BLOCK_ROWS**3 // (32 * width)), 1)
