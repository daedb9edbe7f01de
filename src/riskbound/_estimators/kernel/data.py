"""A kernel machine's training rows, checked and prepared once for any number of fits."""

import math
import threading
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from joblib import cpu_count
from scipy import sparse
from sklearn.utils.validation import check_is_fitted, validate_data

from riskbound._estimators.kernel.trainers import DualTrainer, LinearTrainer, Trainer
from riskbound._estimators.parameters import check_choice, check_integer, check_number
from riskbound._estimators.validation import check_features, check_finite
from riskbound._kernels.given import CalledGram, seems_definite
from riskbound._kernels.gram import ComputedGram, Gram
from riskbound._kernels.kernel import NAMES, Kernel
from riskbound._kernels.originals import originals
from riskbound._kernels.rows import Rows, RowTransform
from riskbound._kernels.stored import StoredGram
from riskbound._matrices.containers import take_rows
from riskbound._runtime.errors import InputError
from riskbound._runtime.memory import available_bytes, keep_freed_memory
from riskbound._runtime.threads import blocks, usable_cores
from riskbound._runtime.types import Array
from riskbound._solvers.dual.batch import LARGEST
from riskbound._solvers.dual.formulations import Task

# The solver multiplies kernel values by sums of coefficients, and squares what it gets.
_LARGEST_KERNEL_VALUE = 1e100
# With fewer rows, merging copies saves less than compiling the search for them takes.
_FEWEST_MERGED = 1_000
# Nor does it repay sorting every task for a smaller share of copies.
_FEWEST_COPIES = 0.08
# Nanoseconds for a kernel value above which folds share a stored matrix: a small one, or any.
_STORED_ROUGH_FROM, _STORED_FROM = 2.0, 6.0
_BLOCK_VALUES = 2**16
_LEAST_CACHE, _MOST_CACHE = 200 * 2**20, 4 * 2**30


def check_rows(estimator: Any, X: Any, *, fitting: bool) -> Any:
    """Validate X, except that a callable kernel takes any sequence, as it is."""
    if not callable(estimator.kernel):
        X = check_features(estimator, X, fitting=fitting)
        return X.toarray() if estimator.kernel == "precomputed" and sparse.issparse(X) else X
    if not fitting:
        check_is_fitted(estimator)
    if len(getattr(X, "shape", ())) == 2:
        validate_data(estimator, X, reset=fitting, skip_check_array=True)
    return X.tocsr() if sparse.issparse(X) else X


def count_rows(X: Any) -> int:
    return int(X.shape[0] if hasattr(X, "shape") else len(X))


def call_kernel(function: Any, X: Any, vectors: Any) -> Array:
    """The user's kernel between two sets of rows, checked."""
    block = function(X, vectors)
    block = np.asarray(block.toarray() if sparse.issparse(block) else block, dtype=np.float64)
    if block.shape != (shape := (count_rows(X), count_rows(vectors))):
        raise InputError(f"The kernel function must return shape {shape}; got {block.shape}.")
    check_finite("The kernel function's result", block)
    return block


def _default_cache(n_rows: int) -> float:
    """A quarter of the free bytes, of which one worker among many takes only its cores' share.

    It is rounded down to a power of two, so that other programs seldom change a fit's last digits.
    """
    if 32 * n_rows**2 <= _LEAST_CACHE:
        return _LEAST_CACHE
    share = available_bytes() / 4 * usable_cores() / cpu_count()
    return float(max(_LEAST_CACHE, min(_MOST_CACHE, 1 << int(share).bit_length() >> 1)))


