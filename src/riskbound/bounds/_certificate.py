"""A statement about a model's true risk, and how each kind is drawn from held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from decimal import Decimal
from typing import Any, Literal, TypeAlias

import numpy as np

from riskbound._runtime.errors import escape_controls
from riskbound._runtime.types import Array
from riskbound.bounds._arguments import failure_probability, within
from riskbound.bounds._holdout import (
    class_bounds,
    clopper_pearson,
    flawless_rows,
    hoeffding,
    mean_limit,
    mean_method,
    tolerance_bound,
)
from riskbound.bounds._wording import percent, percent_down, percent_up, plain, rounded_up

Unit: TypeAlias = Literal["row", "group", "distinct row"]

COVERAGE = 0.9

_CLAIMS = {
    "error": "at most {share} of {rows} will be misclassified",
    "class-error": "at most {share} of {rows} of class {label} will be misclassified",
    "balanced-error": "the error on {rows}, averaged over the classes, is at most {share}",
    "absolute-error-quantile": "at least {coverage} of {rows} will be predicted to within {size}",
    "clipped-mse": "the mean squared error on {rows}, each capped at {clip}, is at most {size}",
    "clip-exceedance": "at most {share} of {rows} will have a squared error above {clip}",
    "block-error": "the expected error over the held-out period was at most {share}",
    "interval": "at least {rest} of {rows} will be inside their intervals",
    "set-coverage": "at least {rest} of {rows} of class {label} will have it in their sets",
    "precision": "at least {least} of {rows} that are flagged as {label} will be {label}",
    "recall": "at least {least} of {rows} of class {label} will be flagged",
    "cost": "the mean cost on {rows} is at most {size}",
    "selective-error": "at most {share} of {rows} that are answered will be misclassified",
    "abstention": "at most {share} of {rows} will be left unanswered",
}
#: The metrics whose `observed` is a count of independent rows, divided by `rows`.
SHARES = frozenset(_CLAIMS) - {"balanced-error", "absolute-error-quantile", "clipped-mse", "cost"}
_LOWER = ("precision", "recall")
_COVERED = {"row": "new rows", "group": "rows from new groups", "distinct row": "new distinct rows"}


@dataclass(frozen=True)
class Certificate:
    """A limit on a model's true risk. ``str()`` puts it in a sentence.

    It assumes that the held-out rows are independent draws from the source of future rows, and
    played no part in making the model. The confidence is over the draw of those rows.

    Attributes
    ----------
    metric : str
        What is bounded: "error", "balanced-error", "class-error", "absolute-error-quantile",
        "clipped-mse", "clip-exceedance" or, for rows in time order, "block-error". For a decision:
        "precision", "recall", "cost", "selective-error", "abstention", and "interval" and
        "set-coverage", which bound the share of rows that are *not* covered.
    observed : float or None
        The metric on the held-out rows; None if there are none that it counts.
    bound : float
        The upper limit on its true value; for precision and recall, the lower.
    confidence : float
    rows : int
        The held-out rows that were counted.
    method : str
        The theorem behind the limit.
    coverage : float or None
        The level of a quantile, of intervals or of prediction sets.
    label : object
        The class that is meant. The certificates of all classes hold together.
    clip : float or None
        The cap on a row's squared error, for "clipped-mse" and "clip-exceedance".
    unit : {"row", "group", "distinct row"}
        What was counted once: with "group", one random row of each held-out group.
    group : str or None
        The column that names the groups.
    period : bool
        Whether the rows are in time order. "block-error" then holds however they depend on each
        other; any other metric only describes their period.
    condition : str or None
        What the statement rests on, where that could not be checked.
    wanted : float or None
        The target that was asked for; see `met`.
    needed : int or None
        About how many held-out rows a target that was not met would take, if any number would do.
    width : float or None
        The median width of the intervals, in the target's units.
    costs : str or None
        Of a false positive and a false negative, as in "1:5".
    column, segment : str or None
        If set, it speaks only of the rows with this value in this column. The certificates of all
        a column's segments hold together.

    Examples
    --------
    >>> print(Certificate("error", 0.03, 0.07571, 0.95, 100, "clopper-pearson"))
    With 95% confidence, at most 7.6% of new rows will be misclassified.
    """

    metric: str
    observed: float | None
    bound: float
    confidence: float
    rows: int
    method: str
    coverage: float | None = None
    label: Any = None
    clip: float | None = None
    unit: Unit = "row"
    group: str | None = None
    period: bool = False
    condition: str | None = None
    wanted: float | None = None
    needed: int | None = None
    width: float | None = None
    costs: str | None = None
    column: str | None = None
    segment: str | None = None

    @property
    def is_lower(self) -> bool:
        """Whether `bound` is a lower limit."""
        return self.metric in _LOWER

    @property
    def met(self) -> bool:
        """False if a target was asked for, and this falls short of it."""
        if self.wanted is None:
            return True
        if self.coverage is not None:
            return self.coverage >= self.wanted
        return self.bound >= self.wanted if self.is_lower else self.bound <= self.wanted

    def to_dict(self) -> dict[str, Any]:
        """The fields that apply, as plain values; ``Certificate(**fields)`` restores them."""
        return {
            field.name: value
            for field in fields(self)
            if (value := getattr(self, field.name)) is not field.default and value != field.default
        }

    def __str__(self) -> str:
        described = self.period and self.metric != "block-error"
        claim = _CLAIMS.get(self.metric, "the true {metric} on {rows} is at most {size}")
        if described:
            claim = claim.replace("will be", "were").replace("will have", "had")
            claim = claim.replace("that are", "that were").replace(" is at", " was at")
        rows = "the rows" if described else _COVERED[self.unit]
        if self.segment is not None:
            where = "in the segment" if self.column is None else f"whose {self.column!r} is"
            rows += escape_controls(f" {where} {self.segment}")
        claim = claim.format(
            metric=self.metric,
            share=percent_up(self.bound) if self.bound <= 1 else "100%",
            size=rounded_up(self.bound),
            least=percent_down(min(self.bound, 1)),
            rest=percent_down(complement(min(self.bound, 1))),
            rows=rows,
            label=escape_controls(str(self.label)),
            coverage=percent(self.coverage or 0),
            clip=plain(self.clip or 0),
        )
        if self.unit == "group":
            each = "group" if self.group is None else f"value of {self.group!r}"
            claim += f" (each {each} counts once)"
        elif self.unit == "distinct row":
            claim += " (copies count once)"
        if self.condition is not None:
            claim += f", provided that {self.condition}"
        if described:
            return f"In the held-out period, {claim}. Later periods are not certified."
        future = " Later periods are not certified." if self.period else ""
        return f"With {percent(self.confidence)} confidence, {claim}.{future}"


def fewest_rows(task: str, confidence: float) -> int:
    """Held-out rows below which no interval exists, or no classifier can beat a coin toss."""
    error = 0.5 if task == "classification" else 1 - COVERAGE
    return flawless_rows(error, failure_probability(confidence))


def error_certificate(wrong: Array, confidence: float) -> Certificate:
    """The exact binomial bound, from a flag for each held-out row."""
    return share_certificate("error", wrong, confidence)


def share_certificate(
    metric: str, wrong: Array, confidence: float, statements: int = 1
) -> Certificate:
    """From a flag for each row that the metric counts. So many `statements` hold together."""
    errors, rows = int(np.count_nonzero(wrong)), len(wrong)
    bound = clopper_pearson(errors, rows, failure_probability(confidence) / statements)
    if metric in _LOWER:
        errors, bound = rows - errors, 1 - bound
    method = "clopper-pearson" if statements == 1 else "clopper-pearson-union"
    observed = errors / rows if rows else None
    return Certificate(metric, observed, bound, float(confidence), rows, method)


def flag_mistakes(metric: str, flagged: Array, actual: Array) -> Array:
    """For precision, which flagged rows are negative; for recall, which positives are missed."""
    return np.asarray(~actual[flagged] if metric == "precision" else ~flagged[actual])


def cost_certificate(losses: Array, costs: tuple[float, float], confidence: float) -> Certificate:
    """From each row's cost, which is 0 or one of `costs`."""
    bound = max(costs) * mean_limit(losses / max(costs), failure_probability(confidence))
    method, text = mean_method(len(losses)), ":".join(f"{cost:.12g}" for cost in costs)
    return Certificate(
        "cost", float(losses.mean()), bound, float(confidence), len(losses), method, costs=text
    )


