"""The smooth function that Newton steps are taken on, and the pass that expands it at a point."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from riskbound._losses.loss import SmoothLoss
from riskbound._matrices.matrix import bend
from riskbound._matrices.shards import Shard
from riskbound._runtime.types import Array
from riskbound._solvers.linear.iterate import Direction, Iterate, new_token


class RowTerms(NamedTuple):
    """A shard's share of the expansion. Everything but `dual` is weighted, though not by C."""

    dual: Array
    weighted_dual: Array
    curvature: Array
    coupling: Array | None
    loss: float  # of the true loss, not the surrogate
    slack: float  # the loss's part of the duality gap
    flows: Array
    active: int  # entries of `curvature` that are not zero


class Expansion(NamedTuple):
    """The sums over rows that describe the surrogate near a point; none is multiplied by C."""

    pull: Array  # minus the gradient
    loss: float
    slack: float
    flows: Array
    active: int
    hessian: Array | float = 0.0  # where it pays to find it in the same pass


class Surrogate(ABC):
    """A differentiable stand-in for the loss."""

    def __init__(self) -> None:
        self.token = new_token()

    @abstractmethod
    def _terms(self, shard: Shard, at: Iterate) -> RowTerms: ...

    @abstractmethod
    def along(self, shard: Shard, at: Iterate, direction: Direction, step: float) -> Array:
        """The first and second derivative with respect to the length of the step."""

    def terms(self, shard: Shard, at: Iterate) -> RowTerms:
        """The rows' derivatives at a point."""
        token = (self.token, at.token)
        known = shard.recall("terms", token)
        if known is None:
            return shard.keep("terms", token, self._terms(shard, at))
        return known

    def duals(self, at: Iterate, shard: Shard) -> Array:
        """The rows' duals at a point."""
        return self.terms(shard, at).dual


class Exact(Surrogate):
    """A smooth loss stands for itself."""

    def __init__(self, loss: SmoothLoss) -> None:
        super().__init__()
        self.loss = loss

    def _terms(self, shard: Shard, at: Iterate) -> RowTerms:
        scores, targets, weights = at.scores(shard), shard.targets, shard.weights
        tried = shard.recall("trial", at.move)
        dual, curvature, coupling = tried or self.loss.derivatives(scores, targets)
        curvature = curvature * weights
        return RowTerms(
            dual,
            dual * weights,
            curvature,
            None if coupling is None else coupling * np.sqrt(weights),
            float(weights @ self.loss.value(scores, targets)),
            0.0,
            self.loss.flows(dual, targets, weights),
            int(np.count_nonzero(curvature > 0)),
        )

    def along(self, shard: Shard, at: Iterate, direction: Direction, step: float) -> Array:
        change = direction.scores(shard)
        found = self.loss.derivatives(at.scores(shard) + step * change, shard.targets)
        dual, curvature, coupling = shard.keep("trial", at.way(direction, step), found)
        weighted = shard.weights * change
        bent = bend(curvature, coupling, change)
        return np.array([-np.vdot(dual, weighted), np.vdot(bent, weighted)])


def expand(shard: Shard, surrogate: Surrogate, at: Iterate) -> Expansion:
    """The step that every Newton iteration begins with."""
    terms = surrogate.terms(shard, at)
    pull = shard.matrix.rmatvec(terms.weighted_dual)
    return Expansion(pull, terms.loss, terms.slack, terms.flows, terms.active)
