"""Rademacher complexity, E sup_h (1/n) sum_i s_i h(x_i): how well a class fits random signs s."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from riskbound._runtime.errors import InputError
from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array, Features
from riskbound.bounds._arguments import count, finite_vector, within

# Signs are drawn this many at a time, which keeps the working arrays near 30 MB.
_BATCH_VALUES = 2**22
# A Gram matrix made in float32 is symmetric and semidefinite only to about this share of its trace.
_GRAM_ROUNDING = 1e-5


@dataclass(frozen=True)
class Estimate:
    """A Monte Carlo mean. Add a few standard errors before putting it into a bound.

    Attributes
    ----------
    value : float
    standard_error : float

    Examples
    --------
    >>> stump_complexity_estimate(X=[[0.0], [1.0]])
    Estimate(value=1.0, standard_error=0.0)
    """

    value: float
    standard_error: float


def finite_class_complexity(*, hypotheses: int, rows: int) -> float:
    """Massart's upper limit on the complexity of finitely many functions with values in [-1, 1].

    Parameters
    ----------
    hypotheses : int
        How many functions there are, or how many distinct ways they label the rows.
    rows : int

    Returns
    -------
    float
        ``sqrt(2 ln(hypotheses) / rows)``, or 1 if that is more.

    Examples
    --------
    >>> round(finite_class_complexity(hypotheses=1000, rows=500), 4)
    0.1662
    """
    return min(1.0, math.sqrt(2 * math.log(count("hypotheses", hypotheses)) / count("rows", rows)))


def vc_complexity(*, dimension: int, rows: int) -> float:
    """Upper limit on the complexity of classifiers with values -1 and +1, from their VC dimension.

    Parameters
    ----------
    dimension : int
        The VC dimension v, at most `rows`. With d features it is d + 1 for half-spaces and 2d
        for axis-aligned rectangles.
    rows : int

    Returns
    -------
    float
        ``sqrt(2 v ln(e rows / v) / rows)``, or 1 if that is more.

    Examples
    --------
    >>> round(vc_complexity(dimension=3, rows=1000), 4)
    0.2021
    """
    rows = count("rows", rows)
    dimension = count("dimension", dimension, 1, rows)
    return min(1.0, math.sqrt(2 * dimension * (1 + math.log(rows / dimension)) / rows))


def ball_complexity(*, radius: float, row_norms: ArrayLike) -> float:
    """Upper limit on the empirical complexity of the scores w.x with ``|w| <= radius``.

    It does not depend on the number of features. It is about real-valued scores with no free
    intercept, so it belongs in a regression or margin bound and never in `rademacher_bound`.

    Parameters
    ----------
    radius : float
    row_norms : array-like
        Each row's Euclidean norm; for a kernel, the square roots of the Gram matrix's diagonal.

    Returns
    -------
    float
        ``radius sqrt(sum(row_norms^2)) / n``, which is ``radius r / sqrt(n)`` for equal norms r.

    Examples
    --------
    >>> ball_complexity(radius=2, row_norms=[3] * 100)
    0.6
    """
    norms = finite_vector("row_norms", row_norms, 0)
    return within("radius", radius) * float(np.linalg.norm(norms)) / len(norms)


def ball_complexity_estimate(
    *, radius: float, X: Any = None, gram: Any = None, draws: int = 200, seed: int = 0
) -> Estimate:
    """The quantity that `ball_complexity` limits, estimated by drawing signs.

    Parameters
    ----------
    radius : float
    X : array-like or sparse matrix of shape (rows, features), optional
    gram : array-like of shape (rows, rows), optional
        A positive semidefinite kernel matrix, in place of `X`.
    draws : int, default=200
    seed : int, default=0

    Returns
    -------
    Estimate

    Examples
    --------
    >>> round(ball_complexity_estimate(radius=1, X=np.eye(25)).value, 6)
    0.2
    """
    radius = within("radius", radius)
    if (X is None) == (gram is None):
        raise InputError("Give either X or gram.")
    if gram is None:
        X = _matrix("X", X)
        return _average(
            lambda signs: radius * np.linalg.norm(X.T @ signs, axis=0), X.shape, draws, seed
        )
    gram = _matrix("gram", gram)
    return _average(lambda signs: radius * _kernel_norms(gram, signs), gram.shape, draws, seed)


def _kernel_norms(gram: Features, signs: Array) -> Array:
    """sqrt(s' K s) for each column s, refusing a K that is seen not to be a Gram matrix."""
    slack = _GRAM_ROUNDING * abs(gram.diagonal().sum())
    if gram.shape[0] == gram.shape[1] and abs(gram - gram.T).max() <= slack:
        squares = np.sum(signs * (gram @ signs), axis=0)
        if squares.min() >= -slack:
            return np.asarray(np.sqrt(np.maximum(squares, 0)))
    raise InputError("gram must be square, symmetric and positive semidefinite.")


def stump_complexity_estimate(*, X: Any, draws: int = 200, seed: int = 0) -> Estimate:
    """Empirical complexity of all decision stumps, of both polarities, estimated by drawing signs.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (rows, features)
    draws : int, default=200
    seed : int, default=0

    Returns
    -------
    Estimate

    Examples
    --------
    >>> round(stump_complexity_estimate(X=np.arange(400.0)[:, None]).value, 1)
    0.1
    """
    X = _matrix("X", X)
    return _average(lambda signs: _best_stumps(X, signs), (X.shape[0], 1), draws, seed)


def _best_stumps(X: Features, signs: Array) -> Array:
    """For each column of signs, the largest correlation sum_i s_i h(x_i) of any stump h."""
    total = signs.sum(axis=0)
    best = np.abs(total)
    for feature in range(X.shape[1]):
        column = X[:, [feature]]
        values = (column.toarray() if sparse.issparse(column) else column).ravel()
        order = np.argsort(values)
        cuts = np.flatnonzero(values[order[1:]] > values[order[:-1]])
        below = np.cumsum(signs[order], axis=0)[cuts]
        best = np.maximum(best, np.abs(2 * below - total).max(axis=0, initial=0))
    return np.asarray(best)


def _average(
    supremum: Callable[[Array], Array], shape: tuple[int, int], draws: int, seed: int
) -> Estimate:
    draws, random = count("draws", draws, 2), np.random.default_rng(count("seed", seed, 0))
    values = np.empty(draws)
    for batch in blocks(draws, max(1, _BATCH_VALUES // max(shape))):
        signs = random.choice([-1.0, 1.0], (batch.stop - batch.start, shape[0]))
        values[batch] = supremum(signs.T) / shape[0]
    return Estimate(float(values.mean()), float(values.std(ddof=1)) / math.sqrt(draws))


def _matrix(name: str, values: Any) -> Features:
    convert = sparse.csc_array if sparse.issparse(values) else np.asarray
    try:
        matrix = convert(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a matrix of numbers.") from None
    if matrix.ndim != 2 or 0 in matrix.shape:
        raise InputError(f"{name} must have rows and columns; got shape {matrix.shape}.")
    if not np.isfinite(matrix.data if sparse.issparse(matrix) else matrix).all():
        raise InputError(f"{name} contains NaN or infinity.")
    return matrix
