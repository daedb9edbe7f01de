"""The function X w + b."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy import sparse

from riskbound._functions.function import Function, require_shapes
from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array, Features

if TYPE_CHECKING:
    from riskbound._functions.onnx.graph import Graph

# float32 rows are widened this many values at a time, never as a whole.
_BLOCK_VALUES = 2**18


@dataclass(frozen=True)
class LinearFunction(Function):
    """`coef` is (outputs, features) and `intercept` is (outputs,), both float64."""

    kind: ClassVar[str] = "linear"
    coef: Array
    intercept: Array

    def scores(self, X: Features) -> Array:
        if sparse.issparse(X) or X.dtype == np.float64:
            return np.asarray(X @ self.coef.T + self.intercept)
        scores = np.empty((X.shape[0], len(self.coef)))
        for rows in blocks(X.shape[0], max(1, _BLOCK_VALUES // X.shape[1])):
            scores[rows] = X[rows] @ self.coef.T + self.intercept
        return scores

    def validate(self, n_features: int, n_outputs: int) -> None:
        require_shapes((self.coef, (n_outputs, n_features)), (self.intercept, (n_outputs,)))

    def to_onnx(self, graph: "Graph", X: str) -> str:
        return graph.apply("Add", graph.apply("MatMul", X, self.coef.T), self.intercept)
