"""The rows that are held on the margin, and the triangular factor R of their lifted points.

With e = R^-T 1 and g = R^-T y, the shortest w that puts each of them at y f = 1 has the intercept
b = e'g / e'e, the coordinates c = g - b e along Q, and the signed multipliers beta = R^-1 c.
"""

import math
from typing import NamedTuple

import numpy as np

from riskbound._runtime.compile import compiled
from riskbound._runtime.memory import require_memory
from riskbound._runtime.types import Array
from riskbound._solvers.hard_margin.spaces import Projection, Space

# Each pass of refinement gains as many digits as the first solve had.
_REFINEMENTS = 3
# In a mixture, a share this small beside the largest is rounding error.
_NEGLIGIBLE = 1e-11


class Plane(NamedTuple):
    """w in the space's form, b, and how far from the margin rounding left the active rows."""

    coef: Array
    intercept: float
    noise: float


class Overlap(Exception):
    """Evidence that the classes overlap: rows and weights whose two class means coincide."""

    def __init__(self, rows: Array, weights: Array) -> None:
        self.rows, self.weights = rows, weights


class ActiveSet:
    """The rows held on the margin, with their multipliers and triangular factor.

    The multipliers `alpha` are never negative, and each class has half of their sum.
    """

    def __init__(self, space: Space, signs: Array) -> None:
        self._space, self._signs = space, signs
        self.rows, self.alpha = np.empty(0, np.int64), np.empty(0)
        self.steps = 0
        self._triangle = np.zeros((0, 0))
        # Each row holds e, g and the space's basis, which all turn together when R does.
        self._table = np.zeros((0, 2))
        self.open(np.array([0]))
        self._append(0, space.project(0, self._basis), 0.0)

    @property
    def _basis(self) -> Array:
        return self._table[: len(self.rows), 2:]

    def open(self, pool: Array) -> None:
        """Take candidates from `pool`, and make room for all of them."""
        size, capacity = len(self.rows), len(self.rows) + len(pool)
        triangle = self._triangle[:size, :size]
        basis = self._space.open(pool, self.rows, triangle, self._basis if size else None)
        needed = 8 * capacity * (2 * capacity + basis.shape[1])
        require_memory(needed, f"A hard margin on {size:,} support vectors", "Use SVC instead.")
        table = np.empty((capacity, 2 + basis.shape[1]))
        table[:size, :2], table[:size, 2:] = self._table[:size, :2], basis
        self._pool, self._table = pool, table
        self._triangle = np.zeros((capacity, capacity))
        self._triangle[:size, :size] = triangle

    def shortfalls(self) -> Array:
        """1 - y f for the pool."""
        along, intercept = self._balanced(self._table[: len(self.rows), 1])
        scores = self._space.pool_scores(along, self._basis) + intercept
        return np.asarray(1 - self._signs[self._pool] * scores)

    def admit(self, place: int, shortfall: float) -> None:
        """Raise a pool row's multiplier until it reaches the margin, dropping rows on the way."""
        row, alpha = self._pool[place], 0.0
        while True:
            self.steps += 1
            projection = self._space.project(place, self._basis)
            e = self._table[: len(self.rows), 0]
            shift = (1 - e @ projection.along) / (e @ e)
            mixture = self._solve(projection.along + shift * e)
            rates = -self._signs[row] * self._signs[self.rows] * mixture
            spanned = self._space.is_spanned(place, projection, mixture)
            curvature = 0.0 if spanned else projection.square + float(shift**2 * (e @ e))
            full = math.inf if spanned else max(shortfall, 0.0) / curvature

            noise = _NEGLIGIBLE * np.abs(rates).max()
            falling = np.flatnonzero(rates < (-noise if spanned else 0.0))
            if spanned and not len(falling):
                used = rates > noise
                raise Overlap(np.append(self.rows[used], row), np.append(rates[used], 1.0))
            limits = self.alpha[falling] / -rates[falling]
            step = min(full, limits.min(initial=math.inf))
            self.alpha = np.maximum(self.alpha + step * rates, 0.0)
            alpha, shortfall = alpha + step, shortfall - step * curvature
            if step == full:
                self._append(place, projection, alpha)
                return
            self._remove(int(falling[limits.argmin()]))

    def settle(self) -> Plane:
        """Solve afresh from the rows themselves, so that no rounding error is carried along."""
        while True:
            plane, along, beta = self._refined()
            alpha = self._signs[self.rows] * beta
            if len(alpha) <= 2 or alpha.min() >= 0:
                break
            self._remove(int(alpha.argmin()))
        table, self.alpha = self._table[: len(alpha)], np.maximum(alpha, 0.0)
        table[:, 1] = along + plane.intercept * table[:, 0]
        return plane

    def _refined(self) -> tuple[Plane, Array, Array]:
        targets = residual = self._signs[self.rows]
        along, beta, intercept = np.zeros(len(targets)), np.zeros(len(targets)), 0.0
        coef = self._space.coefficients(along, self._basis, beta)
        for _ in range(_REFINEMENTS):
            image = residual.copy()
            _solve_transposed(self._triangle, image)
            step, shift = self._balanced(image)
            beta_step = self._solve(step)
            coef = coef + self._space.coefficients(step, self._basis, beta_step)
            along, beta, intercept = along + step, beta + beta_step, intercept + shift
            residual = targets - self._space.scores(coef, self.rows, self.rows) - intercept
        return Plane(coef, intercept, float(np.abs(residual).max())), along, beta

    def _balanced(self, image: Array) -> tuple[Array, float]:
        e = self._table[: len(image), 0]
        intercept = float(e @ image / (e @ e))
        return image - intercept * e, intercept

    def _solve(self, vector: Array) -> Array:
        solution = vector.copy()
        _solve_upper(self._triangle, solution)
        return solution

    def _append(self, place: int, projection: Projection, alpha: float) -> None:
        size, row, length = len(self.rows), self._pool[place], math.sqrt(projection.square)
        self._triangle[:size, size], self._triangle[size, size] = projection.along, length
        self._table[size, :2] = (1, self._signs[row]) - projection.along @ self._table[:size, :2]
        self._table[size, 2:] = projection.rest
        self._table[size] /= length
        self.rows, self.alpha = np.append(self.rows, row), np.append(self.alpha, alpha)

    def _remove(self, position: int) -> None:
        _drop_column(self._triangle, self._table, len(self.rows), position)
        self.rows, self.alpha = np.delete(self.rows, position), np.delete(self.alpha, position)


