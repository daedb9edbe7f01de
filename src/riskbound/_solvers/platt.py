"""Platt's sigmoid: choose A and B so that 1 / (1 + exp(A f + B)) is the chance of class +1.

It minimises the cross-entropy against targets that are smoothed by one imagined row of each class
(Lin, Lin and Weng, Machine Learning 68, 2007).
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from riskbound._runtime.types import Array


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

    def loss_and_gradient(point: Array) -> tuple[float, Array]:
        logits = design @ point
        loss = shares @ (np.logaddexp(0, logits) - (1 - targets) * logits)
        return loss, (shares * (targets - expit(-logits))) @ design

    prior = np.array([0.0, math.log((negatives + 1) / (positives + 1))])
    point = minimize(loss_and_gradient, prior, jac=True, method="L-BFGS-B", tol=1e-14).x
    slope, offset = prior if point[0] > 0 else point
    return Sigmoid(float(slope / unit), float(offset - slope * centre / unit))
