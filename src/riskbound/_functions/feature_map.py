"""A linear map from the encoder's features to the inputs of one function."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from riskbound._functions.function import require_shapes
from riskbound._runtime.types import Array, Features

if TYPE_CHECKING:
    from riskbound._functions.onnx.graph import Graph


@dataclass(frozen=True)
class FeatureMap:
    """X @ `matrix`, a CSR array of shape (features, inputs). It is dense if X is, or if `dense`.

    The input `gaps[i]` is NaN in the rows where the feature `flags[i]` is set.
    """

    matrix: Features
    dense: bool
    gaps: Array
    flags: Array

    def __call__(self, X: Features) -> Features:
        inputs = X @ self.matrix if sparse.issparse(X) else (self._transposed @ X.T).T
        if not sparse.issparse(inputs):
            inputs = np.ascontiguousarray(inputs)
        elif self.dense:
            inputs = inputs.toarray()
        else:
            inputs.sort_indices()
        if len(self.gaps):
            flags = X[:, self.flags].toarray() if sparse.issparse(X) else X[:, self.flags]
            inputs[:, self.gaps] = np.where(flags != 0, np.nan, inputs[:, self.gaps])
        return inputs

    @cached_property
    def _transposed(self) -> Features:
        """SciPy would otherwise build it for every call, which is most of the time for one row."""
        return self.matrix.T

    def validate(self, n_features: int) -> None:
        """Raise ValueError unless the arrays fit together."""
        require_shapes(
            (self.matrix, (n_features, self.matrix.shape[1])), (self.gaps, self.flags.shape)
        )
        for positions, count in ((self.gaps, self.matrix.shape[1]), (self.flags, n_features)):
            if np.any((positions < 0) | (positions >= count)):
                raise ValueError("a missing flag belongs to a feature that does not exist")

    def to_onnx(self, graph: "Graph", X: str) -> str:
        graph.reserve(8 * self.matrix.shape[0] * self.matrix.shape[1])
        inputs = graph.apply("MatMul", X, self.matrix.toarray())
        flags, flagged = np.zeros((2, self.matrix.shape[1]))
        flags[self.gaps], flagged[self.gaps] = self.flags, 1
        missing = graph.apply("Greater", graph.apply("Mul", graph.columns(X, flags), flagged), 0.0)
        return graph.apply("Where", missing, np.nan, inputs)
