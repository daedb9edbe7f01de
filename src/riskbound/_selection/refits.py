"""Fitting a candidate on a fold from scratch, for whatever has no path."""

import time
from dataclasses import dataclass
from typing import Any

from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from riskbound._estimators.path import Fold
from riskbound._selection.sample import Sample, is_pairwise
from riskbound._selection.scoring import Scoring
from riskbound._selection.trial import Params


@dataclass(frozen=True)
class Outcome:
    """One fold's measurements, named as in `cv_results_`, and the error that cut them short."""

    columns: dict[str, float]
    converged: bool = True
    error: Exception | None = None


def configured(estimator: Any, params: Params) -> Any:
    """An unfitted copy with these parameters, which may be estimators themselves."""
    return clone(estimator).set_params(**clone(params, safe=False))


def last_step(estimator: Any) -> Any:
    """The estimator itself, or the one that ends a pipeline."""
    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def fit_on(estimator: Any, sample: Sample) -> Any:
    """Fit the estimator in place. A pipeline's weights go to its last step."""
    arguments = dict(sample.extras)
    if sample.weights is not None:
        name, step = "", estimator
        while isinstance(step, Pipeline) and not get_config()["enable_metadata_routing"]:
            name, step = f"{name}{step.steps[-1][0]}__", step[-1]
        arguments[f"{name}sample_weight"] = sample.weights
    estimator.fit(*((sample.X,) if sample.y is None else (sample.X, sample.y)), **arguments)
    return estimator


def refit_fold(
    model: Any, sample: Sample, fold: Fold, scoring: Scoring, *, train_scores: bool, strict: bool
) -> Outcome:
    """Fit and score one fold. Unless `strict`, an error is recorded instead of raised."""
    columns = fold.train if is_pairwise(model) else None
    train = sample.take(fold.train, columns)
    measured = {"fit_time": 0.0, "score_time": 0.0}
    started = time.perf_counter()
    try:
        fit_on(model, train)
        measured["fit_time"] = time.perf_counter() - started
        measured |= prefixed("test", scoring.of_estimator(model, sample.take(fold.test, columns)))
        measured["score_time"] = time.perf_counter() - started - measured["fit_time"]
        if train_scores:
            measured |= prefixed("train", scoring.of_estimator(model, train))
    except Exception as error:
        if strict:
            raise
        return Outcome(measured, error=error)
    return Outcome(measured, bool(getattr(last_step(model), "converged_", True)))


def prefixed(part: str, scores: dict[str, Any]) -> dict[str, Any]:
    return {f"{part}_{name}": score for name, score in scores.items()}
