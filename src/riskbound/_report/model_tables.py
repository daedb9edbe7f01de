"""The rows of the model report's tables, with their numbers put into words."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from riskbound._selection.tune import describe
from riskbound.bounds._certificate import Certificate, complement
from riskbound.bounds._wording import percent, percent_down, percent_up, plain, rounded_up

Record: TypeAlias = Mapping[str, Any]

_SCORE_NAMES = {
    "error": "Error",
    "balanced_error": "Balanced error",
    "auc": "AUC",
    "log_loss": "Log loss",
    "precision": "Precision",
    "recall": "Recall",
    "rmse": "RMSE",
    "mae": "Mean absolute error",
    "r2": "R\N{SUPERSCRIPT TWO}",
}
_IN_OWN_UNITS = ("absolute-error-quantile", "clipped-mse", "cost")
_OF_MISSES = ("interval", "set-coverage")
_DECISIONS = {
    "interval": "Coverage",
    "precision": "Precision",
    "recall": "Recall",
    "cost": "Mean cost",
    "selective-error": "Error when answering,",
}
# A warning that counts rows is minor if they are at most this share of all.
_ROW_COUNT, _FEW = re.compile(r"(?:Column .+?: )?([\d,]+) rows? ha(?:s|ve) "), 0.05


@dataclass(frozen=True)
class Bar:
    """A line of a bar chart. `length` is a share of the full width, and `kind` sets the colour."""

    label: str
    value: str
    length: float
    kind: str = "main"
    note: str = ""


@dataclass(frozen=True)
class Family:
    bar: Bar
    settings: str
    rows: int
    weight: str


@dataclass(frozen=True)
class Cell:
    """A count in the confusion matrix, and its share of the row."""

    count: int
    share: float


@dataclass(frozen=True)
class Claim:
    """A certificate. `limit` is for those of single classes or segments."""

    sentence: str
    observed: str
    rows: int
    method: str
    limit: Bar


def is_share(loss_name: str) -> bool:
    """Whether a loss is a share of the rows, and so is shown as a percentage."""
    return loss_name in ("error", "balanced error")


def headline(summary: Record) -> list[Bar]:
    """For the decision, or else the chief certificate: what was seen, and what is guaranteed."""
    if summary["certificate"] is None:
        return []
    chief, *others = all_certificates(summary)
    each = next((c for c in others if c.metric in _DECISIONS and c.segment is None), chief)
    rates, seen, bound = _is_rate(each), each.observed, each.bound
    if each.metric == "interval":
        seen, bound = None if seen is None else 1 - seen, complement(bound)
    side = "Lower" if each.is_lower or each.metric == "interval" else "Upper"
    lines = [
        (f"{_DECISIONS.get(each.metric, 'Error')} on the held-out rows", seen, "seen"),
        (f"{side} limit, at {percent(each.confidence)} confidence", bound, "main"),
        ("Asked for", each.wanted, "other"),
    ]
    if each is chief:
        guess = "the commonest class" if rates else "the mean"
        lines.append((f"Always guessing {guess}", summary["baseline"], "other"))
    longest = 1 if side == "Lower" else max(value or 0 for _, value, _ in lines) or 1
    return [
        Bar(
            label, _bound(each) if kind == "main" else _measure(value, rates), value / longest, kind
        )
        for label, value, kind in lines
        if value is not None
    ]


def warnings(summary: Record) -> tuple[list[str], list[str]]:
    """Those to show, and those about a few cells or rows, which are folded away."""
    few = _FEW * sum(summary["rows"].values())

    def is_minor(message: str) -> bool:
        count = _ROW_COUNT.match(message)
        return count is not None and int(count[1].replace(",", "")) <= few

    minor = [message for message in summary["warnings"] if is_minor(message)]
    return [message for message in summary["warnings"] if message not in minor], minor


def scores(summary: Record) -> dict[str, str]:
    """Those of the held-out rows or, if there were none, of cross-validation."""
    found, where = summary["scores"], "held out"
    if not found:
        found, where = summary["cross_validation"] or {}, "cross-validated"
    return {
        f"{name}, {where}": _measure(value, key.endswith(("error", "precision", "recall")))
        for key, name in _SCORE_NAMES.items()
        if (value := found.get(key)) is not None
    }


def families(details: Record) -> list[Family]:
    """The model's members first, by weight."""
    rates = is_share(details["loss_name"])
    entries = [entry for entry in details["comparisons"] if entry["loss"] is not None]
    entries.sort(key=lambda entry: (-entry["weight"], -entry["rows"], entry["loss"]))
    longest = max((entry["loss"] for entry in entries), default=0) or 1
    return [
        Family(
            Bar(
                entry["title"],
                _measure(entry["loss"], rates),
                entry["loss"] / longest,
                "main" if entry["weight"] else "other",
                _measure(entry["spread"], rates) if entry["spread"] else "",
            ),
            describe(entry["params"]),
            entry["rows"],
            f"{entry['weight']:.0%}" if entry["weight"] else "",
        )
        for entry in entries
    ]


