"""Cross-validating a linear model along C, each fit starting from its nearest neighbour."""

import copy
import math
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from riskbound._estimators.linear.model import winners
from riskbound._estimators.linear.tasks import LinearSettings, LinearTask, rescale_duals
from riskbound._estimators.path import Axis, Fold, FoldResult, Path
from riskbound._estimators.validation import Labels
from riskbound._losses.loss import BoxLoss, PiecewiseLoss
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.threads import parallel_map
from riskbound._runtime.types import Array, Features
from riskbound._solvers.linear.fit import Design, solve_recoded
from riskbound._solvers.linear.problem import Problem
from riskbound._solvers.linear.solve import starts_from_duals
from riskbound._solvers.solution import Solution

Result = TypeVar("Result")

# On fewer stored entries a fit is mostly Python, and threads would only queue for the interpreter.
_WORTH_THREADS = 100_000
# A search starts where C times the rows' total variance is this, and stays within these factors.
_FIRST_C = 3000.0
_RANGE = (4.0**-9, 4.0**9)
# A start is extrapolated by at most this many times the distance between two known fits.
_FARTHEST = 1.5
# The weights of each fold are kept, up to this many folds.
_MOST_KEPT_FOLDS = 20


def solve_task(
    design: Design,
    task: LinearTask,
    settings: LinearSettings,
    starts: Sequence[Solution] | None,
    sharers: int = 1,
    hessians: dict[int, Any] | None = None,
) -> list[Solution]:
    """Solve each of a task's problems; `sharers` such tasks are under way at once.

    `hessians` carries each problem's last Hessian to the next such task, which only updates it.
    """

    def solve_one(index: int) -> Solution:
        shards = design.shards(task.targets(index), task.weights, sharers * task.count)
        problem = Problem(shards, task.loss, settings.C, settings.penalty)
        start = None if starts is None else starts[index]
        if hessians and index in hessians:
            shards.restore("hessian", hessians[index])
        solution = solve_recoded(problem, design.recoding, start, settings.stop, task.offset)
        # It is kept only if it takes no more memory than a few values for each row.
        if hessians is not None and shards.layout.width**2 <= 2 * shards.layout.rows:
            hessians[index] = shards.cached("hessian")
        return solution if starts_from_duals(problem) else replace(solution, dual=None)

    return _side_by_side(design, solve_one, range(task.count))


def _side_by_side(
    design: Design, function: Callable[[int], Result], indices: Iterable[int]
) -> list[Result]:
    if design.matrix.layout.stored < _WORTH_THREADS:
        return [function(index) for index in indices]
    return parallel_map(function, indices)


