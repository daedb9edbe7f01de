"""One objective for each problem, computed in float64 from any solver's coefficients.

Nothing here comes from riskbound or from a peer. Every objective is the primal, with the
intercept unpenalised. Classes are numbered from 0.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations
from os import cpu_count
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

_BLOCK_ROWS = 128


class Hyperplanes(NamedTuple):
    """Weights of shape (outputs, features); a single output is positive for class 1."""

    weights: np.ndarray
    intercepts: np.ndarray


class Machine(NamedTuple):
    """f(x) = sum_i coef_i K(x, X[support_i]) + intercept, for a regression or a pair of classes."""

    support: np.ndarray
    coef: np.ndarray
    intercept: float
    positive: int | None = None
    negative: int | None = None


def one_against_one(
    classes: Sequence[int],
    sizes: Sequence[int],
    support: np.ndarray,
    coef: np.ndarray,
    intercepts: np.ndarray,
) -> Iterator[Machine]:
    """Unpack LIBSVM's layout of coefficients into a machine for each pair of classes."""
    ends = np.cumsum(sizes)
    own = [slice(end - size, end) for end, size in zip(ends, sizes, strict=True)]
    for (i, j), intercept in zip(combinations(range(len(classes)), 2), intercepts, strict=True):
        rows = np.concatenate([support[own[i]], support[own[j]]])
        values = np.concatenate([coef[j - 1, own[i]], coef[i, own[j]]])
        yield Machine(rows, values, intercept, classes[i], classes[j])


def linear_objective(
    planes: Hyperplanes, X: Any, y: np.ndarray, loss: str, C: float, l1: bool = False
) -> float:
    """|w|^2 / 2, or |w|_1, plus C times the summed loss."""
    weights = planes.weights.astype(np.float64)
    scores = X @ weights.T + planes.intercepts
    penalty = np.abs(weights).sum() if l1 else np.sum(weights**2) / 2
    return float(penalty + C * _losses(loss, scores, y).sum())


def _losses(loss: str, scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    if loss == "squared":
        return (scores - y.reshape(scores.shape)) ** 2 / 2
    if loss == "softmax":
        return np.logaddexp.reduce(scores, axis=1) - scores[np.arange(len(y)), y]
    margins = (2 * y - 1) * scores[:, 0]
    if loss == "logistic":
        return np.logaddexp(0, -margins)
    return np.maximum(0, 1 - margins) ** {"hinge": 1, "squared_hinge": 2}[loss]


def rbf_objective(
    machines: Sequence[Machine],
    X: Any,
    y: np.ndarray,
    C: float,
    gamma: float,
    epsilon: float,
) -> float:
    """|f|^2 / 2 + C times the hinge or epsilon-insensitive loss, summed over the machines."""
    total = 0.0
    for support, coef, intercept, positive, negative in machines:
        regression = positive is None
        rows = np.arange(len(y)) if regression else np.flatnonzero(np.isin(y, (positive, negative)))
        coef = coef.astype(np.float64)
        values = _rbf_sum(X[rows], X[support], coef, gamma)
        squared_norm = coef @ values[np.searchsorted(rows, support)]
        if regression:
            shortfall = np.abs(values + intercept - y) - epsilon
        else:
            shortfall = 1 - np.where(y[rows] == positive, 1, -1) * (values + intercept)
        total += squared_norm / 2 + C * np.maximum(0, shortfall).sum()
    return float(total)


def kernel_ridge_objective(
    coef: np.ndarray, X: np.ndarray, y: np.ndarray, alpha: float, gamma: float
) -> float:
    """The summed squared error plus alpha |f|^2, where f has an RBF term for every row."""
    values = _rbf_sum(X, X, coef, gamma)
    return float(np.sum((y - values) ** 2) + alpha * coef @ values)


def _rbf_sum(X: Any, vectors: Any, coef: np.ndarray, gamma: float) -> np.ndarray:
    scaled, offsets = 2 * gamma * vectors.T, gamma * _squared_norms(vectors)
    if is_sparse := sparse.issparse(X):
        scaled = scaled.tocsr()

    def block(start: int) -> np.ndarray:
        rows = X[start : start + _BLOCK_ROWS]
        exponents = (rows @ scaled).toarray() if is_sparse else rows @ scaled
        exponents -= offsets
        exponents -= gamma * _squared_norms(rows)[:, None]
        return np.exp(exponents, out=exponents) @ coef

    starts = range(0, X.shape[0], _BLOCK_ROWS)
    if X.shape[0] * len(coef) < 10**7:  # Not worth a pool.
        return np.concatenate([block(start) for start in starts])
    with threadpool_limits(1), ThreadPoolExecutor(cpu_count()) as pool:
        return np.concatenate(list(pool.map(block, starts)))


def _squared_norms(X: Any) -> np.ndarray:
    return np.ravel((X.multiply(X) if sparse.issparse(X) else X**2).sum(axis=1))
