"""The linear estimators' fit and scores for Dask arrays and frames."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils.validation import check_is_fitted

from riskbound._estimators.convergence import budget, record_convergence
from riskbound._estimators.linear import dask_blocks
from riskbound._estimators.linear.partitioned import (
    DatasetStats,
    PartitionedTask,
    classification_task,
    linear_settings_of,
    regression_task,
    solve_partitioned,
)
from riskbound._estimators.parameters import check_flag
from riskbound._functions.linear import LinearFunction
from riskbound._matrices.design import Recoding, as_matrix
from riskbound._matrices.matrix import Ranges
from riskbound._matrices.partitions import Partition, Partitions
from riskbound._runtime.dask_graphs import UNFIXED_ORDER, row_blocks, shuffles
from riskbound._runtime.errors import InputError, warn
from riskbound._runtime.spill import Spill
from riskbound._runtime.types import Array
from riskbound._solvers.solution import Solution


@dataclass(frozen=True)
class _Extent:
    """Least and greatest values, which `+` merges, so that `Partitions.total` can gather them."""

    least: Array
    greatest: Array

    def __add__(self, other: "_Extent") -> "_Extent":
        return _Extent(
            np.minimum(self.least, other.least), np.maximum(self.greatest, other.greatest)
        )


class _PartitionStats(NamedTuple):
    """Sizes, class weights and column ranges of one partition, or summed over several."""

    stats: DatasetStats
    columns: _Extent
    single: int  # how many partitions are in float32


def _partition_stats(n_classes: int, part: Partition) -> _PartitionStats:
    columns = _Extent(*as_matrix(part.X).ranges(np.array(part.weights)))
    return _PartitionStats(
        DatasetStats.of(part, n_classes), columns, int(part.X.dtype == np.float32)
    )


@dataclass(frozen=True)
class _PartitionedDesign:
    """A `Design` for partitions, whose `scores` are those of each class's worst row, (2,)."""

    partitions: Partitions
    recoding: Recoding

    def scores(self, coef: Array, intercept: float) -> Array:
        extent = self.partitions.total(partial(_score_extent, np.append(coef, intercept)))
        return np.array([extent.greatest[0], extent.least[1]])


def _score_extent(point: Array, part: Partition) -> _Extent:
    scores = as_matrix(part.X).matvec(point)
    by_class = [scores[(part.y == code) & (part.weights > 0)] for code in (0, 1)]
    return _Extent(
        np.array([own.min(initial=np.inf) for own in by_class]),
        np.array([own.max(initial=-np.inf) for own in by_class]),
    )


def fit_dask(estimator: Any, X: Any, y: Any, sample_weight: Any) -> Any:
    """Fit a batch linear estimator, or ridge or least squares, and return it."""
    settings = linear_settings_of(estimator)
    if y is None or np.ndim(y) == 0:
        raise InputError(f"This estimator requires y to be passed, but the target y is {y}.")
    with budget(estimator), Spill() as spill:
        dask_blocks.check_columns(estimator, X, fitting=True)
        targets = dask_blocks.blocks_like(X, y, "y")
        weights = dask_blocks.blocks_like(X, sample_weight, "sample_weight")
        classes = dask_blocks.find_classes(targets) if is_classifier(estimator) else None
        blocks = [row_blocks(X), targets, weights]
        partitions = dask_blocks.to_partitions(blocks, classes, spill)
        summed = partitions.total(partial(_partition_stats, 0 if classes is None else len(classes)))
        if summed is None or np.isinf(summed.stats.extremes).any():
            raise InputError("X has no rows, or sample_weight is zero for every one of them.")
        stats, ranges = summed.stats, Ranges(summed.columns.least, summed.columns.greatest)
        recoding = Recoding.plan(ranges, settings.intercept, np.float32 if summed.single else float)
        if classes is None:
            problems = regression_task(settings, stats.extremes)
        else:
            problems = classification_task(settings, classes, stats.totals, estimator.class_weight)
        solutions = solve_partitioned(partitions, stats, problems, _start(estimator), recoding)
        solutions = _store(estimator, problems, solutions, _PartitionedDesign(partitions, recoding))
    record_convergence(estimator, solutions)
    return estimator


def _start(estimator: Any) -> LinearFunction | None:
    if not (check_flag("warm_start", estimator.warm_start) and hasattr(estimator, "coef_")):
        return None
    return estimator._function if estimator.coef_.shape[-1] == estimator.n_features_in_ else None


def _store(
    estimator: Any, problems: PartitionedTask, found: list[Solution], design: _PartitionedDesign
) -> list[Solution]:
    """Set the fitted attributes; return the solutions, with the estimator's own objective."""
    model, iterations = problems.task.join(found), max(each.iterations for each in found)
    for stale in ("_duals", "rank_", "singular_", "solver_"):
        vars(estimator).pop(stale, None)
    if hasattr(estimator, "_store"):
        estimator._store(model, iterations)
        estimator._inspect(design, problems.task, found)
        return found
    estimator.coef_, estimator.intercept_ = model.coef[0], model.intercept[0]
    estimator.n_iter_ = np.array([iterations])
    return [replace(each, objective=each.objective / problems.settings.C) for each in found]


def dask_scores(estimator: Any, X: Any) -> Array:
    """Score each partition where it is, and fetch only the scores."""
    check_is_fitted(estimator)
    dask_blocks.check_columns(estimator, X, fitting=False)
    if shuffles(X):
        warn(f"These predictions cannot be paired with other columns. {UNFIXED_ORDER}")
    score = partial(_scores, estimator._function)
    return np.vstack(dask_blocks.on_each(score, row_blocks(X)))


def _scores(function: LinearFunction, block: Any) -> Array:
    return function.scores(dask_blocks.features_of(block))


def scores_beside_targets(estimator: Any, X: Any, y: Any, sample_weight: Any) -> list[Any]:
    """The scores (rows, outputs), y and the weights or None, from one run of their graph."""
    check_is_fitted(estimator)
    dask_blocks.check_columns(estimator, X, fitting=False)
    targets = dask_blocks.blocks_like(X, y, "y")
    weights = dask_blocks.blocks_like(X, sample_weight, "sample_weight")
    beside = partial(_beside, estimator._function)
    parts = dask_blocks.on_each(beside, row_blocks(X), targets, weights)
    return [
        None if np.ndim(each[0]) == 0 else np.concatenate(each) for each in zip(*parts, strict=True)
    ]


def _beside(function: LinearFunction, X: Any, y: Any, weights: Any) -> tuple[Any, ...]:
    return _scores(function, X), y, weights
