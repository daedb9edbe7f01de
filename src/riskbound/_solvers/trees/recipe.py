"""Boosted trees that need no tuning.

Symmetric and leaf-wise trees are boosted on every fold, in step. Each kind stops when the folds'
pooled loss has stopped falling. The model is the average over the folds, so nothing is refitted,
with the kinds weighted by their out-of-fold scores.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax

from riskbound._functions.trees import TreeEnsemble
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.errors import InputError
from riskbound._runtime.threads import parallel_map
from riskbound._runtime.types import Array
from riskbound._solvers.trees.assembly import assemble
from riskbound._solvers.trees.boosting import TreeBooster
from riskbound._solvers.trees.cluster import ClusterRows
from riskbound._solvers.trees.plan import (
    LEAST_CATEGORY_ROWS,
    Plan,
    Shape,
    default_work,
    most_bins,
    plans,
)
from riskbound._solvers.trees.shard import Shard
from riskbound._solvers.trees.table import BinnedTable
from riskbound._solvers.trees.targets import TargetTransform, usual_loss

# The average of the folds' models overfits later than each of them does. So a kind goes on until
# it has this many times the rounds of its least loss, and keeps them all.
_OVERRUN = 1.4
_LEAST_OVERRUN = 20
# Rounds between looks at the loss: this share of those so far, within these limits.
_LOOK_SHARE, _LEAST_STRIDE, _MOST_STRIDE = 0.1, 5, 50
# The first kind's weights that are tried. An equal share is kept unless another gains this much.
_SHARES = (0.5, 0.75, 0.25, 1.0, 0.0)
_CLEAR_GAIN = 0.002


@dataclass(frozen=True)
class EnsembleFit:
    """`function` gives the quantity, or logits: one column for two classes.

    `out_of_fold`, (rows, outputs), is NaN for a row that no fold tests.
    """

    function: TreeEnsemble
    out_of_fold: Array
    settings: dict[str, Any]


class Block(NamedTuple):
    """Some rows, as for `fit_ensemble`. Those that are `held_out` only decide when to stop."""

    X: Array
    y: Array
    weights: Array
    held_out: Array


def fit_ensemble(
    X: Array,
    y: Array,
    weights: Array,
    n_categories: Sequence[int] | Array,
    n_classes: int,
    folds: Sequence[tuple[Array, Array]],
    seed: int = 0,
    work: float | None = None,
) -> EnsembleFit:
    """Fit dense X, with NaN for missing values and codes in the columns that have categories.

    `n_classes` is 0 for a quantity; otherwise y counts classes from 0. Each fold has the indices
    of its training and test rows. `work` bounds the counted operations; see `default_work`.
    """
    table = _binned(X if weights.all() else X[weights > 0], len(X), n_categories, seed, [X])
    return _fit(table, y, weights, n_classes, folds, seed, work)


def fit_blocks(
    sample: Array,
    blocks: Iterable[Block],
    n_rows: int,
    n_categories: Sequence[int] | Array,
    n_classes: int,
    *,
    most_bytes: float = math.inf,
    client: Any = None,
    seed: int = 0,
    work: float | None = None,
) -> tuple[TreeEnsemble, dict[str, Any]]:
    """Fit `n_rows` rows that are read once and kept only as bins, which are found from `sample`.

    If they need more than `most_bytes`, an even share is kept: the setting "rows" says how many.
    With a Dask `client` its workers sum the histograms, and the trees are the same. Only symmetric
    trees are grown, since they need one exchange with the workers for a whole level.
    """
    n_outputs = n_classes if n_classes > 2 else 1
    row_bytes = 2 * sample.shape[1] + 24 * n_outputs + 120
    share = min(1.0, most_bytes / (row_bytes * n_rows))
    kept: list[tuple[Array, ...]] = []

    def features() -> Iterator[Array]:
        seen = 0
        for block in blocks:
            # Multiples of the golden ratio spread evenly, and follow no period in the rows.
            chosen = (seen + np.arange(len(block.y))) * 0.6180339887498949 % 1 < share
            seen += len(block.y)
            kept.append(tuple(one[chosen] for one in block[1:]))
            yield block.X[chosen]

    table = _binned(sample, n_rows, n_categories, seed, features())
    y, weights, held_out = map(np.concatenate, zip(*kept, strict=True))
    kept.clear()
    fold = np.flatnonzero(~held_out), np.flatnonzero(held_out)
    fit = _fit(table, y, weights, n_classes, [fold], seed, work, True, client)
    return fit.function, {**fit.settings, "rows": len(y)}


def _binned(
    X: Array,
    n_rows: int,
    n_categories: Sequence[int] | Array,
    seed: int,
    blocks: Iterable[Array],
) -> BinnedTable:
    least_rows = min(LEAST_CATEGORY_ROWS, max(1, len(X) // 50))
    max_bins = most_bins(n_rows, X.shape[1])
    return BinnedTable(X, np.asarray(n_categories) > 0, max_bins, least_rows, seed, blocks)


class _Kind:
    """One plan's boosters, one for each fold."""

    def __init__(
        self, plan: Plan, boosters: Sequence[TreeBooster], shards: Sequence[Shard]
    ) -> None:
        self.plan, self.boosters, self.shards = plan, boosters, shards
        self.rounds = self._best_rounds = 0
        self._least_loss = math.inf
        self._is_tested = any(booster.stats.validation_weight for booster in boosters)

    @property
    def next_look(self) -> int:
        stride = min(max(int(_LOOK_SHARE * self.rounds), _LEAST_STRIDE), _MOST_STRIDE)
        return min(self.rounds + stride, self.plan.rounds)

    def goes_on(self, loss: float) -> bool:
        """Note the pooled loss at `next_look`."""
        self.rounds = self.next_look
        if loss < self._least_loss or not self._is_tested:
            self._least_loss, self._best_rounds = loss, self.rounds
        enough = max(_OVERRUN * self._best_rounds, self._best_rounds + _LEAST_OVERRUN)
        return self.rounds < min(enough, self.plan.rounds)

    def out_of_fold(self) -> Array:
        """(outputs, rows). A row that several folds test gets their mean."""
        total = np.zeros_like(self.shards[0].scores)
        count = np.zeros(total.shape[1])
        for shard in self.shards:
            rows = shard.validation[0]
            total[:, rows] += shard.scores[:, rows]
            count[rows] += 1
        return np.asarray(total / np.where(count, count, np.nan))


