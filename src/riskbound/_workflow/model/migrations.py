"""Bringing the record of an older model file up to the current format, one format at a time."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from riskbound._functions.decision import Calibration
from riskbound._runtime.types import Array
from riskbound._workflow.diagnostics.held_out import residual_figures
from riskbound._workflow.evaluation.fingerprint import ANY_HASH

Saved: TypeAlias = tuple[dict[str, Any], dict[str, Array]]

_FORMAT_1_SKETCH = 2048


def _from_format_1(record: dict[str, Any], arrays: dict[str, Array]) -> Saved:
    """Format 1 had one function, in the target's own units, and named its arrays by convention."""
    summary, details, protocol = record["summary"], record["details"], record["protocol"]

    def whole(prefix: str, plain: dict[str, Any]) -> dict[str, Any]:
        names = [name.removeprefix(prefix) for name in arrays if name.startswith(prefix)]
        return plain | {name: {"array": prefix + name} for name in names}

    parts = [
        whole(f"encoder.{position}.", part) | {"type": part["part"]}
        for position, part in enumerate(record["encoder"]["parts"])
    ]
    function = whole("function.", record["function"]) | {"type": record["function"]["kind"]}
    if "vectors.data" in function:
        stored = [function[f"vectors.{part}"] for part in ("data", "indices", "indptr")]
        function["vectors"] = {"csr": [*stored, function["vectors"]["csr_shape"]]}
    calibration = decision = None
    if (old := record["decision"]) is None:
        width = summary["certificate"] and summary["certificate"]["bound"]
        guarantee = {
            "type": "interval",
            "clip": protocol["clip"],
            "multiplier": width,
            "floor": None,
        }
    else:
        slopes, offsets = arrays["decision.slopes"], arrays["decision.offsets"]
        cut = Calibration(old["pairwise"], slopes, offsets)
        at = cut.probabilities(np.array([[old["threshold"]]]))[0, 1] if len(slopes) == 2 else 0.5
        calibration = {"pairwise": old["pairwise"], "slopes": slopes, "offsets": 0 * offsets}
        decision = {"factors": np.exp(-offsets), "threshold": float(at)}
        balanced = protocol["metric"] == "balanced-error"
        guarantee = {"type": "error", "labels": record["classes"], "balanced": balanced}
    predictor = {
        "layout": record["layout"],
        "encoder": record["encoder"] | {"parts": parts},
        "classes": record["classes"] and {"names": record["classes"]},
        "members": [{"function": function, "calibration": calibration}],
        "decision": decision,
        "floor": None,
        "guarantees": [guarantee],
        "profile": None,
    }
    spec = _format_1_spec(record, arrays["fingerprint.sketch"])
    _update_format_1_findings(summary, details)
    return {"predictor": predictor, "spec": spec, "summary": summary, "details": details}, arrays


def _format_1_spec(record: dict[str, Any], sketch: Array) -> dict[str, Any]:
    summary, protocol = record["summary"], record["protocol"]
    roles = {column["kind"]: column["name"] for column in record["details"]["columns"]}
    rows = {
        "sketch": sketch,
        "repeats": record["fingerprint"]["repeats"],
        "limit": int(sketch[-1]) if len(sketch) == _FORMAT_1_SKETCH else ANY_HASH,
        "places": np.empty(0, np.int64),
        "placed": sketch[:0],
    }
    positive = summary["positive"]
    return {
        **protocol,
        "positive": None if positive is None else summary["classes"].index(positive),
        "weight": None,
        "dependence": {"group": protocol["group"], "time": roles.get("time")},
        "rows": rows,
        "groups": None,
    }


def _update_format_1_findings(summary: dict[str, Any], details: dict[str, Any]) -> None:
    summary["cross_validation"] = details["uncertified"] = None
    summary["members"] = [
        {"family": summary["model"], "weight": 1.0, "settings": summary["params"]}
    ]
    details["path"] |= {"title": details["title"], "chosen": summary["params"]}
    for family in details["comparisons"]:
        family["weight"] = float(family.pop("chosen"))
    if summary["certificate"] is None:
        details["uncertified"] = "--refit trained on every row, so none was left to test on"
    if details["learning_curve"] is not None:
        details["learning_curve"]["loss_name"] = details["loss_name"]
    if points := details["held_out"].get("residuals"):
        predicted, actual = np.array(points["predicted"]), np.array(points["actual"])
        details["held_out"] = residual_figures(predicted, actual)


_STEPS: list[Callable[..., Saved]] = [_from_format_1]


def migrate(version: int, record: dict[str, Any], arrays: dict[str, Array]) -> Saved:
    """The record and arrays of a file of this format, as the current format would hold them."""
    for step in _STEPS[version - 1 :]:
        record, arrays = step(record, arrays)
    return record, arrays
