"""Reading an arbitrary predictor's answers beside the truth."""

from numbers import Number
from typing import Any, Literal, NamedTuple, TypeAlias, cast, get_args

import numpy as np

from riskbound._runtime.errors import InputError, listing
from riskbound._runtime.types import Array

Task: TypeAlias = Literal["classification", "regression"]

# Whole numbers with more distinct values than this may as well be counts as classes.
_MOST_CLASSES = 20
_MOST_SEGMENTS = 1_000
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


def equal_to(labels: Array, label: Any) -> Array:
    """Which rows have this label. A missing one has none."""
    found = ~_missing(labels)
    found[found] = labels[found] == label
    return found


def positive_label(predictor: Any, pair: Pair, positive: Any) -> Any:
    """The class that was named, or else the later of two."""
    declared = getattr(predictor, "classes_", getattr(predictor, "classes", None))
    known = {each for column in pair for each in column[~_missing(column)].tolist()}
    known |= set(() if declared is None else np.asarray(declared).tolist())
    names = listing(sorted(map(repr, known)))
    if positive is None and len(known) != 2:
        raise InputError(f"Pass positive= to say which class is meant: there are {names}.")
    if positive is not None and positive not in known:
        raise InputError(f"positive: there is no class {positive!r}. The classes are {names}.")
    return max(known) if positive is None else next(each for each in known if each == positive)


def segment_names(X: Any, by: Any, rows: int) -> Array:
    """Each row's segment as text, from a column's name or from the values themselves."""
    if isinstance(by, str) and by not in getattr(X, "columns", ()):
        raise InputError(f"by: X has no column {by!r}. Pass a value for each row instead.")
    values = _column("by", X[by] if isinstance(by, str) else by)
    if len(values) != rows:
        raise InputError(f"by has {len(values)} rows but y has {rows}.")
    names = np.where(_missing(values), "(missing)", values.astype(str))
    if (count := len(np.unique(names))) > _MOST_SEGMENTS:
        raise InputError(f"by has {count:,} values; the limit is {_MOST_SEGMENTS:,}. Group them.")
    return names
