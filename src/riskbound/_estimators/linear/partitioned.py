"""Solving a linear estimator's problems over partitions.

The estimator's own LinearTask is built on a stand-in for the rows: one row for each class, weighing
what the class does, or the two extreme targets. What it makes of those is then applied to all.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from riskbound._estimators.linear.tasks import ClassTask, LinearSettings, LinearTask, RegressionTask
from riskbound._estimators.parameters import check_flag
from riskbound._estimators.ridge.task import check_penalties
from riskbound._estimators.validation import Labels
from riskbound._functions.linear import LinearFunction
from riskbound._losses.squared_epsilon_insensitive import SquaredEpsilonInsensitive
from riskbound._matrices.design import Recoding, as_matrix
from riskbound._matrices.matrix import Layout
from riskbound._matrices.partitions import Partition, Partitions
from riskbound._matrices.shards import Shard
from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound._solvers.linear.fit import solve_recoded
from riskbound._solvers.linear.problem import NO_PENALTY, RIDGE, Problem
from riskbound._solvers.solution import Solution


@dataclass(frozen=True)
class DatasetStats:
    """The size of a data set and the range of its targets; `+` merges those of partitions.

    `stored` counts the entries held. `totals` is each class's weight, (classes,), and is empty for
    regression.
    """

    rows: int
    features: int
    stored: int
    sparse: bool
    totals: Array
    extremes: Array  # the least and the greatest target that has weight

    @classmethod
    def of(cls, part: Partition, n_classes: int) -> "DatasetStats":
        """`part.y` holds class indices unless `n_classes` is 0."""
        is_sparse, y = sparse.issparse(part.X), part.y[part.weights > 0]
        return cls(
            len(part),
            part.X.shape[1],
            part.X.nnz if is_sparse else part.X.size,
            is_sparse,
            np.bincount(part.y, part.weights, n_classes) if n_classes else np.empty(0),
            np.array([y.min(), y.max()] if len(y) else [np.inf, -np.inf], dtype=np.float64),
        )

    def __add__(self, other: "DatasetStats") -> "DatasetStats":
        least, greatest = zip(self.extremes, other.extremes, strict=True)
        return replace(
            self,
            rows=self.rows + other.rows,
            stored=self.stored + other.stored,
            totals=self.totals + other.totals,
            extremes=np.array([min(least), max(greatest)]),
        )


@dataclass(frozen=True)
class TargetMapping:
    """How stored targets become one problem's: by a table for classes, else (y - shift) / scale."""

    by_class: Array | None = None
    class_factors: Array | None = None
    shift: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True)
class _View:
    """Turns a partition into one problem's shard: recoded columns, targets and weights."""

    targets: TargetMapping
    recoding: Recoding | None
    intercept: bool

    def __call__(self, part: Partition) -> Shard:
        matrix, mapping = as_matrix(part.X, self.intercept), self.targets
        matrix = matrix if self.recoding is None else self.recoding.apply(matrix)
        if mapping.by_class is None:
            return Shard(matrix, (part.y - mapping.shift) / mapping.scale, np.array(part.weights))
        if mapping.class_factors is None:
            return Shard(matrix, mapping.by_class.take(part.y), np.array(part.weights))
        weights = part.weights * mapping.class_factors.take(part.y)
        return Shard(matrix, mapping.by_class.take(part.y), weights)


class PartitionedTask(NamedTuple):
    """A linear estimator's settings and task, and how each of its problems maps the targets."""

    settings: LinearSettings
    task: LinearTask
    targets: list[TargetMapping]


def linear_settings_of(estimator: Any) -> LinearSettings:
    """A linear estimator's checked settings. Ridge's objective is this one's over C."""
    if hasattr(estimator, "_linear_settings"):
        return estimator._linear_settings()
    (alpha,) = check_penalties(getattr(estimator, "alpha", 0.0), 1)
    if check_flag("positive", estimator.positive):
        raise InputError("positive=True is not supported: coefficients may have either sign.")
    return LinearSettings(
        SquaredEpsilonInsensitive(0.0),
        RIDGE if alpha else NO_PENALTY,
        1 / (2 * float(alpha)) if alpha else 1.0,
        check_flag("fit_intercept", estimator.fit_intercept),
        estimator._stop(),
    )


def classification_task(
    settings: LinearSettings, classes: Array, totals: Array, class_weight: Any
) -> PartitionedTask:
    """The task for classes whose total weights are `totals`, (classes,)."""
    labels = Labels(classes, np.arange(len(classes)))
    task = ClassTask(labels, totals, class_weight, settings)
    factors = None if class_weight is None else labels.class_factors(class_weight, totals)
    return PartitionedTask(
        settings, task, [TargetMapping(task.targets(i), factors) for i in range(task.count)]
    )


def regression_task(
    settings: LinearSettings, extremes: Array, centre: float = 0.0, scale: float = 1.0
) -> PartitionedTask:
    """The task of predicting (y - centre) / scale, for targets that span `extremes`."""
    task = RegressionTask((extremes - centre) / scale, np.ones(2), settings)
    return PartitionedTask(
        settings, task, [TargetMapping(shift=centre + scale * task.offset, scale=scale)]
    )


def solve_partitioned(
    partitions: Partitions,
    stats: DatasetStats,
    problems: PartitionedTask,
    start: LinearFunction | None = None,
    recoding: Recoding | None = None,
) -> list[Solution]:
    """Solve each problem in turn. Columns that are not standardised need a `recoding`."""
    settings, task = problems.settings, problems.task
    plan = recoding or Recoding(stats.features, np.arange(stats.features), None, np.empty(0))
    layout = Layout(stats.rows, len(plan.kept) + 1, stats.stored, stats.sparse, settings.intercept)
    starts = None if start is None else task.split(start)
    solutions = []
    for index, targets in enumerate(problems.targets):
        shards = partitions.shards(_View(targets, recoding, settings.intercept), layout)
        problem = Problem(shards, task.loss, settings.C, settings.penalty)
        first = None if starts is None else starts[index]
        solutions.append(solve_recoded(problem, plan, first, settings.stop, task.offset))
    return solutions
