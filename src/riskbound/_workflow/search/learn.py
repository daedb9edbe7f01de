"""From encoded training rows to a tuned, fitted and calibrated function."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from riskbound._functions.decision import Decision
from riskbound._functions.expansion import KernelExpansion
from riskbound._functions.linear import LinearFunction
from riskbound._runtime.deadline import out_of_time, seconds_left, time_limit, without_time_limit
from riskbound._runtime.errors import collecting_warnings, warn
from riskbound._runtime.progress import announce
from riskbound._workflow.families.nystrom import approximate_if_needed
from riskbound._workflow.families.registry import KERNEL_RIDGE, Family, families_for
from riskbound._workflow.model.predictor import Function
from riskbound._workflow.search.calibration import fit_threshold
from riskbound._workflow.search.halving import (
    Candidate,
    SearchResult,
    successive_halving,
    tune_family,
)
from riskbound._workflow.sources.training import Dataset

# The rest of a time limit is kept for the final fit and the certificate.
_SEARCH_SHARE = 0.6
# Squared errors are capped at this quantile of the out-of-fold ones, so that they can be bounded.
_CLIP_QUANTILE = 0.99
# Kernel ridge on this many rows estimates the noise; an SVR's tube is a share of that wide.
_PILOT_ROWS = 300
_TUBE_SHARE = 0.3
_NARROWEST_TUBE = 0.005


@dataclass(frozen=True)
class TargetTransform:
    """How the solvers see the target: classes reweighted, or a quantity standardised."""

    class_factors: Any = None
    centre: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(cls, training: Dataset, metric: str) -> "TargetTransform":
        if metric == "balanced-error":
            return cls(1 / (training.n_classes * training.priors()))
        if training.n_classes:
            return cls()
        centre = float(np.average(training.y, weights=training.weights))
        variance = np.average((training.y - centre) ** 2, weights=training.weights)
        return cls(None, centre, math.sqrt(variance))

    def apply(self, training: Dataset) -> Dataset:
        if self.class_factors is not None:
            return replace(training, weights=training.weights * self.class_factors[training.y])
        if training.n_classes:
            return training
        return replace(training, y=(training.y - self.centre) / self.scale)

    def restore(self, function: Function) -> Function:
        """The function in the target's own units."""
        if not isinstance(function, LinearFunction | KernelExpansion):
            return function
        intercept = function.intercept * self.scale + self.centre
        return replace(function, coef=function.coef * self.scale, intercept=intercept)

    def reported(self, family: Family, params: dict[str, Any]) -> dict[str, Any]:
        """The settings to show the user."""
        return self.in_target_units(family.reported(params))

    def in_target_units(self, params: dict[str, Any]) -> dict[str, Any]:
        """The settings that give the same model on the target as it stands."""
        return {
            name: value * self.scale if name in ("C", "epsilon") else value
            for name, value in params.items()
        }


@dataclass(frozen=True)
class Fitted:
    """The result of the final fit. `gap` is None where none exists."""

    function: Function
    rows: int
    gap: float | None
    converged: bool
    warnings: list[str]


@dataclass(frozen=True)
class LearntModel:
    """`decision` is for classifiers, and `clip` caps a regressor's squared errors."""

    search: SearchResult
    transform: TargetTransform
    fitted: Fitted
    decision: Decision | None
    clip: float | None


def learn(training: Dataset, model: str, metric: str) -> LearntModel:
    """Choose, fit and calibrate a model within the ambient threads and deadline."""
    transform = TargetTransform.of(training, metric)
    transformed = transform.apply(training)
    found = choose(families_for(model, transformed), transformed, len(transformed))
    fit_all = partial(fit_family, found.winner.family, found.winner.params, transformed)
    return conclude(found, transform, fit_in_time(found.winner, len(transformed), fit_all))


def choose(families: list[Family], transformed: Dataset, n_rows: int) -> SearchResult:
    """The model to fit on `n_rows` rows, of which `transformed` may be only a sample."""
    with time_limit(_SEARCH_SHARE * seconds_left()):
        families = _with_tube_for_noise(families, transformed)
        found = approximate_if_needed(
            successive_halving(families, transformed), transformed, n_rows
        )
    announce(f"Fitting the {found.winner.family.title}", 0.85)
    return found


def _with_tube_for_noise(families: list[Family], transformed: Dataset) -> list[Family]:
    """Narrow the SVRs' tube on a nearly noiseless target, where it would limit their accuracy."""
    if not any("epsilon" in family.settings for family in families) or out_of_time():
        return families
    pilot = transformed.head(_PILOT_ROWS)
    with time_limit(seconds_left() / len(families) / 2):
        noise = math.sqrt(tune_family(KERNEL_RIDGE, pilot, pilot.folds(), None).loss)
    epsilon = float(f"{max(_TUBE_SHARE * noise, _NARROWEST_TUBE):.1g}")
    return [
        replace(family, settings={**family.settings, "epsilon": epsilon})
        if family.settings.get("epsilon", 0) > epsilon
        else family
        for family in families
    ]


def conclude(found: SearchResult, transform: TargetTransform, fitted: Fitted) -> LearntModel:
    """Calibrate the final fit on the winner's out-of-fold output, and pass on its warnings."""
    winner = found.winner
    for message in fitted.warnings:
        warn(message)
    if found.timed_out:
        warn("The time limit cut the search short, so this is the best model found so far.")
    fitted = replace(fitted, function=transform.restore(fitted.function))
    if winner.sample.n_classes:
        return LearntModel(found, transform, fitted, _calibrate(winner, transform), None)
    squares = (winner.scores()[:, 0] - winner.sample.y[winner.tested]) ** 2
    return LearntModel(
        found,
        transform,
        fitted,
        None,
        float(np.quantile(squares, _CLIP_QUANTILE)) * transform.scale**2,
    )


def fit_family(family: Family, params: dict[str, Any], training: Dataset) -> Fitted:
    """Fit one model from cold."""
    with collecting_warnings() as warnings:
        estimator = family.build(params).fit(training.X, training.y, training.weights)
    gap = getattr(estimator, "duality_gap_", math.nan)
    return Fitted(
        estimator._function,
        len(training),
        float(gap) if math.isfinite(gap) else None,
        bool(getattr(estimator, "converged_", True)),
        warnings,
    )


def fit_in_time(winner: Candidate, n_rows: int, fit_all: Callable[[], Fitted]) -> Fitted:
    """Fit on all the rows. If a time limit stops that, fall back on the winner's own sample."""
    if math.isinf(seconds_left()):
        return fit_all()
    # An interrupted fit can be useless, and the search has just shown that this one is quick.
    with without_time_limit():
        safe = fit_family(winner.family, winner.params, winner.sample)
    if len(winner.sample) == n_rows:
        return safe
    if not out_of_time():
        whole = fit_all()
        if not out_of_time():
            return whole
    message = (
        f"The time limit allowed a fit on {safe.rows:,} of the {n_rows:,} training rows. "
        "Raise --time-limit to use them all."
    )
    return replace(safe, warnings=[*safe.warnings, message])


def _calibrate(winner: Candidate, transform: TargetTransform) -> Decision:
    if transform.class_factors is None:
        return winner.decision
    sample, threshold = winner.sample.take(winner.tested), 0.0
    if sample.n_classes == 2:
        threshold = fit_threshold(winner.scores()[:, 0], sample.y, sample.weights)
    return replace(winner.decision, offsets=-np.log(transform.class_factors), threshold=threshold)
