"""Solving (M + alpha I) x = b for a symmetric M, once or for many penalties."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from riskbound._runtime.interruption import interruptibly
from riskbound._runtime.memory import require_memory
from riskbound._runtime.types import Array
from riskbound._solvers.ridge.triangular import cholesky, clear_upper

# An eigendecomposition costs about as much as this many Cholesky factorisations.
_FACTORISATIONS_PER_SPECTRUM = 16
# Below this reciprocal condition number, small eigenvalues have fewer than seven good digits.
_SPECTRUM_CONDITION = 1e-9


class Factor(ABC):
    """M + alpha I, ready to be solved with."""

    @property
    @abstractmethod
    def conditioning(self) -> float:
        """The reciprocal condition number: solutions are good to rounding error over this."""

    @abstractmethod
    def solve(self, right: Array) -> Array: ...


@dataclass(frozen=True)
class Spectrum:
    """M = vectors diag(values) vectors'. Directions that are left out count as null."""

    values: Array
    vectors: Array


@dataclass(frozen=True)
class SpectralFactor(Factor):
    spectrum: Spectrum
    alpha: float

    @property
    def conditioning(self) -> float:
        shifted = self.spectrum.values + self.alpha
        return float(shifted.min() / shifted.max()) if shifted.max(initial=0) > 0 else 0.0

    @property
    def gains(self) -> Array:
        return 1 / (self.spectrum.values + self.alpha)

    def solve(self, right: Array) -> Array:
        vectors = self.spectrum.vectors
        return np.asarray(vectors @ (self.gains[:, None] * (vectors.T @ right)))


class CholeskyFactor(Factor):
    """Its accuracy does not depend on the scales of the columns, as a spectrum's does."""

    def __init__(self, matrix: Array, alpha: float) -> None:
        """Raises LinAlgError unless the sum is positive definite, apart from rows of zeros."""
        self._matrix, self._alpha = matrix, alpha
        diagonal = matrix.diagonal() + alpha
        self.empty = diagonal == 0
        self.empty[self.empty] = ~matrix[self.empty].any(axis=1)
        self._diagonal = np.where(self.empty, 1.0, diagonal)
        shifted = matrix.copy()
        np.fill_diagonal(shifted, self._diagonal)
        # Fortran's order, which is the transpose of ours, spares LAPACK a copy in every solve.
        self.upper = clear_upper(cholesky(shifted)).T

    @cached_property
    def conditioning(self) -> float:
        scale = 1 / np.sqrt(self._diagonal)
        norm = np.max(scale * (np.abs(self._matrix) @ scale + self._alpha * scale))
        return float(linalg.lapack.dpocon(self.upper * scale, max(norm, 1.0))[0])

    def solve(self, right: Array) -> Array:
        return np.asarray(linalg.lapack.dpotrs(self.upper, right)[0])


class ShiftedSystem:
    """Factorises M + alpha I afresh for each penalty, until one spectrum would be cheaper."""

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix
        self._penalties = 0
        self._spectrum: Spectrum | None = None

    def expect(self, penalties: int) -> None:
        """Say how many more penalties are coming."""
        self._penalties += penalties

    @property
    def spectrum(self) -> Spectrum:
        # Before Python 3.12, cached_property would make the folds wait for each other.
        if self._spectrum is None:
            remedy = "Use a few folds, or fewer rows."
            require_memory(4 * self.matrix.nbytes, "The eigendecomposition", remedy)
            self._spectrum = Spectrum(*interruptibly(np.linalg.eigh, self.matrix))
        return self._spectrum

    def accurate_spectrum(self, alpha: float) -> SpectralFactor | None:
        factor = SpectralFactor(self.spectrum, alpha)
        return factor if factor.conditioning >= _SPECTRUM_CONDITION else None

    def factor(self, alpha: float) -> Factor | None:
        """None if the sum is not positive definite in floating point."""
        if self._penalties >= _FACTORISATIONS_PER_SPECTRUM and (
            spectral := self.accurate_spectrum(alpha)
        ):
            return spectral
        try:
            return CholeskyFactor(self.matrix, alpha)
        except np.linalg.LinAlgError:
            return None
