"""Boosted trees that need no tuning.

A few kinds of tree are boosted on every fold, each until the folds' pooled loss stops falling. The
model is the average of the folds' trees and of a refit on all the rows, with the kinds weighted by
their out-of-fold scores.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from riskbound._functions.trees import TreeEnsemble
from riskbound._runtime.deadline import out_of_time, seconds_left, time_limit
from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound._solvers.trees.assembly import assemble
from riskbound._solvers.trees.boosting import TreeBooster
from riskbound._solvers.trees.cluster import ClusterRows
from riskbound._solvers.trees.mixture import FoldFit, Kind, boost_in_step, kind_weights
from riskbound._solvers.trees.objective import Objective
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

# A refit has more rows than a fold, and the rounds that they support grow as this power.
_ROUNDS_POWER = 0.6
# Rows that no fold trained on may hold a new level, which takes this many whole steps to learn.
_STEPS_FOR_NEW_ROWS = 3
# The refit has seen every row, and the mean of the folds varies less. Together they beat either.
_REFIT_WEIGHT = 0.5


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
    *,
    refit: bool = False,
    absolute: bool = False,
) -> EnsembleFit:
    """Fit dense X, with NaN for missing values and codes in the columns that have categories.

    `n_classes` is 0 for a quantity; otherwise y counts classes from 0. Each fold has the indices
    of its training and test rows. `work` bounds the counted operations; see `default_work`.
    With `refit` the function is the refit alone; otherwise a single fold's trees are not refitted.
    With `absolute` a quantity's absolute error is minimised.
    """
    table = _binned(X if weights.all() else X[weights > 0], len(X), n_categories, seed, [X])
    return _fit(
        table, y, weights, n_classes, folds, seed=seed, work=work, absolute=absolute, refit=refit
    )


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
    absolute: bool = False,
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
    fit = _fit(
        table,
        y,
        weights,
        n_classes,
        [fold],
        seed=seed,
        work=work,
        absolute=absolute,
        streamed=True,
        client=client,
    )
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


def _fit(
    table: BinnedTable,
    y: Array,
    weights: Array,
    n_classes: int,
    folds: Sequence[tuple[Array, Array]],
    *,
    seed: int,
    work: float | None,
    absolute: bool,
    refit: bool = False,
    streamed: bool = False,
    client: Any = None,
) -> EnsembleFit:
    folds = [(train, test) for train, test in folds if weights[train].any()]
    if not folds:
        raise InputError("The trees have no training rows with a weight above zero.")
    weights = weights / weights.max()
    weights /= weights[weights > 0].mean()
    transform, targets, loss, criterion = Objective.of(y, weights, n_classes, absolute)
    (n_rows, n_columns), n_outputs = table.bins.by_row.shape, math.prod(loss.outputs)
    n_training = sum(len(train) for train, _ in folds) // len(folds)
    n_bins = sum(column.n_bins for column in table.columns)
    refit_weight = 1.0 if refit else _REFIT_WEIGHT if len(folds) > 1 else 0.0
    shape = Shape(n_rows, n_training, n_columns, n_bins, n_outputs, len(folds) + (refit_weight > 0))
    seeds = np.random.default_rng(seed)

    def boosted(chosen: Sequence[Plan], folds: Sequence[tuple[Array, Array]]) -> list[Kind]:
        fits: list[list[FoldFit]] = [[] for _ in chosen]
        for train, test in folds:
            trained = weights * np.bincount(train, minlength=n_rows)
            start = transform.best_constant(targets, trained)
            columns, bins = table.for_training(targets, trained, n_classes, seed)
            for plan, own in zip(chosen, fits, strict=True):
                scores = np.repeat(start[:, None], n_rows, axis=1)
                shard = Shard(bins, loss, targets, trained, scores, (test, weights[test]))
                rows = shard if client is None else ClusterRows(client, shard)
                own_seed = int(seeds.integers(2**31))
                booster = TreeBooster(
                    rows, loss, columns, plan.settings, own_seed, vector_leaves=True
                )
                own.append(FoldFit(booster, shard, columns, start))
        kinds = [*map(Kind, chosen, fits)]
        boost_in_step(kinds, criterion)
        return kinds

    work = default_work(n_rows, n_columns, n_outputs) if work is None else work
    share_of_time = len(folds) * n_training / (len(folds) * n_training + refit * n_rows)
    with time_limit(seconds_left() * share_of_time):
        kinds = boosted(plans(shape, work, streamed=streamed, absolute=absolute), folds)
    scores = np.array([kind.out_of_fold() for kind in kinds])
    shares = kind_weights(scores, targets, weights, criterion, bounded=n_classes > 0)
    out_of_fold = transform.shift + transform.scale * np.tensordot(shares, scores, 1)
    kinds, shares = list(compress(kinds, shares)), shares[shares > 0]
    models = [(kinds, 1.0)]
    if refit_weight and not out_of_time():
        growth, steps = (n_rows / n_training) ** _ROUNDS_POWER, refit * _STEPS_FOR_NEW_ROWS
        again = []
        for kind in kinds:
            pace = kind.plan.settings.learning_rate * kind.plan.settings.columns_per_tree
            rounds = max(growth * kind.best_rounds, steps / pace)
            again.append(kind.plan._replace(rounds=math.ceil(rounds)))
        refitted = boosted(again, [(np.arange(n_rows), np.arange(0))])
        # If time ran out early in the refit, the folds' models are the better.
        if all(2 * kind.rounds >= kind.plan.rounds for kind in refitted):
            models = [(kinds, 1 - refit_weight), (refitted, refit_weight)]
    parts = [
        (
            assemble(booster.trees, columns, start, transform.scale, n_outputs),
            weight * share / len(kind.fits),
        )
        for model, weight in models
        for kind, share in zip(model, shares, strict=True)
        for booster, _, columns, start in kind.fits
        if weight
    ]
    function = TreeEnsemble.sum_of(*zip(*parts, strict=True))
    function = replace(function, baseline=function.baseline + transform.shift)
    settings: dict[str, Any] = {"trees": len(function.tree_splits)}
    for kind, share in zip(kinds, shares.tolist(), strict=True):
        settings[f"{kind.plan.name}_weight"] = round(share, 3)
        settings[f"{kind.plan.name}_rounds"] = kind.rounds
        settings[f"{kind.plan.name}_learning_rate"] = round(kind.plan.settings.learning_rate, 3)
    return EnsembleFit(function, np.ascontiguousarray(out_of_fold.T), settings)