def _fit(
    table: BinnedTable,
    y: Array,
    weights: Array,
    n_classes: int,
    folds: Sequence[tuple[Array, Array]],
    seed: int,
    work: float | None,
    symmetric_only: bool = False,
    client: Any = None,
) -> EnsembleFit:
    folds = [(train, test) for train, test in folds if weights[train].any()]
    if not folds:
        raise InputError("The trees have no training rows with a weight above zero.")
    # The target of a row without weight may be anything, and must not overflow.
    y = np.where(weights > 0, y, y[weights.argmax()])
    weights = weights / weights.max()
    weights /= weights[weights > 0].mean()
    loss, shift, scale = transform = TargetTransform.of(usual_loss(n_classes), y, weights)
    targets, n_outputs = transform.targets(y), math.prod(loss.outputs)
    criterion = _squared_error if n_classes == 0 else _brier_score
    n_rows, n_columns = table.bins.by_row.shape
    n_training = sum(len(train) for train, _ in folds) // len(folds)
    n_bins = sum(column.n_bins for column in table.columns)
    shape = Shape(n_rows, n_training, n_columns, n_bins, n_outputs, len(folds))
    work = default_work(n_rows, n_columns, n_outputs) if work is None else work
    trained = [weights * np.bincount(train, minlength=n_rows) for train, _ in folds]
    starts = [transform.best_constant(targets, own) for own in trained]
    binned = [table.for_training(targets, own, n_classes, seed) for own in trained]
    seeds = np.random.default_rng(seed)

    def set_up(plan: Plan) -> _Kind:
        boosters, shards = [], []
        for (_, test), own, start, (columns, bins) in zip(
            folds, trained, starts, binned, strict=True
        ):
            scores = np.repeat(start[:, None], n_rows, axis=1)
            shards.append(Shard(bins, loss, targets, own, scores, (test, weights[test])))
            rows = shards[-1] if client is None else ClusterRows(client, shards[-1])
            own_seed = int(seeds.integers(2**31))
            boosters.append(
                TreeBooster(rows, loss, columns, plan.settings, own_seed, vector_leaves=True)
            )
        return _Kind(plan, boosters, shards)

    kinds = [set_up(plan) for plan in plans(shape, work, symmetric_only)]
    _boost(kinds, criterion)
    scores = np.array([kind.out_of_fold() for kind in kinds])
    shares = _shares(scores, targets, weights, criterion)
    parts = [
        (assemble(booster.trees, columns, start, scale, n_outputs), share / len(folds))
        for kind, share in zip(kinds, shares, strict=True)
        for booster, start, (columns, _) in zip(kind.boosters, starts, binned, strict=True)
        if share
    ]
    function = TreeEnsemble.sum_of(*zip(*parts, strict=True))
    return EnsembleFit(
        replace(function, baseline=function.baseline + shift),
        np.ascontiguousarray(shift + scale * np.tensordot(shares, scores, 1).T),
        _settings(kinds, shares, len(function.tree_splits)),
    )


