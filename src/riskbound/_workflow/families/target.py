"""The target as the solvers get it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from riskbound._runtime.types import Array
from riskbound._workflow.sources.training import Dataset


@dataclass(frozen=True)
class TargetTransform:
    """Classes reweighted by `class_factors`, or a quantity as (y - centre) / scale."""

    class_factors: Array | None = None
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
