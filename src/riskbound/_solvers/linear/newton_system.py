"""Solving for the Newton direction by whichever method is cheapest for the shape.

A cheap factorisation is made afresh at every step. Otherwise conjugate gradients run first,
preconditioned by the diagonal or by the last factorisation, and a new one is made when they have
spent as much as it costs. That never takes much more than twice as long as the better choice.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from riskbound._matrices.shards import LocalShards
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.threads import parallel_map
from riskbound._runtime.types import Array
from riskbound._solvers.linear import costs, factors, hessian
from riskbound._solvers.linear.factors import Inverse, RowSpace
from riskbound._solvers.linear.iterate import Direction, Iterate
from riskbound._solvers.linear.problem import Problem
from riskbound._solvers.linear.surrogate import Surrogate, TaylorExpansion, expand

# A factorisation that costs no more than this many products is always worth it.
_CHEAP = 10
# The first blocks of several outputs serve many steps, and may cost this many times as much.
_CHEAP_BLOCKS = 3
# Reading the rows from disk or across a network costs about as much as this many products.
_REMOTE_PASS = 30
_MOST_PRODUCTS = 1000
# The full diagonal evens out column scales, but on text it also spreads the many eigenvalues that
# the penalty puts at 1. A small share of it does the first without the second.
_DIAGONAL_SHARE = 0.03
# Rows per column that a sampled preconditioner is built from.
_SAMPLE = 3
# It is in float32 from this many columns, if the penalty keeps its condition number below this.
_WORTH_ROUGH, _ROUGH_CONDITION = 200, 1e7
# Values that the factors of all outputs together may hold.
_MOST_VALUES = 2**26
_WORTH_THREADS = 500


class FactorOption(NamedTuple):
    """A way to factorise the Hessian, and its cost in iterations of conjugate gradients."""

    cost: float
    build: Callable[[], Inverse]


class NewtonStep(NamedTuple):
    """A Newton direction, and the objective's slope along it."""

    direction: Direction
    slope: float


