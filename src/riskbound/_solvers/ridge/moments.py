"""The sums that settle a tall least-squares problem. Those of disjoint rows can be added."""

from dataclasses import dataclass

import numpy as np

from riskbound._matrices.shards import Shard
from riskbound._runtime.types import Array
from riskbound._solvers.ridge.problem import LeastSquares, add_up, column_dots


@dataclass(frozen=True)
class CrossMoments:
    """Weighted means, and weighted sums of products about them; `yy` is one number a target.

    Without an intercept the means are zero, and the sums are about the origin.
    """

    weight: float
    x_mean: Array
    y_mean: Array
    xx: Array
    xy: Array
    yy: Array

    def __add__(self, other: "CrossMoments") -> "CrossMoments":
        """Chan, Golub and LeVeque's update, which never subtracts large numbers."""
        weight = self.weight + other.weight
        share = other.weight / weight
        dx, dy = other.x_mean - self.x_mean, other.y_mean - self.y_mean
        between = self.weight * share
        return CrossMoments(
            weight,
            self.x_mean + share * dx,
            self.y_mean + share * dy,
            self.xx + other.xx + np.outer(between * dx, dx),
            self.xy + other.xy + np.outer(between * dx, dy),
            self.yy + other.yy + between * dy * dy,
        )


def sum_moments(problem: LeastSquares, precision: type = np.float64) -> CrossMoments:
    """One pass over the rows. Whatever their type, a block's products are taken in `precision`."""
    d, targets = problem.n_features, problem.centred_targets
    with np.errstate(over="ignore", invalid="ignore"):
        sums = _products(problem, np.column_stack([np.ones(problem.n_rows), targets]), precision)
        offset = sums[:, d] / problem.total if problem.intercept else np.zeros(d)
        return CrossMoments(
            problem.total,
            problem.shift + offset,
            problem.target_shift + problem.mean(problem.Y - problem.target_shift),
            sums[:, :d] - np.outer(problem.total * offset, offset),
            sums[:, d + 1 :].copy(),
            column_dots(targets, problem.weights[:, None] * targets),
        )


def _gram(shard: Shard) -> Array:
    return shard.matrix.gram(shard.weights)


def _products(problem: LeastSquares, extra: Array, precision: type) -> Array:
    """X' W [X extra], for the shifted X."""
    d, width = problem.n_features, problem.n_features + extra.shape[1]
    if problem.is_sparse:
        gram = problem.shards.total(_gram)[:d, :d]
        return np.hstack([gram, problem.transposed_times(problem.weights[:, None] * extra)])

    def term(rows: slice) -> Array:
        block = np.empty((rows.stop - rows.start, width), precision)
        with np.errstate(over="ignore", invalid="ignore"):
            problem.block(rows, out=block[:, :d])
            block[:, d:] = extra[rows]
            problem.weigh(block, rows)
            # A symmetric product costs half as much, unless it is mostly of targets.
            sums = (block.T @ block)[:d] if width <= 2 * d else block[:, :d].T @ block
        return sums.astype(np.float64, copy=False)

    return add_up(term, problem.row_blocks(), 8 * d * width)
