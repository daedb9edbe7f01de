"""Class probabilities as svm-predict prints them.

The estimators solve Wu, Lin and Weng's problem (JMLR 5, 2004), min p'Qp with p summing to one,
exactly. LIBSVM runs the paper's coordinate iteration and stops early, a few thousandths away.
Stopping at the same point gives its digits, and its label where two classes are nearly level.
"""

import numpy as np

from riskbound._functions.coupling import pair_probabilities
from riskbound._runtime.types import Array

# LIBSVM's stopping rule, in which the tolerance is divided by the number of classes.
_TOLERANCE = 0.005
_SWEEPS = 100


def libsvm_probabilities(scores: Array, slopes: Array, offsets: Array, n_classes: int) -> Array:
    """A column for each class, from a score and a sigmoid for each pair."""
    return pair_probabilities(scores, slopes, offsets, n_classes, _iterate)


def _iterate(Q: Array) -> Array:
    n_classes = Q.shape[1]
    result = np.full(Q.shape[:2], 1 / n_classes)
    rows = np.arange(len(Q))
    for _ in range(max(_SWEEPS, n_classes)):
        p = result[rows]
        Qp = np.einsum("nij,nj->ni", Q, p)
        going = np.abs(Qp - np.vecdot(p, Qp)[:, None]).max(axis=1) >= _TOLERANCE / n_classes
        if not going.any():
            break
        rows, Q, p, Qp = rows[going], Q[going], p[going], Qp[going]
        for t in range(n_classes):
            step = (np.vecdot(p, Qp) - Qp[:, t]) / Q[:, t, t]
            p[:, t] += step
            p /= 1 + step[:, None]
            Qp = (Qp + step[:, None] * Q[:, t]) / (1 + step[:, None])
        result[rows] = p
    return result
