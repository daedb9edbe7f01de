"""A sum of decision stumps."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np
from scipy import sparse

from riskbound._functions.function import Function, require_shapes
from riskbound._runtime.threads import blocks
from riskbound._runtime.types import Array, Features

if TYPE_CHECKING:
    from riskbound._functions.onnx.graph import Graph

# Dense rows are read in blocks of this many values, so that their columns stay in cache.
_BLOCK_VALUES = 2**19
# Fewer rows than this in a block would leave the time to Python's loop over the columns.
_LEAST_BLOCK_ROWS = 4096


@dataclass(frozen=True)
class StumpSum(Function):
    """Stump t adds `below[t]` where `feature[t]` is at most `threshold[t]`, else `above[t]`.

    `feature` and `threshold` are (stumps,); `below` and `above` are (stumps, outputs).
    """

    kind: ClassVar[str] = "stumps"
    feature: Array
    threshold: Array
    below: Array
    above: Array

    def scores(self, X: Features) -> Array:
        """Stumps on one feature add up to a step function, which is looked up once a row."""
        used, place = np.unique(self.feature, return_inverse=True)
        order = np.lexsort((self.threshold, place))
        ends = np.cumsum(np.bincount(place, minlength=len(used)))
        steps = [self._step_function(stumps) for stumps in np.split(order, ends)[:-1]]
        at_zero = np.where((self.threshold >= 0)[:, None], self.below, self.above).sum(axis=0)
        scores = np.tile(at_zero, (X.shape[0], 1))
        for column, rows, values in _stored_values(X, used):
            thresholds, levels = steps[column]
            scores[rows] += levels.take(np.searchsorted(thresholds, values), axis=0)
        return scores

    def validate(self, n_features: int, n_outputs: int) -> None:
        count = (len(self.feature),)
        require_shapes((self.feature, count), (self.threshold, count))
        require_shapes((self.below, (*count, n_outputs)), (self.above, (*count, n_outputs)))
        if np.any((self.feature < 0) | (self.feature >= n_features)):
            raise ValueError("a stump reads a feature that does not exist")

    def to_onnx(self, graph: "Graph", X: str) -> str:
        terms = []
        for part in graph.parts(0, len(self.feature)):
            above = graph.apply(
                "Greater", graph.columns(X, self.feature[part]), self.threshold[part]
            )
            steps = self.above[part] - self.below[part]
            terms.append(graph.apply("MatMul", graph.as_numbers(above), steps))
        return graph.apply(
            "Add", graph.total(X, terms, self.below.shape[1]), self.below.sum(axis=0)
        )

    def running_scores(self, X: Features) -> Iterator[Array]:
        """Yield the scores after each stump, in one array that is overwritten each time."""
        used, place = np.unique(self.feature, return_inverse=True)
        columns = _columns(X, used) if sparse.issparse(X) else X.T[used]
        scores = np.zeros((X.shape[0], self.below.shape[1]))
        for column, threshold, *votes in zip(
            place, self.threshold, self.below, self.above, strict=True
        ):
            if sparse.issparse(X):
                stored = slice(*columns.indptr[column : column + 2])
                is_above = np.full(X.shape[0], threshold < 0)
                is_above[columns.indices[stored]] = columns.data[stored] > threshold
            else:
                is_above = columns[column] > threshold
            scores += np.take(votes, is_above.view(np.uint8), axis=0)
            yield scores

    def _step_function(self, stumps: Array) -> tuple[Array, Array]:
        """Sorted thresholds and the level around each, measured from the level at zero."""
        thresholds = self.threshold[stumps]
        levels = np.zeros((len(stumps) + 1, self.below.shape[1]))
        np.cumsum(self.above[stumps] - self.below[stumps], axis=0, out=levels[1:])
        return thresholds, levels - levels[np.searchsorted(thresholds, 0.0)]


def _stored_values(X: Features, used: Array) -> Iterator[tuple[int, Array | slice, Array]]:
    """Yield a position in `used`, some rows, and their values; unstored zeros are left out."""
    if sparse.issparse(X):
        columns = _columns(X, used)
        for column in range(len(used)):
            stored = slice(*columns.indptr[column : column + 2])
            yield column, columns.indices[stored], columns.data[stored]
    else:
        for rows in blocks(len(X), max(_LEAST_BLOCK_ROWS, _BLOCK_VALUES // X.shape[1])):
            for column, feature in enumerate(used):
                yield column, rows, X[rows, feature]


def _columns(X: Features, used: Array) -> Features:
    """The sorted columns `used` of a CSR array as CSC, in memory that ignores X's width."""
    if X.shape[1] <= X.nnz:
        return X[:, used].tocsc()
    kept = np.flatnonzero(np.isin(X.indices, used))
    parts = X.data[kept], np.searchsorted(used, X.indices[kept]), np.searchsorted(kept, X.indptr)
    return sparse.csr_array(parts, shape=(X.shape[0], len(used))).tocsc()
