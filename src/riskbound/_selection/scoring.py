"""Applying `scoring`, either to a fitted estimator or to the output that a path recorded."""

from collections.abc import Mapping
from functools import cached_property
from inspect import signature
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier, is_regressor
from sklearn.metrics import check_scoring
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from riskbound._estimators.linear.model import LinearClassifier, LinearRegressor
from riskbound._estimators.path import Fold, FoldResult
from riskbound._matrices.containers import take_rows
from riskbound._runtime.errors import InputError, warn
from riskbound._runtime.types import Array
from riskbound._selection import metrics
from riskbound._selection.sample import Sample

# What a lone metric is called in `cv_results_`.
SINGLE = "score"
_DEFAULT_METRICS = {
    ClassifierMixin.score: "accuracy",
    LinearClassifier.score: "accuracy",
    RegressorMixin.score: "r2",
    LinearRegressor.score: "r2",
}


class NeedsEstimator(Exception):
    """The scorer asks for something that a path does not record."""


def named_scorings(scoring: Any) -> dict[str, Any]:
    """Each metric's name, with the string, callable or None that was given for it."""
    if scoring is None or isinstance(scoring, str) or callable(scoring):
        return {SINGLE: scoring}
    if isinstance(scoring, list | tuple | set | Mapping):
        names = list(scoring)
        if names and all(isinstance(name, str) for name in names) and len(set(names)) == len(names):
            return dict(scoring) if isinstance(scoring, Mapping) else {name: name for name in names}
    raise InputError(
        "scoring must be None, a scorer's name, a callable, a list of distinct names, "
        f"or a dict from names to scorers; got {scoring!r}."
    )