def _boost(kinds: Sequence[_Kind], criterion: Any) -> None:
    """Advance all the boosters in step, so that a time limit leaves each with a like share."""

    def run(task: tuple[TreeBooster, int]) -> float:
        booster, rounds = task
        while len(booster.trees) < rounds and not (booster.trees and out_of_time()):
            booster.add_round()
        return booster.rows.validation_loss(criterion)

    while kinds:
        tasks = [(booster, kind.next_look) for kind in kinds for booster in kind.boosters]
        losses = np.reshape(parallel_map(run, tasks), (len(kinds), -1)).sum(axis=1)
        kinds = [kind for kind, loss in zip(kinds, losses, strict=True) if kind.goes_on(loss)]
        if out_of_time():
            return


def _shares(scores: Array, targets: Array, weights: Array, criterion: Any) -> Array:
    """The weights of the kinds whose out-of-fold scores, (kinds, outputs, rows), these are."""
    if len(scores) == 1:
        return np.ones(1)
    tested = ~np.isnan(scores[0, 0])
    first, second = scores[:, :, tested] if scores.shape[1] > 1 else scores[:, 0, tested]
    losses = np.array(
        [
            weights[tested] @ criterion(one * first + (1 - one) * second, targets[tested])
            for one in _SHARES
        ]
    )
    share = _SHARES[int(np.argmax(losses <= losses.min() * (1 + _CLEAR_GAIN)))]
    return np.array([share, 1 - share])


def _settings(kinds: Sequence[_Kind], shares: Array, n_trees: int) -> dict[str, Any]:
    found: dict[str, Any] = {"trees": n_trees}
    for kind, share in zip(kinds, shares.tolist(), strict=True):
        settings = kind.plan.settings
        if share:
            name = "symmetric" if settings.symmetric else "leaf_wise"
            found[f"{name}_weight"] = share
            found[f"{name}_rounds"] = max(len(booster.trees) for booster in kind.boosters)
            found[f"{name}_learning_rate"] = round(settings.learning_rate, 3)
    return found


def _squared_error(scores: Array, targets: Array) -> Array:
    return (scores - targets) ** 2


def _brier_score(scores: Array, targets: Array) -> Array:
    if scores.ndim == 1:
        return np.asarray(2 * expit(-targets * scores) ** 2)
    errors = softmax(scores, axis=0)
    errors[targets, np.arange(len(targets))] -= 1
    return np.asarray(np.sum(errors**2, axis=0))
