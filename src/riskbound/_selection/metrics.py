"""The commonest scores, without the input checks that can cost more than a fit on a path."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from riskbound._runtime.types import Array

# Of the truth, the predictions and the row weights. Regression targets have a column each.
Metric: TypeAlias = Callable[[Array, Array, Array], float]


def accuracy(truth: Array, predicted: Array, weights: Array) -> float:
    return float(weights[truth == predicted].sum() / weights.sum())


def balanced_accuracy(truth: Array, predicted: Array, weights: Array) -> float:
    codes = np.unique(truth, return_inverse=True)[1]
    right, total = np.bincount(codes, weights * (truth == predicted)), np.bincount(codes, weights)
    return float(np.mean(right[total > 0] / total[total > 0]))


def _mean_square(residuals: Array, weights: Array) -> Array:
    return np.asarray(weights @ np.square(residuals) / weights.sum())


def negative_squared_error(truth: Array, predicted: Array, weights: Array) -> float:
    return -float(_mean_square(truth - predicted, weights).mean())


def negative_root_squared_error(truth: Array, predicted: Array, weights: Array) -> float:
    return -float(np.sqrt(_mean_square(truth - predicted, weights)).mean())


def negative_absolute_error(truth: Array, predicted: Array, weights: Array) -> float:
    return -float((weights @ np.abs(truth - predicted)).mean() / weights.sum())


def variance(truth: Array, weights: Array) -> Array:
    return _mean_square(truth - weights @ truth / weights.sum(), weights)


def r2(truth: Array, predicted: Array, weights: Array) -> float:
    if len(truth) < 2:
        return np.nan
    return float(explained(_mean_square(truth - predicted, weights), variance(truth, weights)))


def explained(squares: Array, spread: Array) -> Array:
    """1 - squares / spread, averaged over the targets. A constant one scores 1 if met, else 0."""
    share = np.divide(squares, spread, out=(squares != 0).astype(np.float64), where=spread > 0)
    return np.asarray(1 - share.mean(axis=-1))


OF_LABELS: dict[str, Metric] = {"accuracy": accuracy, "balanced_accuracy": balanced_accuracy}
OF_NUMBERS: dict[str, Metric] = {
    "neg_mean_squared_error": negative_squared_error,
    "neg_root_mean_squared_error": negative_root_squared_error,
    "neg_mean_absolute_error": negative_absolute_error,
    "r2": r2,
}


def of_each_row(name: str, residuals: Array, spread: Array) -> Array:
    """A regression score for folds of one row each.

    R^2 has no meaning on one row, so each is measured against the variance of all of them,
    `spread`. The mean over the rows is then the R^2 of the pooled predictions.
    """
    if name == "r2":
        return explained(np.square(residuals), spread)
    if name == "neg_mean_squared_error":
        return -np.einsum("ij,ij->i", residuals, residuals) / residuals.shape[1]
    return -np.abs(residuals).mean(axis=1)
