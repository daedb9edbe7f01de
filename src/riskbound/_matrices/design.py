"""The caller's features as the solvers should see them, and the way back.

With a free intercept, shifting a column changes nothing but the intercept, and removes the
cancellation that a year or a timestamp would cause. Only a column whose values lie within a factor
of two of each other is shifted, and by a number between them: that subtraction is exact in any
floating-point type (Sterbenz's lemma), so the problem solved is exactly the one posed.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from scipy import sparse

from riskbound._matrices.dense import DenseMatrix
from riskbound._matrices.matrix import Matrix, Ranges
from riskbound._matrices.sparse import SparseMatrix
from riskbound._runtime.errors import InputError
from riskbound._runtime.memory import require_memory
from riskbound._runtime.types import Array, Features

# Dropping unused columns costs a copy of X, which pays once this share of them can go.
_UNUSED_SHARE = 0.3
# Vectors with an entry for each column that are alive at once while columns are surveyed.
_VECTORS_A_COLUMN = 6
# A dense matrix with this many entries, of which at most this share are not zero in a probe of this
# many rows, is quicker to copy and solve as a sparse one.
_WORTH_COMPACTING = 500_000
MOSTLY_ZERO = 0.17
_PROBED_ROWS = 200
# Sums of squares of larger values would overflow.
_LARGEST_VALUE = 1e100


def as_matrix(X: Features, intercept: bool = True) -> Matrix:
    """Wrap validated features, sharing their memory wherever possible."""
    if not sparse.issparse(X):
        return DenseMatrix(X, intercept)
    rows, features = X.shape
    remedy = "Drop the columns that are never used, or hash them into fewer."
    if features >= 2**31:
        raise InputError(f"X has {features:,} columns; a linear model takes 2**31 - 1. {remedy}")
    require_memory(8 * _VECTORS_A_COLUMN * features, f"A model of {features:,} columns", remedy)
    if X.nnz == rows * features:
        return DenseMatrix(X.data[: X.nnz].reshape(rows, features), intercept)
    return SparseMatrix.of(X, intercept)


def compact(matrix: Matrix) -> Matrix:
    """A sparse copy of a large dense matrix that is mostly zeros, as one-hot columns are."""
    layout = matrix.layout
    if layout.sparse or layout.stored < _WORTH_COMPACTING or layout.rows < layout.width:
        return matrix
    probe = matrix.features()[:: max(1, layout.rows // _PROBED_ROWS)]
    share = np.count_nonzero(probe) / probe.size
    if share > MOSTLY_ZERO:
        return matrix
    return SparseMatrix.compress(matrix, int(1.3 * share * layout.stored))


@dataclass(frozen=True)
class Recoding:
    """Which of the caller's `features` the solvers see, and what is subtracted from each."""

    features: int
    kept: Array
    shifts: Array | None
    spans: Array  # of every feature: its greatest value less its least

    @classmethod
    def plan(cls, ranges: Ranges, intercept: bool, dtype: Any) -> "Recoding":
        """Decide from the features' extremes, for a matrix that is stored in `dtype`."""
        least, greatest = ranges
        if max(-least.min(), greatest.max()) > _LARGEST_VALUE:
            column = int(np.argmax(np.maximum(-least, greatest)))
            raise InputError(
                f"Column {column} of X has values beyond {_LARGEST_VALUE:g}. Rescale it."
            )
        spans = greatest - least
        narrow = (spans <= np.maximum(least, -greatest)) & (least != 0) & intercept
        used = spans > 0 if intercept else (least != 0) | (greatest != 0)
        if not narrow.any():
            few = np.count_nonzero(used) <= (1 - _UNUSED_SHARE) * len(used)
            return cls(len(used), np.flatnonzero(used | (not few)), None, spans)
        shifts = np.where(narrow, least + spans / 2, 0.0)[used].astype(dtype).astype(np.float64)
        return cls(len(used), np.flatnonzero(used), shifts if shifts.any() else None, spans)

    def apply(self, matrix: Matrix) -> Matrix:
        """The matrix that the solvers see; the same object if nothing needs to change."""
        if self.shifts is None and len(self.kept) == self.features:
            return matrix
        return matrix.recode(self.kept, self.shifts)

    def to_caller(self, coef: Array, intercept: Any) -> tuple[Array, Any]:
        """Coefficients and intercept for the caller's columns."""
        full = np.zeros((*coef.shape[:-1], self.features))
        full[..., self.kept] = coef
        return full, self._move(intercept, -coef)

    def from_caller(self, coef: Array, intercept: Any) -> tuple[Array, Any]:
        """Coefficients and intercept for the recoded columns."""
        kept = coef[..., self.kept]
        return kept, self._move(intercept, kept)

    def _move(self, intercept: Any, coef: Array) -> Any:
        """intercept + coef . shifts, rounded once, as the terms may cancel almost entirely."""
        if self.shifts is None:
            return intercept
        if coef.ndim > 1:
            return np.array([self._move(*pair) for pair in zip(intercept, coef, strict=True)])
        moved = np.flatnonzero(self.shifts)
        pairs = zip(coef[moved].tolist(), self.shifts[moved].tolist(), strict=True)
        return float(sum((Fraction(w) * Fraction(m) for w, m in pairs), Fraction(intercept)))
