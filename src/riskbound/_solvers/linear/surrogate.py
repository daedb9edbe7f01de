"""The smooth function that Newton steps are taken on, and the pass that expands it at a point."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from riskbound._losses.loss import SmoothLoss
from riskbound._matrices.matrix import hessian_times
from riskbound._matrices.shards import Shard
from riskbound._runtime.types import Array
from riskbound._solvers.linear.iterate import Direction, Iterate, new_token

# A sum over the rows is brought up to date if at most this share of its terms have changed.
_FEW_CHANGES = 0.5


class RowTerms(NamedTuple):
    """One shard's derivatives at a point. The arrays are (rows,), or (outputs, rows).

    Everything but `dual` is multiplied by the row weights, and nothing by C.
    """

    dual: Array
    weighted_dual: Array
    curvature: Array
    coupling: Array | None
    loss: float  # of the true loss, not the surrogate
    slack: float  # the loss's part of the duality gap
    flows: Array
    active: int  # entries of `curvature` that are not zero


class TaylorExpansion(NamedTuple):
    """The surrogate's value and derivatives at a point, summed over rows, without C."""

    negative_gradient: Array  # in the shape of a point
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


class SmoothSurrogate(Surrogate):
    """The surrogate of a smooth loss, which is that loss itself."""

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
        dual, curvature, coupling = shard.keep("trial", at.update_by(direction, step), found)
        weighted = shard.weights * change
        product = hessian_times(curvature, coupling, change)
        return np.array([-np.vdot(dual, weighted), np.vdot(product, weighted)])


def expand(shard: Shard, surrogate: Surrogate, at: Iterate) -> TaylorExpansion:
    """One shard's value and gradient at a point: the first pass of every Newton iteration."""
    terms = surrogate.terms(shard, at)
    negative_gradient = _sum_rows(shard, terms)
    return TaylorExpansion(negative_gradient, terms.loss, terms.slack, terms.flows, terms.active)


def _sum_rows(shard: Shard, terms: RowTerms) -> Array:
    """X' times the weighted duals. Most rows of a kinked loss keep theirs, and need no reading."""
    duals = terms.weighted_dual
    if terms.active > _FEW_CHANGES * duals.size:
        return shard.matrix.rmatvec(duals)
    before, total = shard.recall("row sums", None) or (0.0, 0.0)
    change = duals - before
    if np.count_nonzero(change != 0) > _FEW_CHANGES * np.count_nonzero(duals != 0):
        change, total = duals, 0.0
    total = total + shard.matrix.rmatvec(change)
    shard.keep("row sums", None, (duals, total))
    return np.array(total)
