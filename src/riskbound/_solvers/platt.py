"""Platt's sigmoid: choose A and B so that 1 / (1 + exp(A f + B)) is the chance of class +1.

It minimises the cross-entropy against targets that are smoothed by one imagined row of each class,
by Newton's method with backtracking (Lin, Lin and Weng, Machine Learning 68, 2007), until the
Newton decrement is negligible.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from riskbound._runtime.types import Array

_MOST_STEPS = 100
_DECREMENT = 1e-14
_RIDGE = 1e-12


class Sigmoid(NamedTuple):
    slope: float
    offset: float


def fit_sigmoid(scores: Array, signs: Array, weights: Array) -> Sigmoid:
    """Scores that point the wrong way give the classes' shares, never a reversed sigmoid."""
    positives, negatives = weights[signs > 0].sum(), weights[signs < 0].sum()
    targets = np.where(signs > 0, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    shares = weights / weights.sum()
    centre = shares @ scores
    unit = math.sqrt(shares @ (scores - centre) ** 2) or 1.0
    design = np.column_stack([(scores - centre) / unit, np.ones(len(scores))])

    def loss(point: Array) -> float:
        logits = design @ point
        return float(shares @ (np.logaddexp(0, logits) - (1 - targets) * logits))

    point = prior = np.array([0.0, math.log((negatives + 1) / (positives + 1))])
    for _ in range(_MOST_STEPS):
        chances = expit(-(design @ point))
        gradient = (shares * (targets - chances)) @ design
        hessian = (design.T * (shares * chances * (1 - chances))) @ design + _RIDGE * np.eye(2)
        step, current = np.linalg.solve(hessian, gradient), loss(point)
        while (
            gradient @ step > _DECREMENT and loss(point - step) > current - 1e-4 * gradient @ step
        ):
            step /= 2
        if not gradient @ step > _DECREMENT:
            break
        point = point - step
    slope, offset = prior if point[0] > 0 else point
    return Sigmoid(float(slope / unit), float(offset - slope * centre / unit))
