"""Large sparse problems: conjugate gradients on the normal equations.

With g minus half the gradient, P - D = |g|^2 / alpha, and the method stops when that is within
`tol` of P. Without a penalty there is no gap: it stops when every |g_j| is within `tol` of
|x_j| |y|, a test that the columns' units do not affect.

Correlated columns slow it down, and do not slow dual coordinate descent. So on long rows of such
columns that goes first, if X is wide or the penalty firm, and usually finishes.
"""

import math
from collections.abc import Generator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeAlias, TypeVar

import numpy as np
from scipy.linalg import blas

from riskbound._losses.squared_epsilon_insensitive import SquaredEpsilonInsensitive
from riskbound._matrices.shards import LocalShards, Shard
from riskbound._matrices.sparse import TOGETHER
from riskbound._runtime.threads import blocks, parallel_map
from riskbound._runtime.types import Array
from riskbound._solvers.linear import dual_descent
from riskbound._solvers.linear.problem import Problem, after
from riskbound._solvers.linear.sweeps import typical_norm
from riskbound._solvers.ridge.problem import LeastSquares, RidgeFit, check_no_overflow
from riskbound._solvers.solution import OBJECTIVE_FLOOR, Reason, Solution, Stop, relative_gap

# In a wide X, rare columns make eigenvalues from alpha up to about a row's squared length, which
# scaling would only scatter. So just the columns above that, or above this times alpha, are scaled.
_MOST_UNSCALED = 100
# Without a penalty, preconditioning changes which norm is least. So it only tames the columns
# whose squares exceed the typical one's by this factor, and whose coefficients barely count.
_OUTSIZED = 1e8
# Centring cancels digits, so it leaves a column at least this share of its squares.
_LEAST_SPREAD = 1e-12
# Steps without a new least gradient, as a share of those taken so far, that count as a stall.
_STALL_SHARE = 0.5
_LEAST_STALL = 200
# Updated gradients drift from the true ones, so the method restarts from those when they differ.
_RESTARTS = 3
# Descent needs fewer passes if no row's weighted squared length is this many times alpha, or with
# this many columns for each row. Its passes are as quick only on rows of this many entries.
_FIRM, _WIDE, _LONG_ROW = 5.0, 1.5, 32
# Columns are correlated if one row in so many shows an eigenvalue of this many squared row lengths.
_PROBED_ONE_IN, _CORRELATED = 8, 1.1
# From this many times alpha, descent is the quicker on wide rows whatever their columns.
_WEAK = 300.0
# Conjugate gradients would take about this many passes times the root of that length over alpha.
_PASSES, _FEWEST_PASSES, _MOST_PASSES = 40, 60, 2000


Result = TypeVar("Result")
#: A computation that yields vectors, and is sent X'X times each, so that targets can share a pass.
_Asking: TypeAlias = Generator[Array, Array, Result]


