"""All five machines: agreement with LIBSVM, invariants, and scikit-learn's protocol."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_svmlight_file
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from riskbound import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from tests.kernel_reference import MACHINES, outputs, sample

TIGHT = 1e-12
machines, warm_starts = st.sampled_from(MACHINES), st.integers(0, 10_000)


def cannot_pass(estimator):
    if isinstance(estimator, NuSVC):
        return {"check_class_weight_classifiers": "no nu is feasible with weights 1e7 apart"}
    return {}


# The checks' unequal classes make the default nu of NuSVC infeasible.
@parametrize_with_checks(
    [*(machine(tol=TIGHT) for machine in (SVC, SVR, NuSVR, OneClassSVM)), NuSVC(nu=0.3, tol=TIGHT)],
    expected_failed_checks=cannot_pass,
)
@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "settings", [{}, {"kernel": "poly", "degree": 2, "coef0": 1}, {"kernel": "linear"}], ids=str
)
def test_models_and_attributes_are_libsvms(machine, classes, settings):
    X, y = sample(machine, rows=120, classes=classes)
    ours = machine(tol=1e-10, **settings).fit(X + 0.5, y)
    theirs = getattr(svm, machine.__name__)(tol=1e-6, max_iter=10**6, **settings).fit(X + 0.5, y)
    # LIBSVM keeps its kernel in float32.
    scale = max(1, np.abs(theirs.intercept_).max())
    np.testing.assert_allclose(outputs(ours, X), outputs(theirs, X), atol=5e-4 * scale)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=5e-4 * scale)
    for name in ("support_", "n_support_", "support_vectors_", "shape_fit_", "fit_status_"):
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name))
    np.testing.assert_allclose(ours.dual_coef_, theirs.dual_coef_, rtol=1e-2, atol=1e-2)
    assert np.shape(ours.n_iter_) == np.shape(theirs.n_iter_)
    assert hasattr(ours, "coef_") == hasattr(theirs, "coef_")
    if hasattr(ours, "coef_"):
        np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-3)


@pytest.mark.parametrize("machine", [NuSVC, NuSVR, OneClassSVM])
def test_the_nu_machines_agree_with_libsvm_beyond_one_working_set(machine):
    X, y = sample(machine, rows=1200)
    theirs = getattr(svm, machine.__name__)(tol=1e-5).fit(X, y)
    np.testing.assert_allclose(outputs(machine().fit(X, y), X), outputs(theirs, X), atol=0.01)


def test_heart_scale_gives_libsvms_figures(data_dir):
    X, y = load_svmlight_file(data_dir / "libsvm/heart_scale")
    model = SVC(gamma="auto").fit(X, y)
    assert model.objective_ == pytest.approx(100.877, rel=1e-4)
    assert model.intercept_[0] == pytest.approx(-0.4245, abs=5e-4)
    assert (len(model.support_), np.sum(model.predict(X) == y)) == (132, 234)


@pytest.mark.parametrize(
    ("scaled", "settings", "correct"),
    [(False, {}, 2677), (True, {}, 3846), (True, {"C": 2, "gamma": 2}, 3875)],
)
def test_svmguide1_gives_libsvms_figures(data_dir, scaled, settings, correct):
    (X, y), (test, truth) = (
        load_svmlight_file(data_dir / "libsvm" / name) for name in ("svmguide1", "svmguide1.t")
    )
    if scaled:
        scaler = MinMaxScaler((-1, 1)).fit(X.toarray())
        X, test = scaler.transform(X.toarray()), scaler.transform(test.toarray())
    model = SVC(**{"gamma": "auto", **settings}).fit(X, y)
    on_the_boundary = np.sum(np.abs(model.decision_function(test)) < 1e-3)
    assert abs(np.sum(model.predict(test) == truth) - correct) <= on_the_boundary <= 3


@given(machines, warm_starts)
def test_weights_are_repeats(machine, seed):
    X, y = sample(machine, rows=45, classes=3, seed=seed)
    copies = np.random.default_rng(seed).integers(4, size=len(y))
    settings = {"tol": TIGHT} | ({"class_weight": "balanced"} if machine in (SVC, NuSVC) else {})
    weighted = machine(**settings).fit(X, y, sample_weight=copies)
    repeated = machine(**settings).fit(X.repeat(copies, axis=0), y.repeat(copies))
    np.testing.assert_allclose(outputs(weighted, X), outputs(repeated, X), atol=1e-6)
    assert copies[weighted.support_].all()


@given(machines, warm_starts, st.sampled_from([0.15, 0.9]))
def test_sparse_is_dense(machine, seed, density):
    X, y = sample(machine, rows=45, columns=20, classes=3, seed=seed)
    X *= np.random.default_rng(seed).random(X.shape) < density
    dense, stored = (machine(tol=TIGHT).fit(A, y) for A in (X, sparse.csr_array(X)))
    np.testing.assert_allclose(outputs(stored, X), outputs(dense, sparse.coo_array(X)), atol=1e-6)
    assert sparse.issparse(stored.dual_coef_)


@given(machines, warm_starts, st.booleans())
def test_warm_is_cold(machine, seed, other_data):
    X, y = sample(machine, rows=45, classes=3, seed=seed)
    before = sample(machine, rows=45 - 3 * (seed % 2), classes=3, seed=seed + 1)
    name = "C" if machine in (SVC, SVR) else "nu"
    warm = machine(tol=TIGHT, warm_start=True, **{name: 0.1 + seed % 8 / 10})
    warm.fit(*((before[0], before[1][::-1]) if other_data else (X, y)))
    warm.set_params(**{name: 0.45}).fit(X, y)
    cold = machine(tol=TIGHT, **{name: 0.45}).fit(X, y)
    np.testing.assert_allclose(outputs(warm, X), outputs(cold, X), atol=1e-6)


@pytest.mark.parametrize("machine", MACHINES)
def test_a_warm_start_at_the_optimum_takes_no_step(machine):
    X, y = sample(machine)
    model = machine(tol=1e-8).fit(X, y).set_params(tol=1e-4, warm_start=True)
    assert np.sum(model.fit(X, y).n_iter_) == 0


@pytest.mark.parametrize("machine", MACHINES)
def test_given_kernels_match_the_built_in_one(machine):
    X, y = sample(machine, classes=3)
    expected = outputs(machine(gamma=0.25, tol=TIGHT).fit(X, y), X[:9] + 0.1)
    K, cross = rbf_kernel(X), rbf_kernel(X[:9] + 0.1, X)
    for matrix in (K, np.asfortranarray(K)):
        model = machine(kernel="precomputed", tol=TIGHT).fit(matrix, y)
        np.testing.assert_allclose(outputs(model, cross), expected, atol=1e-7)
    for cache_size in (200, 0.02):
        model = machine(kernel=rbf_kernel, tol=TIGHT, cache_size=cache_size).fit(X, y)
        np.testing.assert_allclose(outputs(model, X[:9] + 0.1), expected, atol=1e-7)


def test_a_kernel_function_may_take_text():
    def shared_letters(left, right):
        return [[len(set(a) & set(b)) for b in right] for a in left]

    model = SVC(kernel=shared_letters).fit(["abc", "abd", "xyz", "xyw"], [0, 0, 1, 1])
    assert model.predict(["cab", "why"]).tolist() == [0, 1]


@pytest.mark.parametrize("machine", MACHINES)
def test_indefinite_kernels_converge_and_claim_no_gap(machine):
    X, y = sample(machine)
    for settings, rows in [
        ({"kernel": "sigmoid"}, X),
        ({"kernel": "poly", "coef0": -1}, X),
        ({"kernel": "precomputed"}, np.tanh(X @ X.T)),
    ]:
        model = machine(**settings).fit(rows, y)
        assert model.converged_
        assert np.isnan(model.duality_gap_)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVC(C=0), "C must be"),
        (SVC(kernel="gauss"), "kernel must be one of"),
        (SVC(gamma="big"), "gamma must be one of"),
        (SVC(gamma=-1), "gamma must be"),
        (SVC(degree=1.5), "degree must be"),
        (SVC(cache_size=0), "cache_size must be"),
        (SVC(decision_function_shape="all"), "decision_function_shape must be"),
        (SVC(kernel="precomputed"), "square matrix"),
        (SVC(kernel=lambda a, b: a), "must return shape"),
        (SVC(kernel=lambda a, b: np.full((len(a), len(b)), np.nan)), "contains NaN"),
        (SVC(kernel="poly", degree=400, gamma=1), "overflows"),
        (SVR(epsilon=-1), "epsilon must be"),
        (NuSVR(nu=0), "nu must be"),
        (OneClassSVM(nu=1.5), "nu must be"),
        (NuSVC(nu=0.9, class_weight={0: 3}), "infeasible.*at most 0.5"),
    ],
)
def test_bad_settings_are_refused_by_name(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*sample(SVC))
