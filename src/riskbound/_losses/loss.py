"""What a solver needs from a loss.

For a row with score f, the dual variable is minus the loss's derivative, and

    loss(f) = max over dual of  conjugate(dual) - dual f.

So `conjugate` is -loss*(-dual) in the usual notation: the row's term in the dual objective.
Nothing here is weighted. Scores are a vector, or have a row for each of the loss's `outputs`.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from riskbound._runtime.types import Array


class Derivatives(NamedTuple):
    """Minus the gradient, and the Hessian's diagonal, for each row.

    With several outputs, the Hessian's entry (a, b) off the diagonal is -coupling[a] coupling[b].
    """

    dual: Array
    curvature: Array
    coupling: Array | None = None


class Loss(ABC):
    """A convex function of a row's score. Zero must be a feasible dual, with conjugate zero."""

    @property
    def outputs(self) -> tuple[int, ...]:
        """The shape of one row's scores."""
        return ()

    @abstractmethod
    def value(self, scores: Array, targets: Array) -> Array:
        """Each row's loss."""

    @abstractmethod
    def conjugate(self, dual: Array, targets: Array) -> Array:
        """Each row's term in the dual objective, for a feasible dual."""

    def flows(self, dual: Array, targets: Array, weights: Array) -> Array:
        """The sums from which `balance` works. They add up over blocks of rows."""
        return np.array([weights @ np.maximum(dual, 0), -(weights @ np.minimum(dual, 0))])

    def balance(self, dual: Array, targets: Array, flows: Array) -> Array:
        """Shrink the duals until their weighted sum is zero, as a free intercept demands."""
        up, down = flows
        if up == down:
            return dual
        if up > down:
            return np.minimum(dual, dual * (down / up))
        return np.maximum(dual, dual * (up / down))


class SmoothLoss(Loss):
    """A differentiable loss, which Newton's method can minimise directly."""

    @abstractmethod
    def derivatives(self, scores: Array, targets: Array) -> Derivatives:
        """Each row's derivatives. Where the second jumps, either side will do."""


class Box(NamedTuple):
    """The limits of the dual, for rows with a positive target and for the others."""

    positive_lower: float
    positive_upper: float
    other_lower: float
    other_upper: float


class PiecewiseLoss(Loss):
    """The greatest  dual (target - score) - epsilon |dual| - softness dual^2 / 2  in a box.

    One row's dual can then be maximised in closed form, as coordinate descent needs.
    """

    box: Box
    epsilon: float = 0.0
    softness: float = 0.0

    def limits(self, targets: Array) -> tuple[Array, Array]:
        """The least and the greatest dual of each row."""
        positive, box = targets > 0, self.box
        return (
            np.where(positive, box.positive_lower, box.other_lower),
            np.where(positive, box.positive_upper, box.other_upper),
        )

    def conjugate(self, dual: Array, targets: Array) -> Array:
        gain = dual * (targets - self.softness / 2 * dual if self.softness else targets)
        return gain - self.epsilon * np.abs(dual) if self.epsilon else gain


class BoxLoss(PiecewiseLoss):
    """A piecewise linear loss: a finite box, and no softness."""
