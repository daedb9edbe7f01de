"""`certify`: a certificate for a model that was fitted elsewhere."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, Literal, TypeAlias, get_args, overload

import numpy as np

from riskbound._runtime.dask_graphs import UNFIXED_ORDER, shuffles
from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array
from riskbound.bounds._arguments import failure_probability, open_share
from riskbound.bounds._certificate import (
    COVERAGE,
    Certificate,
    interval_certificate,
    share_certificate,
)
from riskbound.bounds._predictions import (
    Pair,
    Task,
    equal_to,
    held_out_pair,
    infer_task,
    mistakes,
    positive_label,
    residuals,
    segment_names,
)
from riskbound.bounds._segments import segment_certificates

Metric: TypeAlias = Literal["error", "precision", "recall"]

_UNSEEN = "these rows are independent and played no part in making the model"


@overload
def certify(
    predictor: Any,
    X: Any,
    y: Any,
    confidence: float = ...,
    *,
    task: Task | None = ...,
    metric: Metric | None = ...,
    positive: Any = ...,
    coverage: float | None = ...,
    by: None = ...,
) -> Certificate: ...


@overload
def certify(
    predictor: Any,
    X: Any,
    y: Any,
    confidence: float = ...,
    *,
    task: Task | None = ...,
    metric: Metric | None = ...,
    positive: Any = ...,
    coverage: float | None = ...,
    by: Collection[Any],
) -> dict[str, Certificate]: ...


def certify(
    predictor: Any,
    X: Any,
    y: Any,
    confidence: float = 0.95,
    *,
    task: Task | None = None,
    metric: Metric | None = None,
    positive: Any = None,
    coverage: float | None = None,
    by: Any = None,
) -> Any:
    """Bound the true error of any fitted predictor, from rows that it has never seen.

    A classifier gets the exact binomial bound on its error; a label that it does not know counts
    as an error. A regressor gets a tolerance interval for `coverage` of new targets.

    The rows must be independent draws from the source of future rows, split off without
    stratifying, and must have played no part in preprocessing, tuning or choosing the model
    or its threshold.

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
    metric : {"error", "precision", "recall"}, optional
        For a classifier; the error by default. Precision and recall get a lower limit.
    positive : label, optional
        The class whose precision or recall is meant. Of two, the one that sorts last by default.
    coverage : float, optional
        For a regressor; 0.9 by default.
    by : str or array-like, optional
        A column of the frame X, or a value for each row.

    Returns
    -------
    Certificate, or with `by` a dict of them
        The keys are the values of `by`, as text. Those certificates all hold together.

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
    if infer_task(predictor, pair, task) == "regression":
        _refuse("a classifier", metric=metric, positive=positive)
        coverage = COVERAGE if coverage is None else open_share("coverage", coverage)
        losses, counted, label = residuals(pair), np.ones(len(pair.truth), bool), None
    else:
        _refuse("a regressor", coverage=coverage)
        losses, counted, label = _mistakes(predictor, pair, metric or "error", positive)
    if by is None:
        if coverage is None:
            certificate = share_certificate(metric or "error", losses[counted], confidence)
        else:
            certificate = interval_certificate(losses, confidence, coverage)
        return replace(certificate, label=label, condition=_UNSEEN)
    names, codes = np.unique(segment_names(X, by, len(losses)), return_inverse=True)
    parts = {name: losses[counted & (codes == code)] for code, name in enumerate(names.tolist())}
    column = by if isinstance(by, str) else getattr(by, "name", None)
    column = column if isinstance(column, str) and column else None
    return {
        each.segment: replace(each, label=label, condition=_UNSEEN)
        for each in segment_certificates(metric or "error", parts, column, confidence, coverage)
    }


def _refuse(owner: str, **arguments: Any) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise InputError(f"{name} is for {owner}. If this predictor is one, pass task=.")


def _mistakes(predictor: Any, pair: Pair, metric: str, positive: Any) -> tuple[Array, Array, Any]:
    """Which rows are wrong, which of them the metric counts, and the class that it speaks of."""
    if metric not in get_args(Metric):
        raise InputError(f"metric must be one of {', '.join(get_args(Metric))}; got {metric!r}.")
    wrong = mistakes(pair)
    if metric == "error":
        if positive is not None:
            raise InputError("positive needs metric='precision' or metric='recall'.")
        return wrong, np.ones(len(wrong), bool), None
    label = positive_label(predictor, pair, positive)
    return wrong, equal_to(pair.predicted if metric == "precision" else pair.truth, label), label
