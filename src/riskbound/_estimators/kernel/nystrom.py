"""An RBF kernel machine as a linear estimator on Nyström features. Only `riskbound.fit` uses it."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone

from riskbound._estimators.path import Axis, Fold, FoldResult, Path
from riskbound._functions.expansion import KernelExpansion
from riskbound._functions.linear import LinearFunction
from riskbound._kernels.kernel import Kernel
from riskbound._kernels.nystrom import NystromFeatures
from riskbound._runtime.deadline import out_of_time
from riskbound._runtime.memory import require_memory
from riskbound._runtime.threads import use_threads
from riskbound._runtime.types import Array, Features

_GAMMA_STEP = 4.0
_GAMMA_REACH = _GAMMA_STEP**4


class NystromModel(BaseEstimator):
    """`linear` is the estimator to fit. X must be validated, and its rows in random order."""

    def __init__(self, linear: Any, gamma: float, landmarks: int) -> None:
        self.linear = linear
        self.gamma = gamma
        self.landmarks = landmarks

    def fit(self, X: Features, y: Array, sample_weight: Array | None = None) -> Self:
        with use_threads(None):
            self.features_ = self.features(X, np.arange(X.shape[0]), self.gamma)
            self.linear_ = clone(self.linear).fit(_transform(self.features_, X), y, sample_weight)
        self.duality_gap_, self.converged_ = self.linear_.duality_gap_, self.linear_.converged_
        return self

    def features(self, X: Features, rows: Array, gamma: float) -> NystromFeatures:
        """The features whose landmarks are the first of `rows`."""
        return NystromFeatures.of(Kernel("rbf", gamma), X[rows[: self.landmarks]])

    def expansion(self, linear: LinearFunction) -> KernelExpansion:
        """A linear function of the fitted features, as a function of the rows themselves."""
        features = self.features_
        coef = features.expand(linear.coef)
        return KernelExpansion(features.kernel, features.landmarks, coef, linear.intercept)

    @property
    def _function(self) -> KernelExpansion:
        return self.expansion(self.linear_._function)

    def _path(self, X: Features, y: Array, sample_weight: Any, folds: Sequence[Fold]) -> Path:
        return _NystromPath(self, X, y, sample_weight, folds)


def _transform(features: NystromFeatures, X: Features) -> Array:
    job = f"Approximating the kernel on {X.shape[0]:,} rows"
    require_memory(4 * X.shape[0] * features.width, job, "Use --stream.")
    return features.transform(X)


class _NystromPath(Path):
    """The linear estimator's path, opened anew for each gamma. The folds share their landmarks."""

    def __init__(
        self, model: NystromModel, X: Features, y: Array, weights: Any, folds: Sequence[Fold]
    ) -> None:
        self._model, self._X, self._rest = model, X, (y, weights, folds)
        self._opened: dict[float, Path] = {}
        limits = (model.gamma / _GAMMA_REACH, model.gamma * _GAMMA_REACH)
        self.axes = (Axis("gamma", model.gamma, _GAMMA_STEP, limits), *self._at(model.gamma).axes)

    def evaluate(self, candidates: Sequence[Mapping[str, Any]]) -> list[list[FoldResult]]:
        results: list[list[FoldResult]] = []
        for gamma, same in groupby(candidates, lambda each: each.get("gamma", self._model.gamma)):
            if results and out_of_time():
                break
            rest = [{name: each[name] for name in each if name != "gamma"} for each in same]
            results += self._at(gamma).evaluate(rest)
        return results

    def _at(self, gamma: float) -> Path:
        if gamma not in self._opened:
            self._opened.clear()
            features = self._model.features(self._X, self._rest[-1][-1].train, gamma)
            linear = clone(self._model.linear)
            self._opened[gamma] = linear._path(_transform(features, self._X), *self._rest)
        return self._opened[gamma]
