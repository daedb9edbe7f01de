"""The kernel matrix of the training rows, as a solver sees it: blocks and products."""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from riskbound._kernels.evaluate import Pairing
from riskbound._kernels.kernel import Kernel
from riskbound._kernels.rows import Rows
from riskbound._matrices.matrix import read_only
from riskbound._runtime.lanes import LINE_BYTES
from riskbound._runtime.threads import parallel_map
from riskbound._runtime.types import Array

PADDING = LINE_BYTES // 4
# Squared lengths, gamma and kernel values within this factor of 1 are safe in float32.
_FLOAT32_RANGE = 1e12
# A triangle is computed in bands this wide, whose transposes stay in the processor's cache.
_BAND = 64
# The nanoseconds for a kernel value below which computing it is as quick as copying its mirror.
_MIRROR_COST = 3.0
# The nanoseconds for a product below which halving it would not repay the further calls.
_WORTH_SYMMETRY = 3e6
# Up to this many columns, a row of an RBF kernel costs little more alone than it does in a block.
_MOST_LAZY_WIDTH = 64


def pad_rows(rows: Array) -> Array:
    """Repeat a row until the loops over them can run in whole lines."""
    return np.concatenate([rows, rows[:1].repeat(-len(rows) % PADDING)])


class Gram(ABC):
    """A symmetric matrix K that may never be held whole. Indices are int64 arrays."""

    #: False if K is known not to be positive semidefinite.
    definite: bool

    @property
    @abstractmethod
    def cost(self) -> float:
        """The estimated nanoseconds for one entry."""

    @abstractmethod
    def block(self, rows: Array, columns: Array) -> Array:
        """K[rows, columns], as a new array."""

    def square(self, rows: Array) -> Array:
        """K[rows, rows], as a new array. Of a dear kernel, one triangle is computed."""
        if self.cost < _MIRROR_COST or len(rows) <= 2 * _BAND:
            return self.block(rows, rows)
        matrix = np.empty((len(rows), len(rows)), self.block(rows[:1], rows[:1]).dtype)

        def fill(start: int) -> None:
            band = slice(start, start + _BAND)
            block = self.block(rows[start:], rows[band])
            matrix[band, start:], matrix[start:, band] = block.T, block

        parallel_map(fill, range(0, len(rows), _BAND))
        return matrix

    @abstractmethod
    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        """K[rows, columns] coef, in float64."""

    def square_product(self, rows: Array, coef: Array) -> Array:
        """K[rows, rows] coef, in float64. Zeros in `coef` cost nothing."""
        used = np.flatnonzero(coef)
        return self.product(rows, rows[used], coef[used])

    @property
    def in_memory(self) -> tuple[Array, Array] | None:
        """If all of K is held, padded: an array, and which of its rows is each row of K."""
        return None

    @property
    def lazy_source(self) -> tuple[Array, float] | None:
        """If single rows of K come cheaply: the matrix and decay that a `LazyBlock` takes."""
        return None

    @property
    def rough(self) -> "Gram":
        """The same matrix in float32, if that is faster and safe; otherwise this one."""
        return self


class ComputedGram(Gram):
    """Computes each entry when it is needed, and stores none. `rough` may be given."""

    def __init__(self, kernel: Kernel, rows: Rows, rough: Gram | None = None) -> None:
        self._rough = rough
        self._pairing = Pairing(kernel, rows, rows)
        self.definite = kernel.definite

    @property
    def cost(self) -> float:
        return self._pairing.cost

    def block(self, rows: Array, columns: Array) -> Array:
        return self._pairing.block(rows, columns)

    def product(self, rows: Array, columns: Array, coef: Array) -> Array:
        return self._pairing.product(rows, columns, coef)

    def square_product(self, rows: Array, coef: Array) -> Array:
        used = coef != 0
        if np.count_nonzero(used) ** 2 * self.cost < _WORTH_SYMMETRY:
            return super().square_product(rows, coef)
        sums = np.empty(len(rows))
        sums[used] = self._pairing.symmetric_product(rows[used], coef[used])
        sums[~used] = self.product(rows[~used], rows[used], coef[used])
        return sums

    @property
    def lazy_source(self) -> tuple[Array, float] | None:
        kernel, X = self._pairing.kernel, self._pairing.X
        if not (kernel.name == "rbf" and kernel.gamma and X.dense and X.width <= _MOST_LAZY_WIDTH):
            return None
        return read_only(X.values.reshape(-1, X.width)), kernel.gamma / math.log(2)

    @property
    def rough(self) -> Gram:
        if self._rough is None and self._pairing.X.values.itemsize == 8 and self._fits_float32:
            self._rough = ComputedGram(self._pairing.kernel, self._pairing.X.in_float32())
        return self._rough or self

    @cached_property
    def _fits_float32(self) -> bool:
        kernel, longest = self._pairing.kernel, float(self._pairing.X.squares.max())
        sizes = np.array([longest, kernel.gamma, kernel.largest(longest)])
        return bool(np.all((sizes < _FLOAT32_RANGE) & (sizes > 1 / _FLOAT32_RANGE)))