def contradicts(fresh: Certificate, saved: Certificate) -> bool:
    """Whether the share that new rows show is beyond the `saved` limit, at its confidence."""
    if saved.metric not in SHARES or fresh.observed is None:
        return False
    count, delta = round(fresh.observed * fresh.rows), 1 - saved.confidence
    if saved.is_lower:
        return clopper_pearson(count, fresh.rows, delta) < saved.bound
    return 1 - clopper_pearson(fresh.rows - count, fresh.rows, delta) > saved.bound


def complement(share: float) -> float:
    """1 - share as it would be written: 0.1 for 0.9."""
    return float(1 - Decimal(repr(float(share))))


def block_certificate(wrong: Array, confidence: float) -> Certificate:
    """For dependent rows in time order: bounds their mean conditional error, not the future's."""
    losses = np.asarray(wrong, dtype=np.float64)
    bound = hoeffding(losses, failure_probability(confidence))
    return Certificate(
        "block-error", float(losses.mean()), bound, float(confidence), len(wrong), "azuma-hoeffding"
    )


def class_certificates(
    truth: Array, predicted: Array, labels: Sequence[Any], confidence: float
) -> list[Certificate]:
    """One certificate a label; they hold together. Both arrays are indices into `labels`."""
    rows = np.bincount(truth, minlength=len(labels))
    errors = np.bincount(truth[truth != predicted], minlength=len(labels))
    bounds = class_bounds(errors, rows, failure_probability(confidence))
    return [
        Certificate(
            "class-error",
            wrong / total if total else None,
            bound,
            float(confidence),
            total,
            "clopper-pearson-union",
            label=label.item() if isinstance(label, np.generic) else label,
        )
        for label, wrong, total, bound in zip(
            labels, errors.tolist(), rows.tolist(), bounds, strict=True
        )
    ]