class LinearPath(Path):
    """All folds share one matrix: a fold is the same problem with no weight on its test rows."""

    def __init__(
        self, estimator: Any, X: Features, targets: Any, weights: Array, folds: Sequence[Fold]
    ) -> None:
        self._estimator, self._targets, self._weights = estimator, targets, weights
        self._folds, self._X = folds, X
        self._design = Design(X, weights, estimator._linear_settings().intercept)
        self._known: list[dict[float, list[Solution]]] = [{} for _ in range(len(folds))]
        self._hessians: list[dict[int, Any]] = [{} for _ in range(len(folds))]
        self._tasks: dict[int, Any] = {}
        start = self._first_C()
        self.axes = (Axis("C", start, 4.0, (start * _RANGE[0], start * _RANGE[1])),)

    def _first_C(self) -> float:
        """A power of two that suits the scale of the data."""
        matrix, weights = self._design.matrix, self._weights
        squares = matrix.squares(weights).by_column[:-1]
        spread = float(np.sum(squares - matrix.rmatvec(weights)[:-1] ** 2 / weights.sum()))
        if not spread > 0:
            return 1.0
        start = _FIRST_C / spread
        if isinstance(self._estimator._linear_settings().loss, BoxLoss) and not self._classifies:
            start *= float(np.std(self._targets[weights > 0])) or 1.0
        return 2.0 ** round(math.log2(start))

    @property
    def _classifies(self) -> bool:
        return isinstance(self._targets, Labels)

    def evaluate(self, candidates: Sequence[Mapping[str, Any]]) -> list[list[FoldResult]]:
        settings = [
            copy.copy(self._estimator).set_params(**candidate)._linear_settings()
            for candidate in candidates
        ]
        by_fold: list[list[FoldResult]] = [[] for _ in range(len(self._folds))]
        waiting = deque(range(len(by_fold) if settings else 0))

        def take_turns(_: int) -> None:
            """No thread idles at a candidate's end, as one would on five folds and two cores."""
            while (index := _pop(waiting)) is not None:
                results = by_fold[index]
                if not (results and out_of_time()):
                    results.append(self._evaluate(index, settings[len(results)]))
                    if len(results) < len(settings):
                        waiting.append(index)

        _side_by_side(self._design, take_turns, range(len(by_fold)))
        return [list(row) for row in zip(*by_fold, strict=False)]

    def _evaluate(self, index: int, settings: LinearSettings) -> FoldResult:
        began = time.perf_counter()
        fold = self._folds[index]
        if (task := self._tasks.get(index)) is None:
            copies = np.bincount(fold.train, minlength=len(self._weights)).astype(np.float64)
            targets = _seen_by(self._targets, copies) if self._classifies else self._targets
            task = self._estimator._task(targets, copies * self._weights, settings)
            if len(self._folds) <= _MOST_KEPT_FOLDS:
                self._tasks[index] = task
        starts, hessians = self._nearest(index, settings), self._hessians[index]
        solutions = solve_task(self._design, task, settings, starts, len(self._folds), hessians)
        self._remember(index, settings, solutions)
        scores = task.join(solutions).scores(self._X[fold.test])
        scores = scores[:, 0] if scores.shape[1] == 1 else scores
        converged = all(solution.converged for solution in solutions)
        seconds = time.perf_counter() - began
        if not self._classifies:
            return FoldResult(scores, None, None, converged, seconds)
        chances = self._estimator._probabilities(scores) if settings.softmax else None
        return FoldResult(task.labels.classes[winners(scores)], scores, chances, converged, seconds)

    def _nearest(self, index: int, settings: LinearSettings) -> list[Solution] | None:
        known = self._known[index]
        if not known:
            return None
        C, *others = sorted(known, key=lambda C: abs(math.log(C / settings.C)))
        factor = settings.C / C
        if not isinstance(settings.loss, PiecewiseLoss):
            factor = math.sqrt(factor)  # The chances of a mistake fall as C rises.
        starts = [rescale_duals(solution, factor) for solution in known[C]]
        if not others or settings.penalty.l1 or isinstance(settings.loss, BoxLoss):
            return starts
        # A smooth loss's solutions lie on a smooth curve, which is followed a little further.
        ahead = math.log(settings.C / C) / math.log(C / others[0])
        if abs(ahead) > _FARTHEST:
            return starts
        return [_beyond(*pair, ahead) for pair in zip(starts, known[others[0]], strict=True)]

    def _remember(self, index: int, settings: LinearSettings, solutions: list[Solution]) -> None:
        """Keep the ends of the path, from which it is extended, and the latest fit."""
        known = self._known[index]
        if settings.penalty.l1 or settings.penalty.l2:
            known[settings.C] = solutions
            order = sorted(known)
            self._known[index] = {C: known[C] for C in (order[0], *order[-2:], settings.C)}


def _pop(queue: deque[int]) -> int | None:
    """Another thread may empty it at any moment."""
    try:
        return queue.popleft()
    except IndexError:
        return None


def _beyond(near: Solution, far: Solution, share: float) -> Solution:
    coef, intercept = near.coef - far.coef, near.intercept - far.intercept
    return replace(
        near, coef=near.coef + share * coef, intercept=near.intercept + share * intercept
    )


def _seen_by(labels: Labels, copies: Array) -> Labels:
    """The labels as a refit on the fold would know them. Rows outside it get any code."""
    seen = labels.totals(copies) > 0
    if seen.all():
        return labels
    return Labels(labels.classes[seen], np.maximum(np.cumsum(seen) - 1, 0)[labels.codes])
