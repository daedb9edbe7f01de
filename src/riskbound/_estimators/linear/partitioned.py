"""Solving a linear estimator's problems over partitions.

The estimator's own Task is built on a stand-in for the rows: one row for each class, weighing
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
class Census:
    """What one pass tells of the rows. `totals` has each class's weight, and is empty without."""

    rows: int
    features: int
    stored: int
    sparse: bool
    totals: Array
    extremes: Array  # the least and the greatest target that has weight

    @classmethod
    def of(cls, part: Partition, n_classes: int) -> "Census":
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

    def __add__(self, other: "Census") -> "Census":
        least, greatest = zip(self.extremes, other.extremes, strict=True)
        return replace(
            self,
            rows=self.rows + other.rows,
            stored=self.stored + other.stored,
            totals=self.totals + other.totals,
            extremes=np.array([min(least), max(greatest)]),
        )


@dataclass(frozen=True)
class Targets:
    """How stored targets become one problem's: by a table for classes, else (y - shift) / scale."""

    by_class: Array | None = None
    class_factors: Array | None = None
    shift: float = 0.0
    scale: float = 1.0


@dataclass(frozen=True)
class _View:
    """Turns a partition into one problem's shard: recoded columns, targets and weights."""

    targets: Targets
    recoding: Recoding | None
    intercept: bool

    def __call__(self, part: Partition) -> Shard:
        matrix, posed = as_matrix(part.X, self.intercept), self.targets
        matrix = matrix if self.recoding is None else self.recoding.apply(matrix)
        if posed.by_class is None:
            return Shard(matrix, (part.y - posed.shift) / posed.scale, np.array(part.weights))
        if posed.class_factors is None:
            return Shard(matrix, posed.by_class.take(part.y), np.array(part.weights))
        weights = part.weights * posed.class_factors.take(part.y)
        return Shard(matrix, posed.by_class.take(part.y), weights)


class Posed(NamedTuple):
    """An estimator's problems: their settings, their task, and each one's targets."""

    settings: LinearSettings
    task: LinearTask
    targets: list[Targets]


def recipe_of(estimator: Any) -> LinearSettings:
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


def pose_classes(
    settings: LinearSettings, classes: Array, totals: Array, class_weight: Any
) -> Posed:
    """`totals` has each class's weight."""
    labels = Labels(classes, np.arange(len(classes)))
    task = ClassTask(labels, totals, class_weight, settings)
    factors = None if class_weight is None else labels.class_factors(class_weight, totals)
    return Posed(settings, task, [Targets(task.targets(i), factors) for i in range(task.count)])


def pose_quantity(
    settings: LinearSettings, extremes: Array, centre: float = 0.0, scale: float = 1.0
) -> Posed:
    """The model will predict (y - centre) / scale."""
    task = RegressionTask((extremes - centre) / scale, np.ones(2), settings)
    return Posed(settings, task, [Targets(shift=centre + scale * task.offset, scale=scale)])


def solve_partitioned(
    partitions: Partitions,
    census: Census,
    posed: Posed,
    start: LinearFunction | None = None,
    recoding: Recoding | None = None,
) -> list[Solution]:
    """Solve each problem in turn. Columns that are not standardised need a `recoding`."""
    settings, task = posed.settings, posed.task
    plan = recoding or Recoding(census.features, np.arange(census.features), None, np.empty(0))
    layout = Layout(
        census.rows, len(plan.kept) + 1, census.stored, census.sparse, settings.intercept
    )
    starts = None if start is None else task.split(start)
    solutions = []
    for index, targets in enumerate(posed.targets):
        shards = partitions.shards(_View(targets, recoding, settings.intercept), layout)
        problem = Problem(shards, task.loss, settings.C, settings.penalty)
        first = None if starts is None else starts[index]
        solutions.append(solve_recoded(problem, plan, first, settings.stop, task.offset))
    return solutions
