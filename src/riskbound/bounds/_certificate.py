"""A statement about a model's true risk, and how each kind is drawn from held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from riskbound._runtime.dask_graphs import UNFIXED_ORDER, shuffles
from riskbound._runtime.errors import InputError, escape_controls
from riskbound._runtime.types import Array
from riskbound.bounds._arguments import failure_probability, within
from riskbound.bounds._holdout import (
    binomial_bound,
    class_bounds,
    clopper_pearson,
    flawless_rows,
    hoeffding,
    shuffled_betting,
    tolerance_bound,
)
from riskbound.bounds._predictions import Task, held_out_pair, infer_task, mistakes, residuals
from riskbound.bounds._wording import percent, percent_up, plain, rounded_up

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
}
_COVERED = {"row": "new rows", "group": "rows from new groups", "distinct row": "new distinct rows"}
_UNSEEN = "these rows are independent and played no part in making the model"


@dataclass(frozen=True)
class Certificate:
    """An upper limit on a model's true risk. ``str()`` puts it in a sentence.

    It assumes that the held-out rows are independent draws from the source of future rows, and
    played no part in making the model. The confidence is over the draw of those rows.

    Attributes
    ----------
    metric : str
        What is bounded: "error", "balanced-error", "class-error", "absolute-error-quantile",
        "clipped-mse", "clip-exceedance" or, for rows in time order, "block-error".
    observed : float or None
        The metric on the held-out rows; None for a class that has none.
    bound : float
        The upper limit on its true value.
    confidence : float
    rows : int
        The held-out rows that were counted.
    method : str
        The theorem behind the limit.
    coverage : float or None
        The quantile's level, for "absolute-error-quantile".
    label : object
        The class, for "class-error". The certificates of all classes hold together.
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
        claim = claim.format(
            metric=self.metric,
            share=percent_up(self.bound) if self.bound <= 1 else "100%",
            size=rounded_up(self.bound),
            rows="the rows" if described else _COVERED[self.unit],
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


def certify(
    predictor: Any, X: Any, y: Any, confidence: float = 0.95, *, task: Task | None = None
) -> Certificate:
    """Bound the true error of any fitted predictor, from rows that it has never seen.

    A classifier gets the exact binomial bound on its error; a label that it does not know counts
    as an error. A regressor gets a tolerance interval for 90% of new targets.

    The rows must be independent draws from the source of future rows, split off without
    stratifying, and must have played no part in preprocessing, tuning or choosing the model.

    Parameters
    ----------
    predictor : object
        Anything with a ``predict`` method.
    X : object
        The held-out rows, in the form that ``predict`` takes.
    y : array-like
        Their true labels or targets.
    confidence : float, default=0.95
    task : {"classification", "regression"}, optional
        Needed only where neither the predictor nor the values tell.

    Returns
    -------
    Certificate

    Examples
    --------
    >>> class AlwaysHam:
    ...     def predict(self, X):
    ...         return ["ham"] * len(X)
    >>> print(certify(AlwaysHam(), range(100), ["ham"] * 97 + ["spam"] * 3))
    With 95% confidence, at most 7.6% of new rows will be misclassified, provided that these rows
    are independent and played no part in making the model.
    """
    failure_probability(confidence)
    if shuffles(X) or shuffles(y):
        raise InputError(UNFIXED_ORDER)
    pair = held_out_pair(predictor, X, y)
    if infer_task(predictor, pair, task) == "classification":
        certificate = error_certificate(mistakes(pair), confidence)
    else:
        certificate = interval_certificate(residuals(pair), confidence)
    return replace(certificate, condition=_UNSEEN)


def fewest_rows(task: str, confidence: float) -> int:
    """Held-out rows below which no interval exists, or no classifier can beat a coin toss."""
    error = 0.5 if task == "classification" else 1 - COVERAGE
    return flawless_rows(error, failure_probability(confidence))


def error_certificate(wrong: Array, confidence: float) -> Certificate:
    """The exact binomial bound, from a flag for each held-out row."""
    errors, rows = int(np.count_nonzero(wrong)), len(wrong)
    bound = binomial_bound(errors=errors, rows=rows, confidence=confidence)
    return Certificate("error", errors / rows, bound, float(confidence), rows, "clopper-pearson")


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


def interval_certificate(errors: Array, confidence: float) -> Certificate:
    """The tolerance interval, from signed or absolute residuals."""
    sizes = _sizes(errors)
    bound = tolerance_bound(residuals=sizes, coverage=COVERAGE, confidence=confidence)
    return Certificate(
        "absolute-error-quantile",
        float(np.quantile(sizes, COVERAGE, method="inverted_cdf")),
        bound,
        float(confidence),
        len(sizes),
        "order-statistic",
        coverage=COVERAGE,
    )


def clipped_certificates(errors: Array, clip: float, confidence: float) -> list[Certificate]:
    """Bounds on the mean of min(residual^2, clip) and on P(residual^2 > clip), holding together.

    `clip` must have been fixed without the held-out rows.
    """
    clip, delta = within("clip", clip), failure_probability(confidence) / 2
    with np.errstate(over="ignore"):
        squares = _sizes(errors) ** 2
    capped, above, rows = np.minimum(squares, clip), int(np.sum(squares > clip)), len(squares)
    mean_bound = clip * shuffled_betting(capped / clip, delta) if clip else 0.0
    statements = [
        ("clipped-mse", float(capped.mean()), mean_bound, "betting"),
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
