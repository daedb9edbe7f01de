"""The target as the solvers get it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from riskbound._runtime.types import Array
from riskbound._workflow.model.member import Link
from riskbound._workflow.sources.training import Dataset

# A target is skewed above this, if its logarithm is at most half as much so.
_SKEWED = 0.9
# On the log scale, nothing is predicted above this many times the largest target.
_HEADROOM = 2.0


@dataclass(frozen=True)
class TargetTransform:
    """Classes reweighted by `class_factors`, or a quantity standardised.

    With an `origin`, the quantity is first replaced by log(y - origin).
    """

    class_factors: Array | None = None
    centre: float = 0.0
    scale: float = 1.0
    origin: float | None = None

    @classmethod
    def of(cls, training: Dataset, metric: str, origin: float | None = None) -> "TargetTransform":
        if metric == "balanced-error":
            return cls(1 / (training.n_classes * training.priors()))
        if training.n_classes:
            return cls()
        y = cls(origin=origin).targets(training.y)
        centre = float(np.average(y, weights=training.weights))
        variance = np.average((y - centre) ** 2, weights=training.weights)
        return cls(None, centre, math.sqrt(variance), origin)

    def apply(self, training: Dataset) -> Dataset:
        if self.class_factors is not None:
            return replace(training, weights=training.weights * self.class_factors[training.y])
        return training if training.n_classes else replace(training, y=self.targets(training.y))

    def targets(self, y: Array) -> Array:
        """A quantity, transformed."""
        return ((y if self.origin is None else np.log(y - self.origin)) - self.centre) / self.scale

    def link(self, scores: Array, tested: Dataset, median: bool) -> Link:
        """The way back, such that out-of-fold `scores` miss by nothing in the mean or `median`.

        The exponential of a mean logarithm is too low for the mean, which this makes good.
        """
        scores, y, weights = scores[:, 0], tested.y, tested.weights
        link = Link(self.scale, self.centre, self.origin)
        if self.origin is not None:
            link = replace(
                link, ceiling=float(y.max() * self.scale + self.centre + math.log(_HEADROOM))
            )
        if median:
            bias = self.scale * np.quantile(y - scores, 0.5, weights=weights, method="inverted_cdf")
        elif self.origin is None:
            return link
        else:
            bias = math.log(
                weights @ (link(y) - self.origin) / (weights @ (link(scores) - self.origin))
            )
        return replace(link, shift=link.shift + float(bias))


def log_origin(y: Array) -> float | None:
    """The origin for a log scale, if the quantity is never negative and is skewed."""
    if y.min() < 0:
        return None
    # With zeros, or values near them, the logarithm would magnify the least of the targets.
    origin = 0.0 if y.min() > np.median(y) / 1000 else -float(np.median(y[y > 0])) / 4
    plain, logged = _skewness(y), _skewness(np.log(y - origin))
    return origin if plain > _SKEWED and abs(logged) < plain / 2 else None


def _skewness(values: Array) -> float:
    return float(np.mean(((values - values.mean()) / (values.std() or 1)) ** 3))
