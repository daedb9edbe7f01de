"""Factorisations of a Newton system  H = l2 I + C A' diag(curvature) A  (no l2 on the intercept).

Each builder returns a function that applies an inverse of H, or of a part of it.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.linalg import blas, lapack

from riskbound._matrices.matrix import Matrix
from riskbound._matrices.shards import Shard
from riskbound._runtime.types import Array

Inverse: TypeAlias = Callable[[Array], Array]

# Shares of the diagonal that are added in turn until a singular matrix factorises.
_DAMPING = (1e-14, 1e-12, 1e-9, 1e-6, 1e-3, 1.0)
# A column whose squares sum to this many times the typical one's would swamp X X'.
_HEAVY = 1e4
_MOST_HEAVY = 256


def cholesky_inverse(hessian: Array, spare: float = 1.0) -> Inverse:
    """Invert a positive semidefinite matrix, which is overwritten; `spare` fills a zero pivot."""
    diagonal = hessian.diagonal()
    diagonal = np.where(diagonal > 0, diagonal, spare)
    factorise = lapack.get_lapack_funcs("potrf", (hessian,))
    for damping in _DAMPING:
        np.fill_diagonal(hessian, diagonal * (1 + damping))
        factor, failed = factorise(hessian.T, lower=True, clean=False)
        if not failed:
            return partial(_substitute, factor)
    return lambda right: (right.T / diagonal).T


def _substitute(lower: Array, right: Array) -> Array:
    if right.ndim > 1:
        return np.asarray(lapack.dpotrs(lower, right, lower=True)[0])
    # LAPACK would copy the whole triangle, which takes longer than solving for one vector.
    solve = blas.get_blas_funcs("trsv", (lower,))
    return np.asarray(solve(lower, solve(lower, right, lower=1), lower=1, trans=1), np.float64)


def thin(curvature: Array, rows: int) -> Array:
    """An unbiased sample of about `rows` rows, each kept in proportion to its curvature."""
    quantum = curvature.sum() / rows
    if not quantum > 0:
        return curvature
    large = curvature >= quantum
    steps = np.floor(np.cumsum(np.where(large, 0, curvature)) / quantum)
    return np.where(large, curvature, quantum * np.diff(steps, prepend=0))


def through_columns(matrix: Array, l2: float, width: int, spare: float) -> Inverse:
    """Factorise the loss's Hessian, which is overwritten, together with the penalty's."""
    ridge = np.full(len(matrix), l2)
    ridge[width - 1 :: width] = 0
    np.fill_diagonal(matrix, matrix.diagonal() + ridge)
    return cholesky_inverse(matrix, spare)


class RowSpace:
    """Inverts H through the inner products of the rows that have curvature (Woodbury's identity).

    The intercept, and any column far larger than the rest, stay outside those products and are
    eliminated through a small Schur complement.
    """

    def __init__(self, whole: Shard, keep_all: bool) -> None:
        self.matrix: Matrix = whole.matrix
        squares = self.matrix.squares(whole.weights).by_column[:-1]
        typical = np.median(squares[squares > 0]) if squares.any() else 0.0
        heavy = np.flatnonzero(squares > _HEAVY * typical)
        heavy = np.sort(heavy[np.argsort(-squares[heavy])[:_MOST_HEAVY]])
        self.border = np.append(heavy, len(squares))
        self.light = np.ones(len(squares) + 1)
        self.light[self.border] = 0
        self.edge = self.matrix.recode(heavy)
        everything = np.arange(self.matrix.layout.rows)
        self.products = self.matrix.outer(everything, self.light[:-1]) if keep_all else None

    def inverse(self, curvature: Array, l2: float, spare: float) -> Inverse:
        """For one output, whose curvature already includes C."""
        rows = np.flatnonzero(curvature > 0)
        roots = np.sqrt(curvature[rows])
        if self.products is None:
            inner = self.matrix.outer(rows, self.light[:-1])
        else:
            inner = self.products[rows][:, rows]
        inner *= roots[:, None] / l2
        inner *= roots
        np.fill_diagonal(inner, inner.diagonal() + 1)
        solve_inner = cholesky_inverse(inner) if len(rows) else np.copy
        edge = self.edge.dense_rows(rows, roots)
        solved_edge = solve_inner(edge)
        solve_border = through_columns(edge.T @ solved_edge, l2, len(self.border), spare)

        def apply(right: Array) -> Array:
            light = right * self.light / l2
            image = solve_inner(roots * self.matrix.matvec(light)[rows])
            border = solve_border(right[self.border] - edge.T @ image)
            spread = np.zeros(len(curvature))
            spread[rows] = roots * (image + solved_edge @ border)
            result = light - self.matrix.rmatvec(spread) / l2
            result[self.border] = border
            return result

        return apply
