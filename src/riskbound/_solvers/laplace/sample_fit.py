"""Kernel ridge on exp(-|(x - z) M|) for a small sample, in float32, and its gradients.

Rows are dense and already squashed, and targets are (rows, outputs). M is a vector if diagonal.
"""

from typing import NamedTuple

import numpy as np

from riskbound._kernels.evaluate import Pairing
from riskbound._kernels.kernel import Kernel
from riskbound._kernels.projection import Projector
from riskbound._kernels.rows import RowTransform
from riskbound._matrices.partitions import Partition
from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array
from riskbound._solvers.laplace.score import score
from riskbound._solvers.ridge.problem import column_dots
from riskbound._solvers.ridge.triangular import cholesky, solve

# The bandwidth is part of M.
KERNEL = Kernel("laplace", 1.0)
# Rows closer than this count as one point, where the kernel has no gradient.
_SAME_POINT = 1e-4
_LEAST_GRADIENTS = 256
_CACHED_ROWS = 64


class Hyperparameters(NamedTuple):
    """M and the penalty."""

    metric: Array
    alpha: float


class SampleFit:
    """The fit to `train`, and its `error` on the rows `held`, a weighted sum."""

    def __init__(self, train: Partition, held: Partition, chosen: Hyperparameters) -> None:
        self._train, self._metric = train, chosen.metric
        self._project, count = Projector(chosen.metric, None), len(train)
        self._X = np.vstack([train.X, held.X])
        self._X -= train.X.mean(axis=0)
        U = self._project(self._X)
        rows, index = (
            RowTransform(None, np.zeros(U.shape[1]), True).rows(U).in_float32(),
            np.arange(len(U)),
        )
        self._U = rows.values.reshape(U.shape)
        self._values = Pairing(KERNEL, rows, rows).block(index, index[:count])
        self._alpha = chosen.alpha
        while True:
            matrix = self._values[:count].copy()
            np.fill_diagonal(matrix, 1 + self._alpha / train.weights)
            try:
                self._lower = cholesky(matrix)
                break
            except np.linalg.LinAlgError:
                self._alpha *= 10
        mean = np.average(train.y, axis=0, weights=train.weights)
        self._coef = solve(self._lower, train.y - mean)
        outputs = mean + self._values[count:] @ self._coef
        self.error, self._pulls = score(held.y, outputs, held.weights)

    def input_gradients(self) -> Array:
        """The fit's gradients at some training rows, as (rows x outputs, features)."""
        coef, width = self._coef, self._project.width
        count = max(_LEAST_GRADIENTS, len(coef) ** 2 // (4 * width * coef.shape[1]))
        count = min(count, len(coef))
        slopes, inner = self._slopes(count), []
        for column in np.hsplit(coef, coef.shape[1]):
            inner.append(
                slopes @ column * self._U[:count] - slopes @ (column * self._U[: len(coef)])
            )
        weighted = (np.array(inner) * np.sqrt(self._train.weights[:count, None])).reshape(-1, width)
        if self._metric.ndim > 1:
            return np.asarray(weighted @ self._metric.T)
        gradients = np.zeros((len(weighted), len(self._metric)))
        gradients[:, self._project.columns] = weighted * self._project.factors
        return gradients

    def error_gradient(self) -> tuple[Array, float]:
        """The gradients of log `error` in M and in log alpha."""
        count, coef = len(self._coef), self._coef
        pulls = self._pulls.astype(np.float32)
        adjoint = solve(self._lower, self._values[count:].T @ pulls)
        pairs = self._slopes(len(self._values))
        sides = np.vstack([adjoint, -pulls])
        if coef.shape[1] == 1:
            pairs *= sides
            pairs *= coef.T
        else:
            pairs *= sides @ coef.T
        # The gradient in M is the sum over pairs of their weight times (x - z)'(u - v).
        U = self._U
        spread = pairs.sum(axis=1)[:, None] * U - pairs @ U[:count]
        spread[:count] += pairs.sum(axis=0)[:, None] * U[:count] - pairs.T @ U
        scale = 2 / (self.error or 1.0)
        if self._metric.ndim > 1:
            metric = self._X.T @ spread
        else:
            metric, used = np.zeros(len(self._metric)), self._project.columns
            metric[used] = column_dots(self._X[:, used], spread)
        penalty = self._alpha * np.sum(adjoint * coef / self._train.weights[:, None])
        return scale * metric, float(scale * penalty)

    def _slopes(self, n_rows: int) -> Array:
        """-K / distance for the first rows. K's gradient in u is this times u - z."""
        values = self._values[:n_rows]
        slopes = np.empty_like(values)
        with np.errstate(divide="ignore"):
            for rows in blocks(n_rows, _CACHED_ROWS):
                logs = np.log(values[rows])
                np.copyto(logs, -np.inf, where=logs > -_SAME_POINT)
                np.divide(values[rows], logs, out=slopes[rows])
        return slopes