class ConjugateGradients:
    def __init__(self, problem: LeastSquares) -> None:
        self._problem = problem
        self._last = np.zeros((problem.n_features, problem.Y.shape[1]))

    @cached_property
    def _columns(self) -> tuple[Array, Array]:
        """The columns' weighted sums of squares about their means, and those means."""
        problem = self._problem
        squares, sums = problem.shards.total(_column_sums)[:, :-1]
        check_no_overflow(squares)
        means = sums * (problem.intercept / problem.total)
        return np.maximum(squares - sums * means, _LEAST_SPREAD * squares), means

    @cached_property
    def _row_lengths(self) -> Array:
        """Each row's weighted squared length."""
        return np.asarray(self._problem.weights * self._problem.shards.whole.matrix.row_norms)

    @cached_property
    def _typical_length(self) -> float:
        return typical_norm(self._row_lengths)

    @cached_property
    def _is_correlated(self) -> bool:
        """Two steps of the power method, on a sample with its columns scaled."""
        rows = np.arange(0, self._problem.n_rows, _PROBED_ONE_IN)
        sample, length = self._problem.shards.whole.take(rows), self._typical_length
        matrix, roots = sample.matrix, np.sqrt(sample.weights)
        scales = 1 / (length + _PROBED_ONE_IN / 2 * matrix.squares(sample.weights).by_column)
        scales[-1], image = 0, np.random.default_rng(0).normal(size=len(rows))
        for _ in range(2):
            vector = image - image.mean()
            image = roots * matrix.matvec(scales * matrix.rmatvec(roots * vector))
        return bool(len(rows) * image.var() > _CORRELATED * (vector @ image))

    def solve(self, alpha: float, stop: Stop, start: Array | None) -> RidgeFit:
        """Without a `start`, conjugate gradients begin at the last result."""
        problem, first = self._problem, self._last if start is None else start
        passes = self._passes_for_descent(alpha) if start is None else 0

        def solve_target(target: int) -> _Asking[Solution]:
            y, coef = np.ascontiguousarray(problem.centred_targets[:, target]), first[:, target]
            sweeps = 0
            if passes:
                found = _by_dual_descent(problem, y, alpha, stop, passes)
                if found.reason is not Reason.STALLED:
                    return found
                coef, sweeps = found.coef, found.iterations
            run = _Run(
                problem, y, self._columns[0], self._typical_length, alpha, after(stop, sweeps)
            )
            found = yield from run.solve(coef.astype(np.float64))
            return replace(found, iterations=sweeps + found.iterations)

        runs = [solve_target(target) for target in range(first.shape[1])]
        groups = [runs[group] for group in blocks(len(runs), 1 if passes else TOGETHER)]
        finish = partial(self._finish, LocalShards(problem.shards.whole, len(groups)))
        solutions = [each for group in parallel_map(finish, groups) for each in group]
        coef = self._last = np.column_stack([solution.coef for solution in solutions])
        residuals = problem.residuals(coef, alpha)
        return RidgeFit(
            coef,
            residuals.intercept,
            residuals.objectives,
            np.array([each.gap * max(each.objective, OBJECTIVE_FLOOR) for each in solutions]),
            np.array([each.iterations for each in solutions]),
            [each.reason for each in solutions],
        )

    def _finish(self, shards: LocalShards, runs: list[_Asking[Solution]]) -> list[Solution]:
        """Run them side by side, with one pass over X for all their next products."""
        solutions: dict[int, Solution] = {}
        answers: dict[int, Any] = dict.fromkeys(range(len(runs)))
        while answers:
            asked = {}
            for index, answer in answers.items():
                try:
                    asked[index] = runs[index].send(answer)
                except StopIteration as end:
                    solutions[index] = end.value
            products = self._multiply(shards, [*asked.values()]) if asked else ()
            answers = dict(zip(asked, products, strict=True))
        return [solutions[index] for index in range(len(runs))]

    def _multiply(self, shards: LocalShards, vectors: list[Array]) -> Array:
        """X'X times each vector, for the centred and weighted X."""
        points = np.empty((len(vectors), self._problem.n_features + 1))
        for point, vector in zip(points, vectors, strict=True):
            point[:-1], point[-1] = vector, -(self._columns[1] @ vector)
        products = shards.total(_gram_product, points if len(points) > 1 else points[0])
        return np.atleast_2d(products)[:, :-1]

    def _passes_for_descent(self, alpha: float) -> float:
        """How long to try it; 0 where it does not pay."""
        problem, matrix = self._problem, self._problem.shards.whole.matrix
        if alpha == 0 or matrix.layout.stored < _LONG_ROW * problem.n_rows:
            return 0
        longest = float(self._row_lengths.max())
        if longest >= _FIRM * alpha and problem.n_features < _WIDE * problem.n_rows:
            return 0
        if longest < _WEAK * alpha and not self._is_correlated:
            return 0
        return min(max(_PASSES * math.sqrt(longest / alpha), _FEWEST_PASSES), _MOST_PASSES)


def _by_dual_descent(
    problem: LeastSquares, y: Array, alpha: float, stop: Stop, passes: float
) -> Solution:
    rows = LocalShards(Shard(problem.shards.whole.matrix, y, problem.weights))
    posed = Problem(rows, SquaredEpsilonInsensitive(0), 0.5 / alpha)
    found = dual_descent.solve(posed, None, stop, passes)
    return replace(found, objective=2 * alpha * found.objective)


