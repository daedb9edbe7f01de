"""Kernel values between two sets of rows, in float64."""

import numpy as np
from scipy import sparse

from riskbound._kernels.kernel import Kernel
from riskbound._runtime.types import Array, Features


def kernel_block(kernel: Kernel, X: Features, vectors: Features) -> Array:
    """The matrix K(X, vectors). Either side may be dense or CSR."""
    X, vectors = X.astype(np.float64), vectors.astype(np.float64)
    if kernel.name == "rbf" and not sparse.issparse(X) and not sparse.issparse(vectors):
        centre = vectors.mean(axis=0)
        X, vectors = X - centre, vectors - centre
    dots = X @ vectors.T
    dots = dots.toarray() if sparse.issparse(dots) else dots
    if kernel.name == "linear":
        return dots
    if kernel.name == "rbf":
        squares = (X * X).sum(axis=1)[:, None] + (vectors * vectors).sum(axis=1) - 2 * dots
        return np.exp(-kernel.gamma * np.maximum(squares, 0))
    dots = kernel.gamma * dots + kernel.coef0
    return dots**kernel.degree if kernel.name == "poly" else np.tanh(dots)
