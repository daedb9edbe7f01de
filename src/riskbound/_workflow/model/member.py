"""One fitted function of a model, with the way from its scores to the model's output."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from riskbound._functions.decision import Calibration
from riskbound._functions.function import Function, require_shapes
from riskbound._runtime.types import Array, Features

if TYPE_CHECKING:
    from riskbound._functions.onnx.graph import Graph


@dataclass(frozen=True)
class Member:
    """A classifier's has a `calibration`. A regressor's predicts scale * score + shift."""

    function: Function
    calibration: Calibration | None
    scale: float = 1.0
    shift: float = 0.0
    weight: float = 1.0

    def output(self, X: Features) -> Array:
        """(rows, classes) probabilities, or (rows, 1) quantities."""
        scores = self.function.scores(X)
        if self.calibration is not None:
            return self.calibration.probabilities(scores)
        return scores * self.scale + self.shift

    def validate(self, n_features: int, n_classes: int) -> None:
        """Raise ValueError unless the parts fit together. `n_classes` is 0 for regression."""
        if (calibration := self.calibration) is None:
            if n_classes:
                raise ValueError("a classifier has no calibration")
            return self.function.validate(n_features, 1)
        require_shapes((calibration.slopes, (n_classes,)), (calibration.offsets, (n_classes,)))
        return self.function.validate(n_features, calibration.n_outputs)

    def to_onnx(self, graph: "Graph", X: str) -> str:
        scores = self.function.to_onnx(graph, X)
        if self.calibration is not None:
            return self.calibration.to_onnx(graph, scores)
        return graph.apply("Add", graph.apply("Mul", scores, self.scale), self.shift)
