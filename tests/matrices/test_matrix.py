import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from riskbound._matrices import matrix as matrix_module
from riskbound._matrices import skinny
from riskbound._matrices.design import Recoding, as_matrix, compact
from riskbound._matrices.shards import LocalShards, Shard
from riskbound._runtime.threads import use_threads


def features(density, dtype=np.float64, shape=(70, 12)):
    generator = np.random.default_rng(0)
    return (generator.normal(size=shape) * (generator.random(shape) < density)).astype(dtype)


def dense(matrix):
    X = matrix.features()
    return X.toarray() if sparse.issparse(X) else X


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("store", "density", "dtype"),
    [
        (np.asarray, 1, np.float64),
        (np.asfortranarray, 1, np.float32),
        (sparse.csr_array, 0.1, np.float64),
        (sparse.csr_array, 0.6, np.float64),
    ],
)
def test_every_operation_agrees_with_plain_numpy(store, density, dtype, intercept):
    X = features(density, dtype)
    matrix = as_matrix(store(X), intercept).take(slice(10, 70))
    A = np.column_stack([X[10:], np.full(60, intercept)]).astype(np.float64)
    generator = np.random.default_rng(1)
    w, v = generator.normal(size=(3, 13)), generator.normal(size=(3, 60))
    weights, rows = np.maximum(v[0], 0), np.array([5, 2, 40])
    gram, scaled = A.T @ (weights[:, None] * A), A[rows, :-1] * w[0, :-1]
    for found, expected in [
        (matrix.matvec(w[0]), A @ w[0]),
        (matrix.matvec(w), w @ A.T),
        (matrix.rmatvec(weights), weights @ A),
        (matrix.rmatvec(v), v @ A),
        (matrix.gram(weights), gram),
        (matrix.signed_gram(v[0]), A.T @ (v[0][:, None] * A)),
        (dense(matrix.extended(w[:, :-1])), np.vstack([A, w])[:, :-1]),
        (matrix.gram_product(weights, w[0]), gram @ w[0]),
        (matrix.squares(weights).by_column, gram.diagonal()),
        (matrix.squares(weights).by_row, weights * (A[:, :-1] ** 2).sum(axis=1)),
        (matrix.outer(rows, w[0, :-1]), scaled @ scaled.T),
        (matrix.ranges(weights).least, A[weights > 0, :-1].min(axis=0)),
        (matrix.ranges(weights).greatest, A[weights > 0, :-1].max(axis=0)),
        (dense(matrix.take(rows)), A[rows, :-1]),
        (dense(matrix.recode(np.array([1, 7]))), A[:, [1, 7]]),
    ]:
        assert_allclose(found, expected, rtol=1e-12, atol=1e-13)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    ("rows", "columns", "outputs"), [(1, 3, 2), (33, 4, 3), (70, 23, 4), (64, 50, 10), (5, 1, 1)]
)
@pytest.mark.parametrize(("compiled", "dtype"), [(0, "f8"), (1, "f8"), (1, "f4")])
def test_products_with_several_vectors(
    compiled, dtype, rows, columns, outputs, intercept, monkeypatch
):
    monkeypatch.setattr(skinny, "suits", lambda *_: compiled)
    X = features(1, dtype, (rows, columns))
    matrix, A = as_matrix(X, intercept), np.column_stack([X, np.full(rows, intercept, float)])
    generator = np.random.default_rng(1)
    w = generator.normal(size=(outputs, columns + 1))
    curvature, coupling = generator.random((2, outputs, rows))
    hessians = -np.einsum("ai,bi->iab", coupling, coupling)
    hessians[:, range(outputs), range(outputs)] = curvature.T
    coupled = np.einsum("ij,iab,ik,bk->aj", A, hessians, A, w)
    for found, expected in [
        (matrix.matvec(w), w @ A.T),
        (matrix.rmatvec(curvature), curvature @ A),
        (matrix.coupled_product(curvature, coupling, w), coupled),
        (matrix.column_squares(curvature), curvature @ A**2),
    ]:
        assert_allclose(found, expected, rtol=1e-12, atol=1e-11)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_shifts_are_exact_and_touch_only_columns_far_from_zero(store, dtype):
    X = features(0.5, dtype, (50, 5))
    X[:, 1] += 2020
    X[:, 2] = 7
    X[:, 4] -= 1e5
    matrix = as_matrix(store(X))
    recoding = Recoding.plan(matrix.ranges(np.ones(50)), True, dtype)
    assert_array_equal(recoding.kept, [0, 1, 3, 4])
    assert_array_equal(recoding.shifts != 0, [False, True, False, True])
    recoded = dense(recoding.apply(matrix))
    assert recoded.dtype == dtype
    assert_array_equal(recoded + recoding.shifts, X[:, recoding.kept])


def test_ordinary_columns_are_not_copied():
    X = features(1)
    matrix = as_matrix(X)
    recoded = Recoding.plan(matrix.ranges(np.ones(70)), True, X.dtype).apply(matrix)
    assert np.shares_memory(recoded.features(), X)


def test_a_large_dense_matrix_of_zeros_is_compacted_unless_the_probe_was_misled():
    X = features(0.05, shape=(10_000, 60))
    compacted = compact(as_matrix(X))
    assert compacted.layout.sparse
    assert_array_equal(dense(compacted), X)
    X[1::2] = 1
    assert not compact(as_matrix(X)).layout.sparse


def pull(shard):
    return shard.matrix.rmatvec(shard.targets)


def test_sums_over_shards_do_not_depend_on_the_thread_count():
    X = features(1, shape=(150_000, 3))
    shards = LocalShards(Shard(as_matrix(X), X[:, 0].copy(), np.ones(len(X))))
    with use_threads(2):
        threaded = shards.total(pull)
    with use_threads(1):
        assert_array_equal(shards.total(pull), threaded)
    assert_allclose(threaded[:-1], X[:, 0] @ X)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("used", [[], [0, 57, 99]])
def test_few_coefficients_read_only_their_columns(used, dtype):
    X, w = features(1, dtype, (30, 100)), np.zeros(101)
    w[[*used, 100]] = np.arange(len(used) + 1) + 0.1
    expected = X @ w[:-1] + w[-1]
    X[:, 20] = np.nan
    assert_allclose(as_matrix(X).matvec(w), expected, rtol=1e-13)


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_ranges_are_the_same_from_several_runs_of_rows(store, monkeypatch):
    X, weights = features(0.5, shape=(700, 5)), np.ones(700)
    X[:, 0], X[:400, 1], weights[500:] = 5 + np.arange(700), 3, 0
    monkeypatch.setattr(matrix_module, "_WORTH_A_THREAD", 1)
    monkeypatch.setattr(matrix_module, "thread_count", lambda: 4)
    assert_array_equal(as_matrix(store(X)).ranges(weights), [X[:500].min(0), X[:500].max(0)])
