"""Ill-conditioned or singular problems: the singular value decomposition of X itself.

It never squares the condition number. Directions that rounding error could account for are
dropped, which gives the solution of least norm. They are judged against the columns that make
them up, so a column of timestamps does not hide one of fractions.
"""

import ctypes
from functools import partial

import numpy as np
from numba.extending import get_cython_function_address
from scipy import linalg

from riskbound._runtime.interruption import call_interruptibly, interruptibly
from riskbound._runtime.memory import require_memory
from riskbound._runtime.threads import blocks, parallel_map
from riskbound._runtime.types import Array
from riskbound._solvers.ridge.factors import SpectralFactor, Spectrum
from riskbound._solvers.ridge.problem import LeastSquares, RidgeFit, shares
from riskbound._solvers.ridge.tall import measure

# Columns whose norms differ by more than this need Jacobi's method, which is ten times slower.
# So large matrices are allowed more, which still leaves their smallest columns eight digits.
_UNEVEN_SCALES = 1e4
_UNEVEN_SCALES_IF_LARGE = 1e7
_LARGE_ORDER = 300
# Each QR takes in at least this many rows for every column, or the carried triangle dominates.
_ROWS_PER_COLUMN = 4
_EPSILON = np.finfo(np.float64).eps


class SingularDecomposition:
    """X = U diag(singular) V' for the centred, weighted X; `spectrum` holds V and the squares."""

    def __init__(self, problem: LeastSquares) -> None:
        self._problem = problem
        matrix, targets = _reduce(problem)
        norms = np.linalg.norm(matrix, axis=0)
        varying = norms > 0
        left, singular, right, noise = _decompose(matrix[:, varying], norms[varying])
        # The stored values were rounded too, in proportion to their size before the shift.
        stored = np.abs(problem.shift[varying]) * np.sqrt(problem.total)
        slack = 4 * max(matrix.shape[1], np.sqrt(problem.n_rows))
        real = singular > _EPSILON * (slack * noise + np.linalg.norm(stored * right.T, axis=1))
        vectors = np.zeros((problem.n_features, np.count_nonzero(real)))
        vectors[varying] = right[:, real]
        self.singular = singular[real]
        self.spectrum = Spectrum(np.square(self.singular), vectors)
        self.projections = self.singular[:, None] * (left[:, real].T @ targets)

    def solve(self, alpha: float) -> RidgeFit:
        factor = SpectralFactor(self.spectrum, alpha)
        coef = self.spectrum.vectors @ (factor.gains[:, None] * self.projections)
        return measure(self._problem, alpha, factor, coef)


def _reduce(problem: LeastSquares) -> tuple[Array, Array]:
    """A matrix and targets that pose the same problem with no intercept and no spare rows."""
    n, d = problem.n_rows, problem.n_features
    require_memory(
        48 * min(n, _ROWS_PER_COLUMN * d) * d,
        "This ill-conditioned least-squares problem",
        "Standardise the columns, or raise alpha.",
    )
    lead = int(problem.intercept)

    def absorb(run: list[slice]) -> tuple[Array, Array]:
        carried = np.empty((0, lead + d)), np.empty((0, problem.Y.shape[1]))
        for rows in run:
            block = np.hstack([np.ones((rows.stop - rows.start, lead)), problem.block(rows)])
            targets = problem.roots[rows] * problem.centred_targets[rows]
            carried = _triangulate([carried, (problem.weigh(block, rows), targets)])
        return carried

    if n <= d:
        centred = problem.centre(problem.block(slice(None)))
        return problem.roots * centred, problem.roots * problem.centred_targets
    size = max(_ROWS_PER_COLUMN * d, problem.row_blocks()[0].stop)
    runs = shares(blocks(n, size), 8 * d * size)
    triangle, targets = _triangulate(parallel_map(absorb, runs))
    # The constant comes first, so what the other rows hold is orthogonal to it: centred.
    return triangle[lead:, lead:], targets[lead:]


def _triangulate(parts: list[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Stack (matrix, targets) pairs and, with matrix = QR, return R and Q' targets."""
    matrix, targets = (np.vstack(stack) for stack in zip(*parts, strict=True))
    rotated, triangle = linalg.qr_multiply(matrix, targets.T, overwrite_a=True)
    return triangle, rotated.T


def _decompose(matrix: Array, norms: Array) -> tuple[Array, Array, Array, Array]:
    """U, the singular values, V, and the size that each value's rounding error is a share of."""
    uneven = _UNEVEN_SCALES_IF_LARGE if min(matrix.shape) > _LARGE_ORDER else _UNEVEN_SCALES
    if matrix.size and norms.max() > uneven * norms.min():
        tall = matrix.shape[0] >= matrix.shape[1]
        if (
            found := call_interruptibly(partial(_jacobi, matrix if tall else matrix.T))
        ) is not None:
            left, values, right = found
            left, right = (left, right) if tall else (right, left)
            noise = np.linalg.norm(norms * right.T, axis=1)
            return left, values, right, noise
    left, values, transposed = interruptibly(np.linalg.svd, matrix, full_matrices=False)
    return left, values, transposed.T, np.full(len(values), values.max(initial=0))


def _jacobi(matrix: Array) -> tuple[Array, Array, Array] | None:
    """U, the singular values and V of a tall matrix, if LAPACK's dgejsv converges.

    SciPy's wrapper holds the GIL throughout, so the routine is called directly.
    """
    m, n = matrix.shape
    left, values, right = np.empty((m, n), order="F"), np.empty(n), np.empty((n, n), order="F")
    work, status = np.empty(2 * n * n + 70 * (m + n)), np.zeros(1, np.intc)
    # "F" keeps small values accurate under any scaling of the rows and the columns.
    jobs = [np.array(job, "S1") for job in "FUVRNN"]
    sizes = m, n, np.array(matrix, order="F"), m, values, left, m, right, n, work, len(work)
    arguments = [np.array(one, np.intc) if isinstance(one, int) else one for one in sizes]
    arguments = [*jobs, *arguments, np.empty(m + 3 * n + 3, np.intc), status]
    address = get_cython_function_address("scipy.linalg.cython_lapack", "dgejsv")
    routine = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(arguments))(address)
    routine(*(argument.ctypes.data for argument in arguments))
    return None if status[0] else (left, values * (work[0] / work[1]), right)
