"""Reading an arbitrary predictor's answers beside the truth."""

from numbers import Number
from typing import Any, Literal, NamedTuple, TypeAlias, cast, get_args

import numpy as np

from riskbound._runtime.errors import InputError
from riskbound._runtime.types import Array

Task: TypeAlias = Literal["classification", "regression"]

# Whole numbers with more distinct values than this may as well be counts as classes.
_MOST_CLASSES = 20
_ESTIMATOR_TYPES: dict[Any, Task] = {"classifier": "classification", "regressor": "regression"}


class Pair(NamedTuple):
    """Two vectors of one length, each numeric or else of Python objects."""

    truth: Array
    predicted: Array


def held_out_pair(predictor: Any, X: Any, y: Any) -> Pair:
    """Predict X, and check that there is one known truth for each prediction."""
    if not callable(getattr(predictor, "predict", None)):
        raise InputError(f"certify needs an object with a predict method; got {type(predictor)}.")
    truth = _column("y", y)
    if len(truth) == 0:
        raise InputError("Too few rows to certify: y is empty.")
    missing = _missing(truth)
    if missing.any():
        raise InputError(
            f"y is missing or infinite at row {missing.argmax()} (counting from 0). "
            "A certificate needs the truth for every held-out row."
        )
    predicted = _column("The predictor's output", predictor.predict(X))
    if len(predicted) != len(truth):
        raise InputError(f"The predictor returned {len(predicted)} rows but y has {len(truth)}.")
    return Pair(truth, predicted)


def _column(name: str, values: Any) -> Array:
    # A list goes by way of objects, or NumPy would turn a NaN among text into the text "nan".
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim != 1:
        raise InputError(f"{name} must have one value a row; got shape {array.shape}.")
    if array.dtype.kind == "O" and all(isinstance(value, Number | np.bool_) for value in array):
        return np.array(array.tolist())
    return array if _is_numeric(array) else array.astype(object)


def _is_numeric(values: Array) -> bool:
    return values.dtype.kind in "biuf"


def _missing(values: Array) -> Array:
    if _is_numeric(values):
        return ~np.isfinite(values)
    return np.array([value is None or not _equals_itself(value) for value in values])


def _equals_itself(value: Any) -> bool:
    """NaN does not, and pandas' NA answers every comparison with NA."""
    answer = value == value
    return isinstance(answer, bool | np.bool_) and bool(answer)


def infer_task(predictor: Any, pair: Pair, task: Task | None) -> Task:
    """The caller's word, or else the predictor's, or else what the values look like."""
    if task is not None:
        if task not in get_args(Task):
            raise InputError(f"task must be 'classification' or 'regression'; got {task!r}.")
        return task
    if (declared := _declared_task(predictor)) is not None:
        return declared
    if not all(map(_is_numeric, pair)):
        return "classification"
    values = np.concatenate(pair).astype(np.float64)
    if np.any(values != np.round(values)):
        return "regression"
    if len(np.unique(values)) <= _MOST_CLASSES:
        return "classification"
    raise InputError(
        "These whole numbers could be classes or quantities. "
        "Pass task='classification' or task='regression'."
    )


def _declared_task(predictor: Any) -> Task | None:
    if isinstance(task := getattr(predictor, "task", None), str) and task in get_args(Task):
        return cast(Task, task)
    try:
        kind = predictor.__sklearn_tags__().estimator_type
    except AttributeError:
        kind = getattr(predictor, "_estimator_type", None)
    return _ESTIMATOR_TYPES.get(kind, "classification" if hasattr(predictor, "classes_") else None)


def mistakes(pair: Pair) -> Array:
    """Which rows are misclassified. A missing prediction is a mistake."""
    answered = ~_missing(pair.predicted)
    truth, predicted = pair.truth[answered], pair.predicted[answered]
    for text, numbers in ((truth, predicted), (predicted, truth)):
        if len(text) and _is_numeric(numbers) and all(isinstance(value, str) for value in text):
            raise InputError(
                f"y holds labels such as {truth[:1].tolist()[0]!r} but the predictor returns ones "
                f"such as {predicted[:1].tolist()[0]!r}. Give both as text or both as numbers."
            )
    wrong = np.ones(len(answered), dtype=bool)
    wrong[answered] = truth != predicted
    return wrong


def residuals(pair: Pair) -> Array:
    """Target minus prediction, in float64."""
    try:
        return pair.truth.astype(np.float64) - pair.predicted.astype(np.float64)
    except (TypeError, ValueError):
        raise InputError("Regression needs numbers, both in y and from the predictor.") from None
