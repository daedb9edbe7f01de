"""The function sum_j coef_j K(x, vector_j) + b, where x may first be projected."""

from dataclasses import dataclass, fields
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from scipy import sparse

from riskbound._functions.function import Function, require_shapes
from riskbound._kernels.evaluate import Pairing
from riskbound._kernels.kernel import NAMES, Kernel
from riskbound._kernels.projection import Projector
from riskbound._kernels.rows import Rows, RowTransform
from riskbound._runtime.threads import blocks, parallel_map, thread_count, use_threads
from riskbound._runtime.types import Array, Features

if TYPE_CHECKING:
    from riskbound._functions.onnx.graph import Graph

# Rows are put in the vectors' frame about this many values at a time, never as a whole.
_PART_VALUES = 2**20
# With several outputs, kernel blocks of this shape are multiplied while still in the cache.
_BLOCK_ROWS, _BLOCK_VECTORS = 256, 512
_FEW_ROWS = 8


@dataclass(frozen=True)
class KernelExpansion(Function):
    """`vectors` is (m, features), dense or CSR. Without `class_sizes`, `coef` is (outputs, m).

    With `class_sizes`, the vectors are sorted by class, `coef` has LIBSVM's (classes - 1, m)
    layout, and there is one output for each pair of classes, positive for the pair's first.

    With a `projection`, a row is mapped by `Projector(projection, squash)` before it meets the
    vectors, which are then dense and in the projected coordinates.
    """

    kind: ClassVar[str] = "kernel"
    kernel: Kernel
    vectors: Features
    coef: Array
    intercept: Array
    class_sizes: Array | None = None
    projection: Array | None = None
    squash: float | None = None

    @cached_property
    def _coef(self) -> Array:
        return np.require(self.coef, np.float64, ["C", "W"])

    def scores(self, X: Features) -> Array:
        n_rows = X.shape[0]
        scores = np.zeros((n_rows, 1)) + self.intercept
        if not (n_rows and self.vectors.shape[0]):
            return scores
        frame, packed = self._packed
        single = len(self.coef) == 1 and self.class_sizes is None
        coef = self._coef
        project = self.projector or (lambda rows: rows)
        if self.projector and n_rows <= _FEW_ROWS:
            # The side that is transposed into a panel should be the short one.
            pairing = Pairing(self.kernel, packed, frame.rows(project(X)))
            return scores + (coef @ pairing.block(np.arange(coef.shape[1]), np.arange(n_rows))).T

        def add(part: slice) -> None:
            pairing = Pairing(self.kernel, frame.rows(project(X[part])), packed)
            rows = np.arange(part.stop - part.start)
            if single:
                scores[part, 0] += pairing.product(rows, np.arange(coef.shape[1]), coef[0])
                return
            for run, outputs in runs(self.class_sizes, coef.shape[1]):
                for chunk in np.array_split(run, -(-len(run) // _BLOCK_VECTORS)):
                    scores[part, outputs] += pairing.block(rows, chunk) @ coef[:, chunk].T

        width = 1 + (X.nnz // n_rows if sparse.issparse(X) and not frame.dense else packed.width)
        size = min(_PART_VALUES // width, -(-n_rows // thread_count())) if single else 0
        with use_threads(None):
            parallel_map(add, blocks(n_rows, max(size, _BLOCK_ROWS)))
        return scores

    def validate(self, n_features: int, n_outputs: int) -> None:
        count, rows = self.vectors.shape[0], n_outputs
        if self.kernel.name not in (*NAMES, "laplace"):
            raise ValueError("the kernel is not known")
        if (sizes := self.class_sizes) is not None:
            if sizes.ndim != 1 or sizes.min() < 0 or sizes.sum() != count:
                raise ValueError("the classes do not share out the support vectors")
            rows = len(sizes) - 1
            require_shapes((self.intercept, (len(sizes) * rows // 2,)))
        if self.projection is not None:
            require_shapes((self.projection, (n_features, *self.projection.shape[1:2])))
            n_features = Projector(self.projection, None).width
            if sparse.issparse(self.vectors) or sizes is not None or not n_features:
                raise ValueError("the projection does not suit the support vectors")
        require_shapes((self.vectors, (count, n_features)), (self.coef, (rows, count)))
        require_shapes((self.intercept, (n_outputs,)))

    def to_onnx(self, graph: "Graph", X: str) -> str:
        from riskbound._functions.onnx.expansion import add_expansion

        return add_expansion(graph, X, self)

    @cached_property
    def projector(self) -> Projector | None:
        return None if self.projection is None else Projector(self.projection, self.squash)

    @cached_property
    def _packed(self) -> tuple[RowTransform, Rows]:
        frame = RowTransform.around(self.vectors, self.kernel)
        return frame, frame.rows(self.vectors)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def pairs_of(n_classes: int) -> Array:
    """Row k lists the pairs that class k is in, in the order of its rows of coefficients."""
    first, second = np.triu_indices(n_classes, 1)
    pairs = np.empty((n_classes, n_classes - 1), dtype=np.int64)
    pairs[first, second - 1] = pairs[second, first] = np.arange(len(first))
    return pairs


def runs(class_sizes: Array | None, n_vectors: int) -> list[tuple[Array, Array | slice]]:
    """Each run of vectors, and the outputs that its rows of coefficients add to."""
    if class_sizes is None:
        return [(np.arange(n_vectors), slice(None))] if n_vectors else []
    spans = pairwise(np.cumsum([0, *class_sizes]))
    return [
        (np.arange(start, end), pairs)
        for (start, end), pairs in zip(spans, pairs_of(len(class_sizes)), strict=True)
        if end > start
    ]
