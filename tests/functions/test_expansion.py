import pickle
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse

from riskbound._functions.expansion import KernelExpansion
from riskbound._kernels.kernel import Kernel
from tests.kernel_reference import plain_kernel

KERNEL = Kernel("rbf", 0.3)
GENERATOR = np.random.default_rng(0)
X, VECTORS = GENERATOR.normal(size=(700, 5)), GENERATOR.normal(size=(600, 5))
COEF = GENERATOR.normal(size=(3, 600))


@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_scores_are_the_weighted_sums_whatever_the_batch(outputs, storage):
    function = KernelExpansion(KERNEL, storage(VECTORS), COEF[:outputs], np.arange(outputs))
    expected = plain_kernel(KERNEL, X, VECTORS) @ COEF[:outputs].T + np.arange(outputs)
    np.testing.assert_allclose(function.scores(X), expected, atol=1e-12)
    with_outlier = np.vstack([X[:3], np.full(5, 1e15)])
    np.testing.assert_allclose(function.scores(storage(with_outlier))[:3], expected[:3], atol=1e-12)


def test_pairs_follow_libsvm_even_when_a_class_has_no_vectors():
    sizes = np.array([50, 0, 530, 20])
    owner, K = np.repeat(np.arange(4), sizes), plain_kernel(KERNEL, X, VECTORS)
    expected = [
        K @ (COEF[j - 1] * (owner == i) + COEF[i] * (owner == j))
        for i, j in combinations(range(4), 2)
    ]
    found = KernelExpansion(KERNEL, VECTORS, COEF, np.zeros(6), sizes).scores(X)
    np.testing.assert_allclose(found, np.transpose(expected), atol=1e-12)


def test_without_vectors_every_row_scores_the_intercept():
    function = KernelExpansion(KERNEL, VECTORS[:0], COEF[:1, :0], np.array([2.5]))
    assert function.scores(X[:2]).tolist() == [[2.5], [2.5]]


def test_predicting_does_not_enlarge_the_pickle():
    function = KernelExpansion(KERNEL, VECTORS, COEF, np.zeros(3))
    before = pickle.dumps(function)
    scores = function.scores(X)
    assert pickle.dumps(function) == before
    np.testing.assert_array_equal(pickle.loads(before).scores(X), scores)
