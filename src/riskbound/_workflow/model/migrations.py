"""Bringing the record of an older model file up to the current format, one format at a time."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from riskbound._runtime.types import Array
from riskbound._workflow.diagnostics.held_out import residual_figures
from riskbound._workflow.evaluation.fingerprint import ANY_HASH

Saved: TypeAlias = tuple[dict[str, Any], dict[str, Array]]

_FORMAT_1_SKETCH = 2048


def _from_format_1(record: dict[str, Any], arrays: dict[str, Array]) -> Saved:
    summary, details, spec = record["summary"], record["details"], record["spec"]
    sketch = arrays.pop("fingerprint.sketch")
    arrays |= {
        "spec.rows.sketch": sketch,
        "spec.rows.places": np.empty(0, np.int64),
        "spec.rows.placed": np.empty(0, np.uint64),
    }
    roles = {column["kind"]: column["name"] for column in details["columns"]}
    limit = int(sketch[-1]) if len(sketch) == _FORMAT_1_SKETCH else ANY_HASH
    positive = summary["positive"]
    spec |= {
        "positive": None if positive is None else summary["classes"].index(positive),
        "weight": None,
        "dependence": {"group": spec.pop("group"), "time": roles.get("time")},
        "rows": {"repeats": record.pop("fingerprint")["repeats"], "limit": limit},
        "groups": None,
    }
    summary["cross_validation"] = None
    details["uncertified"] = None
    if summary["certificate"] is None:
        details["uncertified"] = "--refit trained on every row, so none was left to test on"
    if details["learning_curve"] is not None:
        details["learning_curve"]["loss_name"] = details["loss_name"]
    if points := details["held_out"].get("residuals"):
        details["held_out"] = residual_figures(
            *(np.array(points[k]) for k in ("predicted", "actual"))
        )
    return record | {"floor": None, "profile": None}, arrays


_STEPS: list[Callable[..., Saved]] = [_from_format_1]


def migrate(version: int, record: dict[str, Any], arrays: dict[str, Array]) -> Saved:
    """The record and arrays of a file of this format, as the current format would hold them."""
    for step in _STEPS[version - 1 :]:
        record, arrays = step(record, arrays)
    return record, arrays
