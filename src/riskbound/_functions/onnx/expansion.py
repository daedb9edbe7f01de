"""A kernel expansion as ONNX operators."""

import math
from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy import sparse

from riskbound._functions.expansion import KernelExpansion
from riskbound._functions.onnx.graph import Graph
from riskbound._kernels.kernel import Kernel
from riskbound._kernels.projection import SATURATED, Projector
from riskbound._runtime.types import Array, Features

# Sums of products of numbers with this many bits are exact in float64.
_GRID_BITS = 24


def add_expansion(graph: Graph, X: str, expansion: KernelExpansion) -> str:
    vectors, coef, kernel = expansion.vectors, expansion.coef, expansion.kernel
    graph.reserve(8 * vectors.shape[0] * vectors.shape[1])
    if expansion.projector is not None:
        X = _projected(graph, X, expansion.projector)
    if kernel.name == "laplace":
        values = _laplace(graph, X, _dense(vectors), float(kernel.gamma))
    else:
        rows = _augmented(graph, X) if kernel.name == "rbf" else X

        def values(part: slice) -> str:
            return _kernel(graph, rows, _dense(vectors[part]), kernel)

    sizes = [vectors.shape[0]] if expansion.class_sizes is None else expansion.class_sizes
    sums = []
    for size, end in zip(sizes, np.cumsum(sizes), strict=True):
        terms = [
            graph.apply("MatMul", values(part), coef[:, part].T)
            for part in graph.parts(end - size, end)
        ]
        sums.append(graph.total(X, terms, len(coef)))
    scores = sums[0]
    if expansion.class_sizes is not None:
        # Each class's vectors give a sum against every other class; a pair adds two of them.
        pairs = graph.apply("Concat", *sums, axis=1)
        i, j = np.array(list(combinations(range(len(sizes)), 2))).T
        halves = (
            graph.columns(pairs, i * len(coef) + j - 1),
            graph.columns(pairs, j * len(coef) + i),
        )
        scores = graph.apply("Add", *halves)
    return graph.apply("Add", scores, expansion.intercept)


def _augmented(graph: Graph, X: str) -> str:
    """Append |x|^2, so that one product gives all of the RBF exponent that depends on x."""
    return graph.apply("Concat", X, graph.apply("ReduceSum", graph.apply("Mul", X, X), [1]), axis=1)


def _dense(vectors: Features) -> Array:
    return np.asarray(vectors.toarray() if sparse.issparse(vectors) else vectors, dtype=np.float64)


def _projected(graph: Graph, X: str, projector: Projector) -> str:
    X = graph.columns(X, projector.columns)
    if (limit := projector.squash) is not None:
        X = graph.apply("Max", graph.apply("Min", X, SATURATED), -SATURATED)
        squares = graph.apply("Mul", graph.apply("Mul", X, X), float(limit) ** -2)
        X = graph.apply("Div", X, graph.apply("Sqrt", graph.apply("Add", squares, 1.0)))
    return graph.apply("Mul" if projector.factors.ndim == 1 else "MatMul", X, projector.factors)


def _laplace(graph: Graph, X: str, vectors: Array, gamma: float) -> Callable[[slice], str]:
    """A function that adds the kernel's values for a slice of the vectors.

    |x|^2 + |z|^2 - 2 x.z would leave a zero distance only eight digits. So x is split into h on a
    coarse grid, whose part of that sum is exact, and a small rest l, whose part has small errors.
    """
    centre = vectors.mean(axis=0) if len(vectors) else np.zeros(vectors.shape[1])
    vectors = vectors - centre
    longest = np.linalg.norm(vectors, axis=1).max(initial=0)
    step = 2.0 ** (math.frexp(longest)[1] - _GRID_BITS)
    x = graph.apply("Sub", X, centre)
    h = graph.apply("Mul", graph.apply("Round", graph.apply("Div", x, step)), step)
    rest = graph.apply("Sub", x, h)
    # |x|^2 - |h|^2
    excess = graph.apply("ReduceSum", graph.apply("Mul", rest, graph.apply("Add", x, h)), [1])
    coarse, fine = _augmented(graph, h), graph.apply("Concat", h, rest, excess, axis=1)

    def values(part: slice) -> str:
        z = vectors[part].T
        grid, ones = np.round(z / step) * step, np.ones(z.shape[1])
        exact = graph.apply("MatMul", coarse, np.vstack([-2 * grid, ones]))
        exact = graph.apply("Add", exact, np.sum(grid**2, axis=0))
        small = graph.apply("MatMul", fine, np.vstack([2 * (grid - z), -2 * z, ones]))
        small = graph.apply("Add", small, np.sum((z - grid) * (z + grid), axis=0))
        distances = graph.apply("Sqrt", graph.apply("Abs", graph.apply("Add", exact, small)))
        return graph.apply("Exp", graph.apply("Mul", distances, -gamma))

    return values


def _kernel(graph: Graph, rows: str, vectors: Array, kernel: Kernel) -> str:
    gamma = float(kernel.gamma)
    if kernel.name == "linear":
        return graph.apply("MatMul", rows, vectors.T)
    if kernel.name == "rbf":
        products = graph.apply(
            "MatMul", rows, gamma * np.vstack([2 * vectors.T, -np.ones(len(vectors))])
        )
        return graph.apply("Exp", graph.apply("Sub", products, gamma * np.sum(vectors**2, axis=1)))
    inner = graph.apply("Add", graph.apply("MatMul", rows, gamma * vectors.T), float(kernel.coef0))
    if kernel.name == "poly":
        return graph.apply("Pow", inner, float(kernel.degree))
    return graph.apply("Tanh", inner)