def balanced_certificate(classes: Sequence[Certificate]) -> Certificate:
    """The mean of `class_certificates`. Only the observed value leaves out classes with no rows."""
    return Certificate(
        "balanced-error",
        float(np.mean([each.observed for each in classes if each.observed is not None])),
        float(np.mean([each.bound for each in classes])),
        classes[0].confidence,
        sum(each.rows for each in classes),
        classes[0].method,
    )


def interval_certificate(
    errors: Array, confidence: float, coverage: float = COVERAGE
) -> Certificate:
    """The tolerance interval, from signed or absolute residuals."""
    sizes = _sizes(errors)
    bound = tolerance_bound(residuals=sizes, coverage=coverage, confidence=confidence)
    return Certificate(
        "absolute-error-quantile",
        float(np.quantile(sizes, coverage, method="inverted_cdf")),
        bound,
        float(confidence),
        len(sizes),
        "order-statistic",
        coverage=coverage,
    )


def clipped_certificates(errors: Array, clip: float, confidence: float) -> list[Certificate]:
    """Bounds on the mean of min(residual^2, clip) and on P(residual^2 > clip), holding together.

    `clip` must have been fixed without the held-out rows.
    """
    clip, delta = within("clip", clip), failure_probability(confidence) / 2
    with np.errstate(over="ignore"):
        squares = _sizes(errors) ** 2
    capped, above, rows = np.minimum(squares, clip), int(np.sum(squares > clip)), len(squares)
    mean_bound = clip * mean_limit(capped / clip, delta, early=True) if clip else 0.0
    statements = [
        ("clipped-mse", float(capped.mean()), mean_bound, mean_method(rows)),
        ("clip-exceedance", above / rows, clopper_pearson(above, rows, delta), "clopper-pearson"),
    ]
    return [
        Certificate(metric, observed, bound, float(confidence), rows, method, clip=clip)
        for metric, observed, bound, method in statements
    ]


def _sizes(errors: Array) -> Array:
    """Absolute residuals. A prediction that is not a number misses by any distance."""
    sizes = np.abs(np.asarray(errors, dtype=np.float64))
    return np.where(np.isnan(sizes), np.inf, sizes)
