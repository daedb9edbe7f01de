"""Class probabilities as svm-predict prints them.

The estimators solve Wu, Lin and Weng's problem (JMLR 5, 2004), min p'Qp with p summing to one,
exactly. LIBSVM runs the paper's coordinate iteration and stops early, a few thousandths away.
Stopping at the same point gives its digits, and its label where two classes are nearly level.
"""

import numpy as np

from riskbound._functions.coupling import pair_probabilities
from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array

# LIBSVM's stopping rule, in which the tolerance is divided by the number of classes.
_TOLERANCE = 0.005
_SWEEPS = 100
_BLOCK_VALUES = 2**20


def libsvm_probabilities(scores: Array, slopes: Array, offsets: Array, n_classes: int) -> Array:
    """A column for each class, from a score and a sigmoid for each pair."""
    duels = pair_probabilities(
        (slopes * scores + offsets).reshape(-1, 1), np.ones(1), np.zeros(1), 2
    )
    if n_classes == 2:
        return duels
    duels = duels.reshape(*scores.shape, 2)
    parts = blocks(len(scores), max(1, _BLOCK_VALUES // n_classes**2))
    return np.vstack([_iterate(_quadratic(duels[part], n_classes)) for part in parts])


def _quadratic(duels: Array, n_classes: int) -> Array:
    """Q for each row, where p'Qp is the sum over pairs of (r_ji p_i - r_ij p_j)^2."""
    first, second = np.triu_indices(n_classes, 1)
    loses = np.zeros((len(duels), n_classes, n_classes))
    loses[:, second, first], loses[:, first, second] = duels[..., 0], duels[..., 1]
    diagonal = np.square(loses).sum(axis=2, keepdims=True) * np.eye(n_classes)
    return np.asarray(diagonal - loses * loses.transpose(0, 2, 1))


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
