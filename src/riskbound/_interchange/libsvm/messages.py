"""The lines that svm-train and svm-predict print. Scripts such as grid.py parse them."""

from collections.abc import Iterator

import numpy as np

from riskbound._interchange.libsvm.model import REGRESSORS, LibsvmModel, Predictions
from riskbound._runtime.types import Array


def laplace_notice(model: LibsvmModel, gap: str = "") -> str:
    """svm-train puts a space before the figure, and svm-predict does not."""
    assert model.probA is not None
    return (
        "Prob. model for test data: target value = predicted value + z,\n"
        f"z: Laplace distribution e^(-|z|/sigma)/(2sigma),sigma={gap}{model.probA[0]:g}"
    )


def prediction_scores(svm_type: str, labels: Array, predicted: Array) -> str:
    if svm_type in REGRESSORS:
        return "\n".join(f"{line} (regression)" for line in _regression_scores(labels, predicted))
    right = int((labels == predicted).sum())
    return f"Accuracy = {100 * right / len(labels):g}% ({right}/{len(labels)}) (classification)"


def cross_validation_scores(svm_type: str, labels: Array, predicted: Array) -> str:
    if svm_type in REGRESSORS:
        return "\n".join(
            f"Cross Validation {line}" for line in _regression_scores(labels, predicted)
        )
    return f"Cross Validation Accuracy = {100 * np.mean(labels == predicted):g}%"


def _regression_scores(labels: Array, predicted: Array) -> list[str]:
    first, second = labels - labels.mean(), predicted - predicted.mean()
    with np.errstate(all="ignore"):  # A constant has no correlation, which shows as nan.
        correlation = first @ second / np.linalg.norm(first) / np.linalg.norm(second)
        return [
            f"Mean squared error = {np.mean((labels - predicted) ** 2):g}",
            f"Squared correlation coefficient = {correlation**2:g}",
        ]


def output_lines(model: LibsvmModel, predictions: Predictions) -> Iterator[str]:
    """The text of svm-predict's output file."""
    if predictions.probabilities is None:
        yield from (f"{value:.17g}\n" for value in predictions.values.tolist())
        return
    named = "label normal outlier" if model.label is None else "labels"
    yield " ".join([named, *map(str, [] if model.label is None else model.label)]) + "\n"
    for value, chances in zip(predictions.values, predictions.probabilities, strict=True):
        yield " ".join([str(value), *(f"{chance:g}" for chance in chances.tolist())]) + "\n"
