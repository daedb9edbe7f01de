"""How a linear estimator's settings and targets become problems, and solutions become a model."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from riskbound._estimators.validation import Labels
from riskbound._functions.linear import LinearFunction
from riskbound._losses.loss import Loss
from riskbound._losses.softmax import Softmax
from riskbound._runtime.types import Array
from riskbound._solvers.linear.problem import Penalty
from riskbound._solvers.solution import Reason, Solution, Stop

# The score of a class without weight: finite even in float32, and below any other.
NEVER = -1e30


@dataclass(frozen=True)
class LinearSettings:
    """An estimator's checked settings. With `softmax`, three or more classes are fitted as one."""

    loss: Loss
    penalty: Penalty
    C: float
    intercept: bool
    stop: Stop
    softmax: bool = False


class LinearTask(ABC):
    """`count` problems that share their rows, weights and loss, and differ in their targets."""

    loss: Loss
    weights: Array
    count: int = 1
    offset: float = 0.0  # taken from the targets, and given back to the intercept

    @abstractmethod
    def targets(self, index: int) -> Array:
        """The targets of one of the problems."""

    @abstractmethod
    def join(self, solutions: Sequence[Solution]) -> LinearFunction:
        """The model that the problems' solutions make up."""

    @abstractmethod
    def split(self, model: LinearFunction) -> list[Solution] | None:
        """A start for each problem, if the model has the right number of outputs."""


class RegressionTask(LinearTask):
    """Targets far from zero are shifted, exactly, by a number that the intercept takes up."""

    def __init__(self, y: Array, weights: Array, settings: LinearSettings) -> None:
        self.loss, self.weights = settings.loss, weights
        least, greatest = y[weights > 0].min(), y[weights > 0].max()
        narrow = settings.intercept and greatest - least <= max(least, -greatest)
        self.offset = least + (greatest - least) / 2 if narrow else 0.0
        self._targets = y - self.offset

    def targets(self, index: int) -> Array:
        return self._targets

    def join(self, solutions: Sequence[Solution]) -> LinearFunction:
        only = solutions[0]
        return LinearFunction(only.coef[None, :], np.array([only.intercept + self.offset]))

    def split(self, model: LinearFunction) -> list[Solution]:
        return [_start(model.coef[0], model.intercept[0] - self.offset)]


class ClassTask(LinearTask):
    """Two classes make one problem; more make one softmax, or one for each against the rest.

    Only classes with weight count, so that a weightless one changes nothing for the others.
    """

    def __init__(
        self, labels: Labels, weights: Array, class_weight: Any, settings: LinearSettings
    ) -> None:
        if class_weight is not None:
            weights = weights * labels.class_factors(class_weight, weights)[labels.codes]
        self.labels, self.weights = labels, weights
        self.present = labels.weighted_classes(weights)
        many = len(self.present) > 2
        self.loss = Softmax(len(self.present)) if many and settings.softmax else settings.loss
        self.count = len(self.present) if many and not settings.softmax else 1
        # Two classes' scores must differ by the log-odds under a softmax.
        self._sides = np.array([-0.5, 0.5] if settings.softmax else [-1.0, 1.0])

    def targets(self, index: int) -> Array:
        if self.loss.outputs:
            places = np.zeros(len(self.labels.classes), dtype=np.intp)
            places[self.present] = np.arange(len(self.present))
            return places[self.labels.codes]
        return 2.0 * (self.labels.codes == self.present[index if self.count > 1 else 1]) - 1

    def join(self, solutions: Sequence[Solution]) -> LinearFunction:
        coef = np.vstack([solution.coef for solution in solutions])
        intercept = np.hstack([solution.intercept for solution in solutions])
        classes = len(self.labels.classes)
        if classes in (2, len(coef)):
            return LinearFunction(coef, intercept)
        if len(coef) == 1:
            coef, intercept = self._sides[:, None] * coef, self._sides * intercept
        model = LinearFunction(np.zeros((classes, coef.shape[1])), np.full(classes, NEVER))
        model.coef[self.present], model.intercept[self.present] = coef, intercept
        return model

    def split(self, model: LinearFunction) -> list[Solution] | None:
        classes = len(self.labels.classes)
        if len(model.coef) != (1 if classes == 2 else classes):
            return None
        if classes == 2:
            return [_start(model.coef[0], model.intercept[0])]
        coef, intercept = model.coef[self.present], model.intercept[self.present]
        if np.any(intercept == NEVER):
            return None
        if len(self.present) == 2:
            return [_start(coef[1] / self._sides[1], intercept[1] / self._sides[1])]
        if self.loss.outputs:
            return [_start(coef, intercept)]
        return [_start(*pair) for pair in zip(coef, intercept, strict=True)]


def _start(coef: Array, intercept: Any) -> Solution:
    return Solution(coef, intercept, None, np.nan, np.nan, 0, Reason.MAX_ITER)


def rescale_duals(solution: Solution, factor: float) -> Solution:
    """The start for a problem whose C is `factor` times the solution's."""
    return solution if solution.dual is None else replace(solution, dual=factor * solution.dual)
