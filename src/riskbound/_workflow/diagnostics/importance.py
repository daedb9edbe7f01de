"""Which columns the model leans on."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from riskbound._runtime.types import Array, Features

_ROWS = 128
# Only the columns that move most with the score are shuffled, since each costs a prediction.
_SHUFFLED = 30
_SHOWN = 15


def permutation_importance(
    output: Callable[[Features], Array], X: Features, columns: list[str]
) -> dict[str, float]:
    """Each column's share of the change in output when its values are swapped between rows.

    `X` has rows in random order, and `columns` names the source of each feature.
    """
    X = X[:_ROWS]
    scores = output(X)
    names, source = np.unique(columns, return_inverse=True)
    changes, other = {}, X[np.roll(np.arange(X.shape[0]), 1)]
    for column in _candidates(X, scores, source):
        own = source == column
        if sparse.issparse(X):
            swapped = X + (other - X) @ sparse.diags_array(own.astype(np.float64))
            swapped.sum_duplicates()
        else:
            swapped = np.where(own, other, X)
        changes[str(names[column])] = float(np.abs(output(swapped) - scores).mean())
    total = sum(changes.values())
    ranked = sorted(changes.items(), key=lambda item: -item[1])[:_SHOWN]
    return {name: change / total for name, change in ranked if change > 1e-9 * total}


def _candidates(X: Features, scores: Array, source: Array) -> Array:
    centred = (scores - scores.mean(axis=0))[:, :_SHUFFLED]
    strength = np.bincount(source, np.square(X.T @ centred).sum(axis=1))
    return np.argsort(-strength, kind="stable")[:_SHUFFLED]
