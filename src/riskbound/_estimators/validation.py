"""Checks of X, y and weights, made once on entry. The caller's arrays are never changed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from riskbound._runtime.dask_graphs import UNFIXED_ORDER, shuffles
from riskbound._runtime.errors import InputError, listing
from riskbound._runtime.types import Array, Features


def check_features(estimator: Any, X: Any, *, fitting: bool) -> Features:
    """Return X as a finite float ndarray or canonical CSR array; record or check its columns."""
    if not fitting:
        check_is_fitted(estimator)
    X = validate_data(
        estimator,
        _in_fixed_order(X),
        reset=fitting,
        accept_sparse="csr",
        dtype=[np.float64, np.float32],
        ensure_all_finite=False,
    )
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        _check_structure(X)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    check_finite("X", X, getattr(estimator, "feature_names_in_", None))
    return X


def _check_structure(X: Features) -> None:
    """Compiled loops do not check bounds, so a malformed matrix must not reach them."""
    if np.any(X.indptr[1:] < X.indptr[:-1]) or (
        X.nnz and (X.indices.min() < 0 or X.indices.max() >= X.shape[1])
    ):
        raise InputError("X is a malformed sparse matrix: an index lies outside its shape.")


def check_finite(name: str, values: Features, columns: Array | None = None) -> None:
    """Refuse NaN and infinity, giving the first one's position."""
    stored = values.data if sparse.issparse(values) else values
    flat = stored.ravel(order="K") if stored.flags.forc else None
    # One reduction and no temporary array in the usual case. Overflow only costs a closer look.
    with np.errstate(over="ignore", invalid="ignore"):
        if np.isfinite(stored.sum() if flat is None else flat @ flat):
            return
    bad = ~np.isfinite(stored)
    if not bad.any():
        return
    first = np.unravel_index(bad.argmax(), bad.shape)
    position = first
    if sparse.issparse(values):
        position = (np.searchsorted(values.indptr, first[0], "right") - 1, values.indices[first])
    where = f"row {position[0]}"
    if len(position) > 1:
        where += f", column {position[1]}"
        where += "" if columns is None else f" ({columns[position[1]]!r})"
    kind = "NaN" if np.isnan(stored[first]) else "infinity"
    raise InputError(
        f"{name} contains {kind} at {where} (counting from 0). Fill in or remove such values."
    )


def check_weights(sample_weight: Any, n_rows: int) -> Array:
    """Return one finite, non-negative float64 weight a row, in a new array."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.asarray(_in_fixed_order(sample_weight), dtype=np.float64).copy()
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weights.shape}, but X has {n_rows} rows.")
    check_finite("sample_weight", weights)
    if weights.min() < 0:
        row = int(np.argmax(weights < 0))
        raise InputError(f"sample_weight is negative at row {row}: {weights[row]:g}.")
    if not weights.any():
        raise InputError("sample_weight is zero for every row; at least one must be positive.")
    return weights


def check_targets(y: Any, n_rows: int, *, many: bool = False) -> Array:
    """Return finite float64 regression targets: a vector or, if `many`, maybe a matrix."""
    y = check_array(
        _required(y), ensure_2d=False, dtype=np.float64, ensure_all_finite=False, input_name="y"
    )
    if not many:
        y = column_or_1d(y, warn=True)
    _check_length(y, n_rows)
    check_finite("y", y)
    return np.asarray(y)


@dataclass(frozen=True)
class Labels:
    """Sorted class names, and each row's index into them."""

    classes: Array
    codes: Array

    def totals(self, weights: Array) -> Array:
        """The weight of each class."""
        return np.bincount(self.codes, weights, len(self.classes))

    def weighted_classes(self, weights: Array) -> Array:
        """Indices of the classes that have any weight; fewer than two are refused."""
        present = np.flatnonzero(self.totals(weights))
        if len(present) < 2:
            found = listing(map(repr, self.classes[present].tolist())) or "none"
            which = "" if len(self.classes) < 2 else " with a positive weight"
            raise InputError(
                f"y has only one class{which}: {found}. A classifier needs at least two classes."
            )
        return present

    def class_factors(self, class_weight: Any, weights: Array) -> Array:
        """What `class_weight` multiplies each class by. "balanced" counts rows by their weight."""
        if class_weight is None:
            return np.ones(len(self.classes))
        if isinstance(class_weight, str) and class_weight == "balanced":
            totals = self.totals(weights)
            mean = totals.sum() / np.count_nonzero(totals)
            return np.divide(mean, totals, out=np.ones_like(totals), where=totals > 0)
        if not isinstance(class_weight, Mapping):
            raise InputError(
                f"class_weight must be None, 'balanced' or a dict; got {class_weight!r}."
            )
        names = self.classes.tolist()
        # A fold may lack a class, so a spare key is an error only if it looks like a misspelling.
        unknown = [key for key in class_weight if key not in names]
        if unknown and any(name not in class_weight for name in names):
            raise InputError(
                f"class_weight names {listing(map(repr, unknown))}, "
                f"but the classes are {listing(map(repr, names))}."
            )
        factors = np.array([class_weight.get(name, 1.0) for name in names], dtype=np.float64)
        if not np.all(np.isfinite(factors) & (factors >= 0)):
            raise InputError(f"class_weight must be finite and not negative; got {class_weight!r}.")
        return factors


def check_labels(y: Any, n_rows: int) -> Labels:
    """Encode classification labels."""
    y = column_or_1d(_required(y), warn=True)
    _check_length(y, n_rows)
    if y.dtype.kind == "f":
        check_finite("y", y)
    try:
        # Asking for the counts makes NumPy sort, which on integers is far quicker than its hashing.
        classes = np.unique(y, return_counts=True)[0]
    except TypeError:
        raise InputError(
            "Unknown label type: y mixes text with numbers or missing values."
        ) from None
    if y.dtype.kind not in "biuU":
        # The distinct values settle the question; tiling them keeps off the many-classes warning.
        check_classification_targets(np.tile(classes, 2))
    return Labels(classes, np.searchsorted(classes, y))


def _required(y: Any) -> Any:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    return _in_fixed_order(y)


def _in_fixed_order(values: Any) -> Any:
    """X, y and the weights are each computed apart here, so their order must be repeatable."""
    if shuffles(values):
        raise InputError(UNFIXED_ORDER)
    return values


def _check_length(y: Array, n_rows: int) -> None:
    if len(y) != n_rows:
        raise InputError(
            f"X has {n_rows} rows but y has {len(y)}: inconsistent numbers of samples."
        )
