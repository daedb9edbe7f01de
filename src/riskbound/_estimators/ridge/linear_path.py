"""Cross-validation of ridge: every fold and penalty from one pass over the rows."""

import operator
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import accumulate as running_totals
from typing import Any

import numpy as np

from riskbound._estimators.path import Axis, Fold, FoldResult, Path
from riskbound._estimators.ridge.task import RidgeTask, solve_by_penalty
from riskbound._estimators.swept_axis import SweptAxis
from riskbound._functions.linear import LinearFunction
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.errors import InputError
from riskbound._runtime.threads import parallel_map
from riskbound._runtime.types import Array
from riskbound._solvers.ridge.leave_one_out import LeaveOneOut
from riskbound._solvers.ridge.moments import CrossMoments, sum_moments
from riskbound._solvers.ridge.problem import LeastSquares
from riskbound._solvers.ridge.solver import RidgeSolver, is_direct, is_tall
from riskbound._solvers.ridge.tall import NormalEquations
from riskbound._solvers.ridge.wide import DualEquations, row_products

# Folds keep their factors between calls while all of them together take less than this.
_KEPT_BYTES = 2**30
# The first penalty tried, as a share of a typical non-zero eigenvalue of X'X.
_FIRST_SHARE = 0.05
# The signal may lie in a small column, or in small differences between large ones. Scores stay
# level until the penalty falls that far, so a direct solver tries it all the way down.
_FAINTEST_DIRECTION = 1e-6
# From a penalty that changes no digit of the fit, to one that leaves only the intercept.
_RANGE = (1e-14, 1e12)


def penalty_axis(problem: LeastSquares) -> Axis:
    """Starts from the typical column, so that one in huge units does not mislead it."""
    if problem.is_sparse:
        rows, weights = problem.shifted, problem.weights
    else:
        first = problem.row_blocks()[0]
        rows, weights = problem.block(first), problem.weights[first]
    shares = weights / weights.sum()
    with np.errstate(over="ignore", invalid="ignore"):
        squares = problem.total * (shares @ rows**2 - problem.intercept * (shares @ rows) ** 2)
    squares = squares[np.isfinite(squares) & (squares > 0)]
    if len(squares) == 0:
        squares = np.ones(1)
    start = _FIRST_SHARE * float(np.median(squares)) * max(1, len(squares) / problem.total)
    limits = (_RANGE[0] * float(squares.min()), _RANGE[1] * float(squares.sum()))
    if not is_direct(problem):
        return Axis("alpha", start, 1 / 4, limits)
    end = min(_FAINTEST_DIRECTION * float(np.median(squares)), _FIRST_SHARE * float(squares.min()))
    return SweptAxis("alpha", start, 1 / 4, limits, end=end)


