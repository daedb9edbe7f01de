"""The boosting loop: each round fits trees to the loss's derivatives (Friedman 2001).

With several outputs a round grows a tree for each, or else one tree with a vector in each leaf.
That tree is split by two random projections of the gradients (Iosipoi and Vakhrushev 2022).
"""

import math
from collections.abc import Sequence

import numpy as np

from riskbound._losses.loss import Loss
from riskbound._losses.quantile import Quantile
from riskbound._runtime.errors import InputError
from riskbound._runtime.threads import parallel_map
from riskbound._runtime.types import Array
from riskbound._solvers.trees.assembly import Tree
from riskbound._solvers.trees.binning import Column
from riskbound._solvers.trees.grower import GradientSums, Grower, describe_columns
from riskbound._solvers.trees.shard import Criterion, Shard, TrainingRows
from riskbound._solvers.trees.state import TreeSettings

# Keeps a leaf without curvature from dividing by zero, as in scikit-learn.
_TINY_HESSIAN = 1e-15
_LARGEST_VALUE = 1e30


class TreeBooster:
    """Adds rounds of trees to `trees`, and their values to the rows' scores.

    What is random in a round depends only on `seed` and the round's number, which counts from
    `first_round`. `monotonic` has -1, 0 or 1 for each feature.
    """

    def __init__(
        self,
        rows: TrainingRows,
        loss: Loss,
        columns: Sequence[Column],
        settings: TreeSettings,
        seed: int,
        *,
        vector_leaves: bool = False,
        monotonic: Array | None = None,
        first_round: int = 0,
    ) -> None:
        self.rows, self.loss, self.settings = rows, loss, settings
        self.trees: list[Tree] = []
        self._seed, self._round = seed % 2**32, first_round
        self.stats = stats = rows.stats()
        n_outputs = math.prod(loss.outputs)
        self._width = n_outputs if vector_leaves else 1
        self._trees_a_round = n_outputs // self._width
        leaves = settings.most_leaves(stats.n_training)
        seats, threads = rows.prepare(self._trees_a_round, leaves, self._width)
        records = describe_columns(columns, stats.has_missing, monotonic)
        self._growers = [Grower(records, settings, stats.n_training, threads) for _ in range(seats)]

    def add_round(self) -> None:
        seed = (self._seed << 30) + self._round * self._trees_a_round
        if self._width == 1:
            sums = self.rows.differentiate(None).tolist()
            moments = [_moments(one, max(one[0], one[2])) for one in sums]
        else:
            sums = self.rows.differentiate(self._projection(seed)).max(axis=0).tolist()
            moments = [_moments(sums, self.stats.weight)]
        seats = len(self._growers)

        def grow_share(seat: int) -> list[Tree]:
            outputs = range(seat, len(moments), seats)
            return [self._add_tree(seat, one, moments[one], seed + one) for one in outputs]

        if seats == 1:
            self.trees += grow_share(0)
        else:
            grown = [tree for share in parallel_map(grow_share, range(seats)) for tree in share]
            self.trees += sorted(grown, key=lambda tree: tree.output)
        self._round += 1

    def validation_loss(self, criterion: Criterion) -> float:
        """The mean loss of the validation rows."""
        return self.rows.validation_loss(criterion) / self.stats.validation_weight

    def _projection(self, seed: int) -> Array:
        """Two orthonormal directions in which the classes' gradients, which sum to 0, can vary."""
        first, second = directions = np.random.default_rng(seed).normal(size=(2, self._width))
        directions -= directions.mean(axis=1, keepdims=True)
        first /= math.sqrt(first @ first)
        second -= (first @ second) * first
        second /= math.sqrt(second @ second)
        return directions

    def _add_tree(self, seat: int, output: int, moments: GradientSums, seed: int) -> Tree:
        grower, settings = self._growers[seat], self.settings
        grower.begin(output, moments, seed)
        sums = self.rows.grow(grower, seat)
        if isinstance(self.loss, Quantile):
            # This loss has no curvature, but each leaf's best value is known.
            assert isinstance(self.rows, Shard)
            values = self.rows.residual_quantiles(seat, grower.n_leaves, self.loss.quantile)
        else:
            values = sums[..., 0] / (sums[..., 1] + (settings.l2 + _TINY_HESSIAN))
        if grower.is_monotonic:
            values = grower.bounded(values)
        values *= settings.learning_rate
        if not np.abs(values).max() < _LARGEST_VALUE:
            raise _diverged()
        values = values.astype(np.float32, order="C")
        self.rows.add(seat, output, values)
        return Tree(output, *grower.splits(), values)


def _moments(sums: Sequence[float], bound: float) -> GradientSums:
    absolute, square, hessian = sums
    if not math.isfinite(absolute + hessian):
        raise _diverged()
    return GradientSums(
        _coarse(absolute), _coarse(min(square, 1e300)), _coarse(hessian), _coarse(bound)
    )


def _coarse(total: float) -> float:
    """Round up to four bits, which do not depend on the order in which shards were added."""
    # The factor moves the steps away from the round numbers that sums often are.
    fraction, exponent = math.frexp(total * 1.0123456789)
    return math.ldexp(math.ceil(fraction * 16), exponent - 4)


def _diverged() -> InputError:
    return InputError(
        "The trees' scores have overflowed. Lower learning_rate, or raise l2_regularization."
    )
