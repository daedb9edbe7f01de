"""The multinomial logistic loss."""

import numpy as np

from riskbound._losses.logistic import ALMOST_ONE, TINY
from riskbound._losses.loss import Derivatives, SmoothLoss
from riskbound._runtime.types import Array


class Softmax(SmoothLoss):
    """log sum_k exp(f_k) - f_y, for a class index y.

    The dual is the indicator of y less a probability vector. One minus the probability of y is
    always taken as the sum of the others, which stays accurate when it is tiny.
    """

    def __init__(self, classes: int) -> None:
        self.classes = classes

    @property
    def outputs(self) -> tuple[int, ...]:
        return (self.classes,)

    def value(self, scores: Array, targets: Array) -> Array:
        own = _own(targets)
        highest = scores.max(axis=0)
        odds = np.exp(scores - highest)
        lead = scores[own] - highest
        odds[own] = np.expm1(lead)
        return np.log1p(odds.sum(axis=0)) - lead

    def derivatives(self, scores: Array, targets: Array) -> Derivatives:
        own = _own(targets)
        probabilities = np.exp(scores - scores.max(axis=0))
        probabilities /= probabilities.sum(axis=0)
        dual = -probabilities
        dual[own] = 0
        dual[own] = wrong = -dual.sum(axis=0)
        curvature = probabilities * (1 - probabilities)
        curvature[own] = probabilities[own] * wrong
        return Derivatives(dual, curvature, probabilities)

    def conjugate(self, dual: Array, targets: Array) -> Array:
        own = _own(targets)
        wrong = dual[own]
        terms = dual * np.log(np.maximum(-dual, TINY))
        terms[own] = (wrong - 1) * np.log1p(-np.minimum(wrong, ALMOST_ONE))
        return terms.sum(axis=0)

    def feasible(self, dual: Array, targets: Array) -> Array:
        """The duals themselves if they are feasible, and otherwise some that are."""
        own, others = _own(targets), np.minimum(dual, 0.0)
        others[own] = 0
        others /= np.maximum(-others.sum(axis=0), 1)
        others[own] = np.minimum(-others.sum(axis=0), 1)
        return others

    def flows(self, dual: Array, targets: Array, weights: Array) -> Array:
        """Entry (a, b) sums output a's dual over the rows of class b."""
        return np.array([np.bincount(targets, row * weights, self.classes) for row in dual])

    def balance(self, dual: Array, targets: Array, flows: Array) -> Array:
        """Shrink each class's duals by one factor, so that flows @ factors = 0.

        The flows are the rates of a Markov chain, and the factors its stationary distribution.
        """
        outflows = np.maximum(flows.diagonal(), TINY)[:, None]
        change = np.linalg.lstsq(flows / outflows, -flows.sum(axis=1) / outflows[:, 0], 1e-13)[0]
        factors = np.maximum(1 + change, 0)
        return dual * (factors / max(factors.max(), TINY))[targets]


def _own(targets: Array) -> tuple[Array, Array]:
    """The index of each row's own class in an array of scores."""
    return targets, np.arange(len(targets))
