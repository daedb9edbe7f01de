"""The model file: safetensors arrays under one versioned JSON record. Nothing in it is run."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors
import safetensors.numpy

from riskbound._functions.function import Function
from riskbound._functions.registry import FUNCTIONS
from riskbound._runtime.errors import InputError
from riskbound._runtime.files import PathLike, atomic_write
from riskbound._runtime.serialise import Registries, from_record, to_record
from riskbound._runtime.types import Array
from riskbound._tables.encode.base import ColumnEncoder
from riskbound._tables.encode.encoder import COLUMN_ENCODERS
from riskbound._workflow.evaluation.outcomes import EvaluationSpec
from riskbound._workflow.guarantees.guarantee import Guarantee
from riskbound._workflow.guarantees.registry import GUARANTEES
from riskbound._workflow.model.migrations import migrate
from riskbound._workflow.model.predictor import Predictor
from riskbound._workflow.model.record import Details, Summary

FORMAT = 2
_NAME = "riskbound"
_REGISTRIES: Registries = {
    ColumnEncoder: COLUMN_ENCODERS,
    Function: FUNCTIONS,
    Guarantee: GUARANTEES,
}


@dataclass(frozen=True)
class SavedModel:
    """Everything that a model is."""

    predictor: Predictor
    spec: EvaluationSpec
    summary: Summary
    details: Details

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickled as it is saved, since what prediction caches cannot all be pickled."""
        return _from_parts, _to_parts(self)


def _to_parts(contents: SavedModel) -> tuple[dict[str, Any], dict[str, Array]]:
    predictor, arrays = to_record(contents.predictor, _REGISTRIES)
    spec, more = to_record(contents.spec, _REGISTRIES)
    findings = {"summary": contents.summary, "details": contents.details}
    return {"predictor": predictor, "spec": spec, **findings}, arrays | more


def _from_parts(record: dict[str, Any], arrays: dict[str, Array]) -> SavedModel:
    return SavedModel(
        from_record(Predictor, record["predictor"], arrays, _REGISTRIES),
        from_record(EvaluationSpec, record["spec"], arrays, _REGISTRIES),
        record["summary"],
        record["details"],
    )


def write(contents: SavedModel, path: PathLike) -> None:
    """Save atomically: a failure leaves any existing file as it was."""
    record, arrays = _to_parts(contents)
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
        return _from_parts(*migrate(envelope["format"], envelope["model"], arrays))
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
