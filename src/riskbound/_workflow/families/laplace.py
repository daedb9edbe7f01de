"""Kernel ridge on a Laplace kernel with a learnt metric."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from riskbound._estimators.laplace.fit import default_work, fit_laplace
from riskbound._estimators.path import Fold
from riskbound._estimators.ridge.costs import Costs
from riskbound._estimators.ridge.landmarks import TOL
from riskbound._functions.decision import Calibration
from riskbound._functions.expansion import KernelExpansion
from riskbound._runtime.types import Array
from riskbound._workflow.families.calibration import fit_calibration
from riskbound._workflow.families.family import (
    Candidate,
    Encoding,
    Family,
    Fitted,
    Params,
    Unsuited,
    affordable,
)
from riskbound._workflow.families.landmarks import indicators, on_landmarks
from riskbound._workflow.options import CLASSES, QUANTITIES, FitOptions
from riskbound._workflow.sources.source import Source
from riskbound._workflow.sources.training import Dataset

# Its work when it is the only family, and for a point of a learning curve, in times its default.
_ALONE, _GLIMPSE = 4.0, 0.3
# Alone on a long table it takes enough work for thousands of landmarks.
_ROWS_A_SECOND, _MOST_SECONDS = 2_700, 300


@dataclass(frozen=True, eq=False)
class _Laplace(Family):
    encoding: ClassVar[Encoding] = "compact"
    budgeted: ClassVar[bool] = True
    seed: int = 0
    effort: float = 1.0

    def adapted(self, data: Dataset, options: FitOptions, alone: bool) -> Family:
        return replace(self, seed=options.seed, effort=_ALONE if alone else 1.0)

    def cost(self, data: Dataset) -> float:
        work = self.effort * default_work(len(data), data.n_outputs)
        return (
            max(work, min(len(data) / _ROWS_A_SECOND, _MOST_SECONDS)) if self.effort > 1 else work
        )

    def tune(self, data: Dataset, folds: list[Fold], previous: Candidate | None) -> Candidate:
        Y, work = indicators(data.y, data.n_classes), affordable(self.cost(data))
        fit = fit_laplace(data.X, Y, data.weights, folds, data.groups, seed=self.seed, work=work)
        if fit is None:
            raise Unsuited("no few of the features tell the rows apart")
        function, scores = (
            fit.function,
            fit.out_of_fold[np.concatenate([fold.test for fold in folds])],
        )
        if data.n_classes == 2:
            function, scores = _centred(function), scores - 0.5
        params = {
            name: value for name, value in fit.settings.items() if name in ("metric", "alpha")
        }
        fitted = Fitted(function, int(fit.settings["rows"]), fit.gap, fit.gap <= TOL)
        return Candidate(self, data, folds, params, scores, fitted=fitted)

    def fit(self, data: Dataset, params: Params) -> Fitted:
        fitted = self.tune(data, data.folds(), None).fitted
        assert fitted is not None
        return fitted

    def fit_fold(self, data: Dataset, fold: Fold, params: Params) -> Fitted:
        return replace(self, effort=_GLIMPSE).fit(data.take(fold.train), params)

    def calibrate(self, scores: Array, tested: Dataset) -> Calibration:
        return fit_calibration(scores, tested, offsets=tested.n_classes == 2)

    def fit_all(self, source: Source, candidate: Candidate) -> Fitted:
        """Streamed rows are all used if that leaves enough landmarks to gain by them."""
        like, data = candidate.fitted, candidate.sample
        assert like is not None
        function = like.function
        assert isinstance(function, KernelExpansion)
        if len(data) == len(source):
            return like
        work = affordable(_ALONE * self.effort * default_work(len(data), data.n_outputs))
        costs = Costs(function.vectors.shape[1], data.n_outputs, candidate.params["alpha"])
        plain = candidate.inputs is None and candidate.transform.class_factors is None
        if not plain or 2 * costs.landmarks(len(source), work) < function.vectors.shape[0]:
            return replace(
                like, notes=[f"The {self.title} was fitted on {like.rows:,} of the rows."]
            )
        if data.n_classes != 2:
            return on_landmarks(source, candidate, like, work)
        whole = on_landmarks(
            source, candidate, replace(like, function=_centred(function, -0.5)), work
        )
        assert isinstance(whole.function, KernelExpansion)
        return replace(whole, function=_centred(whole.function))


def _centred(function: KernelExpansion, middle: float = 0.5) -> KernelExpansion:
    """Two classes are fitted as 0 and 1, but a score must be positive for the second."""
    return replace(function, intercept=function.intercept - middle)


LAPLACE = _Laplace("laplace", "Laplace kernel machine", CLASSES | QUANTITIES)
