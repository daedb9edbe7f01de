"""Solving one task with whichever method suits the kernel."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from scipy import sparse

from riskbound._functions.linear import LinearFunction
from riskbound._kernels.cached import CachedGram
from riskbound._kernels.gram import ComputedGram, Gram
from riskbound._kernels.kernel import Kernel
from riskbound._kernels.rows import RowTransform
from riskbound._runtime.memory import require_memory
from riskbound._runtime.types import Array, Features
from riskbound._solvers.dual.batch import LARGEST, BatchSolution, solve_batch
from riskbound._solvers.dual.formulations import Formulation, Task
from riskbound._solvers.dual.problem import DualProblem, DualSolution
from riskbound._solvers.dual.solve import solve
from riskbound._solvers.dual.start import Start, rescale
from riskbound._solvers.linear.fit import fit_linear
from riskbound._solvers.solution import Reason, Solution, Stop

# Nanoseconds for a float32 kernel value above which a fit may gain from keeping columns.
_CACHED_FROM = 1.35
# Nanoseconds that a cache costs a fit, whatever its size.
_CACHE_OVERHEAD = 5e5
# A working set's block and a Newton step's take a quarter of the cache, up to this.
_MOST_FOR_BLOCKS = 200 * 2**20


@dataclass(frozen=True)
class WarmStart:
    """A finished fit's C, and its dual variables or linear solution, to start another from."""

    C: float
    start: Start | Solution

    def without_scores(self) -> "WarmStart":
        """The same start for another kernel or other data, where the cached scores are wrong."""
        return WarmStart(self.C, Start(self.start.beta)) if isinstance(self.start, Start) else self


WarmStarts: TypeAlias = Sequence[WarmStart | None]


@dataclass(frozen=True)
class FittedTask:
    """One fitted machine: a regressor, or the classifier of one pair of classes.

    `fitted` are its scores on the task's rows, and `norm` is |w|. Only the linear kernel has `w`.
    """

    support: Array
    coef: Array
    intercept: float
    fitted: Array
    norm: float
    solution: Solution
    warm: WarmStart | None = None
    w: Array | None = None

    @classmethod
    def constant(cls, task: Task) -> "FittedTask":
        """The machine of a task that lacks a class: it sides with the other."""
        value = float(task.targets[0]) if len(task.rows) else 0.0
        solution = Solution(np.empty(0), value, None, 0.0, 0.0, 0, Reason.CONVERGED)
        return cls(task.rows[:0], np.empty(0), value, task.targets, 0.0, solution)


class Trainer(ABC):
    """Fits tasks on the rows of one data set with one kernel."""

    def for_trials(self) -> "Trainer":
        """The trainer for cross-validation, where only the held-out scores are wanted."""
        return self

    @abstractmethod
    def train(
        self, formulation: Formulation, task: Task, warm: WarmStart | None, stop: Stop
    ) -> FittedTask:
        """Fit the task, from `warm` if that has the right shape."""

    def train_together(
        self, formulation: Formulation, tasks: Sequence[Task], warm_starts: WarmStarts, stop: Stop
    ) -> dict[int, FittedTask]:
        """Fit those of the tasks that gain from being batched. Some may end unconverged."""
        return {}

    @abstractmethod
    def scores(self, part: FittedTask, rows: Array) -> Array:
        """A fitted part's scores on any of the rows."""


@dataclass(frozen=True)
class DualTrainer(Trainer):
    """Trains by SMO on a Gram matrix.

    `originals` maps each row to the first that equals it, so that the solver can merge them.
    """

    gram: Gram
    memory: float
    originals: Array | None = None
    trial: bool = False

    def for_trials(self) -> Trainer:
        return replace(self, trial=True)

    def train(
        self, formulation: Formulation, task: Task, warm: WarmStart | None, stop: Stop
    ) -> FittedTask:
        rows = task.rows if self.originals is None else self.originals[task.rows]
        gram, memory = self.gram, self.memory
        if gram.rough.cost > _CACHED_FROM + _CACHE_OVERHEAD / max(1, len(rows)) ** 2:
            distinct, rows = np.unique(rows, return_inverse=True)
            memory = min(memory / 4, _MOST_FOR_BLOCKS)
            gram = CachedGram(gram, distinct, self.memory - memory)
        problem = formulation.dual_problem(gram, task._replace(rows=rows))
        problem = replace(problem, memory=memory, trial=self.trial)
        start = None
        if warm and isinstance(warm.start, Start) and len(warm.start.beta) == len(problem.rows):
            start, ratio = warm.start, formulation.C / warm.C
            if ratio != 1 and 0 < ratio < math.inf:
                start = start.rescaled(ratio, problem)
        solution = solve(problem, start, stop)
        coef, intercept, scores = formulation.to_model(task, solution)
        used = np.flatnonzero(coef)
        norm = math.sqrt(max(float(coef @ scores), 0.0)) if self.gram.definite else math.nan
        warm = WarmStart(formulation.C, Start(solution.coef, solution.scores))
        return FittedTask(
            task.rows[used], coef[used], intercept, scores + intercept, norm, solution, warm
        )

    def train_together(
        self, formulation: Formulation, tasks: Sequence[Task], warm_starts: WarmStarts, stop: Stop
    ) -> dict[int, FittedTask]:
        small = [k for k, task in enumerate(tasks) if len(task.rows) <= LARGEST]
        lazy = self.gram.lazy_source is not None and self.gram.definite
        if not (small and lazy and formulation.joins and stop.max_iter is None):
            return {}
        joined = Task(*map(np.concatenate, zip(*(tasks[k] for k in small), strict=True)))
        ends = np.cumsum([0, *(len(tasks[k].rows) for k in small)])
        problem = formulation.dual_problem(self.gram, joined)
        start = _joined_start(problem, ends, [warm_starts[k] for k in small], formulation.C)
        found = solve_batch(problem, ends, start, stop.tol)
        return dict(
            zip(small, _split(found, joined.rows, ends, formulation.C, stop.tol), strict=True)
        )

    def scores(self, part: FittedTask, rows: Array) -> Array:
        rough = isinstance(part.solution, DualSolution) and part.solution.rough
        gram = self.gram.rough if rough else self.gram
        return gram.product(rows, part.support, part.coef) + part.intercept


