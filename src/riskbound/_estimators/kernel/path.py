"""Cross-validating a kernel machine over gamma and C.

The rows are prepared once. For each gamma and fold, C is walked upwards from the nearest earlier
fit, whose scores carry over, so that a step costs only the variables that move.
"""

import copy
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from riskbound._estimators.kernel.data import KernelData
from riskbound._estimators.kernel.trainers import WarmStart
from riskbound._estimators.path import Axis, Fold, FoldResult, Path
from riskbound._kernels.kernel import Kernel
from riskbound._runtime.deadline import out_of_time, seconds_left
from riskbound._runtime.threads import parallel_map
from riskbound._runtime.types import Array
from riskbound._solvers.dual.formulations import Task

_STEP = 4.0
# How far a search without a grid may go, in steps down and up from its start.
_GAMMA_REACH, _C_REACH = (6, 5), (5, 8)
# Fits that each fold keeps as starting points, memory permitting.
_MOST_KEPT = 12
# A fit with another gamma is as good a start as one with this many more steps of C between.
_GAMMA_DISTANCE = 1.5


@dataclass(frozen=True)
class _FoldFit:
    """A finished fit on one fold. `place` is its value on the last axis."""

    kernel: Kernel | None
    place: float
    warm_starts: list[WarmStart | None]

    def distance(self, kernel: Kernel | None, place: float) -> float:
        distance = abs(math.log(place) - math.log(self.place)) if place != self.place else 0.0
        if kernel and self.kernel and kernel != self.kernel:
            gammas = sorted([kernel.gamma, self.kernel.gamma])
            distance += _GAMMA_DISTANCE * math.log(gammas[1] / gammas[0]) if gammas[0] else math.inf
        return distance


class KernelPath(Path):
    """Cross-validated fits of a kernel machine, each warm-started from the nearest so far.

    `tasks` cuts a fold's row weights into tasks, and `scale` is the size of the targets. The
    estimator turns the tasks' held-out scores into a result with `_fold_result`.
    """

    def __init__(
        self,
        estimator: Any,
        data: KernelData,
        weights: Array,
        folds: Sequence[Fold],
        tasks: Callable[[Array], list[Task]],
        last_axis: Axis,
    ) -> None:
        self._estimator, self._data, self._tasks = estimator, data, tasks
        self._weights, self._folds = weights, folds
        self._visits: list[list[_FoldFit]] = [[] for _ in folds]
        self.axes = (_gamma_axis(data), last_axis) if data.has_gamma else (last_axis,)

    def evaluate(self, candidates: Sequence[Mapping[str, Any]]) -> list[list[FoldResult]]:
        models = [copy.copy(self._estimator) for _ in candidates]
        for model, candidate in zip(models, candidates, strict=True):
            vars(model).update(candidate)
            model._formulation()
        lines = [list(line) for _, line in groupby(models, key=lambda model: model.gamma)]
        chains = [(line, fold) for line in lines for fold in range(len(self._folds))]
        # Large gammas take longest, so starting with them lets the threads finish together. Under
        # a time limit the results must come in the candidates' order instead.
        order = slice(None, None, -1 if math.isinf(seconds_left()) else 1)
        walked = parallel_map(lambda chain: self._walk(*chain, chain[0] is lines[0]), chains[order])

        by_fold: list[list[FoldResult]] = [[] for _ in self._folds]
        complete = [True] * len(self._folds)
        for (line, fold), (results, visits) in zip(chains, walked[order], strict=True):
            if complete[fold]:
                by_fold[fold] += results
            complete[fold] &= len(results) == len(line)
            self._visits[fold] = self._affordable(self._visits[fold] + visits)
        return [list(results) for results in zip(*by_fold, strict=False)]

    def _walk(
        self, line: list[Any], fold: int, must_start: bool
    ) -> tuple[list[FoldResult], list[_FoldFit]]:
        """Fit models that differ only on the last axis, in order, on one fold."""
        results: list[FoldResult] = []
        visits: list[_FoldFit] = []
        if out_of_time() and not must_start:
            return results, visits
        started = time.perf_counter()
        train, test = self._folds[fold]
        weights = self._weights * np.bincount(train, minlength=len(self._weights))
        tasks, test = self._tasks(weights), np.array(test, dtype=np.int64)
        kernel = self._data.kernel(line[0].gamma, weights)
        trainer = self._data.trainer(kernel, tasks, max(2, len(self._folds))).for_trials()
        for model in line:
            place = getattr(model, self.axes[-1].name)
            parts = model._train(trainer, tasks, _seeds(self._visits[fold] + visits, kernel, place))
            visits = self._affordable([*visits, _FoldFit(kernel, place, [p.warm for p in parts])])
            scores = np.column_stack([trainer.scores(part, test) for part in parts])
            converged = all(part.solution.converged for part in parts)
            predictions, decisions = model._held_out(scores)
            seconds, started = time.perf_counter() - started, time.perf_counter()
            results.append(FoldResult(predictions, decisions, None, converged, seconds))
            if out_of_time():
                break
        return results, visits

    def _affordable(self, visits: list[_FoldFit]) -> list[_FoldFit]:
        """The latest visits that fit in this fold's share of a quarter of the cache."""
        pairs = len(visits[0].warm_starts) if visits else 1
        each = 16 * len(self._weights) * math.sqrt(2 * pairs)
        room = int(self._data.memory / 4 / len(self._folds) / each)
        return visits[-max(1, min(_MOST_KEPT, room)) :]


def _seeds(visits: list[_FoldFit], kernel: Kernel | None, place: float) -> list[WarmStart | None]:
    if not visits:
        return []
    nearest = min(visits, key=lambda visit: (visit.distance(kernel, place), visit.place))
    if nearest.kernel == kernel:
        return nearest.warm_starts
    return [warm and warm.without_scores() for warm in nearest.warm_starts]


def _gamma_axis(data: KernelData) -> Axis:
    return _axis("gamma", 1 / _positive(data.typical_square()), _GAMMA_REACH)


def cost_axis(data: KernelData, weights: Array, target_scale: float = 1.0) -> Axis:
    """C starts where a typical row alone can move its own score by the size of the targets."""
    diagonal = 1.0 if data.has_gamma else _positive(data.typical_square())
    return _axis("C", _positive(target_scale) / diagonal / weights[weights > 0].mean(), _C_REACH)


def _axis(name: str, start: float, reach: tuple[int, int]) -> Axis:
    return Axis(name, start, _STEP, (start / _STEP ** reach[0], start * _STEP ** reach[1]))


def _positive(size: float) -> float:
    return size if 0 < size < math.inf else 1.0
