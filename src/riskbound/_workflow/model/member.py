"""One fitted function of a model, with the way from the features to the model's output."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from riskbound._functions.decision import Calibration
from riskbound._functions.feature_map import FeatureMap
from riskbound._functions.function import Function, require_shapes
from riskbound._runtime.types import Array, Features

if TYPE_CHECKING:
    from riskbound._functions.onnx.graph import Graph


@dataclass(frozen=True)
class Link:
    """A quantity is scale * score + shift; or with an `origin`, that is log(quantity - origin).

    The logarithm stops at `ceiling`, so that a far-out row cannot make it explode.
    """

    scale: float = 1.0
    shift: float = 0.0
    origin: float | None = None
    ceiling: float = 0.0

    def __call__(self, scores: Array) -> Array:
        values = scores * self.scale + self.shift
        return (
            values if self.origin is None else np.exp(values.clip(max=self.ceiling)) + self.origin
        )

    def to_onnx(self, graph: "Graph", scores: str) -> str:
        values = graph.apply("Add", graph.apply("Mul", scores, self.scale), self.shift)
        if self.origin is None:
            return values
        return graph.apply(
            "Add", graph.apply("Exp", graph.apply("Min", values, self.ceiling)), self.origin
        )


@dataclass(frozen=True)
class Member:
    """The function takes the features, or what `inputs` makes of them.

    A classifier's scores pass through `calibration`, and a regressor's through `link`.
    """

    function: Function
    calibration: Calibration | None
    link: Link = Link()
    inputs: FeatureMap | None = None
    weight: float = 1.0

    def output(self, X: Features) -> Array:
        """(rows, classes) probabilities, or (rows, 1) quantities."""
        scores = self.function.scores(X if self.inputs is None else self.inputs(X))
        return (
            self.link(scores)
            if self.calibration is None
            else self.calibration.probabilities(scores)
        )

    def validate(self, n_features: int, n_classes: int) -> None:
        """Raise ValueError unless the parts fit together. `n_classes` is 0 for regression."""
        if self.inputs is not None:
            self.inputs.validate(n_features)
            n_features = self.inputs.matrix.shape[1]
        if (calibration := self.calibration) is None:
            if n_classes:
                raise ValueError("a classifier has no calibration")
            return self.function.validate(n_features, 1)
        require_shapes((calibration.slopes, (n_classes,)), (calibration.offsets, (n_classes,)))
        return self.function.validate(n_features, calibration.n_outputs)

    def to_onnx(self, graph: "Graph", X: str) -> str:
        X = X if self.inputs is None else self.inputs.to_onnx(graph, X)
        return (self.calibration or self.link).to_onnx(graph, self.function.to_onnx(graph, X))
