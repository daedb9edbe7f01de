"""Frozen dataclasses as JSON and plain arrays, for the model file.

Field names and types are therefore part of that file's format: a new field needs a default.
"""

from collections.abc import Mapping
from dataclasses import MISSING, fields
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array

Record = TypeVar("Record")


def require(condition: Any, what: str) -> None:
    """Refuse a saved state that this package cannot have written."""
    if not condition:
        raise InputError(f"The saved description of the table is damaged: {what}.")


def require_vectors(length: int, kinds: str, *vectors: Array) -> None:
    """Require finite vectors of one length; `kinds` holds a NumPy dtype kind for each."""
    for kind, vector in zip(kinds, vectors, strict=True):
        fits = vector.shape == (length,) and vector.dtype.kind == kind
        require(fits and np.isfinite(vector).all(), "an array has the wrong shape or values")


def to_fields(record: Any, arrays: dict[str, Array], prefix: str) -> dict[str, Any]:
    """The record's plain fields. Its arrays are added to `arrays`, under `prefix`."""
    state = {}
    for field in fields(record):
        value = getattr(record, field.name)
        if isinstance(value, np.ndarray):
            arrays[prefix + field.name] = np.ascontiguousarray(value)
        else:
            state[field.name] = list(value) if isinstance(value, tuple) else value
    return state


def from_fields(
    kind: type[Record], state: Any, arrays: Mapping[str, Array], prefix: str = ""
) -> Record:
    """The inverse of `to_fields`, which checks each value against the field's annotation."""
    require(isinstance(state, Mapping), f"{kind.__name__} is not an object")
    hints = get_type_hints(kind)
    values: dict[str, Any] = {}
    for field in fields(kind):  # type: ignore[arg-type]
        name, hint = field.name, hints[field.name]
        if hint == Array:
            require(prefix + name in arrays, f"the array {prefix}{name} is absent")
            values[name] = np.asarray(arrays[prefix + name])
        elif name in state:
            require(_conforms(state[name], hint), f"{name} has the wrong type")
            values[name] = tuple(state[name]) if get_origin(hint) is tuple else state[name]
        else:
            require(field.default is not MISSING, f"{name} is absent")
    return kind(**values)


def _conforms(value: Any, hint: Any) -> bool:
    if get_origin(hint) is tuple:
        item = get_args(hint)[0]
        return isinstance(value, list | tuple) and all(_conforms(each, item) for each in value)
    allowed = get_args(hint) or (hint,)
    if type(value) in (int, float):
        in_range = -(2**63) <= value < 2**64 if type(value) is int else bool(np.isfinite(value))
        return in_range and (type(value) in allowed or float in allowed)
    return type(value) in allowed
