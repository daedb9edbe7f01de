"""Frozen dataclasses as JSON and named arrays, and back with every field's type checked.

Field names are therefore part of the model file's format.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any, TypeAlias, TypeVar, get_origin

import msgspec
import numpy as np
from scipy import sparse

from riskbound._runtime.types import Array

Saved = TypeVar("Saved")
#: For each abstract type, its concrete classes by the names that they are saved under.
Registries: TypeAlias = Mapping[type, Mapping[str, type]]


def to_record(item: Any, registries: Registries) -> tuple[Any, dict[str, Array]]:
    """Plain JSON values, in which {"array": name} stands for each of the arrays beside them."""
    names = {kind: name for registry in registries.values() for name, kind in registry.items()}
    arrays: dict[str, Array] = {}

    def plain(value: Any, path: str) -> Any:
        if isinstance(value, np.ndarray):
            arrays[path] = np.ascontiguousarray(value)
            return {"array": path}
        if sparse.issparse(value):
            return {"csr": plain((value.data, value.indices, value.indptr, value.shape), path)}
        if isinstance(value, tuple):
            return [plain(each, f"{path}.{i}") for i, each in enumerate(value)]
        if not is_dataclass(value):
            return value.item() if isinstance(value, np.generic) else value
        own = {
            f.name: plain(getattr(value, f.name), f"{path}.{f.name}".lstrip("."))
            for f in fields(value)
        }
        return {"type": names[type(value)], **own} if type(value) in names else own

    return plain(item, ""), arrays


def from_record(
    kind: type[Saved], record: Any, arrays: Mapping[str, Array], registries: Registries
) -> Saved:
    """The inverse of `to_record`. Raises ValueError, TypeError or KeyError on any other record."""

    def with_arrays(value: Any) -> Any:
        if isinstance(value, list):
            return [with_arrays(each) for each in value]
        if not isinstance(value, dict):
            return value
        if value.keys() == {"array"}:
            return arrays[value["array"]]
        if value.keys() == {"csr"}:
            *parts, shape = with_arrays(value["csr"])
            matrix = sparse.csr_array(tuple(parts), shape=shape)
            matrix.check_format(full_check=True)
            return matrix
        return {name: with_arrays(each) for name, each in value.items()}

    def concrete(wanted: type, value: Any) -> Any:
        if (get_origin(wanted) or wanted) is np.ndarray:
            return value
        return msgspec.convert(value, registries[wanted][value["type"]], dec_hook=concrete)

    return msgspec.convert(with_arrays(record), kind, dec_hook=concrete)
