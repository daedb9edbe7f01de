"""How far below and above its prediction a row's target may lie, learnt from out-of-fold errors.

The mean absolute error is a gamma regression with a log link, additive in piecewise linear
functions of the prediction and of the features. Each side then gets a correction of its own.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy import sparse

from riskbound._functions.function import require_shapes
from riskbound._runtime.threads import blocks, use_threads
from riskbound._runtime.types import Array, Features

if TYPE_CHECKING:
    from riskbound._functions.onnx.graph import Graph

# These were set on benchmarks/intervals.py.
_MOST_ROWS, _MOST_FEATURES = 20_000, 40
_PREDICTION_PIECES, _FEATURE_PIECES = 12, 4
_PENALTIES = np.geomspace(0.3, 3e4, 11)
# What a degree of freedom must gain, in variances: Mallows's 2 follows noise on small tables.
_PRICE = 3.0
# An error counts as at most this many times the expected one, so that one row cannot set a width.
_LARGEST_RATIO = 6.0
_STEPS = 4
# Neither side is shorter than this share of the two together.
_LEAST_SIDE = 0.05
# So many rows' terms stay in the cache.
_BLOCK_ROWS = 512


@dataclass(frozen=True)
class Widths:
    """exp(clip(Z[:, columns], low, high) @ coef + intercept); Z = [prediction, X[:, features]].

    `coef` is (terms, 2), for below and above. The exponent is kept within `limits`, (2, 2).
    """

    features: Array
    columns: Array
    low: Array
    high: Array
    coef: Array
    intercept: Array
    limits: Array

    def __post_init__(self) -> None:
        terms = self.columns.shape
        require_shapes((self.low, terms), (self.high, terms), (self.coef, (*terms, 2)))
        require_shapes((self.intercept, (2,)), (self.limits, (2, 2)))

    @classmethod
    def fit(cls, X: Features, predicted: Array, errors: Array, coverage: float) -> Self:
        """`errors` are targets minus predictions, for rows in random order."""
        X, predicted, errors = X[:_MOST_ROWS], predicted[:_MOST_ROWS], errors[:_MOST_ROWS]
        unit = float(np.abs(errors).mean()) or 1.0
        errors = errors / unit
        sizes = np.maximum(np.abs(errors), 1e-3)
        with use_threads(1):
            features = _telling_features(X, np.sqrt(sizes))
            Z = _inputs(X, features, predicted)
            columns, low, high = _pieces(Z)
            ramps = (Z[:, columns].clip(low, high) - low) / (high - low)
            ramps -= (centres := ramps.mean(axis=0))
            own, shared = columns == 0, np.zeros(len(columns))
            for block in (own, ~own):
                shared[block] = _gamma_ridge(ramps[:, block], sizes / np.exp(ramps @ shared))
            coef, ratios = np.column_stack([shared, shared]), sizes / np.exp(ramps @ shared)
            for side, rows in enumerate((errors < 0, errors > 0)):
                coef[own, side] += _gamma_ridge(ramps[np.ix_(rows, own)], ratios[rows])
            logs = ramps @ coef
            ends = np.quantile(errors[:, None] * [-1, 1] / np.exp(logs), (1 + coverage) / 2, axis=0)
            level = np.log(unit * np.maximum(ends, _LEAST_SIDE * ends.clip(0).sum() or 1.0))
            intercept = level - (centres + low / (high - low)) @ coef
        limits = level + np.array([logs.min(axis=0), logs.max(axis=0)])
        return cls(features, columns, low, high, coef / (high - low)[:, None], intercept, limits)

    def __call__(self, X: Features, predicted: Array) -> Array:
        """(rows, 2) positive distances, below and above."""
        logs = np.empty((len(predicted), 2))
        Z = _inputs(X, self.features, predicted)
        for rows in blocks(len(Z), _BLOCK_ROWS):
            terms = Z[rows][:, self.columns]
            logs[rows] = terms.clip(self.low, self.high, out=terms) @ self.coef
        return np.asarray(np.exp((logs + self.intercept).clip(*self.limits)))

    def to_onnx(self, graph: "Graph", X: str, output: str) -> str:
        def clip(values: str, low: Array, high: Array) -> str:
            return graph.apply("Min", graph.apply("Max", values, low), high)

        Z = graph.apply("Concat", output, graph.columns(X, self.features), axis=1)
        terms = clip(graph.columns(Z, self.columns), self.low, self.high)
        logs = graph.apply("Add", graph.apply("MatMul", terms, self.coef), self.intercept)
        return graph.apply("Exp", clip(logs, *self.limits))


def _inputs(X: Features, features: Array, predicted: Array) -> Array:
    chosen = X[:, features]
    return np.column_stack([predicted, chosen.toarray() if sparse.issparse(X) else chosen])


def _telling_features(X: Features, sizes: Array) -> Array:
    """Those most correlated with the sizes of the errors."""
    if X.shape[1] <= _MOST_FEATURES:
        return np.arange(X.shape[1])
    squares = (X * X).sum(axis=0) - X.sum(axis=0) ** 2 / len(sizes)
    strength = (X.T @ (sizes - sizes.mean())) ** 2 / np.maximum(squares, 1e-9)
    return np.sort(np.argsort(-strength, kind="stable")[:_MOST_FEATURES])


def _pieces(Z: Array) -> tuple[Array, Array, Array]:
    """The column and the two ends of each stretch between neighbouring quantiles."""
    found = []
    for column, values in enumerate(Z.T):
        count = _FEATURE_PIECES if column else _PREDICTION_PIECES
        knots = np.unique(np.quantile(values, np.linspace(0.005, 0.995, count + 1)))
        knots = knots[np.append(True, np.diff(knots) > 1e-9 * np.abs(knots[1:]))]
        found += [(column, *ends) for ends in pairwise(knots)]
    columns, low, high = np.array(found or [(0, 0, 1)], dtype=float).T
    return columns.astype(np.int64), low, high


def _gamma_ridge(A: Array, sizes: Array) -> Array:
    """w such that the mean size is proportional to exp(A w), or zeros if that gains too little.

    Fisher scoring has constant weights here, so one eigendecomposition serves every step.
    """
    coef = np.zeros(A.shape[1])
    if len(sizes) < 2 or not len(coef):
        return coef
    A = A - A.mean(axis=0)
    values, vectors = np.linalg.eigh(A.T @ A)
    shrunk = values[:, None] + _PENALTIES
    for _ in range(_STEPS):
        ratios = sizes / np.exp(fitted := A @ coef)
        ratios = np.minimum(ratios / ratios.mean(), _LARGEST_RATIO)
        residuals = ratios / ratios.mean() - 1
        moments = vectors.T @ (A.T @ (fitted + residuals))
        gains = moments**2 @ ((shrunk + _PENALTIES) / shrunk**2)
        gains -= _PRICE * residuals.var() * (values @ (1 / shrunk))
        coef = vectors @ (moments / shrunk[:, gains.argmax()]) * (gains.max() > 0)
    return coef
