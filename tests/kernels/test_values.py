import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

from riskbound._kernels.cached import CachedGram
from riskbound._kernels.evaluate import kernel_block
from riskbound._kernels.given import seems_definite
from riskbound._kernels.gram import ComputedGram, pad_rows
from riskbound._kernels.kernel import Kernel
from riskbound._kernels.originals import originals
from riskbound._kernels.rows import RowTransform
from riskbound._kernels.stored import StoredGram
from tests.kernel_reference import plain_kernel

RBF = Kernel("rbf", 0.2)
KERNELS = [RBF, Kernel("linear"), Kernel("poly", 0.3, 1.0, 5), Kernel("sigmoid", 0.2, -0.5)]


def table(rows, density=1.0, columns=13, seed=0):
    generator = np.random.default_rng([seed, rows])
    return generator.normal(size=(rows, columns)) * (generator.random((rows, columns)) < density)


def gram_of(X, kernel=RBF):
    return ComputedGram(kernel, RowTransform.around(X, kernel).rows(X))


@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
@pytest.mark.parametrize("density", [0.0, 0.1, 1.0])
@pytest.mark.parametrize("left", [np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("right", [np.asarray, sparse.csr_array])
def test_blocks_match_the_formula_in_any_storage_and_shape(kernel, density, left, right):
    for rows, vectors in [(1, 1), (7, 3), (53, 71)]:
        X, Z = table(rows, max(density, 0.2)), table(vectors, density, seed=1)
        found = kernel_block(kernel, left(X), right(Z))
        np.testing.assert_allclose(found, plain_kernel(kernel, X, Z), rtol=1e-11, atol=1e-13)


def test_the_exponential_is_right_to_rounding_over_its_whole_range():
    X = np.linspace(0, 30, 2001)[:, None]
    found = kernel_block(Kernel("rbf", 1.0), X, np.zeros((1, 1)))[:, 0]
    np.testing.assert_allclose(found[:200], np.exp(-(X[:200, 0] ** 2)), rtol=5e-15)
    np.testing.assert_allclose(found, np.exp(-(X[:, 0] ** 2)), rtol=5e-13, atol=1e-300)


@pytest.mark.parametrize("density", [0.1, 1.0])
@pytest.mark.parametrize("far", [1e4, 1e12, 1e200])
def test_close_rows_far_from_the_others_lose_no_digits(far, density):
    X = table(60, density, columns=30)
    X[::7, 0] = far
    with np.errstate(over="ignore"):
        expected = plain_kernel(RBF, X, X)
    for stored in (X, sparse.csr_array(X)):
        np.testing.assert_allclose(kernel_block(RBF, stored, stored), expected, atol=1e-12)


@pytest.mark.parametrize("density", [0.1, 1.0])
def test_float32_is_close_even_with_offsets_and_outliers(density):
    X = table(100, density) + 1e9
    X[:4] += 30
    rows = np.arange(100)
    block = gram_of(X).rough.block(rows, rows)
    assert block.dtype == np.float32
    np.testing.assert_allclose(block, plain_kernel(RBF, X, X), atol=2e-5)


def test_float32_is_not_used_where_it_would_overflow():
    gram = gram_of(table(10) * 1e25)
    assert gram.rough is gram


@pytest.mark.parametrize("kept_rows", [0, 20, 1000])
def test_stored_and_cached_matrices_agree_with_the_computed_one(kept_rows):
    X, generator = table(300), np.random.default_rng(0)
    exact, subset = plain_kernel(RBF, X, X), np.arange(0, 300, 2)
    cached = CachedGram(gram_of(X), subset, 8 * len(subset) * kept_rows)
    for gram, K in [(StoredGram.of(gram_of(X), 300), exact), (cached, exact[::2, ::2])]:
        for count in (0, 5, 30, 9):
            rows, columns = generator.integers(150, size=40), generator.integers(150, size=count)
            coef, block = generator.normal(size=count), K[np.ix_(rows, columns)]
            np.testing.assert_allclose(gram.product(rows, columns, coef), block @ coef, atol=1e-13)
            np.testing.assert_allclose(gram.block(rows, rows), K[np.ix_(rows, rows)], atol=1e-14)
            np.testing.assert_allclose(gram.square(rows), K[np.ix_(rows, rows)], atol=1e-14)


@pytest.mark.parametrize("density", [0.2, 1.0])
@pytest.mark.parametrize("share", [0.2, 0.55, 0.7, 1])
def test_a_dear_kernels_kept_columns_agree_with_the_formula(share, density):
    X, generator = table(700, density, columns=600) / 20, np.random.default_rng(0)
    K, everything = plain_kernel(RBF, X, X), np.arange(700)
    cached = CachedGram(gram_of(X), everything, share * 8 * len(pad_rows(everything)) ** 2)
    for count in (5, 100, 1, 300, 700):
        rows, columns = generator.integers(700, size=200), generator.permutation(700)[:count]
        coef = generator.normal(size=count)
        for gram, atol in [(cached.rough, 1e-4), (cached, 1e-12)]:
            found = gram.product(everything, columns, coef)
            np.testing.assert_allclose(found, K[:, columns] @ coef, rtol=0, atol=atol)
            np.testing.assert_allclose(gram.square(rows), K[np.ix_(rows, rows)], rtol=0, atol=atol)
    assert (cached.cost < 1) == (share == 1)
    assert (cached.rough.cost < 1) == (share in (0.55, 1))
    assert cached.rough.rough.cost == cached.rough.cost


@pytest.mark.parametrize("kernel", KERNELS[:3], ids=lambda kernel: kernel.name)
def test_text_like_rows_match_the_formula(kernel):
    frequencies = np.append(np.linspace(0.9, 0, 100), np.full(6000, 0.02))
    X = table(150, frequencies, columns=6100) / 10
    X[3] = table(1, columns=6100) / 100
    found = kernel_block(kernel, sparse.csr_array(X), sparse.csr_array(X[:70]))
    np.testing.assert_allclose(found, plain_kernel(kernel, X, X[:70]), rtol=1e-11, atol=1e-13)


def test_text_like_rows_in_several_groups_match_the_formula():
    frequencies = np.append(np.linspace(0.9, 0, 100), np.full(5000, 0.01))
    X = sparse.csr_array(
        table(700, frequencies, columns=5100) / 10 * (np.arange(700) % 50 > 0)[:, None]
    )
    gram, generator = gram_of(X), np.random.default_rng(0)
    rows, coef = generator.permutation(700), generator.normal(size=700)
    K = rbf_kernel(X[rows], gamma=RBF.gamma)
    np.testing.assert_allclose(gram.block(rows, rows), K, atol=1e-13)
    np.testing.assert_allclose(gram.rough.square(rows), K, atol=1e-6)
    np.testing.assert_allclose(gram.product(rows[:33], rows, coef), K[:33] @ coef, atol=1e-11)
    np.testing.assert_allclose(gram.square_product(rows, coef), K @ coef, atol=1e-11)


@pytest.mark.parametrize("kernel", KERNELS[:2], ids=lambda kernel: kernel.name)
@pytest.mark.parametrize("density", [0.2, 1.0])
def test_a_product_from_one_triangle_is_the_whole_one(kernel, density):
    X, generator = table(2100, density), np.random.default_rng(0)
    rows, coef = generator.permutation(2100), generator.normal(size=2100)
    coef[::9] = 0
    expected = plain_kernel(kernel, X[rows], X[rows]) @ coef
    np.testing.assert_allclose(gram_of(X, kernel).square_product(rows, coef), expected, atol=1e-10)


def test_strided_indices_are_read_as_they_are():
    X, rows = table(50), np.arange(50)[::3]
    np.testing.assert_allclose(gram_of(X).block(rows, rows), plain_kernel(RBF, X[::3], X[::3]))


@pytest.mark.parametrize("density", [0.0, 0.15, 1.0])
def test_copies_point_to_the_first_equal_row(density):
    X = table(500, density, columns=4).round()
    _, first, inverse = np.unique(X + 0.0, axis=0, return_index=True, return_inverse=True)
    found = originals(RowTransform.around(X, RBF).rows(X + 0.0))
    np.testing.assert_array_equal(found, first[inverse])


def test_definiteness_is_seen_through_rounding():
    X = table(60, columns=3)
    K = X @ X.T

    def seems(matrix):
        return seems_definite(lambda rows, columns: matrix[np.ix_(rows, columns)], 60)

    assert seems(K.astype(np.float32))
    assert not seems(np.tanh(K))
    assert not seems(K + np.triu(np.ones_like(K), 1))