class RidgeFolds(Path):
    """Tall folds add up the moments of the other folds; wide ones share one XX'."""

    def __init__(self, task: RidgeTask, folds: Sequence[Fold], penalised: bool) -> None:
        self._task, self._folds = task, folds
        self._whole = whole = task.problem()
        self.axes = (penalty_axis(whole),) if penalised else ()
        each = 32 * whole.order**2 if is_direct(whole) else 16 * whole.X.nnz
        self._keeps = len(folds) * (each + 32 * whole.n_rows) <= _KEPT_BYTES
        self._solvers: dict[int, RidgeSolver] = {}

    def evaluate(self, candidates: Sequence[Mapping[str, Any]]) -> list[list[FoldResult]]:
        penalties = [self._task.penalties(candidate) for candidate in candidates]
        started = time.perf_counter()
        shared = self._shared
        overhead = (time.perf_counter() - started) / (len(penalties) * len(self._folds))
        by_fold = parallel_map(
            lambda index: list(self._walk(index, penalties, shared, overhead)),
            range(len(self._folds)),
        )
        return [list(row) for row in zip(*by_fold, strict=False)]

    def _walk(
        self, index: int, penalties: list[Array], shared: Any, overhead: float
    ) -> Iterator[FoldResult]:
        task, fold = self._task, self._folds[index]
        started = time.perf_counter()
        solver = self._solvers.get(index) or self._solver(index, shared)
        if self._keeps:
            self._solvers[index] = solver
        solver.expect(len(penalties))
        tested = task.X[fold.test]
        for alphas in penalties:
            solutions = solve_by_penalty(lambda alpha: solver.solve(alpha, task.stop), alphas)
            function = LinearFunction(
                np.array([solution.coef for solution in solutions]),
                np.array([solution.intercept for solution in solutions]),
            )
            yield FoldResult(
                task.shaped(function.scores(tested)),
                converged=all(solution.converged for solution in solutions),
                seconds=overhead + time.perf_counter() - started,
            )
            if out_of_time():
                return
            started = time.perf_counter()

    def _solver(self, index: int, shared: Any) -> RidgeSolver:
        task = self._task
        problem = task.problem(task.fold_weights(self._folds[index].train))
        if isinstance(shared, list):
            return RidgeSolver(problem, NormalEquations(shared[index]))
        if shared is None:
            return RidgeSolver(problem)
        rows = np.searchsorted(self._whole.kept, problem.kept)
        return RidgeSolver(problem, DualEquations(problem, shared[np.ix_(rows, rows)]))

    @cached_property
    def _shared(self) -> list[CrossMoments] | Array | None:
        """Each fold's training moments, or XX' for all the rows, or nothing."""
        if not is_direct(self._whole):
            return None
        if not is_tall(self._whole):
            return row_products(self._whole)
        return self._training_moments() if self._keeps and len(self._folds) > 2 else None

    def _training_moments(self) -> list[CrossMoments] | None:
        """Sums over the other folds' rows, if no row is held out twice or trained on twice.

        Subtracting a fold from the total instead would leave an outlier's rounding error behind.
        """
        task = self._task
        held = [task.weights - task.fold_weights(fold.train) for fold in self._folds]
        always_in = task.weights - sum(held)
        if always_in.min() < 0 or any(part.min() < 0 or not part.any() for part in held):
            return None
        parts = [sum_moments(task.problem(part)) for part in [*held, always_in] if part.any()]
        before = list(running_totals(parts, operator.add))
        after = list(running_totals(parts[::-1], operator.add))[::-1]
        inner = [left + right for left, right in zip(before, after[2:], strict=False)]
        return [after[1], *inner, before[-2]][: len(held)]


class RidgeLeaveOneOut(Path):
    """Gives each candidate one result, with every row predicted by the fit without it."""

    def __init__(self, task: RidgeTask, penalised: bool) -> None:
        self._task = task
        self._problem = task.problem()
        if self._problem.n_rows < 2:
            raise InputError("Leave-one-out needs at least two rows with weight.")
        self._method = LeaveOneOut(self._problem)
        self.axes = (penalty_axis(self._problem),) if penalised else ()

    def evaluate(self, candidates: Sequence[Mapping[str, Any]]) -> list[list[FoldResult]]:
        return left_out_results(self._task, candidates, self._method.residuals)


def left_out_results(
    task: RidgeTask,
    candidates: Sequence[Mapping[str, Any]],
    residuals: Callable[[list[float]], Array],
) -> list[list[FoldResult]]:
    """`residuals` gives (penalties, rows with weight, targets). Other rows are never scored."""
    started = time.perf_counter()
    penalties = np.array([task.penalties(candidate) for candidate in candidates])
    alphas, which = np.unique(penalties, return_inverse=True)
    found = residuals(alphas.tolist())
    seconds = (time.perf_counter() - started) / len(candidates)
    results = []
    for chosen in which.reshape(penalties.shape):
        uniform = np.all(chosen == chosen[0])
        errors = found[chosen[0]] if uniform else found[chosen, :, np.arange(len(chosen))].T
        predictions = task.Y.copy()
        predictions[slice(None) if task.weights.all() else task.weights > 0] -= errors
        results.append([FoldResult(task.shaped(predictions), seconds=seconds)])
    return results
