"""The map from features to the coordinates in which a kernel measures distance."""

import numpy as np
from scipy import sparse

from riskbound._runtime.types import Array, Features

# Squashing gives the limit itself long before this, and its square does not overflow.
SATURATED = 1e100


class Projector:
    """Squashes each feature z to z / sqrt(1 + (z / squash)^2), and then multiplies the row.

    `projection` is a (features, coordinates) matrix, or (features,) for a diagonal one. Features
    whose entries are zero are not read, and a diagonal gives them no coordinate.
    """

    def __init__(self, projection: Array, squash: float | None) -> None:
        self.columns = np.flatnonzero(
            projection if projection.ndim == 1 else projection.any(axis=1)
        )
        self.factors = np.asarray(projection[self.columns], dtype=np.float64)
        self.squash = squash

    @property
    def width(self) -> int:
        """The number of coordinates."""
        return int(self.factors.shape[-1])

    def __call__(self, X: Features) -> Array:
        """Dense float64 coordinates for dense or CSR rows."""
        X = X[:, self.columns].toarray() if sparse.issparse(X) else X.take(self.columns, axis=1)
        X = X.astype(np.float64, copy=False)
        if self.squash is not None:
            X = X.clip(-SATURATED, SATURATED)
            X /= np.sqrt(1 + np.square(X / self.squash))
        return np.asarray(X * self.factors if self.factors.ndim == 1 else X @ self.factors)