class KernelData:
    """X, with what every value of gamma and every set of weights can share."""

    def __init__(self, estimator: Any, X: Any) -> None:
        keep_freed_memory()
        self.name = estimator.kernel
        if not callable(self.name):
            check_choice("kernel", self.name, (*NAMES, "precomputed"))
        self._degree = check_integer("degree", estimator.degree, at_least=0)
        self._coef0 = check_number("coef0", estimator.coef0)
        self.X = check_rows(estimator, X, fitting=True)
        self.n_rows = count_rows(self.X)
        if estimator.cache_size is None:
            self.memory = _default_cache(self.n_rows)
        else:
            self.memory = check_number("cache_size", estimator.cache_size, above=0) * 2**20
        self._matrices: dict[tuple[Kernel, float], Gram] = {}
        self._lock = threading.Lock()
        if self.name == "precomputed" and self.X.shape[1] != self.n_rows:
            raise InputError(
                "Precomputed matrix must be a square matrix of the kernel between training rows; "
                f"got shape {self.X.shape}."
            )

    @property
    def has_gamma(self) -> bool:
        return self.name in ("poly", "rbf", "sigmoid")

    def kernel(self, gamma: Any, weights: Array) -> Kernel | None:
        """The built-in kernel with its gamma worked out; None for the user's own."""
        if isinstance(gamma, str):
            check_choice("gamma", gamma, ("scale", "auto"))
        else:
            gamma = check_number("gamma", gamma, at_least=0)
        if not self.has_gamma:
            return Kernel("linear") if self.name == "linear" else None
        if gamma == "auto":
            gamma = 1 / self.X.shape[1]
        elif gamma == "scale":
            variance = self._variance(weights)
            gamma = 1 / (self.X.shape[1] * variance) if variance else 1.0
            if not 0 < gamma < math.inf:
                raise InputError("X is too large or too small for gamma='scale'. Rescale it.")
        return Kernel(self.name, gamma, self._coef0, self._degree)

    def typical_square(self) -> float:
        """The mean squared distance of a row from the kernel's origin, or for RBF from the mean."""
        if self.name == "precomputed" or callable(self.name):
            some = np.arange(0, self.n_rows, -(-self.n_rows // 100))
            return float(np.abs(self._given.block(some, some).diagonal()).mean())
        rows = self._rows
        square = float(rows.squares.mean())
        if self.name in ("rbf", "linear"):
            square -= float(np.square(rows.column_sums() / self.n_rows).sum())
        return square

    def trainer(self, kernel: Kernel | None, tasks: Sequence[Task], folds: int = 1) -> Trainer:
        """A trainer for tasks like these, on this many folds that share its kernel values."""
        memory = self.memory / min(len(tasks) * folds, usable_cores())
        if kernel is None:
            return DualTrainer(self._given, memory)
        if kernel.name == "linear":
            return LinearTrainer(self.X, memory)
        longest = float(self._rows.squares.max())
        overflows = kernel.name != "rbf" and math.isinf(longest)
        if overflows or not kernel.largest(longest) < _LARGEST_KERNEL_VALUE:
            raise InputError(
                f"The {kernel.name} kernel overflows on these rows. Standardise the columns, "
                "or lower gamma or degree."
            )
        gram: Gram = ComputedGram(kernel, self._rows)
        # Storing the matrix only for a batch pays up to half the size that a batch takes.
        small = 2 * sum(len(task.rows) for task in tasks) <= LARGEST * len(tasks)
        # A stored matrix may take half of the cache, since threads may be at two values of gamma.
        room = self.memory / 2 / self.n_rows**2
        dear = gram.cost > _STORED_FROM
        compact = gram.cost > _STORED_ROUGH_FROM and 8 * self.n_rows**2 <= _LEAST_CACHE
        # Beside a stored matrix only working sets need memory, and they gain little from more.
        beside = min(1.0, _LEAST_CACHE / self.memory) * memory / 3
        # One fit needs too few of the values to store them all, if it can compute rows singly.
        small &= folds > 1 or gram.lazy_source is None
        if room >= 8 and (small or (folds > 1 and dear)):
            gram, memory = self._stored(kernel, gram), beside
        elif room >= 4 and folds > 1 and (dear or compact) and gram.rough is not gram:
            gram = ComputedGram(kernel, self._rows, self._stored(kernel, gram.rough))
            memory = beside
        return DualTrainer(gram, memory, self._originals)

    def _stored(self, kernel: Kernel, gram: Gram) -> Gram:
        """The whole matrix, which is kept until another kernel's is asked for."""
        with self._lock:
            if (key := (kernel, gram.cost)) not in self._matrices:
                self._matrices.clear()
                self._matrices[key] = StoredGram.of(gram, self.n_rows)
            return self._matrices[key]

    @cached_property
    def _rows(self) -> Rows:
        return RowTransform.around(self.X, Kernel(self.name)).rows(self.X)

    @cached_property
    def _originals(self) -> Array | None:
        if self.n_rows < _FEWEST_MERGED:
            return None
        firsts = originals(self._rows)
        return firsts if np.mean(firsts != np.arange(self.n_rows)) >= _FEWEST_COPIES else None

    @cached_property
    def _given(self) -> Gram:
        if self.name == "precomputed":
            matrix = self.X
        elif 8 * self.n_rows**2 <= self.memory:
            matrix = call_kernel(self.name, self.X, self.X)
        else:
            return CalledGram(self._called_block, self.n_rows)
        definite = seems_definite(lambda rows, columns: matrix[rows[:, None], columns], len(matrix))
        matrix = matrix.T if matrix.flags.f_contiguous else np.ascontiguousarray(matrix)
        return StoredGram(matrix, definite and bool(matrix.diagonal().min() >= 0))

    def _called_block(self, rows: Array, columns: Array) -> Array:
        return call_kernel(self.name, take_rows(self.X, rows), take_rows(self.X, columns))

    def _variance(self, weights: Array) -> float:
        """The variance of all of X's entries, with each row counted by its weight."""
        used = np.flatnonzero(weights)
        means, variances = (values[used] for values in self._moments)
        shares = weights[used] / weights.sum()
        with np.errstate(over="ignore", invalid="ignore"):
            means = means - means[0]
            return float(shares @ (variances + (means - shares @ means) ** 2))

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        """Each row's mean and variance."""
        X, width = self.X, self.X.shape[1]
        with np.errstate(over="ignore", invalid="ignore"):
            if sparse.issparse(X):
                stored = np.diff(X.indptr)
                owners = np.arange(self.n_rows).repeat(stored)
                means = np.bincount(owners, X.data, self.n_rows) / width
                squares = np.bincount(owners, (X.data - means[owners]) ** 2, self.n_rows)
                return means, (squares + (float(width) - stored) * means**2) / width
            means, variances = X.mean(axis=1, dtype=np.float64), np.empty(self.n_rows)
            for part in blocks(self.n_rows, max(1, _BLOCK_VALUES // width)):
                deviations = X[part] - means[part, None]
                variances[part] = np.einsum("ij,ij->i", deviations, deviations) / width
            return means, variances
