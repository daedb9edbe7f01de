"""A validated ridge problem, and penalties that may differ from target to target."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from riskbound._estimators.parameters import check_number
from riskbound._matrices.sparse import SparseMatrix
from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array, Features
from riskbound._solvers.ridge.problem import LeastSquares, RidgeFit
from riskbound._solvers.solution import Solution, Stop

# A direct solve is judged by the gap that the library promises, however small `tol` is.
_DIRECT_TOLERANCE = 1e-4
# Among this many columns, of which this share is in use, the others cost less than dropping them.
_MANY_COLUMNS, _MOSTLY_USED = 5000, 0.7


@dataclass(frozen=True)
class RidgeTask:
    """`Y` is (rows, targets), and `flat` says that the caller gave a vector.

    `columns` says where the columns of X lie among the caller's.
    """

    X: Features
    Y: Array
    weights: Array
    alphas: Array
    flat: bool
    intercept: bool = False
    stop: Stop = Stop()  # noqa: RUF009  It is frozen.
    columns: Any = None

    def problem(self, weights: Array | None = None) -> LeastSquares:
        chosen = self.weights if weights is None else weights
        return LeastSquares(self.X, self.Y, chosen, self.intercept)

    def fold_weights(self, train: Array) -> Array:
        return self.weights * np.bincount(train, minlength=len(self.weights))

    def penalties(self, candidate: Mapping[str, Any]) -> Array:
        return check_penalties(candidate.get("alpha", self.alphas), self.Y.shape[1])

    def shaped(self, predictions: Array) -> Array:
        return predictions[:, 0] if self.flat else predictions


def check_penalties(alpha: Any, n_targets: int) -> Array:
    """Return a penalty for each target."""
    given = list(alpha) if isinstance(alpha, list | tuple) or np.ndim(alpha) == 1 else [alpha]
    alphas = np.array([check_number("alpha", value, at_least=0) for value in given])
    if len(alphas) not in (1, n_targets):
        raise InputError(f"alpha has {len(alphas)} penalties, but y has {n_targets} targets.")
    return np.broadcast_to(alphas, n_targets)


def solve_by_penalty(
    solve: Callable[[float], RidgeFit], alphas: Array, tol: float = _DIRECT_TOLERANCE
) -> list[Solution]:
    """Each target's solution at its own penalty."""
    solutions: dict[int, Solution] = {}
    for alpha in np.unique(alphas).tolist():
        found = solve(alpha).solutions(max(tol, _DIRECT_TOLERANCE))
        solutions |= {target: found[target] for target in np.flatnonzero(alphas == alpha).tolist()}
    return [solutions[target] for target in range(len(alphas))]


def used_columns(X: Features) -> tuple[Features, Array | slice]:
    """X without the columns that store nothing, if that pays, and where the others were."""
    if X.shape[1] <= min(4 * X.nnz, 2**31 - 1):
        used = SparseMatrix.of(X, False).column_lengths[:-1] > 0
        if used.all() or (used.mean() > _MOSTLY_USED and used.sum() > _MANY_COLUMNS):
            return X, slice(None)
        columns, indices = np.flatnonzero(used), (np.cumsum(used) - 1)[X.indices]
    else:
        columns, indices = np.unique(X.indices, return_inverse=True)
    columns = columns if len(columns) else np.zeros(1, np.intp)
    stored = (X.data, indices.astype(X.indptr.dtype), X.indptr)
    return sparse.csr_array(stored, (X.shape[0], len(columns))), columns
