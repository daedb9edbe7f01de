"""From the user's X to a float array, with NaN for missing and codes for categories."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.utils.validation import check_array, validate_data

from riskbound._runtime.errors import InputError, listing
from riskbound._runtime.types import Array

# How pandas and Polars name the types of categorical columns.
_CATEGORICAL_TYPES = ("category", "Categorical", "Enum")
_FLOATS: dict[str, Any] = {"dtype": [np.float64, np.float32], "ensure_all_finite": False}


class FeatureCoder:
    """Numbers the categories of each categorical column from the commonest down.

    The first call learns the categories. Any other, and a negative number, counts as missing.
    """

    def __init__(self, estimator: Any, X: Any) -> None:
        X = _table(X)
        validate_data(estimator, X, skip_check_array=True)
        self.is_categorical = _which(estimator, X)
        self._codes: dict[int, dict[Any, int]] = {}

    def __call__(self, estimator: Any, X: Any) -> Array:
        if not self.is_categorical.any():
            return np.asarray(validate_data(estimator, X, reset=False, **_FLOATS))
        X = _table(X)
        validate_data(estimator, X, reset=False, skip_check_array=True)
        coded = np.empty(X.shape, order="F")
        for feature in range(X.shape[1]):
            column = _column(X, feature)
            if not self.is_categorical[feature]:
                coded[:, feature] = check_array(column, ensure_2d=False, **_FLOATS)
                continue
            values, places = _distinct(column)
            if feature not in self._codes:
                order = np.argsort(-np.bincount(places), kind="stable")
                known = [values[at] for at in order if not _is_missing(values[at])]
                self._codes[feature] = {value: code for code, value in enumerate(known)}
            codes = self._codes[feature]
            coded[:, feature] = np.array([codes.get(one, np.nan) for one in values])[places]
        return coded


def _table(X: Any) -> Any:
    """A data frame as it is, and anything else as a two-dimensional array of any type."""
    if hasattr(X, "dtypes") and hasattr(X, "columns") and min(X.shape) > 0:
        return X
    # NumPy would turn a list's numbers into text, if there is any beside them.
    dtype = object if isinstance(X, list | tuple) else None
    return check_array(X, dtype=dtype, ensure_all_finite=False)


def _column(X: Any, feature: int) -> Any:
    return getattr(X, "iloc", X)[:, feature]


def _distinct(column: Any) -> tuple[list[Any], Array]:
    """A column's distinct values, and each row's place among them."""
    if hasattr(column, "factorize"):
        places, values = column.factorize(use_na_sentinel=False)
        return list(values), places
    column = np.ascontiguousarray(column)
    if column.dtype != object:
        values = np.unique(column)
        return values.tolist(), np.searchsorted(values, column)
    seen: dict[Any, int] = {}
    places = np.array([seen.setdefault(value, len(seen)) for value in column], np.intp)
    return list(seen), places


def _is_missing(value: Any) -> bool:
    if isinstance(value, int | float | np.number):
        return not value >= 0
    # NaT is unequal to itself, and pandas.NA gives neither True nor False.
    return value is None or not isinstance(same := value == value, bool | np.bool_) or not same


def _which(estimator: Any, X: Any) -> Array:
    """The mask that `categorical_features` describes."""
    asked, mask = estimator.categorical_features, np.zeros(X.shape[1], bool)
    if isinstance(asked, str) and asked == "from_dtype":
        types = getattr(X, "dtypes", ())
        mask[: len(types)] = [str(one).startswith(_CATEGORICAL_TYPES) for one in types]
        return mask
    given = np.asarray([] if asked is None else asked)
    if given.shape == (0,):
        return mask
    if given.dtype == bool and given.shape == mask.shape:
        return given.copy()
    if given.ndim == 1 and given.dtype.kind in "OU":
        given = _positions(estimator, "categorical_features", given.tolist())
    if (
        given.ndim != 1
        or given.dtype.kind not in "iu"
        or not 0 <= given.min() <= given.max() < len(mask)
    ):
        raise InputError(
            "categorical_features must be 'from_dtype', None, column names, column numbers from 0 "
            f"to {len(mask) - 1}, or a truth value for each of those; got {asked!r}."
        )
    mask[given] = True
    return mask


def _positions(estimator: Any, parameter: str, wanted: list[Any]) -> Array:
    if not hasattr(estimator, "feature_names_in_"):
        raise InputError(f"{parameter} names columns, but X has no column names.")
    names = estimator.feature_names_in_.tolist()
    if unknown := [name for name in wanted if name not in names]:
        raise InputError(f"{parameter} names {listing(map(repr, unknown))}, which X lacks.")
    return np.array([names.index(name) for name in wanted], np.intp)


def check_monotonic(estimator: Any, is_categorical: Array) -> Array:
    """`monotonic_cst` as -1, 0 or 1 for each feature."""
    asked, signs = estimator.monotonic_cst, np.zeros(len(is_categorical), object)
    if isinstance(asked, Mapping):
        signs[_positions(estimator, "monotonic_cst", list(asked))] = list(asked.values())
    elif asked is not None:
        signs = np.asarray(asked, object)
    if signs.shape != is_categorical.shape or any(sign not in (-1, 0, 1) for sign in signs):
        raise InputError(
            f"monotonic_cst must give -1, 0 or 1 for each of the {len(is_categorical)} columns, "
            f"or for some by name; got {asked!r}."
        )
    if signs[is_categorical].any():
        raise InputError("monotonic_cst cannot constrain a categorical column, which has no order.")
    return signs.astype(np.int8)
