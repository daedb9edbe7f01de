"""The function X w + b."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array, Features

# float32 rows are widened this many values at a time, never as a whole.
_BLOCK_VALUES = 2**18


@dataclass(frozen=True)
class LinearFunction:
    """`coef` is (outputs, features) and `intercept` is (outputs,), both float64."""

    coef: Array
    intercept: Array

    def scores(self, X: Features) -> Array:
        if sparse.issparse(X) or X.dtype == np.float64:
            return np.asarray(X @ self.coef.T + self.intercept)
        scores = np.empty((X.shape[0], len(self.coef)))
        for rows in blocks(X.shape[0], max(1, _BLOCK_VALUES // X.shape[1])):
            scores[rows] = X[rows] @ self.coef.T + self.intercept
        return scores