def _joined_start(problem: DualProblem, ends: Array, warm_starts: WarmStarts, C: float) -> Array:
    """The seeds laid end to end and scaled to C, with zeros for any that is not then feasible."""
    sizes, beta, ratio = np.diff(ends), np.zeros(ends[-1]), 1.0
    for warm, start, size in zip(warm_starts, ends.tolist(), sizes.tolist(), strict=False):
        if warm and isinstance(warm.start, Start) and len(warm.start.beta) == size:
            beta[start : start + size], ratio = warm.start.beta, C / warm.C
    if ratio != 1:
        beta, _ = rescale(problem, ends, beta, ratio)
    owners = np.arange(len(sizes)).repeat(sizes)
    outside = np.bincount(owners, (beta < problem.box.lower) | (beta > problem.box.upper))
    return np.where(outside[owners] > 0, 0.0, beta)


def _split(
    found: BatchSolution, rows: Array, ends: Array, C: float, tol: float
) -> list[FittedTask]:
    used, count = np.flatnonzero(found.beta), len(ends) - 1
    support, coef = rows[used], found.beta[used]
    owners = np.arange(count).repeat(np.diff(ends))
    norms = np.sqrt(np.bincount(owners, found.beta * found.scores, count).clip(0))
    fitted = found.scores + found.intercepts[owners]
    figures = np.column_stack([found.intercepts, found.objectives, found.gaps, found.steps, norms])
    spans, cuts = pairwise(ends.tolist()), pairwise(np.searchsorted(used, ends).tolist())
    parts = []
    for span, cut, row in zip(spans, cuts, figures.tolist(), strict=True):
        intercept, objective, gap, steps, norm = row
        own, vectors = slice(*span), slice(*cut)
        beta, reason = found.beta[own], Reason.CONVERGED if gap <= tol else Reason.STALLED
        solution = Solution(beta, intercept, beta, objective, gap, int(steps), reason)
        machine = support[vectors], coef[vectors], intercept, fitted[own], norm
        parts.append(FittedTask(*machine, solution, WarmStart(C, Start(beta))))
    return parts


class LinearTrainer(Trainer):
    """Uses the linear solvers where they apply, and always predicts from w."""

    def __init__(self, X: Features, memory: float) -> None:
        require_memory(8 * X.shape[1], "A linear kernel's coef_", "Drop the unused columns.")
        self.X, self._memory = X, memory

    def train(
        self, formulation: Formulation, task: Task, warm: WarmStart | None, stop: Stop
    ) -> FittedTask:
        X = self.X if len(task.rows) == self.X.shape[0] else self.X[task.rows]
        if formulation.loss is None or math.isinf(formulation.C):
            return self._train_dual(formulation, X, task, warm, stop)
        start = warm.start if warm else None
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
        fitted, warm = _linear_scores(X, w, intercept), WarmStart(formulation.C, found)
        return FittedTask(task.rows[used], dual[used], intercept, fitted, norm, found, warm, w)

    def _train_dual(
        self, formulation: Formulation, X: Features, task: Task, warm: WarmStart | None, stop: Stop
    ) -> FittedTask:
        centre = None
        if formulation.ignores_offsets and not sparse.issparse(X):
            centre = X.mean(axis=0, dtype=np.float64)
            X = X - centre
        kernel = Kernel("linear")
        trainer = DualTrainer(
            ComputedGram(kernel, RowTransform.around(X, kernel).rows(X)), self._memory
        )
        part = trainer.train(formulation, task._replace(rows=np.arange(len(task.rows))), warm, stop)
        w = part.coef @ X[part.support]
        intercept = part.intercept if centre is None else part.intercept - float(w @ centre)
        return replace(part, support=task.rows[part.support], intercept=intercept, w=w)

    def scores(self, part: FittedTask, rows: Array) -> Array:
        if part.w is None:
            return np.full(len(rows), part.intercept)
        return _linear_scores(self.X[rows], part.w, part.intercept)


def _linear_scores(X: Features, w: Array, intercept: float) -> Array:
    return LinearFunction(w[None], np.array([intercept])).scores(X)[:, 0]
