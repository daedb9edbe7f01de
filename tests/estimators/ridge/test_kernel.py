import numpy as np
import pytest
from scipy import sparse
from sklearn import kernel_ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

from riskbound import KernelRidge
from riskbound._runtime.errors import InputError
from tests.awkward import AWKWARD
from tests.least_squares import regression_problem


@parametrize_with_checks([KernelRidge(), KernelRidge(kernel="rbf")])
def test_estimator_checks(estimator, check):
    check(estimator)


def scaled_dot(x, z, scale):
    return scale * float(x @ z)


@pytest.mark.filterwarnings("ignore:Singular matrix")
@pytest.mark.parametrize(
    ("settings", "definite"),
    [
        ({}, True),
        ({"kernel": "rbf"}, True),
        ({"kernel": "rbf", "gamma": 0.7, "alpha": [0.01, 3.0]}, True),
        ({"kernel": "polynomial", "degree": 2}, True),
        ({"kernel": "poly", "degree": 1.5}, False),
        ({"kernel": "poly", "coef0": -4.0, "degree": 2}, False),
        ({"kernel": "sigmoid", "gamma": 0.1, "coef0": -1.0, "alpha": 0.01}, False),
        ({"kernel": "laplacian"}, True),
        ({"kernel": "cosine"}, True),
        ({"kernel": "chi2", "gamma": 0.5}, True),
        ({"kernel": scaled_dot, "kernel_params": {"scale": 0.5}}, True),
    ],
)
def test_matches_scikit_learn(settings, definite):
    X, Y, weights = regression_problem(50, 4, targets=2)
    X = np.abs(X)
    ours = KernelRidge(**settings).fit(X[:40], Y[:40], weights[:40])
    theirs = kernel_ridge.KernelRidge(**settings).fit(X[:40], Y[:40], weights[:40])
    np.testing.assert_allclose(ours.dual_coef_, theirs.dual_coef_, rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(ours.predict(X[40:]), theirs.predict(X[40:]), rtol=1e-5)
    assert ours.converged_
    assert ours.duality_gap_ < 1e-12 if definite else np.isnan(ours.duality_gap_)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_precomputed_kernel_gives_the_same_model_and_is_left_alone(form):
    X, Y, weights = regression_problem(40, 4)
    weights[3] = 0
    gram, y = rbf_kernel(X, gamma=0.3), Y[:, 0]
    given = form(gram.copy())
    model = KernelRidge(0.1, kernel="precomputed").fit(given, y, weights)
    direct = KernelRidge(0.1, kernel="rbf", gamma=0.3).fit(form(X), y, weights)
    np.testing.assert_allclose(model.predict(given), direct.predict(X), rtol=1e-5)
    np.testing.assert_array_equal(sparse.csr_array(given).toarray(), gram)
    fitted = gram @ model.dual_coef_
    objective = weights @ (y - fitted) ** 2 + 0.1 * model.dual_coef_ @ fitted
    assert model.objective_ == pytest.approx(objective)


def test_a_given_kernel_that_is_seen_to_be_indefinite_claims_no_gap():
    model = KernelRidge(0.1, kernel="precomputed").fit([[0.0, 1.0], [1.0, 0.0]], [1.0, 2.0])
    np.testing.assert_allclose(model.dual_coef_, np.linalg.solve([[0.1, 1], [1, 0.1]], [1, 2]))
    assert np.isnan(model.duality_gap_)


def test_no_penalty_on_a_singular_kernel_is_least_squares():
    X, Y, _ = regression_problem(30, 3)
    model = KernelRidge(0).fit(X, Y)
    np.testing.assert_allclose(model.predict(X), X @ np.linalg.lstsq(X, Y)[0], rtol=1e-6)


def test_a_matrix_large_enough_to_be_factorised_by_panels():
    X, Y, _ = regression_problem(1550, 3)
    ours = KernelRidge(0.1, kernel="rbf").fit(X, Y)
    theirs = kernel_ridge.KernelRidge(0.1, kernel="rbf").fit(X, Y)
    np.testing.assert_allclose(ours.dual_coef_, theirs.dual_coef_, atol=1e-6)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", [name for name, case in AWKWARD.items() if case(0).twin])
def test_awkward_inputs_match_their_twins(name, seed):
    case = AWKWARD[name](seed)
    predictions = []
    for each in (case, case.twin):
        model = each.configure(KernelRidge(kernel="rbf")).set_params(gamma=0.25)
        predictions.append(model.fit(each.X, each.y, each.weights).predict(each.X))
    np.testing.assert_allclose(predictions[0][case.twin_rows], predictions[1], atol=1e-5)


@pytest.mark.parametrize(
    ("settings", "X", "message"),
    [
        ({"kernel": "gauss"}, np.eye(3), "kernel must be"),
        ({"gamma": "scale"}, np.eye(3), "gamma"),
        ({"alpha": -1}, np.eye(3), "alpha"),
        ({"kernel_params": 3}, np.eye(3), "kernel_params"),
        ({"kernel": "precomputed"}, np.ones((3, 2)), "square"),
        ({"kernel": "precomputed"}, np.tri(3), "symmetric"),
        ({"kernel": lambda x, z: np.nan}, np.eye(3), "kernel contains NaN"),
        ({}, np.ones((10**6, 1)), "GiB of memory.*SVR"),
    ],
)
def test_bad_input_is_refused_by_name(settings, X, message):
    with pytest.raises(InputError, match=message):
        KernelRidge(**settings).fit(X, np.arange(len(X)))
