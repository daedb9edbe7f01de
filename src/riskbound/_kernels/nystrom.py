"""Nyström features: a kernel machine whose function is confined to the span of some landmarks.

With K(L, L) = R'R, the features of x are K(x, L) R^-1. A linear function w of them is the kernel
expansion with coefficients R^-1 w, and |w| is its norm in the kernel's own space.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from riskbound._kernels.evaluate import kernel_block
from riskbound._kernels.kernel import Kernel
from riskbound._runtime.threads import blocks, parallel_map
from riskbound._runtime.types import Array, Features

# A landmark is dropped if the others explain all but this share of it, as it would add only noise.
_REDUNDANT = 1e-7
_BLOCK_ROWS = 1024
# R^-1 is triangular, so multiplying by strips of this many columns skips nearly half the work.
_STRIP = 128


@dataclass(frozen=True)
class NystromFeatures:
    """`whitening` is R^-1."""

    kernel: Kernel
    landmarks: Features
    whitening: Array

    @classmethod
    def of(cls, kernel: Kernel, candidates: Features) -> "NystromFeatures":
        """Keep the candidates that are not redundant, by Cholesky's method with pivoting."""
        gram = kernel_block(kernel, candidates, candidates)
        factor, order, rank, _ = lapack.dpstrf(gram, tol=_REDUNDANT * gram.diagonal().max())
        whitening = lapack.dtrtri(np.triu(factor[:rank, :rank]))[0]
        return cls(kernel, candidates[order[:rank] - 1], whitening)

    @property
    def width(self) -> int:
        return len(self.whitening)

    def transform(self, X: Features) -> Array:
        """The features, computed in float64 and stored in float32."""
        features = np.empty((X.shape[0], self.width), dtype=np.float32)

        def fill(rows: slice) -> None:
            block = kernel_block(self.kernel, X[rows], self.landmarks)
            for strip in blocks(self.width, _STRIP):
                features[rows, strip] = block[:, : strip.stop] @ self.whitening[: strip.stop, strip]

        parallel_map(fill, blocks(X.shape[0], _BLOCK_ROWS))
        return features

    def expand(self, coef: Array) -> Array:
        """The landmarks' coefficients, for linear coefficients with a row for each output."""
        return np.asarray(coef @ self.whitening.T)