class NewtonSystem:
    """Finds Newton directions for one set of rows, reusing work from one step to the next."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._inverse: Inverse | None = None
        self._row_space: RowSpace | None = None
        self._spent = 0.0  # products since the last factorisation
        self._last = 0  # products in the last solve
        self._always_factorise = False

    def expand(self, surrogate: Surrogate, at: Iterate) -> TaylorExpansion:
        """Expand the surrogate. Where passes are costly, the same one finds the Hessian."""
        shards, layout = self.problem.shards, self.problem.shards.layout
        if not isinstance(shards, LocalShards):
            every_row = layout.rows * at.values.size // layout.width
            if self._factor_options(surrogate, at, every_row)[0].cost <= _CHEAP:
                return shards.total(hessian.with_expansion, surrogate, at)
        return shards.total(expand, surrogate, at)

    def direction(
        self, surrogate: Surrogate, at: Iterate, sums: TaylorExpansion, accuracy: float
    ) -> NewtonStep:
        """Newton's step, leaving at most the share `accuracy` of the system's residual."""
        gradient = (
            self.problem.penalty.smooth_gradient(at.values)
            - self.problem.C * sums.negative_gradient
        )
        if isinstance(sums.hessian, np.ndarray):
            step = _centred(self._factorise(sums.hessian)(-gradient))
        else:
            step = self._solve(surrogate, at, gradient, sums.active, accuracy)
        return NewtonStep(Direction(step), float(np.vdot(gradient, step)))

    def _solve(
        self, surrogate: Surrogate, at: Iterate, gradient: Array, active: int, accuracy: float
    ) -> Array:
        exact, partly = self._factor_options(surrogate, at, active)
        if exact.cost <= _CHEAP or (self._always_factorise and exact.cost < math.inf):
            return _centred(exact.build()(-gradient))
        # With several outputs, the whole Hessian is made only when its blocks have not helped.
        option = exact if exact.cost <= max(partly.cost, 2 * self._last) else partly
        stale = self._inverse is not None
        cheap = _CHEAP if stale or option is exact else _CHEAP_BLOCKS * _CHEAP
        if self._spent >= option.cost or option.cost <= cheap:
            self._inverse, self._spent, stale = option.build(), 0, False
            if option is exact:
                return _centred(self._inverse(-gradient))
        renewal = option.cost + 1 if stale or self._inverse is None else math.inf
        limit = int(min(exact.cost + 1, renewal, _MOST_PRODUCTS))
        inverse = self._inverse or self._diagonal(surrogate, at)
        multiply = partial(self._multiply, surrogate, at)
        direction, self._last = conjugate_gradients(multiply, inverse, -gradient, accuracy, limit)
        self._spent += self._last
        self._always_factorise = stale and option is exact and self._last >= limit
        return direction

    def _factor_options(
        self, surrogate: Surrogate, at: Iterate, active: int
    ) -> tuple[FactorOption, FactorOption]:
        """The cheapest exact factorisation, and the cheapest that ignores the outputs' coupling."""
        shards, layout = self.problem.shards, self.problem.shards.layout
        outputs = at.values.size // layout.width
        rows, local = active / outputs, isinstance(shards, LocalShards)
        unit = costs.cg_iteration(layout, rows, outputs) * (1 if local else _REMOTE_PASS)
        grams = outputs * (outputs + 1) / 2 * costs.gram(layout, rows)
        cost = (grams + costs.factor(at.values.size)) / unit
        exact = FactorOption(cost, partial(self._through_columns, surrogate, at))
        if not local:
            return exact, exact
        by_rows_cost = math.inf
        if self.problem.penalty.l2 and rows < layout.width and outputs * rows**2 <= _MOST_VALUES:
            known = self._row_space is not None and self._row_space.products is not None
            products = 0 if known else costs.outer(layout, rows)
            by_rows_cost = (products + outputs * costs.factor(rows)) / unit + 2 * outputs
        through_rows = FactorOption(by_rows_cost, partial(self._through_rows, surrogate, at))
        if outputs == 1:
            best = exact if exact.cost <= by_rows_cost else through_rows
            return best, best
        block = costs.gram(layout, min(rows, _SAMPLE * layout.width)) + costs.factor(layout.width)
        cost = outputs * block / unit if outputs * layout.width**2 <= _MOST_VALUES else math.inf
        blocks = FactorOption(cost, partial(self._through_blocks, surrogate, at))
        return exact, blocks if cost <= by_rows_cost else through_rows

    def _multiply(self, surrogate: Surrogate, at: Iterate, vector: Array) -> Array:
        problem = self.problem
        product = problem.shards.total(hessian.product, surrogate, at, vector)
        product *= problem.C
        product += problem.penalty.smooth_gradient(vector)
        return product

    def _diagonal(self, surrogate: Surrogate, at: Iterate) -> Inverse:
        problem = self.problem
        diagonal = problem.shards.total(hessian.diagonal, surrogate, at)
        diagonal *= _DIAGONAL_SHARE * problem.C
        diagonal += problem.penalty.smooth_gradient(np.ones_like(diagonal))
        diagonal[diagonal <= 0] = problem.C
        return lambda right: right / diagonal

    def _through_columns(self, surrogate: Surrogate, at: Iterate) -> Inverse:
        ridge = self.problem.penalty.l2 / self.problem.C
        return self._factorise(self.problem.shards.total(hessian.updated, surrogate, at, ridge))

    def _factorise(self, matrix: Array) -> Inverse:
        problem = self.problem
        matrix *= problem.C
        width = problem.shards.layout.width
        inverse = factors.through_columns(matrix, problem.penalty.l2, width, problem.C)
        return lambda right: inverse(right.ravel()).reshape(right.shape)

    def _through_rows(self, surrogate: Surrogate, at: Iterate) -> Inverse:
        problem, shards = self.problem, self._local()
        if self._row_space is None:
            layout = shards.layout
            keep_all = layout.rows <= min(layout.width, costs.LARGEST_FACTOR)
            self._row_space = RowSpace(shards.whole, keep_all)
        invert = partial(self._row_space.inverse, l2=problem.penalty.l2, spare=problem.C)
        return self._by_output(surrogate, at, invert)

    def _through_blocks(self, surrogate: Surrogate, at: Iterate) -> Inverse:
        matrix, problem = self._local().whole.matrix, self.problem
        width = matrix.layout.width

        def invert(curvature: Array) -> Inverse:
            rough = width >= _WORTH_ROUGH and (
                0 < curvature @ (matrix.row_norms + 1) < _ROUGH_CONDITION * problem.penalty.l2
            )
            thinned = factors.thin(curvature, max(_SAMPLE * width, 2000))
            block = matrix.gram(thinned, np.float32 if rough else np.float64)
            return factors.through_columns(block, problem.penalty.l2, width, problem.C)

        return self._by_output(surrogate, at, invert)

    def _by_output(
        self, surrogate: Surrogate, at: Iterate, invert: Callable[[Array], Inverse]
    ) -> Inverse:
        curvature = self.problem.C * self._local().gather(hessian.row_curvature, surrogate, at)
        if curvature.ndim == 1:
            return invert(curvature)
        inverses = parallel_map(invert, curvature)
        each = parallel_map if self.problem.shards.layout.width >= _WORTH_THREADS else map
        return lambda right: np.array([*each(lambda a: inverses[a](right[a]), range(len(right)))])

    def _local(self) -> LocalShards:
        assert isinstance(self.problem.shards, LocalShards)
        return self.problem.shards


def conjugate_gradients(
    multiply: Callable[[Array], Array], inverse: Inverse, right: Array, accuracy: float, limit: int
) -> tuple[Array, int]:
    """Solve to a relative `accuracy` in at most `limit` products; also return how many it took."""
    solution, residual = np.zeros_like(right), _centred(right.copy())
    direction = _centred(inverse(residual))
    size = float(np.vdot(residual, direction))
    goal, products = accuracy**2 * size, 0
    while size > goal and products < limit:
        image = multiply(direction)
        products += 1
        curvature = float(np.vdot(direction, image))
        if not curvature > 0:
            return (solution if products > 1 else direction), products
        solution += size / curvature * direction
        residual -= size / curvature * image
        smoothed = _centred(inverse(residual))
        size, previous = float(np.vdot(residual, smoothed)), size
        direction *= size / previous
        direction += smoothed
        if out_of_time():
            break
    return solution, products


def _centred(direction: Array) -> Array:
    """Several outputs enter a loss only by their differences, so their sum is held at zero."""
    if direction.ndim > 1:
        direction -= direction.mean(axis=0)
    return direction
