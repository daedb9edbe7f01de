"""Measuring models on growing samples, over repeated splits."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy.special import stdtrit
from sklearn.base import is_classifier

from riskbound._estimators.linear.hinge_erm import HingeERMClassifier
from riskbound._estimators.linear.svm import LinearSVC
from riskbound._estimators.ridge.linear import LinearRegression, Ridge
from riskbound._runtime.threads import parallel_map
from riskbound._runtime.types import Array, Features

# The figures of one fit, by name.
Figures: TypeAlias = dict[str, float]
# For each model, its figures at each step of one split.
Trace: TypeAlias = dict[str, list[Figures]]
# For each figure, an array of shape (splits, steps).
Curve: TypeAlias = dict[str, Array]

RAW, TUNED = "raw", "tuned"


@dataclass(frozen=True)
class Split:
    """Training rows in random order, and test rows."""

    X: Features
    y: Array
    X_test: Features
    y_test: Array

    def head(self, rows: int) -> "Split":
        return Split(self.X[:rows], self.y[:rows], self.X_test, self.y_test)


def measure(model: Any, split: Split) -> Figures:
    """Fit a linear model. The error is the share of mistakes, or else the mean squared error."""
    model.fit(split.X, split.y)
    if is_classifier(model):
        labels, counts = np.unique(split.y, return_counts=True)
        guess = labels[counts.argmax()]
    else:
        guess = split.y.mean()

    def error(predicted: Array, y: Array) -> float:
        return float(np.mean(predicted != y if is_classifier(model) else (predicted - y) ** 2))

    return {
        "rows": len(split.y),
        "train_error": error(model.predict(split.X), split.y),
        "test_error": error(model.predict(split.X_test), split.y_test),
        "baseline_error": error(guess, split.y_test),
        "squared_norm": float(np.sum(model.coef_**2)),
    }


def over_splits(run: Callable[[int], Trace], seeds: Sequence[int]) -> dict[str, Curve]:
    """Each model's curve, from a run for each seed."""
    runs: dict[str, list[list[Figures]]] = defaultdict(list)
    for trace in parallel_map(run, seeds):
        for model, steps in trace.items():
            runs[model].append(steps)
    return {
        model: {
            name: np.array([[step[name] for step in steps] for steps in splits])
            for name in splits[0][0]
        }
        for model, splits in runs.items()
    }


def model_names(classify: bool) -> dict[str, str]:
    """What the unpenalised model and its regularised twin are called."""
    raw, regularised = ("linear programme", "SVM") if classify else ("least squares", "ridge")
    return {RAW: raw, TUNED: regularised}


def raw_model(classify: bool) -> Any:
    """Minimises the training loss and nothing else."""
    return HingeERMClassifier() if classify else LinearRegression()


def regularised_model(classify: bool) -> Any:
    """The same loss with a penalty on the norm of w."""
    return LinearSVC(loss="hinge") if classify else Ridge()


def lower(first: Array, second: Array) -> Array:
    """Whether `first` is below `second` by a paired t-test at 5%. A row is a split."""
    lead = second - first
    noise = lead.std(axis=0, ddof=1) / np.sqrt(len(lead))
    return np.asarray(lead.mean(axis=0) > stdtrit(len(lead) - 1, 0.975) * noise)
