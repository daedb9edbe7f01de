"""The five support vector machines, each as a case of the one dual problem.

The nu machines follow Chang and Lin, "LIBSVM: a library for support vector machines" (2011),
with each row counted by its weight.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riskbound._kernels.gram import Gram
from riskbound._losses.epsilon_insensitive import EpsilonInsensitive
from riskbound._losses.hinge import Hinge
from riskbound._losses.loss import Loss
from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound._solvers.dual.problem import Box, DualProblem, DualSolution


class Task(NamedTuple):
    """One training problem: row indices, targets (-1 and +1 for classes) and weights, all (n,)."""

    rows: Array
    targets: Array
    weights: Array

    def take(self, chosen: Array) -> "Task":
        return Task(self.rows[chosen], self.targets[chosen], self.weights[chosen])


class DualModel(NamedTuple):
    """A coefficient for each of a task's rows, the intercept, and K coef on those rows."""

    coef: Array
    intercept: float
    scores: Array


@dataclass(frozen=True)
class Formulation(ABC):
    """A kind of SVM: how a task becomes a `DualProblem`, and the solution a `DualModel`.

    `C` scales the box. It is 1 for the machines that have no such parameter.
    """

    C: float

    @abstractmethod
    def dual_problem(self, gram: Gram, task: Task) -> DualProblem:
        """The dual problem."""

    def to_model(self, task: Task, solution: DualSolution) -> DualModel:
        """The fitted function."""
        return DualModel(solution.coef, float(np.ravel(solution.intercept)[0]), solution.scores)

    @property
    def joins(self) -> bool:
        """Whether tasks laid end to end pose their problems laid end to end."""
        return False

    @property
    def loss(self) -> Loss | None:
        """The loss with which a linear solver finds the same machine, if there is one."""
        return None

    @property
    def ignores_offsets(self) -> bool:
        """Whether, with a linear kernel, shifting all rows changes only the intercept."""
        return True


@dataclass(frozen=True)
class Classification(Formulation):
    """Minimise |w|^2 / 2 + C sum_i weight_i max(0, 1 - y_i f_i)."""

    def dual_problem(self, gram: Gram, task: Task) -> DualProblem:
        box = _signed_box(self.C * task.weights * task.targets, np.zeros(len(task.rows), np.int8))
        return DualProblem(gram, task.rows, task.targets, box, np.zeros(1))

    @property
    def joins(self) -> bool:
        return math.isfinite(self.C)

    @property
    def loss(self) -> Loss:
        return Hinge()


@dataclass(frozen=True)
class NuClassification(Formulation):
    """Minimise |w|^2 / 2 - nu rho sum_i weight_i + sum_i weight_i max(0, rho - y_i f_i)."""

    nu: float

    def dual_problem(self, gram: Gram, task: Task) -> DualProblem:
        groups = (task.targets < 0).astype(np.int8)
        weights = np.bincount(groups, task.weights)
        if self.nu > (most := 2 * weights.min() / weights.sum()) * (1 + 1e-12):
            raise InputError(
                f"The specified nu is infeasible: nu={self.nu:g}, but with classes this unequal it "
                f"can be at most {most:.3g}. Lower nu, or use class_weight='balanced'."
            )
        totals = self.nu * weights.sum() / 2 * np.array([1.0, -1.0])
        box = _signed_box(task.weights * task.targets, groups)
        return DualProblem(gram, task.rows, np.zeros(len(groups)), box, totals, task.weights.mean())

    def to_model(self, task: Task, solution: DualSolution) -> DualModel:
        """Divide by rho, which puts the margins at -1 and +1, unless there is no margin."""
        positive, negative = np.ravel(solution.intercept)
        rho = (negative - positive) / 2
        scale = 1 / rho if rho > 1e-12 * task.weights.max() else 1.0
        intercept = scale * (positive + negative) / 2
        return DualModel(scale * solution.coef, float(intercept), scale * solution.scores)


@dataclass(frozen=True)
class Regression(Formulation):
    """Minimise |w|^2 / 2 + C sum_i weight_i max(0, |y_i - f_i| - epsilon)."""

    epsilon: float

    def dual_problem(self, gram: Gram, task: Task) -> DualProblem:
        limits = self.C * task.weights
        box = Box(-limits, limits, np.zeros(len(limits), np.int8), self.epsilon)
        targets = task.targets - _level(task)
        return DualProblem(gram, task.rows, targets, box, np.zeros(1), _spread(targets))

    def to_model(self, task: Task, solution: DualSolution) -> DualModel:
        machine = super().to_model(task, solution)
        return machine._replace(intercept=machine.intercept + _level(task))

    @property
    def loss(self) -> Loss:
        return EpsilonInsensitive(self.epsilon)


@dataclass(frozen=True)
class NuRegression(Formulation):
    """As `Regression`, with epsilon a variable that costs C nu sum_i weight_i.

    Each row has a variable above zero and one below, in different groups.
    """

    nu: float

    def dual_problem(self, gram: Gram, task: Task) -> DualProblem:
        limits = self.C * task.weights
        box = _signed_box(
            np.append(limits, -limits), np.arange(2, dtype=np.int8).repeat(len(limits))
        )
        totals = self.nu * limits.sum() / 2 * np.array([1.0, -1.0])
        targets = np.tile(task.targets - _level(task), 2)
        return DualProblem(gram, np.tile(task.rows, 2), targets, box, totals, _spread(targets))

    def to_model(self, task: Task, solution: DualSolution) -> DualModel:
        above, below = np.split(solution.coef, 2)
        intercept = float(np.mean(solution.intercept)) + _level(task)
        return DualModel(above + below, intercept, solution.scores[: len(above)])


@dataclass(frozen=True)
class OneClass(Formulation):
    """Minimise |w|^2 / 2 + nu b sum_i weight_i + sum_i weight_i max(0, -f_i)."""

    nu: float

    def dual_problem(self, gram: Gram, task: Task) -> DualProblem:
        box = _signed_box(task.weights, np.zeros(len(task.rows), np.int8))
        totals = np.array([self.nu * task.weights.sum()])
        unit = task.weights.mean()
        return DualProblem(gram, task.rows, np.zeros(len(task.rows)), box, totals, unit)

    def to_model(self, task: Task, solution: DualSolution) -> DualModel:
        """Keep inside the rows on the boundary that only rounding would put outside."""
        coef, intercept, scores = super().to_model(task, solution)
        shortfall = np.max(-(scores + intercept), where=coef < task.weights, initial=0.0)
        hair = min(shortfall, 1e-10 * abs(intercept)) + 1e-14 * abs(intercept)
        return DualModel(coef, float(intercept + hair), scores)

    @property
    def ignores_offsets(self) -> bool:
        return False


def _signed_box(limits: Array, groups: Array) -> Box:
    return Box(np.minimum(limits, 0.0), np.maximum(limits, 0.0), groups)


def _level(task: Task) -> float:
    """Taken from the targets and given to the intercept, so that an offset costs no digits."""
    return float(np.median(task.targets))


def _spread(targets: Array) -> float:
    return float(np.abs(targets).mean()) or 1.0
