import numpy as np
import onnxruntime
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from riskbound._functions.expansion import KernelExpansion
from riskbound._functions.onnx.graph import Graph
from riskbound._kernels.evaluate import kernel_block
from riskbound._kernels.gram import ComputedGram
from riskbound._kernels.kernel import Kernel
from riskbound._kernels.rows import RowTransform

KERNEL = Kernel("laplace", 0.7)
RANDOM = np.random.default_rng(0)
# Rows, their copies, near copies, and far rows.
ROWS = RANDOM.normal(size=(300, 7)) * (RANDOM.random((300, 7)) < 0.6)
QUERIES = np.vstack(
    [ROWS[:40], ROWS[:40] + 1e-9, ROWS[:40] + 1e-4, 50 * ROWS[:5], np.full(7, 1e200)]
)
PROJECTIONS = {
    "diagonal": np.array([1.0, 0.0, 2.0, 0.5, 0.0, 3.0, 1.0]),
    "full": RANDOM.normal(size=(7, 4)) * (np.arange(7) != 2)[:, None],
}


@pytest.mark.parametrize("left", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("right", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("vectors", [ROWS, ROWS * (np.abs(ROWS) > 1.5), ROWS[:1]])
def test_values_keep_their_digits_at_and_near_a_vector(left, right, vectors):
    found = kernel_block(KERNEL, left(QUERIES[:-1]), right(vectors))
    np.testing.assert_allclose(
        found, np.exp(-0.7 * cdist(QUERIES[:-1], vectors)), atol=1e-14, rtol=0
    )


def test_float32_values_do_too_despite_an_offset():
    X, rows = QUERIES[:-1] + 1e6, np.arange(len(QUERIES) - 1)
    block = ComputedGram(KERNEL, RowTransform.around(X, KERNEL).rows(X)).rough.block(rows, rows)
    assert block.dtype == np.float32
    np.testing.assert_allclose(block, np.exp(-0.7 * cdist(X, X)), atol=1e-6, rtol=0)


def projected_function(kind, outputs):
    """The function, and its scores on the queries by the formula."""
    projection = PROJECTIONS[kind]
    matrix = np.diag(projection)[:, projection > 0] if kind == "diagonal" else projection
    vectors, queries = (X / np.hypot(1, X / 3) @ matrix for X in (ROWS, QUERIES))
    coef = 100 * np.random.default_rng(1).normal(size=(outputs, len(ROWS)))
    function = KernelExpansion(
        KERNEL, vectors, coef, np.arange(outputs) * 1.0, None, projection, 3.0
    )
    return function, np.exp(-0.7 * cdist(queries, vectors)) @ coef.T + np.arange(outputs)


@pytest.mark.parametrize("kind", PROJECTIONS)
@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_projected_scores_follow_the_formula_in_any_batch(kind, outputs, storage):
    function, expected = projected_function(kind, outputs)
    for rows in (slice(None), slice(1), slice(-3, None)):
        found = function.scores(storage(QUERIES[rows]))
        np.testing.assert_allclose(found, expected[rows], atol=1e-10, rtol=0)


@pytest.mark.parametrize("kind", PROJECTIONS)
@pytest.mark.parametrize("outputs", [1, 3])
def test_onnx_keeps_the_digits_too(kind, outputs):
    function, expected = projected_function(kind, outputs)
    graph = Graph(reserved=["X"])
    scores = function.to_onnx(graph, graph.input("X", np.float64, 7))
    graph.output("scores", scores, np.float64, outputs)
    session = onnxruntime.InferenceSession(graph.finish({}).SerializeToString())
    np.testing.assert_allclose(session.run(None, {"X": QUERIES})[0], expected, atol=2e-8, rtol=0)
