import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose

from riskbound._functions.onnx.graph import Graph
from riskbound._functions.onnx.trees import add_trees
from tests.random_trees import N_FEATURES, awkward_rows, random_ensemble


@pytest.mark.parametrize("n_trees", [0, 1, 2, 12, 600])
@pytest.mark.parametrize(("n_outputs", "width"), [(1, 1), (3, 1), (3, 3)])
def test_onnxruntime_gives_the_scores(n_outputs, width, n_trees):
    trees, X = random_ensemble(n_trees, n_outputs, width, n_trees), awkward_rows(400)
    graph = Graph(reserved=["X"])
    scores = add_trees(graph, graph.input("X", np.float64, N_FEATURES), trees)
    graph.output("scores", scores, np.float64, n_outputs)
    model = graph.finish({})
    onnx.checker.check_model(model, full_check=True)
    (found,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"X": X})
    assert_allclose(found, trees.scores(X), atol=1e-11)
