"""From one-against-one scores to classes and probabilities.

Scores have a column for each pair of classes, in LIBSVM's order (0-1, 0-2, ..., 1-2, ...), and a
positive one favours the pair's first class.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.special import expit

from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array

# LIBSVM's limit on a pair's probability, which keeps the coupling well posed.
_LEAST_PROBABILITY = 1e-7
# Rows are coupled a few at a time, since each needs a matrix of classes by classes.
_BLOCK_VALUES = 2**18


def _to_first_less_second(values: Array, n_classes: int) -> Array:
    """For each class, the sum over the pairs that it leads less the sum over its other pairs."""
    classes = np.column_stack(np.triu_indices(n_classes, 1))
    signs, starts = np.resize([1.0, -1.0], classes.size), np.arange(0, classes.size + 1, 2)
    return np.asarray(values @ sparse.csr_array((signs, classes.ravel(), starts)))


def votes(scores: Array, n_classes: int) -> Array:
    """How many of its pairs each class wins. As in LIBSVM, a zero goes to the second class."""
    # Class k is second in k pairs, and wins each of those unless the first does.
    return _to_first_less_second((scores > 0).astype(np.float64), n_classes) + np.arange(n_classes)


def one_vs_rest_scores(scores: Array, n_classes: int) -> Array:
    """scikit-learn's score for each class: its votes, and under a third of one for confidence."""
    confidence = _to_first_less_second(scores, n_classes)
    return np.asarray(votes(scores, n_classes) + confidence / (3 * (np.abs(confidence) + 1)))


def _solve_exactly(Q: Array) -> Array:
    # Adding (sum p)^2 changes no solution, and makes the matrix definite.
    shares = np.linalg.solve(Q + 1, np.ones((*Q.shape[:2], 1)))[..., 0].clip(0)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def pair_probabilities(
    scores: Array,
    slopes: Array,
    offsets: Array,
    n_classes: int,
    minimise: Callable[[Array], Array] = _solve_exactly,
) -> Array:
    """Class probabilities, where 1 / (1 + exp(slope score + offset)) is a pair's first class's.

    They are coupled by the second method of Wu, Lin and Weng (JMLR 5, 2004): for each row's Q,
    `minimise` finds the least p'Qp with p summing to one.
    """
    wins = np.clip(expit(-(slopes * scores + offsets)), _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY)
    if n_classes == 2:
        return np.column_stack([wins, 1 - wins])
    parts = blocks(len(wins), max(1, _BLOCK_VALUES // n_classes**2))
    return np.vstack([minimise(_quadratic(wins[part], n_classes)) for part in parts])


def _quadratic(wins: Array, n_classes: int) -> Array:
    """Q for each row, where p'Qp is the sum over pairs of (r_ji p_i - r_ij p_j)^2."""
    first, second = np.triu_indices(n_classes, 1)
    beats = np.zeros((len(wins), n_classes, n_classes))
    beats[:, first, second], beats[:, second, first] = wins, 1 - wins
    Q, own = -beats * beats.transpose(0, 2, 1), np.arange(n_classes)
    Q[:, own, own] = np.square(beats).sum(axis=1)
    return Q
