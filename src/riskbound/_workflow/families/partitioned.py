"""The final fit of a linear or Nyström model over partitions: from disk, or on a cluster."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from riskbound._estimators.convergence import record_convergence
from riskbound._estimators.kernel.nystrom import NystromModel
from riskbound._estimators.linear.partitioned import (
    DatasetStats,
    PartitionedTask,
    classification_task,
    linear_settings_of,
    regression_task,
    solve_partitioned,
)
from riskbound._functions.linear import LinearFunction
from riskbound._kernels.nystrom import NystromFeatures
from riskbound._matrices.distributed import ClusterPartitions
from riskbound._matrices.partitions import (
    PARTITION_VALUES,
    Partition,
    Partitions,
    StreamedPartitions,
)
from riskbound._runtime.cluster import current_client
from riskbound._runtime.deadline import out_of_time, without_time_limit
from riskbound._runtime.errors import collecting_warnings
from riskbound._runtime.spill import Spill, require_scratch
from riskbound._workflow.families.family import Fitted
from riskbound._workflow.families.transform import TargetTransform
from riskbound._workflow.sources.source import PartitionedRows
from riskbound._workflow.sources.training import Dataset

# Sums over this many partitions for each worker thread leave none of them idle for long.
_PARTITIONS_A_THREAD = 4


def fit_partitions(
    model: Any, sample: Dataset, rows: PartitionedRows, transform: TargetTransform
) -> Fitted:
    """Start from the estimator's fit on the transformed sample, which saves most of the passes."""
    stats = rows.stats
    with without_time_limit(), collecting_warnings():
        model.fit(sample.X, sample.y, sample.weights)
    if not isinstance(model, NystromModel):
        return _solve(model, placed(rows.partitions, stats), stats, transform)
    width = model.features_.width
    stats = replace(stats, features=width, stored=stats.rows * width, sparse=False)
    if current_client() is None:
        require_scratch(4 * stats.stored, f"Approximating the kernel on {stats.rows:,} rows")
    with Spill() as spill:
        pieces = placed(rows.partitions.cut(PARTITION_VALUES // width), stats)
        features = pieces.derive(partial(_with_features, model.features_), spill)
        if out_of_time():
            return Fitted(model._function, len(sample), model.duality_gap_, model.converged_, [])
        fitted = _solve(model.linear_, features, stats, transform)
    assert isinstance(fitted.function, LinearFunction)
    return replace(fitted, function=model.expansion(fitted.function))


def _with_features(features: NystromFeatures, part: Partition) -> Partition:
    # Once time is up the whole fit will be dropped for the sample's, so the rest is skipped.
    part = part.take(slice(0)) if out_of_time() else part
    return Partition(features.transform(part.X), part.y, part.weights)


def placed(partitions: StreamedPartitions, stats: DatasetStats) -> Partitions:
    """On the cluster, if there is one."""
    if (client := current_client()) is None:
        return partitions
    count = max(
        _PARTITIONS_A_THREAD * sum(client.nthreads().values()), stats.stored // PARTITION_VALUES, 1
    )
    return ClusterPartitions.sent(client, partitions.cut(-(-stats.rows // count)))


def _solve(
    estimator: Any, partitions: Partitions, stats: DatasetStats, transform: TargetTransform
) -> Fitted:
    """Carry a fitted linear estimator on to all the rows."""
    task = _task(estimator, stats, transform)
    solutions = solve_partitioned(partitions, stats, task, estimator._function)
    with collecting_warnings() as warnings:
        record_convergence(estimator, solutions)
    function = task.task.join(solutions)
    return Fitted(function, stats.rows, estimator.duality_gap_, estimator.converged_, warnings)


def _task(estimator: Any, stats: DatasetStats, transform: TargetTransform) -> PartitionedTask:
    settings = linear_settings_of(estimator)
    if not len(stats.totals):
        return regression_task(settings, stats.extremes, transform.centre, transform.scale)
    factors = None if transform.class_factors is None else dict(enumerate(transform.class_factors))
    return classification_task(settings, np.arange(len(stats.totals)), stats.totals, factors)
