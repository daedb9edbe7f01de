import numpy as np
import pytest
from scipy import sparse

from riskbound._functions.stumps import StumpSum


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.asfortranarray])
@pytest.mark.parametrize("outputs", [1, 3])
def test_scores_are_the_plain_sum_and_a_value_at_the_threshold_is_below(form, outputs):
    random = np.random.default_rng(0)
    X = random.integers(-2, 3, (50, 6)).astype(float)
    feature, threshold = random.integers(5, size=30), random.integers(-4, 5, 30) / 2
    below, above = random.normal(size=(2, 30, outputs))
    terms = np.where((X[:, feature] <= threshold)[:, :, None], below, above)
    function = StumpSum(feature, threshold, below, above)

    np.testing.assert_allclose(function.scores(form(X)), terms.sum(axis=1), atol=1e-12)
    running = [scores.copy() for scores in function.running_scores(form(X))]
    np.testing.assert_allclose(running, terms.cumsum(axis=1).swapaxes(0, 1), atol=1e-12)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_float32_values_are_compared_with_the_unrounded_threshold(form):
    X = np.array([[1], [np.nextafter(np.float32(1), np.float32(2))]], dtype=np.float32)
    just_under = np.array([float(X[1, 0]) - 1e-12])
    function = StumpSum(np.array([0]), just_under, np.array([[-1.0]]), np.array([[1.0]]))
    assert function.scores(form(X)).ravel().tolist() == [-1, 1]
    assert next(function.running_scores(form(X))).ravel().tolist() == [-1, 1]
