"""The rows of the model report's tables, with their numbers put into words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from riskbound._selection.tune import describe
from riskbound.bounds._certificate import Certificate
from riskbound.bounds._wording import percent, percent_up, plain, rounded_up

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
_IN_TARGET_UNITS = ("absolute-error-quantile", "clipped-mse")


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
    """A certificate. `limit` is for those of single classes."""

    sentence: str
    observed: str
    rows: int
    method: str
    limit: Bar


def is_share(loss_name: str) -> bool:
    """Whether a loss is a share of the rows, and so is shown as a percentage."""
    return loss_name in ("error", "balanced error")


def headline(summary: Record) -> list[Bar]:
    """What was seen, what is guaranteed, and what a constant guess does."""
    if summary["certificate"] is None:
        return []
    certificate = Certificate(**summary["certificate"])
    rates = certificate.metric not in _IN_TARGET_UNITS
    limit = percent_up(certificate.bound) if rates else rounded_up(certificate.bound)
    guess = "the commonest class" if rates else "the mean"
    lines = [
        ("Seen on the held-out rows", certificate.observed, "seen"),
        (
            f"Upper limit, at {percent(certificate.confidence)} confidence",
            certificate.bound,
            "main",
        ),
        (f"Always guessing {guess}", summary["baseline"], "other"),
    ]
    longest = max(value or 0 for _, value, _ in lines) or 1
    return [
        Bar(label, limit if kind == "main" else _measure(value, rates), value / longest, kind)
        for label, value, kind in lines
        if value is not None
    ]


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


def influence(details: Record) -> list[Bar]:
    ranked = sorted(details["influence"].items(), key=lambda item: -item[1])
    return [Bar(name, f"{share:.1%}", share / (ranked[0][1] or 1)) for name, share in ranked]


def certificates(summary: Record) -> list[Claim]:
    """The headline certificate, and then the others that speak of all the classes."""
    return [_claim(each) for each in _all_certificates(summary) if each.metric != "class-error"]


def class_bounds(summary: Record) -> list[Claim]:
    return [_claim(each) for each in _all_certificates(summary) if each.metric == "class-error"]


def bounds(summary: Record, details: Record) -> list[Bar]:
    """The theory's bounds on the error, after the certificate if it is on the error too."""
    theory = [
        _limit(bound["name"], bound["value"], "other", bound["note"]) for bound in details["theory"]
    ]
    own = [
        _limit("The certificate", each.bound, "main", "From the held-out rows, for comparison.")
        for each in _all_certificates(summary)
        if each.metric == "error"
    ]
    return own + theory if theory else []


def _all_certificates(summary: Record) -> list[Certificate]:
    records = [summary["certificate"], *summary["other_certificates"]]
    return [Certificate(**record) for record in records if record is not None]


def _claim(each: Certificate) -> Claim:
    rate = each.metric not in _IN_TARGET_UNITS
    seen = "" if each.observed is None else _measure(each.observed, rate)
    return Claim(str(each), seen, each.rows, each.method, _limit(str(each.label), each.bound))


def _limit(label: str, bound: float, kind: str = "main", note: str = "") -> Bar:
    """A bound on an error rate."""
    if bound >= 1:
        return Bar(label, "vacuous", 1, "other", note)
    return Bar(label, percent_up(bound), bound, kind, note)


def _measure(value: float, rate: bool) -> str:
    if not rate:
        return plain(value)
    return f"{100 * value:.2g}%" if 0 < value < 0.001 else f"{value:.1%}"
