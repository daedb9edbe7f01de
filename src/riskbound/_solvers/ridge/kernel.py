"""Kernel ridge: minimise sum_i weight_i (y_i - (K a)_i)^2 + alpha a'K a, for each target.

With S the roots of the weights, it solves (S K S + alpha I) c = S y and takes a = S c. For r the
weighted residuals, P - D = |r - alpha c|^2. An indefinite K has no gap, only those equations.
"""

from collections.abc import Sequence

import numpy as np

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound._solvers.ridge.factors import Factor, ShiftedSystem, SpectralFactor, Spectrum
from riskbound._solvers.ridge.problem import RidgeFit, check_no_overflow, column_dots

# An eigenvalue below minus this share of the largest is not rounding error, even from float32.
_NEGATIVE = 1e-5
_EPSILON = np.finfo(np.float64).eps


class KernelEquations:
    """Overwrites `gram`. Every weight is positive."""

    def __init__(self, gram: Array, Y: Array, weights: Array, definite: bool) -> None:
        check_no_overflow(gram.diagonal())
        self._roots = np.sqrt(weights)[:, None]
        if np.any(weights != 1):
            gram *= self._roots
            gram *= self._roots.T
        self._targets = self._roots * Y
        self._definite = definite
        self.system = ShiftedSystem(gram)

    def solve(self, alpha: float) -> RidgeFit:
        scaled = self._factor(alpha).solve(self._targets)
        fitted = self.system.matrix @ scaled
        residuals = self._targets - fitted
        misfit = residuals - alpha * scaled
        gaps = column_dots(misfit, misfit)
        return RidgeFit(
            self._roots * scaled,
            np.zeros(len(gaps)),
            column_dots(residuals, residuals) + alpha * column_dots(scaled, fitted),
            gaps if alpha > 0 and self._definite else np.full(len(gaps), np.nan),
        )

    def left_out_residuals(self, alphas: Sequence[float]) -> Array:
        """As (penalties, rows, targets). Row i's is c_i / G_ii, where G is the inverse."""
        spectrum = self.system.spectrum
        shifted = np.add.outer(spectrum.values, alphas)
        if np.abs(shifted).min() <= _EPSILON * np.abs(spectrum.values).max():
            raise InputError("The kernel matrix is singular at this alpha; raise it.")
        diagonals = np.square(spectrum.vectors) @ (1 / shifted)
        return np.array(
            [
                SpectralFactor(spectrum, alpha).solve(self._targets)
                / (diagonal[:, None] * self._roots)
                for alpha, diagonal in zip(alphas, diagonals.T, strict=True)
            ]
        )

    def _factor(self, alpha: float) -> Factor:
        """Where the matrix is singular, its pseudo-inverse."""
        floor = _EPSILON * len(self._targets)
        factor = self.system.factor(alpha)
        if factor is not None and (alpha > 0 or factor.conditioning > floor):
            return factor
        values, vectors = self.system.spectrum.values, self.system.spectrum.vectors
        largest = np.abs(values).max()
        self._definite &= bool(values.min() >= -_NEGATIVE * largest)
        kept = np.abs(values + alpha) > floor * largest
        return SpectralFactor(Spectrum(values[kept], vectors[:, kept]), alpha)