def _column_sums(shard: Shard) -> Array:
    matrix, weights = shard.matrix, shard.weights
    return np.array([matrix.squares(weights).by_column, matrix.rmatvec(weights)])


def _gram_product(shard: Shard, point: Array) -> Array:
    return shard.matrix.gram_product(shard.weights, point)


class _Run:
    """The iteration for one centred target `y`. `squares` are the columns'."""

    def __init__(
        self,
        problem: LeastSquares,
        y: Array,
        squares: Array,
        row_length: float,
        alpha: float,
        stop: Stop,
    ) -> None:
        self._problem, self._y, self._alpha, self._stop = problem, y, alpha, stop
        self._steps = 0
        if alpha > 0:
            most = _MOST_UNSCALED if problem.n_rows < problem.n_features else 1
            self._preconditioner = 1 / (max(min(row_length, most * alpha), alpha) + squares)
        else:
            squares = np.where(squares > 0, squares, 1.0)
            self._preconditioner = np.minimum(1, _OUTSIZED * np.median(squares) / squares)
            self._negligible = stop.tol * np.sqrt(squares * (problem.weights @ np.square(y)))

    def solve(self, coef: Array) -> _Asking[Solution]:
        problem, alpha = self._problem, self._alpha
        reason = None
        for restarts_left in reversed(range(_RESTARTS + 1)):
            residuals = problem.centre(self._y - (problem.times(coef) if coef.any() else 0))
            descent = problem.transposed_times(problem.weights * residuals) - alpha * coef
            objective = float(problem.weights @ np.square(residuals) + alpha * (coef @ coef))
            gap = self._gap(descent, objective)
            if self._steps and gap > self._stop.tol:
                gap = min(gap, (yield from self._tighter_gap(descent, objective)))
            if gap <= self._stop.tol or self._is_small(descent, objective):
                reason = Reason.CONVERGED
            if reason is not None or not restarts_left:
                break
            reason = yield from self._descend(coef, descent, objective)
        return Solution(coef, 0.0, None, objective, gap, self._steps, reason or Reason.STALLED)

    def _gap(self, descent: Array, objective: float) -> float:
        size = float(descent @ descent)
        return relative_gap(size / self._alpha, objective) if self._alpha > 0 else math.nan

    def _tighter_gap(self, descent: Array, objective: float) -> _Asking[float]:
        """The gap at the residuals less X d, for the best step d along the gradient.

        In a column of huge units, the rounding of one coefficient alone spoils the plain gap.
        """
        product = yield descent
        energy = float(descent @ product)
        length = energy / (float(product @ product) or 1.0)
        return self._gap(descent - length * product, objective) + relative_gap(
            length**2 * energy, objective
        )

    def _is_small(self, descent: Array, objective: float) -> bool:
        if self._alpha > 0:
            return self._gap(descent, objective) <= self._stop.tol
        return bool(np.all(np.abs(descent) <= self._negligible))

    def _descend(self, coef: Array, descent: Array, objective: float) -> _Asking[Reason | None]:
        """Improve `coef` in place until it seems to have converged (None), or cannot go on."""
        direction = self._preconditioner * descent
        energy = least = float(direction @ descent)
        last_record = self._steps
        while (reason := self._stop.exhausted(self._steps)) is None:
            product = blas.daxpy(direction, (yield direction), a=self._alpha)
            curvature = float(direction @ product)
            patience = max(_LEAST_STALL, _STALL_SHARE * self._steps)
            if curvature <= 0 or self._steps - last_record > patience:
                return Reason.STALLED
            length = energy / curvature
            blas.daxpy(direction, coef, a=length)
            blas.daxpy(product, descent, a=-length)
            objective -= length * energy
            self._steps += 1
            if self._is_small(descent, objective):
                return None
            scaled = self._preconditioner * descent
            previous, energy = energy, float(scaled @ descent)
            if energy < least:
                least, last_record = energy, self._steps
            direction *= energy / previous
            direction += scaled
        return reason