class Scoring:
    """All the metrics of one search on one sample."""

    def __init__(self, estimator: Any, scoring: Any, sample: Sample, *, pooled: bool) -> None:
        """`pooled` says that every fold tests a single row."""
        given = named_scorings(scoring)
        self.scorers = {name: check_scoring(estimator, how) for name, how in given.items()}
        self._estimator = estimator
        self._sample = sample
        self._pooled = pooled
        self._quick = {name: self._quick_name(how) for name, how in given.items()}
        # scikit-learn's own scorers only call the prediction methods; any other may do anything.
        self.replayable = all(
            self._quick[name]
            or (how is not None and type(self.scorers[name]).__module__.startswith("sklearn."))
            for name, how in given.items()
        )
        self.by_row = all(quick in metrics.OF_NUMBERS for quick in self._quick.values())
        self._weighted = {name: self._takes_weights(name) for name in given}

    def of_estimator(self, fitted: Any, rows: Sample) -> dict[str, float]:
        """Score a fitted estimator on some rows."""
        scores: dict[str, Any] = {}
        for name in self.scorers:
            if self._pooled and self._quick[name] == "r2" and len(rows) == 1:
                residuals = np.reshape(rows.y, (1, -1)) - fitted.predict(rows.X).reshape(1, -1)
                scores[name] = metrics.of_each_row("r2", residuals, self._spread)[0]
                continue
            score = self._call(name, fitted, rows)
            scores |= score if isinstance(score, Mapping) else {name: score}
        return {name: _as_number(name, score) for name, score in scores.items()}

    def of_result(self, fold: Fold, result: FoldResult) -> dict[str, float]:
        """Score what a path recorded for a fold's test rows."""
        scores = {}
        for name, quick in self._quick.items():
            if quick is not None:
                scores[name] = self._quickly(quick, fold.test, result.predictions)
                continue
            y, weights = (take_rows(v, fold.test) for v in (self._sample.y, self._sample.weights))
            recorded_estimator = _RecordedEstimator(
                self._estimator, result, self._classes(fold, result)
            )
            scores[name] = _as_number(
                name, self._call(name, recorded_estimator, Sample(None, y, weights))
            )
        return scores

    def of_each_row(self, rows: Array, predictions: Array) -> dict[str, Array]:
        """Score each of `rows` as a fold of its own, given predictions for the whole sample."""
        residuals = self._truth - predictions.reshape(self._truth.shape)
        return {
            name: metrics.of_each_row(str(quick), residuals, self._spread)[rows]
            for name, quick in self._quick.items()
        }

    def _quickly(self, quick: str, rows: Array, predictions: Array) -> float:
        truth = self._truth[rows]
        predictions = predictions.reshape(truth.shape)
        if self._pooled and quick == "r2" and len(rows) == 1:
            return float(metrics.of_each_row(quick, truth - predictions, self._spread)[0])
        metric = metrics.OF_LABELS.get(quick) or metrics.OF_NUMBERS[quick]
        return metric(truth, predictions, self._weights[rows])

    def _call(self, name: str, fitted: Any, rows: Sample) -> Any:
        weights = {"sample_weight": rows.weights} if self._weighted[name] else {}
        arguments = (rows.X,) if rows.y is None else (rows.X, rows.y)
        return self.scorers[name](fitted, *arguments, **weights, **rows.score_extras.get(name, {}))

    def _quick_name(self, how: Any) -> str | None:
        """The entry of `metrics` that does a scorer's job, if there is one."""
        if how is None:
            last = self._estimator[-1] if type(self._estimator) is Pipeline else self._estimator
            how = _DEFAULT_METRICS.get(getattr(type(last), "score", None))
        if not isinstance(how, str):
            return None
        if is_classifier(self._estimator):
            return how if how in metrics.OF_LABELS else None
        return how if is_regressor(self._estimator) and how in metrics.OF_NUMBERS else None

    def _takes_weights(self, name: str) -> bool:
        if self._sample.weights is None:
            return False
        scorer = self.scorers[name]
        if self._quick[name] or _accepts_weights(scorer):
            return True
        warn(
            f"The scorer {scorer} takes no sample_weight, so it counts every row once.",
            UserWarning,
        )
        return False

    def _classes(self, fold: Fold, result: FoldResult) -> Array | None:
        """The classes that the recorded columns stand for."""
        if not is_classifier(self._estimator):
            return None
        classes = np.unique(self._truth)
        if len(classes) == 2:
            return classes
        columns = result.scores if result.probabilities is None else result.probabilities
        if columns is not None and columns.shape[1:] == classes.shape:
            return classes
        return np.unique(self._truth[fold.train])

    @cached_property
    def _truth(self) -> Array:
        if is_classifier(self._estimator):
            return np.ravel(self._sample.y)
        return np.asarray(self._sample.y, dtype=np.float64).reshape(len(self._sample), -1)

    @cached_property
    def _weights(self) -> Array:
        return np.ones(len(self._sample)) if self._sample.weights is None else self._sample.weights

    @cached_property
    def _spread(self) -> Array:
        return metrics.variance(self._truth, self._weights)


def _accepts_weights(scorer: Any) -> bool:
    if hasattr(scorer, "get_metadata_routing"):
        # scikit-learn's scorers list the arguments of the function that they wrap.
        routing = scorer.get_metadata_routing()
        return not hasattr(routing, "score") or "sample_weight" in routing.score.requests
    return "sample_weight" in signature(scorer).parameters


def _as_number(name: str, score: Any) -> float:
    if isinstance(score, Real) or (hasattr(score, "item") and np.size(score) == 1):
        return float(np.asarray(score).item())
    raise InputError(f"scoring must return a number, but {name!r} returned {score!r}.")


class _RecordedEstimator(BaseEstimator):
    """Stands in for a fitted estimator before a scorer, answering from a path's record."""

    def __init__(self, estimator: Any, result: FoldResult, classes: Array | None) -> None:
        self.estimator = estimator
        self.result = result
        self.classes = self.classes_ = classes

    def __sklearn_tags__(self) -> Any:
        return get_tags(self.estimator)

    def __getattr__(self, method: str) -> Any:
        fields = {
            "predict": "predictions",
            "decision_function": "scores",
            "predict_proba": "probabilities",
        }
        if method not in fields or not hasattr(self.estimator, method):
            raise AttributeError(method)

        def answer(X: Any) -> Array:
            if (recorded := getattr(self.result, fields[method])) is None:
                raise NeedsEstimator
            return recorded

        # Scorers tell the kinds of output apart by the method's name.
        answer.__name__ = method
        return answer
