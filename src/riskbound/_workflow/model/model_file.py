"""The model file: safetensors arrays under one versioned JSON record. Nothing in it is run."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from scipy import sparse

from riskbound._functions.decision import Decision
from riskbound._functions.expansion import KernelExpansion
from riskbound._functions.linear import LinearFunction
from riskbound._functions.stumps import StumpSum
from riskbound._kernels.kernel import Kernel
from riskbound._runtime.errors import InputError
from riskbound._runtime.files import PathLike, atomic_write
from riskbound._runtime.types import Array
from riskbound._tables.encode.encoder import Encoder
from riskbound._tables.encode.target import ClassNames
from riskbound._tables.layout import Layout
from riskbound._workflow.evaluation.fingerprint import Fingerprint
from riskbound._workflow.evaluation.outcomes import EvaluationSpec
from riskbound._workflow.model.drift import Profile
from riskbound._workflow.model.migrations import migrate
from riskbound._workflow.model.predictor import Function, Predictor
from riskbound._workflow.model.record import Details, Summary
from riskbound._workflow.sources.dependence.find import Dependence

FORMAT = 2
_NAME = "riskbound"
_FUNCTIONS: dict[str, type[Function]] = {
    "linear": LinearFunction,
    "kernel": KernelExpansion,
    "stumps": StumpSum,
}
_NESTED = {"kernel": Kernel, "dependence": Dependence, "rows": Fingerprint, "groups": Fingerprint}


@dataclass(frozen=True)
class SavedModel:
    """Everything that a model is."""

    predictor: Predictor
    spec: EvaluationSpec
    summary: Summary
    details: Details


def write(contents: SavedModel, path: PathLike) -> None:
    """Save atomically: a failure leaves any existing file as it was."""
    predictor = contents.predictor
    encoder, encoder_arrays = predictor.encoder.to_state()
    arrays = {f"encoder.{name}": array for name, array in encoder_arrays.items()}
    kind = next(name for name, kind in _FUNCTIONS.items() if isinstance(predictor.function, kind))
    record = {
        "layout": predictor.layout.to_json(),
        "encoder": encoder,
        "classes": None if predictor.classes is None else predictor.classes.to_json(),
        "function": {"kind": kind, **_take_apart(predictor.function, "function", arrays)},
        "decision": predictor.decision and _take_apart(predictor.decision, "decision", arrays),
        "floor": predictor.floor,
        "profile": predictor.profile and _take_apart(predictor.profile, "profile", arrays),
        "spec": _take_apart(contents.spec, "spec", arrays),
        "summary": contents.summary,
        "details": contents.details,
    }
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    text = json.dumps(record, allow_nan=False)
    # One key, because safetensors writes several in no fixed order.
    envelope = json.dumps({"format": FORMAT, "sha256": _digest(text, arrays)})[:-1]
    data = safetensors.numpy.save(arrays, {_NAME: f'{envelope}, "model": {text}}}'})
    with atomic_write(path) as scratch:
        scratch.write_bytes(data)


def read(path: PathLike) -> SavedModel:
    """Open a model file, or say why it cannot be trusted."""
    envelope, arrays = _open(Path(path))
    version = envelope.get("format")
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{path} has model format {version}, from a newer riskbound; this one reads up to "
            f"format {FORMAT}. Upgrade riskbound."
        )
    record = envelope.get("model")
    if version not in range(1, FORMAT + 1) or envelope.get("sha256") != _digest(
        json.dumps(record), arrays
    ):
        raise _damaged(path, "its checksum does not match")
    try:
        return _assemble(*migrate(envelope["format"], envelope["model"], arrays))
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise _damaged(path, f"its parts do not fit together: {error}") from error


def _open(path: Path) -> tuple[dict[str, Any], dict[str, Array]]:
    with path.open("rb") as file:
        start = file.read(64)
    try:
        with safetensors.safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(_NAME)
            if text is not None:
                return dict(json.loads(text)), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (
        safetensors.SafetensorError,
        ValueError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        if f'"{_NAME}"'.encode() in start:
            raise _damaged(path, "it is truncated or its header is unreadable") from error
    what = "is empty, so it is not" if not start else "is not"
    raise InputError(f"{path} {what} a riskbound model file. `riskbound fit` makes one.")


def _damaged(path: PathLike, cause: str) -> InputError:
    return InputError(f"The model file {path} is damaged: {cause}. Copy it again, or fit afresh.")


def _digest(text: str, arrays: Mapping[str, Array]) -> str:
    """Ties the certificate to the very coefficients that it was issued for."""
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype.name} {list(array.shape)}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _take_apart(item: Any, prefix: str, arrays: dict[str, Array]) -> dict[str, Any]:
    """Move a dataclass's arrays into `arrays`, and return its other fields."""
    plain: dict[str, Any] = {}
    for field in fields(item):
        value, name = getattr(item, field.name), f"{prefix}.{field.name}"
        if isinstance(value, np.ndarray):
            arrays[name] = value
        elif sparse.issparse(value):
            arrays |= {
                f"{name}.{part}": getattr(value, part) for part in ("data", "indices", "indptr")
            }
            plain[field.name] = {"csr_shape": list(value.shape)}
        else:
            plain[field.name] = _take_apart(value, name, arrays) if is_dataclass(value) else value
    return plain


