"""The one factor that turns class scores into log-probabilities.

    minimise over s > 0   sum_i c_i (ln sum_k exp(s v_ki) - s t_i)

With t_i the score of row i's own class this is the log loss, whose minimum is at infinity when no
row is misclassified. So, as in Platt's scaling, each label is trusted only as far as n rows can
show: t_i gives the share 1 / (n + 2) to the mean score. Newton's method runs inside a bracket.
"""

import math

import numpy as np

from riskbound._runtime.types import Array

# Scores that mislead on average must still order the classes as they do.
_LEAST_FACTOR = 1e-3
# Convergence is quadratic, so the step after one this small would change nothing.
_LAST_STEP = 1e-6
_MOST_STEPS = 100


def best_factor(scores: Array, codes: Array, weights: Array) -> float:
    """`scores` is (rows, classes), within a few units of 0, and `codes` are the rows' classes."""
    v = np.ascontiguousarray(scores.T)
    v = v - v.max(axis=0)
    doubt = 1 / (2 + max(weights.sum(), len(weights)))
    weights = weights / weights.max()
    target = weights @ ((1 - doubt) * v[codes, np.arange(len(codes))] + doubt * v.mean(axis=0))
    low, high, factor, terms = _LEAST_FACTOR, math.inf, _LEAST_FACTOR, np.empty_like(v)
    for _ in range(_MOST_STEPS):
        total = np.exp(np.multiply(v, factor, out=terms), out=terms).sum(axis=0)
        terms *= v
        mean = terms.sum(axis=0) / total
        slope = weights @ mean - target
        curvature = weights @ (np.einsum("ki,ki->i", terms, v) / total - mean * mean)
        low, high = (factor, high) if slope < 0 else (low, factor)
        if low == high or not curvature > 0:
            break
        step = -slope / curvature
        if abs(step) <= _LAST_STEP * factor:
            return float(factor + step)
        factor = factor + step if low < factor + step < high else (low + high) / 2
    return float(factor)
