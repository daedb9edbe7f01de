"""Steps that sum the loss's Hessian, or a part of it, over a shard."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from riskbound._matrices.shards import Shard
from riskbound._runtime.types import Array
from riskbound._solvers.linear.iterate import Iterate
from riskbound._solvers.linear.surrogate import Surrogate, TaylorExpansion, expand

# A row's term is brought up to date only if its curvature has changed by more than this share.
_DRIFT = 0.2
# Updating pays only if it touches at most this share of the rows, and they hold enough entries.
_UPDATE_SHARE = 0.7
_WORTH_UPDATING = 100_000
# Taking terms out cancels digits: no diagonal entry may fall below this share of its peak.
_CANCELLATION = 1e-6


class _CachedHessian(NamedTuple):
    """A Hessian, the curvature that it was summed with, and the largest its diagonal has been."""

    hessian: Array
    curvature: Array
    peak: Array


def diagonal(shard: Shard, surrogate: Surrogate, at: Iterate) -> Array:
    """The diagonal, in the shape of a point."""
    curvature = surrogate.terms(shard, at).curvature
    return shard.matrix.column_squares(np.atleast_2d(curvature)).reshape(at.values.shape)


def product(shard: Shard, surrogate: Surrogate, at: Iterate, vector: Array) -> Array:
    """The Hessian times a vector."""
    terms = surrogate.terms(shard, at)
    if terms.coupling is None:
        return shard.matrix.gram_product(terms.curvature, vector)
    return shard.matrix.coupled_product(terms.curvature, terms.coupling, vector)


def whole(
    shard: Shard,
    surrogate: Surrogate,
    at: Iterate,
    kept: Array | None = None,
    precision: type = np.float64,
) -> Array:
    """The Hessian in the flattened point, or in the `kept` features and the intercept."""
    terms, matrix = surrogate.terms(shard, at), shard.matrix
    if kept is not None and len(kept) < matrix.layout.width - 1:
        matrix = matrix.recode(kept)
    if terms.coupling is None:
        return matrix.gram(terms.curvature, precision).astype(np.float64, copy=False)
    outputs, width = len(terms.curvature), matrix.layout.width
    blocks = np.empty((outputs, width, outputs, width))
    for a in range(outputs):
        blocks[a, :, a] = matrix.gram(terms.curvature[a], precision)
    for a, b in combinations(range(outputs), 2):
        coupling = terms.coupling[a] * terms.coupling[b]
        blocks[a, :, b] = blocks[b, :, a] = -matrix.gram(coupling, precision)
    return blocks.reshape(outputs * width, -1)


def updated(shard: Shard, surrogate: Surrogate, at: Iterate, ridge: float) -> Array:
    """The Hessian, nearly, from the shard's last one and the rows whose curvature has moved.

    `ridge` is what the penalty will add to the diagonal, beside which rounding may not matter.
    """
    terms, layout = surrogate.terms(shard, at), shard.matrix.layout
    small = layout.stored < _WORTH_UPDATING or layout.width**2 > layout.stored // 4
    if terms.coupling is not None or small:
        return whole(shard, surrogate, at)
    if (known := shard.recall("hessian", None)) is not None:
        change = terms.curvature - known.curvature
        moved = np.abs(change) > _DRIFT * terms.curvature
        if np.count_nonzero(moved) < _UPDATE_SHARE * terms.active:
            change *= moved
            hessian = known.hessian + shard.matrix.signed_gram(change)
            peak = np.maximum(known.peak, hessian.diagonal())
            if np.all(hessian.diagonal() + ridge > _CANCELLATION * peak):
                shard.keep("hessian", None, _CachedHessian(hessian, known.curvature + change, peak))
                return hessian.copy()
    hessian = shard.matrix.gram(terms.curvature)
    shard.keep("hessian", None, _CachedHessian(hessian, terms.curvature, hessian.diagonal()))
    return hessian.copy()


def with_expansion(shard: Shard, surrogate: Surrogate, at: Iterate) -> TaylorExpansion:
    """`expand` and the whole Hessian, in one pass over the rows."""
    return expand(shard, surrogate, at)._replace(hessian=whole(shard, surrogate, at))


def row_curvature(shard: Shard, surrogate: Surrogate, at: Iterate) -> Array:
    """Each row's weighted second derivatives."""
    return surrogate.terms(shard, at).curvature


def row_coupling(shard: Shard, surrogate: Surrogate, at: Iterate) -> Array:
    """Each row's weighted coupling of the outputs, for a loss that has several."""
    coupling = surrogate.terms(shard, at).coupling
    assert coupling is not None
    return coupling
