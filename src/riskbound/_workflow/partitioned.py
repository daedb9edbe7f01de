"""Learning when the final fit runs over partitions: from disk, on a cluster, or both."""

from dataclasses import dataclass, replace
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
from riskbound._workflow.approximation import Approximate
from riskbound._workflow.families import contenders
from riskbound._workflow.learn import (
    Fitted,
    Learnt,
    Posing,
    choose,
    conclude,
    fit_family,
    fit_in_time,
)
from riskbound._workflow.race import Entry
from riskbound._workflow.training import Training

# Sums over this many partitions for each worker thread leave none of them idle for long.
_PARTITIONS_A_THREAD = 4


@dataclass(frozen=True)
class AllRows:
    """Every training row, encoded as in Training."""

    partitions: StreamedPartitions
    census: DatasetStats

    @classmethod
    def of(cls, training: Training) -> "AllRows":
        whole = Partition(training.X, training.y, training.weights)
        return cls(StreamedPartitions.of(whole), DatasetStats.of(whole, training.n_classes))


def learn_partitioned(
    training: Training, model: str, metric: str, streamed: AllRows | None = None
) -> Learnt:
    """As `learn`. With `streamed`, `training` is a sample of it, and is used only for tuning."""
    rows = streamed or AllRows.of(training)
    posing = Posing.of(training, metric)
    posed = posing.apply(training)
    families = contenders(model, posed)
    if streamed is not None:
        families = [family for family in families if family.name != "adaboost"]
    found = choose(families, posed, rows.census.rows)
    winner = found.winner
    if posing.class_factors is not None:
        # A sample has more than their share of the rarest classes.
        totals = rows.census.totals
        posing = Posing(totals.sum() / (len(totals) * totals))
    if winner.family.linear or isinstance(winner.family, Approximate):
        fit_all = partial(_fit_partitions, winner, posing, rows)
    else:
        fit_all = partial(fit_family, winner.family, winner.params, posed)
    return conclude(found, posing, fit_in_time(winner, rows.census.rows, fit_all))


def _fit_partitions(winner: Entry, posing: Posing, rows: AllRows) -> Fitted:
    """Start from the fit on the winner's sample, which saves most of the passes."""
    sample, census = winner.sample, rows.census
    with without_time_limit(), collecting_warnings():
        model = winner.family.build(winner.params).fit(sample.X, sample.y, sample.weights)
    if not isinstance(model, NystromModel):
        return _solve(model, _placed(rows.partitions, census), census, posing)
    width = model.features_.width
    census = replace(census, features=width, stored=census.rows * width, sparse=False)
    if current_client() is None:
        require_scratch(4 * census.stored, f"Approximating the kernel on {census.rows:,} rows")
    with Spill() as spill:
        pieces = _placed(rows.partitions.cut(PARTITION_VALUES // width), census)
        features = pieces.derive(partial(_with_features, model.features_), spill)
        if out_of_time():
            return Fitted(model._function, len(sample), model.duality_gap_, model.converged_, [])
        fitted = _solve(model.linear_, features, census, posing)
    assert isinstance(fitted.function, LinearFunction)
    return replace(fitted, function=model.expansion(fitted.function))


def _with_features(features: NystromFeatures, part: Partition) -> Partition:
    # Once time is up the whole fit will be dropped for the sample's, so the rest is skipped.
    part = part.take(slice(0)) if out_of_time() else part
    return Partition(features.transform(part.X), part.y, part.weights)


def _placed(partitions: StreamedPartitions, census: DatasetStats) -> Partitions:
    """On the cluster, if there is one."""
    if (client := current_client()) is None:
        return partitions
    count = max(
        _PARTITIONS_A_THREAD * sum(client.nthreads().values()), census.stored // PARTITION_VALUES, 1
    )
    return ClusterPartitions.sent(client, partitions.cut(-(-census.rows // count)))


def _solve(estimator: Any, partitions: Partitions, census: DatasetStats, posing: Posing) -> Fitted:
    """Carry a fitted linear estimator on to all the rows."""
    posed = _pose(estimator, census, posing)
    solutions = solve_partitioned(partitions, census, posed, estimator._function)
    with collecting_warnings() as warnings:
        record_convergence(estimator, solutions)
    function = posed.task.join(solutions)
    return Fitted(function, census.rows, estimator.duality_gap_, estimator.converged_, warnings)


def _pose(estimator: Any, census: DatasetStats, posing: Posing) -> PartitionedTask:
    recipe = linear_settings_of(estimator)
    if not len(census.totals):
        return regression_task(recipe, census.extremes, posing.centre, posing.scale)
    factors = None if posing.class_factors is None else dict(enumerate(posing.class_factors))
    return classification_task(recipe, np.arange(len(census.totals)), census.totals, factors)
