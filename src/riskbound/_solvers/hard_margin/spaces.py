"""The rows as points, given by their coordinates or only by their inner products.

Each point gets one more coordinate, the constant `lift`, so that points which are affinely
independent become linearly independent. With the active points as the columns of Q R, a space
keeps a `basis` with one row for each column of Q, which it is free to express in its own terms.
Candidates to become active come from a small pool of rows.
"""

import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy import linalg

from riskbound._kernels.gram import Gram
from riskbound._matrices.matrix import Matrix
from riskbound._runtime.types import Array

_EPSILON = float(np.finfo(np.float64).eps)
# What is left of a point after projection is rounding error below this many epsilons.
_COORDINATE_NOISE = 64
_PRODUCT_NOISE = 8
# Scores have a rounding error of epsilon (lift / margin)^2, which must stay well below 1.
_LEAST_KERNEL_MARGIN = 1e-7
_SAMPLE_ROWS = 64


class Projection(NamedTuple):
    """A point's coordinates along Q, and the rest of it with its squared length."""

    along: Array
    rest: Array
    square: float


class Space(ABC):
    """The training points, in the operations that the active-set method needs.

    Rows are numbered from 0. The pool is the candidate rows, and `place` is a position in it.
    """

    lift: float
    #: A margin below this cannot be told from none.
    least_margin: float

    @abstractmethod
    def open(self, pool: Array, active: Array, triangle: Array, basis: Array | None) -> Array:
        """Take up a new pool, and return the basis to use with it."""

    @abstractmethod
    def project(self, place: int, basis: Array) -> Projection: ...

    @abstractmethod
    def is_spanned(self, place: int, projection: Projection, mixture: Array) -> bool:
        """Whether the point equals, to rounding error, that mixture of the active ones."""

    @abstractmethod
    def pool_scores(self, along: Array, basis: Array) -> Array:
        """The pool's inner products with the vector Q along."""

    @abstractmethod
    def coefficients(self, along: Array, basis: Array, beta: Array) -> Array:
        """This space's form of w = Q along = sum of beta times the active points."""

    @abstractmethod
    def scores(self, coef: Array, active: Array, rows: Array | None = None) -> Array:
        """w x for the given rows, or for all."""

    @abstractmethod
    def norm(self, coef: Array, active: Array) -> float:
        """|w|."""

    @abstractmethod
    def length(self, rows: Array, factors: Array) -> float:
        """The length of a sum of multiples of rows."""


class Coordinates(Space):
    """Points given as feature vectors. The basis is Q' itself.

    No inner products are formed, so no column loses its digits.
    """

    def __init__(self, matrix: Matrix, sizes: Array) -> None:
        self._matrix = matrix
        # A larger lift would carry the largest column's rounding error into every score.
        self.lift = float(sizes[sizes > 0].min()) if sizes.any() else 1.0
        self.least_margin = 0.0
        self._noise = _COORDINATE_NOISE * _EPSILON * np.append(sizes, self.lift)

    def _points(self, rows: Array) -> Array:
        points = self._matrix.dense_rows(rows, np.ones(len(rows)))
        points[:, -1] = self.lift
        return points

    def open(self, pool: Array, active: Array, triangle: Array, basis: Array | None) -> Array:
        self._pool = self._points(pool)
        return np.empty((0, self._pool.shape[1])) if basis is None else basis

    def project(self, place: int, basis: Array) -> Projection:
        along, rest = np.zeros(len(basis)), self._pool[place]
        # The second pass removes what rounding left in the first.
        for _ in range(2):
            step = basis @ rest
            along, rest = along + step, rest - step @ basis
        return Projection(along, rest, float(rest @ rest))

    def is_spanned(self, place: int, projection: Projection, mixture: Array) -> bool:
        if len(mixture) == len(self._noise):
            return True
        return bool(np.all(np.abs(projection.rest) <= self._noise * (1 + np.abs(mixture).sum())))

    def pool_scores(self, along: Array, basis: Array) -> Array:
        return np.asarray(self._pool @ (along @ basis))

    def coefficients(self, along: Array, basis: Array, beta: Array) -> Array:
        return np.asarray(along @ basis[:, :-1])

    def scores(self, coef: Array, active: Array, rows: Array | None = None) -> Array:
        matrix = self._matrix if rows is None else self._matrix.take(rows)
        return matrix.matvec(np.append(coef, 0.0))

    def norm(self, coef: Array, active: Array) -> float:
        return float(np.linalg.norm(coef))

    def length(self, rows: Array, factors: Array) -> float:
        return float(np.linalg.norm(self._matrix.take(rows).rmatvec(factors)[:-1]))


class InnerProducts(Space):
    """Points given by a Gram matrix, in which point i is row `rows[i]`.

    The basis holds Q' times the pool's points.
    """

    def __init__(self, gram: Gram, rows: Array) -> None:
        self._gram, self._rows = gram, rows
        sample = rows[:: -(-len(rows) // _SAMPLE_ROWS)]
        self.lift = math.sqrt(max(gram.block(sample, sample).diagonal().mean(), 0.0)) or 1.0
        self.least_margin = _LEAST_KERNEL_MARGIN * self.lift

    def _lifted(self, rows: Array, columns: Array) -> Array:
        return self._gram.block(self._rows[rows], self._rows[columns]) + self.lift**2

    def open(self, pool: Array, active: Array, triangle: Array, basis: Array | None) -> Array:
        self._pool = self._lifted(pool, pool)
        if not len(active):
            return np.empty((0, len(pool)))
        products = self._lifted(active, pool)
        return np.asarray(linalg.solve_triangular(triangle, products, "T", check_finite=False))

    def project(self, place: int, basis: Array) -> Projection:
        along = basis[:, place].copy()
        rest = self._pool[place] - along @ basis
        return Projection(along, rest, float(rest[place]))

    def is_spanned(self, place: int, projection: Projection, mixture: Array) -> bool:
        noise = _PRODUCT_NOISE * _EPSILON * self._pool[place, place] * (1 + mixture @ mixture)
        return bool(projection.square <= noise)

    def pool_scores(self, along: Array, basis: Array) -> Array:
        return np.asarray(along @ basis)

    def coefficients(self, along: Array, basis: Array, beta: Array) -> Array:
        return beta

    def scores(self, coef: Array, active: Array, rows: Array | None = None) -> Array:
        chosen = self._rows if rows is None else self._rows[rows]
        return self._gram.product(chosen, self._rows[active], coef)

    def norm(self, coef: Array, active: Array) -> float:
        return self.length(active, coef)

    def length(self, rows: Array, factors: Array) -> float:
        return math.sqrt(max(float(factors @ self.scores(factors, rows, rows)), 0.0))
