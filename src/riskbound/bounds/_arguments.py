"""Refusing arguments that lie outside a theorem's assumptions."""

import math
from numbers import Real
from typing import Any

import numpy as np

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def open_share(name: str, value: Any) -> float:
    """A number strictly between 0 and 1."""
    if _is_number(value) and 0 < value < 1:
        return float(value)
    raise InputError(f"{name} must be a number strictly between 0 and 1; got {value!r}.")


def failure_probability(confidence: Any) -> float:
    """The chance that a statement made at `confidence` is false: the literature's delta."""
    return 1 - open_share("confidence", confidence)


def within(name: str, value: Any, most: float = math.inf) -> float:
    """A finite number from 0 to `most`."""
    if _is_number(value) and 0 <= value <= most and value < math.inf:
        return float(value)
    wanted = "a finite number of at least 0" if most == math.inf else f"between 0 and {most:g}"
    raise InputError(f"{name} must be {wanted}; got {value!r}.")


def count(name: str, value: Any, least: int = 1, rows: int | None = None) -> int:
    """A whole number of at least `least`, and at most `rows` if that is given."""
    if not (_is_number(value) and least <= value < math.inf and value == int(value)):
        raise InputError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    if rows is not None and value > rows:
        raise InputError(f"{name} cannot exceed rows; got {value!r} of {rows}.")
    return int(value)


def vector(name: str, values: Any, low: float = -math.inf, high: float = math.inf) -> Array:
    """A non-empty float64 vector with no NaN, every entry from `low` to `high`."""
    try:
        array = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a sequence of numbers.") from None
    if array.ndim != 1 or array.size == 0:
        raise InputError(f"{name} must be a non-empty vector; got shape {array.shape}.")
    outside = ~((array >= low) & (array <= high))
    if outside.any():
        first = int(outside.argmax())
        raise InputError(
            f"{name} must lie between {low:g} and {high:g}; entry {first} is {array[first]:g}."
        )
    return array


def finite_vector(name: str, values: Any, low: float = -math.inf) -> Array:
    """A `vector` with no infinite entry."""
    array = vector(name, values, low)
    if np.isinf(array).any():
        raise InputError(f"{name} must be finite; entry {np.isinf(array).argmax()} is not.")
    return array
