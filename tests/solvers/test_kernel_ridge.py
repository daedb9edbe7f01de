import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from riskbound import KernelRidge
from riskbound._estimators.ridge.landmarks import fit_on_landmarks
from riskbound._functions.expansion import KernelExpansion
from riskbound._kernels.gram import ComputedGram
from riskbound._kernels.kernel import Kernel
from riskbound._kernels.rows import RowTransform
from riskbound._matrices.partitions import Partition, StreamedPartitions
from riskbound._runtime.deadline import time_limit
from riskbound._runtime.spill import Spill
from riskbound._runtime.threads import blocks, use_threads
from riskbound._solvers.ridge import nystrom
from riskbound._solvers.ridge.exact import KernelFactor, refined_fit
from riskbound._solvers.ridge.triangular import OutOfTime, cholesky, clear_upper, solve
from riskbound._solvers.solution import Reason, Stop

LAPLACE, RBF = Kernel("laplace", 0.3), Kernel("rbf", 0.3)


def values(kernel, X, Z):
    return np.exp(-kernel.gamma * cdist(X, Z) ** (2 if kernel.name == "rbf" else 1))


def problem(n_rows):
    """Two targets, uneven weights, and some copied rows."""
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 5))
    X[10:20] = X[:10]
    Y = np.sin(X[:, :2] + X[:, 2:4]) + random.normal(0, 0.2, (n_rows, 2))
    return X, Y, random.uniform(0.2, 3, n_rows)


def naive_coef(kernel, X, Y, weights, alpha):
    return np.linalg.solve(values(kernel, X, X) + np.diag(alpha / weights), Y)


def factor(X, weights, alpha):
    return KernelFactor(
        ComputedGram(LAPLACE, RowTransform.around(X, LAPLACE).rows(X)), weights, alpha
    )


@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-4), (np.float64, 1e-12)])
@pytest.mark.parametrize("order", [1, 30, 1300])
def test_cholesky_reads_the_lower_triangle_alone_on_any_threads(dtype, error, order):
    X, Y, _ = problem(1300)
    matrix = values(LAPLACE, X[:order], X[:order]) + np.eye(order)
    given = np.where(np.tri(order), matrix, np.nan).astype(dtype)
    with use_threads(1):
        lower = clear_upper(cholesky(given.copy()))
    with use_threads(2):
        np.testing.assert_array_equal(np.tril(cholesky(given.copy())), lower)
    np.testing.assert_allclose(lower, np.linalg.cholesky(matrix), atol=error)
    for right in (Y[:order], Y[:order, :1]):
        np.testing.assert_allclose(solve(lower, right), np.linalg.solve(matrix, right), atol=error)
    given[-1, -1] = -1
    with pytest.raises(np.linalg.LinAlgError):
        cholesky(given)


@pytest.mark.parametrize("tol", [1.0, 1e-18])
def test_the_exact_gap_is_the_primal_less_the_dual(tol):
    X, Y, weights = problem(900)
    fit, K = factor(X, weights, 1e-3).fit(Y, tol), values(LAPLACE, X, X)
    a, w = fit.coef, weights[:, None]
    primal = np.sum(w * (Y - K @ a) ** 2 + 1e-3 * a * (K @ a), axis=0)
    dual = 1e-3 * np.sum(2 * a * Y - a * (K @ a) - 1e-3 * a**2 / w, axis=0)
    np.testing.assert_allclose(fit.objectives, primal, rtol=1e-10)
    np.testing.assert_allclose(fit.gaps, primal - dual, rtol=1e-3, atol=1e-11)
    assert fit.relative_gaps().max() <= tol