@compiled(reorder=True)
def _solve_upper(triangle: Array, x: Array) -> None:
    for i in range(len(x) - 1, -1, -1):
        total = x[i]
        for j in range(np.uint64(i + 1), np.uint64(len(x))):
            total -= triangle[i, j] * x[j]
        x[i] = total / triangle[i, i]


@compiled
def _solve_transposed(triangle: Array, x: Array) -> None:
    for i in range(len(x)):
        x[i] = known = x[i] / triangle[i, i]
        for j in range(np.uint64(i + 1), np.uint64(len(x))):
            x[j] -= triangle[i, j] * known


@compiled
def _drop_column(triangle: Array, table: Array, size: int, position: int) -> None:
    """Close the gap in each row, and rotate pairs of rows until R is triangular again."""
    one, end = np.uint64(1), np.uint64(size - 1)
    for i in range(size):
        line = triangle[i]
        for j in range(np.uint64(max(position, i - 1)), end):
            line[j] = line[j + one]
        if i <= position:
            continue
        above = triangle[i - 1]
        length = math.hypot(above[i - 1], line[i - 1])
        cosine, sine = above[i - 1] / length, line[i - 1] / length
        _rotate(above[i - 1 : size - 1], line[i - 1 : size - 1], cosine, sine)
        _rotate(table[i - 1], table[i], cosine, sine)
        line[i - 1] = 0.0


@compiled(inline=True, internal=True)
def _rotate(first: Array, second: Array, cosine: float, sine: float) -> None:
    for j in range(len(first)):
        a, b = first[j], second[j]
        first[j], second[j] = cosine * a + sine * b, cosine * b - sine * a
