"""A family that is one of the package's estimators, tuned along its path without a grid."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from riskbound._estimators.path import Fold, FoldResult
from riskbound._functions.decision import Calibration, class_scores
from riskbound._runtime.deadline import out_of_time, seconds_left, time_limit
from riskbound._runtime.errors import collecting_warnings
from riskbound._runtime.types import Array
from riskbound._selection import paths
from riskbound._selection.sample import Sample
from riskbound._selection.tune import tune
from riskbound._workflow.families.calibration import fit_calibration, tempered_brier
from riskbound._workflow.families.family import Candidate, Family, Fitted, Params
from riskbound._workflow.model.record import RegularisationPath
from riskbound._workflow.options import FitOptions
from riskbound._workflow.sources.training import Dataset

# Kernel ridge on this many rows estimates the noise; an SVR's tube is a share of that wide.
_PILOT_ROWS, _PILOT_TIME = 300, 0.1
_TUBE_SHARE, _NARROWEST_TUBE = 0.3, 0.005


@dataclass(frozen=True, eq=False)
class EstimatorFamily(Family):
    """`settings` are fixed, and those named in `shown` are worth reporting."""

    estimator: Any
    settings: Mapping[str, Any] = field(default_factory=dict)
    shown: tuple[str, ...] = ()

    def build(self, params: Mapping[str, Any]) -> Any:
        return self.estimator(**{**self.settings, **params})

    def fit(self, data: Dataset, params: Params) -> Fitted:
        with collecting_warnings() as warnings:
            estimator = self.build(params).fit(data.X, data.y, data.weights)
        gap = getattr(estimator, "duality_gap_", math.nan)
        converged = bool(getattr(estimator, "converged_", True))
        gap = float(gap) if math.isfinite(gap) else None
        return Fitted(estimator._function, len(data), gap, converged, warnings)

    def folds(self, data: Dataset) -> list[Fold]:
        return data.folds(few=True)

    def tune(self, data: Dataset, folds: list[Fold], previous: Candidate | None) -> Candidate:
        def score(fold: Fold, result: FoldResult) -> float:
            return -self.fold_loss(
                _columns(result), data.y[fold.test], data.weights[fold.test], data.n_classes
            )

        sample = Sample(data.X, data.y, data.weights)
        starts = None if previous is None else previous.params
        tuning = tune(self.build({}), sample, folds, score, starts=starts, label=self.title)
        path: RegularisationPath = {
            "title": self.title,
            "chosen": tuning.best.params,
            "axis": list(tuning.best.params)[-1],
            "loss_name": self.loss_name(data),
            "rows": len(data),
            "candidates": [
                {"params": trial.params, "loss": -trial.mean, "spread": trial.noise}
                for trial in tuning.trials
                if np.isfinite(trial.mean)
            ],
        }
        scores, converged = _joined(tuning.results)
        return Candidate(self, data, folds, tuning.best.params, scores, path, converged)

    def retest(self, candidate: Candidate, data: Dataset, folds: list[Fold]) -> Candidate:
        path = paths.open_path(self.build({}), Sample(data.X, data.y, data.weights), folds)
        assert path is not None, "A family that was tuned has a path."
        scores, converged = _joined(path.evaluate([candidate.params])[0])
        return replace(candidate, sample=data, folds=folds, scores=scores, converged=converged)

    def fold_loss(self, scores: Array, y: Array, weights: Array, n_classes: int) -> float:
        """A proper score: on a rare class, the error cannot tell a good ranker from none."""
        if n_classes:
            return tempered_brier(class_scores(scores, n_classes, self._pairwise), y, weights)
        return float(np.average((y - scores[:, 0]) ** 2, weights=weights))

    def loss_name(self, data: Dataset) -> str:
        return "Brier score" if data.n_classes else "mean squared error"

    def calibrate(self, scores: Array, tested: Dataset) -> Calibration:
        return fit_calibration(scores, tested, pairwise=self._pairwise and tested.n_classes > 2)

    def reported(self, params: Params, scale: float) -> Params:
        every = {**params, **{name: self.settings[name] for name in self.shown}}
        return every | {name: every[name] * scale for name in ("C", "epsilon") if name in every}

    def adapted(self, data: Dataset, options: FitOptions, alone: bool) -> Family:
        """Narrow an SVR's tube on a nearly noiseless target, where it would limit the accuracy."""
        if "epsilon" not in self.settings or out_of_time():
            return self
        from riskbound._workflow.families.kernel import KERNEL_RIDGE

        pilot = data.head(_PILOT_ROWS)
        with time_limit(_PILOT_TIME * seconds_left()):
            found = KERNEL_RIDGE.tune(pilot, pilot.folds(), None)
        noise = math.sqrt(
            np.average((found.scores[:, 0] - found.tested.y) ** 2, None, found.tested.weights)
        )
        epsilon = float(f"{max(_TUBE_SHARE * noise, _NARROWEST_TUBE):.1g}")
        return replace(
            self, settings={**self.settings, "epsilon": min(epsilon, self.settings["epsilon"])}
        )

    @property
    def _pairwise(self) -> bool:
        return self.settings.get("decision_function_shape") == "ovo"


def _columns(result: FoldResult) -> Array:
    scores = result.predictions if result.scores is None else result.scores
    return scores.reshape(len(scores), -1)


def _joined(results: list[FoldResult]) -> tuple[Array, bool]:
    return np.vstack([_columns(each) for each in results]), all(each.converged for each in results)