def _put_together(
    kind: Any, plain: Mapping[str, Any], prefix: str, arrays: Mapping[str, Array]
) -> Any:
    values = {}
    for field in fields(kind):
        name = f"{prefix}.{field.name}"
        if name not in arrays and field.name not in plain:
            continue  # Left to its default, as in a file from before the field was added.
        value: Any = arrays[name] if name in arrays else plain[field.name]
        if isinstance(value, list):
            value = tuple(value)
        elif isinstance(value, dict) and field.name in _NESTED:
            value = _put_together(_NESTED[field.name], value, name, arrays)
        elif isinstance(value, dict):
            parts = tuple(arrays[f"{name}.{part}"] for part in ("data", "indices", "indptr"))
            value = sparse.csr_array(parts, shape=value["csr_shape"])
            value.check_format(full_check=True)
        values[field.name] = value
    return kind(**values)


def _assemble(record: dict[str, Any], arrays: dict[str, Array]) -> SavedModel:
    own = {
        name.removeprefix("encoder."): array
        for name, array in arrays.items()
        if name.startswith("encoder.")
    }
    function, decision, classes = record["function"], record["decision"], record["classes"]
    spec = _put_together(EvaluationSpec, record["spec"], "spec", arrays)
    predictor = Predictor(
        Layout.from_json(record["layout"]),
        Encoder.from_state(record["encoder"], own),
        _put_together(_FUNCTIONS[function["kind"]], function, "function", arrays),
        None if classes is None else ClassNames.from_json(classes),
        None if decision is None else _put_together(Decision, decision, "decision", arrays),
        record["floor"],
        record["profile"] and _put_together(Profile, record["profile"], "profile", arrays),
        spec.dependence and spec.dependence.group,
    )
    _check_shapes(predictor)
    return SavedModel(predictor, spec, record["summary"], record["details"])


def _check_shapes(predictor: Predictor) -> None:
    """Compiled loops do not check bounds, so arrays that disagree must not reach them."""
    function, width = predictor.function, predictor.encoder.width
    n_classes = 0 if predictor.classes is None else len(predictor.classes.names)
    outputs = n_classes if n_classes > 2 else 1
    if isinstance(function, LinearFunction):
        found = [function.coef.shape, function.intercept.shape]
        wanted = [(outputs, width), (outputs,)]
    elif isinstance(function, StumpSum):
        if np.any((function.feature < 0) | (function.feature >= width)):
            raise ValueError("a stump reads a feature that does not exist")
        found = [function.threshold.shape, function.below.shape, function.above.shape]
        wanted = [function.feature.shape, *[(len(function.feature), outputs)] * 2]
    else:
        count, rows = function.vectors.shape[0], outputs
        if (sizes := function.class_sizes) is not None:
            if sizes.shape != (n_classes,) or sizes.min() < 0 or sizes.sum() != count:
                raise ValueError("the classes do not share out the support vectors")
            rows, outputs = n_classes - 1, n_classes * (n_classes - 1) // 2
        found = [function.vectors.shape, function.coef.shape, function.intercept.shape]
        wanted = [(count, width), (rows, count), (outputs,)]
    if found != wanted:
        raise ValueError(f"arrays of shapes {found} stand where {wanted} belong")
