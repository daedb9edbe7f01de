"""The one factor that turns class scores into log-probabilities.

    minimise over s > 0   sum_i c_i (ln sum_k exp(s v_ki) - s t_i)

With t_i the score of row i's own class this is the log loss, whose minimum is at infinity when no
row is misclassified. So, as in Platt's scaling, each label is trusted only as far as n rows can
show: t_i gives the share 1 / (n + 2) to the mean score.
"""

from functools import cache

import numpy as np
from scipy.optimize import brentq

from riskbound._runtime.types import Array

# Scores that mislead on average must still order the classes as they do.
_LEAST_FACTOR = 1e-3


def best_factor(scores: Array, codes: Array, weights: Array) -> float:
    """`scores` is (rows, classes), within a few units of 0, and `codes` are the rows' classes."""
    v = np.ascontiguousarray(scores.T)
    v = v - v.max(axis=0)
    doubt = 1 / (2 + max(weights.sum(), len(weights)))
    weights = weights / weights.max()
    target = weights @ ((1 - doubt) * v[codes, np.arange(len(codes))] + doubt * v.mean(axis=0))
    terms = np.empty_like(v)

    @cache
    def slope(factor: float) -> float:
        total = np.exp(np.multiply(v, factor, out=terms), out=terms).sum(axis=0)
        return float(weights @ (np.einsum("ki,ki->i", terms, v) / total) - target)

    # Each slope is a pass over the scores, and a close bracket saves half of them.
    low, high = _LEAST_FACTOR, 4.0
    while slope(high) < 0:
        low, high = high, 4 * high
    return float(brentq(slope, low, high, rtol=1e-10)) if slope(low) < 0 else low