def confusion(summary: Record, details: Record) -> list[tuple[Any, list[Cell]]]:
    """Each true class with its row of counts."""
    return [
        (label, [Cell(count, count / max(1, sum(row))) for count in row])
        for label, row in zip(
            summary["classes"] or [], details["held_out"].get("confusion", []), strict=False
        )
    ]


def certificates(summary: Record) -> list[Claim]:
    """The chief certificate, and then the others that speak of all the classes and segments."""
    return [
        _claim(each)
        for each in all_certificates(summary)
        if each.metric not in ("class-error", "set-coverage") and each.segment is None
    ]


def class_bounds(summary: Record, metric: str = "class-error") -> list[Claim]:
    return [_claim(each) for each in all_certificates(summary) if each.metric == metric]


def segments(summary: Record) -> dict[str, list[Claim]]:
    """For each column, its segments' limits, with bars on one scale."""
    found: dict[str, list[Claim]] = {}
    parts = [each for each in all_certificates(summary) if each.segment is not None]
    longest = max((each.bound for each in parts if math.isfinite(each.bound)), default=0) or 1
    for each in parts:
        limit = Bar(str(each.segment), _bound(each), min(each.bound / longest, 1))
        found.setdefault(str(each.column), []).append(replace(_claim(each), limit=limit))
    return found


def bounds(summary: Record, details: Record) -> list[Bar]:
    """The theory's bounds on the error, after the certificate if it is on the error too."""
    theory = [
        _limit(bound["name"], bound["value"], "other", bound["note"]) for bound in details["theory"]
    ]
    own = [
        _limit("The certificate", each.bound, "main", "From the held-out rows, for comparison.")
        for each in all_certificates(summary)
        if each.metric == "error" and each.segment is None
    ]
    return own + theory if theory else []


def all_certificates(summary: Record) -> list[Certificate]:
    records = [summary["certificate"], *summary["other_certificates"]]
    return [Certificate(**record) for record in records if record is not None]


def _claim(each: Certificate) -> Claim:
    seen = each.observed
    if seen is not None and each.metric in _OF_MISSES:
        seen = 1 - seen
    shown = "" if seen is None else _measure(seen, _is_rate(each))
    limit = _limit(str(each.label), each.bound)
    limit = replace(limit, value=_bound(each)) if each.metric in _OF_MISSES else limit
    return Claim(str(each), shown, each.rows, each.method, limit)


def _is_rate(each: Certificate) -> bool:
    return each.metric not in _IN_OWN_UNITS


def _bound(each: Certificate) -> str:
    """Rounded to the safe side. Coverage is said of the rows that are covered."""
    if each.metric in _OF_MISSES:
        return percent_down(complement(min(each.bound, 1)))
    if not _is_rate(each):
        return rounded_up(each.bound)
    return (percent_down if each.is_lower else percent_up)(min(each.bound, 1))


def _limit(label: str, bound: float, kind: str = "main", note: str = "") -> Bar:
    """A bound on an error rate."""
    if bound >= 1:
        return Bar(label, "vacuous", 1, "other", note)
    return Bar(label, percent_up(bound), bound, kind, note)


def _measure(value: float, rate: bool) -> str:
    if not rate:
        return plain(value)
    return f"{100 * value:.2g}%" if 0 < value < 0.001 else f"{value:.1%}"