@pytest.mark.parametrize("starts", [np.arange(60, 400), np.array([5, 6, 9, 10, 300, 301, 390])])
def test_leaving_a_group_out_equals_refitting_without_it(starts):
    X, Y, weights = problem(400)
    found = factor(X, weights, 0.05).left_out_residuals(Y, starts)
    groups = np.split(np.arange(400), starts)[1:]
    for group in groups[:: max(1, len(groups) // 7)]:
        rest = np.setdiff1d(np.arange(400), group)
        coef = naive_coef(LAPLACE, X[rest], Y[rest], weights[rest], 0.05)
        expected = Y[group] - values(LAPLACE, X[group], X[rest]) @ coef
        np.testing.assert_allclose(found[group - starts[0]], expected, atol=1e-4)


def test_kernel_ridge_has_float64s_accuracy_with_or_without_the_float32_factor():
    X, Y, weights = problem(2000)
    assert refined_fit(RBF, X, Y, weights, 0.1) is not None
    assert refined_fit(RBF, X, Y, weights, 1e-7) is None
    assert refined_fit(RBF, X, 1e-45 * Y, weights, 0.1) is None
    model = KernelRidge(0.1, kernel="rbf", gamma=0.3).fit(X, Y, weights)
    np.testing.assert_allclose(model.dual_coef_, naive_coef(RBF, X, Y, weights, 0.1), atol=1e-8)


def basis(kernel, landmarks):
    return KernelExpansion(kernel, landmarks, np.zeros((2, landmarks.shape[0])), np.array([0.1, 0]))


@pytest.mark.parametrize("kernel", [LAPLACE, RBF], ids=["laplace", "rbf"])
@pytest.mark.parametrize("stop", [Stop(1e-7), Stop(1e-7, max_iter=5)])
def test_the_nystrom_gap_bounds_the_distance_from_the_optimum(kernel, stop):
    X, Y, weights = problem(1500)
    function, fit = nystrom.fit_nystrom(Partition(X, Y, weights), basis(kernel, X[:150]), 0.1, stop)
    Z, w, centred = function.vectors, weights[:, None], Y - function.intercept
    assert len(Z) == 140
    K, penalty = values(kernel, X, Z), 0.1 * (values(kernel, Z, Z) + 1e-5 * np.eye(140))

    def objective(a):
        return np.sum(w * (centred - K @ a) ** 2, axis=0) + np.sum(a * (penalty @ a), axis=0)

    best = objective(np.linalg.solve(K.T @ (w * K) + penalty, K.T @ (w * centred)))
    reached = objective(function.coef.T)
    np.testing.assert_allclose(fit.objectives, reached, rtol=1e-5)
    assert np.all(reached - best <= fit.gaps + 1e-8 * best)
    assert fit.reasons[0] is (Reason.MAX_ITER if stop.max_iter else Reason.CONVERGED)
    assert fit.iterations[0] == 5 if stop.max_iter else fit.relative_gaps().max() <= 1e-7


def test_a_sample_saves_passes_and_leaves_the_optimum():
    X, Y, weights = problem(3000)
    given = Partition(X, Y, weights), basis(RBF, X[:100]), 0.1, Stop(1e-6)
    plain, helped = (nystrom.fit_nystrom(*given, sample=rows)[1] for rows in (None, X[100:600]))
    np.testing.assert_allclose(helped.objectives, plain.objectives, rtol=2e-6)
    assert helped.iterations[0] < plain.iterations[0] / 2


def two_classes(y):
    return np.eye(2)[y]


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_array])
def test_partitions_on_disk_give_the_fit_in_memory_on_any_threads(storage):
    X, Y, weights = problem(1500)
    whole, like = Partition(storage(X), (Y[:, 0] > 0).astype(int), weights), basis(RBF, X[:1])

    def scores(rows, threads):
        with use_threads(threads):
            fit = fit_on_landmarks(rows, 1500, like, whole.X, 0.1, 0, targets=two_classes, tol=1e-8)
        assert fit.gap <= 1e-8
        return fit.function.scores(X[:50])

    with Spill() as spill:
        streamed = StreamedPartitions([whole.take(rows).spill(spill) for rows in blocks(1500, 400)])
        np.testing.assert_array_equal(scores(streamed, 1), scores(streamed, 2))
        np.testing.assert_allclose(scores(streamed, 2), scores(whole, 2), atol=1e-4)


def test_a_landmark_fit_without_time_says_so():
    X, Y, weights = problem(300)
    with time_limit(0), pytest.raises(OutOfTime):
        fit_on_landmarks(Partition(X, Y, weights), 300, basis(RBF, X[:1]), X, 0.1, 1.0)
