"""Solving one task with whichever method suits the kernel."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from riskbound._functions.linear import LinearFunction
from riskbound._kernels.gram import ComputedGram, Gram
from riskbound._kernels.kernel import Kernel
from riskbound._kernels.rows import Frame
from riskbound._runtime.memory import require_memory
from riskbound._runtime.types import Array, Features
from riskbound._solvers.dual.formulations import Formulation, Task
from riskbound._solvers.dual.solve import solve
from riskbound._solvers.dual.start import Start
from riskbound._solvers.linear.fit import fit_linear
from riskbound._solvers.solution import Reason, Solution, Stop


@dataclass(frozen=True)
class Seed:
    """What a fit leaves for a later one to start from: its C, and its variables or its solution."""

    C: float
    start: Start | Solution

    def without_scores(self) -> "Seed":
        """The seed for another kernel, or for other data."""
        return Seed(self.C, Start(self.start.beta)) if isinstance(self.start, Start) else self


@dataclass(frozen=True)
class Part:
    """One fitted machine: a regressor, or the classifier of one pair of classes.

    `fitted` are its scores on the task's rows, and `norm` is |w|. Only the linear kernel has `w`.
    """

    support: Array
    coef: Array
    intercept: float
    fitted: Array
    norm: float
    solution: Solution
    seed: Seed | None = None
    w: Array | None = None

    @classmethod
    def constant(cls, task: Task) -> "Part":
        """The machine of a task that lacks a class: it sides with the other."""
        value = float(task.targets[0]) if len(task.rows) else 0.0
        solution = Solution(np.empty(0), value, None, 0.0, 0.0, 0, Reason.CONVERGED)
        return cls(task.rows[:0], np.empty(0), value, task.targets, 0.0, solution)


class Trainer(ABC):
    """Fits tasks on the rows of one data set with one kernel."""

    @abstractmethod
    def train(self, formulation: Formulation, task: Task, seed: Seed | None, stop: Stop) -> Part:
        """Fit the task, starting from the seed if that has the right shape."""

    @abstractmethod
    def scores(self, part: Part, rows: Array) -> Array:
        """A fitted part's scores on any of the rows."""


class DualTrainer(Trainer):
    """`originals` maps each row to the first that equals it, so that the solver can merge them."""

    def __init__(self, gram: Gram, memory: float, originals: Array | None = None) -> None:
        self._gram, self._memory, self._originals = gram, memory, originals

    def train(self, formulation: Formulation, task: Task, seed: Seed | None, stop: Stop) -> Part:
        rows = task.rows if self._originals is None else self._originals[task.rows]
        problem = formulation.pose(self._gram, task._replace(rows=rows))
        problem = replace(problem, memory=self._memory)
        start = None
        if seed and isinstance(seed.start, Start) and len(seed.start.beta) == len(problem.rows):
            start, ratio = seed.start, formulation.C / seed.C
            if ratio != 1 and 0 < ratio < math.inf:
                start = start.rescaled(ratio, problem)
        solution = solve(problem, start, stop)
        coef, intercept, scores = formulation.read(task, solution)
        used = np.flatnonzero(coef)
        norm = math.sqrt(max(coef @ scores, 0.0)) if self._gram.definite else math.nan
        seed = Seed(formulation.C, Start(solution.coef, solution.scores))
        return Part(
            task.rows[used], coef[used], intercept, scores + intercept, norm, solution, seed
        )

    def scores(self, part: Part, rows: Array) -> Array:
        return self._gram.product(rows, part.support, part.coef) + part.intercept


class LinearTrainer(Trainer):
    """Uses the linear solvers where they apply, and always predicts from w."""

    def __init__(self, X: Features, memory: float) -> None:
        require_memory(8 * X.shape[1], "A linear kernel's coef_", "Drop the unused columns.")
        self._X, self._memory = X, memory

    def train(self, formulation: Formulation, task: Task, seed: Seed | None, stop: Stop) -> Part:
        X = self._X if len(task.rows) == self._X.shape[0] else self._X[task.rows]
        if formulation.loss is None or math.isinf(formulation.C):
            return self._train_dual(formulation, X, task, seed, stop)
        start = seed.start if seed else None
        if not isinstance(start, Solution) or len(start.coef) != X.shape[1]:
            start = None
        elif start.dual is not None and len(start.dual) != len(task.rows):
            start = replace(start, dual=None)
        found = fit_linear(
            X, task.targets, task.weights, formulation.loss, formulation.C, stop, start
        )
        w, intercept = np.ravel(found.coef), float(np.ravel(found.intercept)[0])
        dual = np.ravel(np.asarray(found.dual))
        used, norm = np.flatnonzero(dual), float(np.linalg.norm(w))
        fitted, seed = _linear_scores(X, w, intercept), Seed(formulation.C, found)
        return Part(task.rows[used], dual[used], intercept, fitted, norm, found, seed, w)

    def _train_dual(
        self, formulation: Formulation, X: Features, task: Task, seed: Seed | None, stop: Stop
    ) -> Part:
        centre = None
        if formulation.ignores_offsets and not sparse.issparse(X):
            centre = X.mean(axis=0, dtype=np.float64)
            X = X - centre
        kernel = Kernel("linear")
        trainer = DualTrainer(ComputedGram(kernel, Frame.around(X, kernel).rows(X)), self._memory)
        part = trainer.train(formulation, task._replace(rows=np.arange(len(task.rows))), seed, stop)
        w = part.coef @ X[part.support]
        intercept = part.intercept if centre is None else part.intercept - float(w @ centre)
        return replace(part, support=task.rows[part.support], intercept=intercept, w=w)

    def scores(self, part: Part, rows: Array) -> Array:
        if part.w is None:
            return np.full(len(rows), part.intercept)
        return _linear_scores(self._X[rows], part.w, part.intercept)


def _linear_scores(X: Features, w: Array, intercept: float) -> Array:
    return LinearFunction(w[None], np.array([intercept])).scores(X)[:, 0]
