"""The linear estimators as scikit-learn estimators, and as guests in someone's process."""

import multiprocessing
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from riskbound import LinearSVC, LinearSVR, LogisticRegression
from riskbound._runtime.errors import InputError
from riskbound._solvers.linear.gap import ConvergenceMonitor
from tests.linear_reference import KINDS

pytestmark = pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")
each_model = pytest.mark.parametrize(
    "model", [LinearSVC(loss="hinge"), LinearSVR(), LogisticRegression()], ids=repr
)


@parametrize_with_checks([LinearSVC(), LinearSVC(loss="hinge"), LinearSVR(), LogisticRegression()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@each_model
def test_pipeline_cross_validation_clone_and_pickle(model):
    X, y = load_iris(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    pipeline = make_pipeline(StandardScaler(), clone(model))
    assert cross_validate(pipeline, X[order], y[order], cv=3)["test_score"].min() > 0.85
    restored = pickle.loads(pickle.dumps(pipeline.fit(X, y)))
    assert_array_equal(restored.predict(X), pipeline.predict(X))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (LinearSVC(C=0), "C"),
        (LinearSVC(C=np.inf), "C"),
        (LinearSVC(loss="log"), "loss"),
        (LinearSVC("l1", "hinge"), "penalty"),
        (LinearSVC(multi_class="crammer_singer"), "multi_class.*crammer_singer"),
        (LinearSVC(class_weight="heavy"), "class_weight"),
        (LinearSVR(epsilon=-1), "epsilon"),
        (LinearSVR(fit_intercept="yes"), "fit_intercept"),
        (LogisticRegression(l1_ratio=2), "l1_ratio"),
        (LogisticRegression("elasticnet", l1_ratio=None), "l1_ratio"),
        (LogisticRegression("l3"), "penalty"),
        (LogisticRegression(tol=-1), "tol"),
        (LogisticRegression(max_iter=1.5), "max_iter"),
        (LogisticRegression(time_limit=0), "time_limit"),
    ],
)
def test_bad_parameters_are_refused_by_name(model, name):
    with pytest.raises(InputError, match=f"^{name}"):
        model.fit([[0.0], [1.0]], [0, 1])


@each_model
def test_bad_data_are_refused_by_name(model):
    with pytest.raises(InputError, match="sample_weight is negative at row 1"):
        clone(model).fit([[0.0], [1.0]], [0, 1], [1, -1])
    with pytest.raises(InputError, match="Column 1 of X has values beyond"):
        clone(model).fit([[0.0, 1e200], [1.0, 0.0]], [0, 1])


@each_model
@pytest.mark.parametrize("X", [np.zeros((6, 2)), np.ones((6, 2)), sparse.csr_array((6, 2))])
def test_without_a_varying_column_only_the_intercept_is_fitted(model, X):
    model = clone(model).set_params(tol=1e-10).fit(X, [1, 1, 1, 1, 0, 0])
    assert not model.coef_.any()
    assert_allclose(model.predict(X), 1, atol=1e-8)


def test_the_older_penalty_argument_and_solver_options():
    X, y, _ = KINDS["logistic"].sample(0, columns=20)
    older = LogisticRegression("l1", solver="liblinear", dual=True, intercept_scaling=9).fit(X, y)
    assert_array_equal(older.coef_, LogisticRegression(l1_ratio=1).fit(X, y).coef_)
    assert 0 < np.count_nonzero(older.coef_) < 20


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
@pytest.mark.parametrize(
    ("limit", "advice"), [({"max_iter": 1}, "max_iter"), ({"time_limit": 1e-9}, "time_limit")]
)
def test_a_fit_cut_short_warns_with_its_gap_and_can_carry_on(kind, limit, advice):
    X, y, _ = kind.sample(0)
    model = kind.estimator(tol=1e-9, warm_start=True, **limit)
    with pytest.warns(ConvergenceWarning, match=f"duality gap of .*Raise {advice}"):
        model.fit(X, y)
    assert not model.converged_
    assert model.set_params(max_iter=None, time_limit=None).fit(X, y).converged_


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_an_unreachable_tolerance_ends_near_rounding_error(kind):
    X, y, weights = kind.sample(0)
    assert kind.estimator(tol=0).fit(X, y, weights).duality_gap_ < 1e-12


def test_a_warm_start_of_another_shape_is_ignored():
    X, y = load_iris(return_X_y=True)
    model = LinearSVC(loss="hinge", warm_start=True).fit(X, y > 0)
    assert model.fit(X, y).coef_.shape == (3, 4)
    assert model.fit(X[::2], y[::2]).fit(X[:, :2], y).coef_.shape == (3, 2)
    assert not hasattr(model, "margin_")
    with pytest.raises(InputError, match="two classes"):
        model.distance(X[:, :2])


def test_an_interrupt_in_one_class_stops_the_fit(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    X, y, _ = KINDS["softmax"].sample(0, rows=30_000)
    monkeypatch.setattr(ConvergenceMonitor, "check", interrupt)
    model = LinearSVC()
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, y)
    assert not hasattr(model, "coef_")


def fit_tall(n_jobs=None):
    X, y, _ = KINDS["hinge"].sample(0, rows=70_000)
    return LinearSVC(loss="hinge", n_jobs=n_jobs).fit(X, y).coef_


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_and_forks_give_the_same_bits():
    expected = fit_tall(1)
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(fit_tall, [1, 2, 3]))
    if "fork" in multiprocessing.get_all_start_methods():
        with multiprocessing.get_context("fork").Pool(1) as children:
            results.append(children.apply_async(fit_tall).get(120))
    for result in results:
        assert_array_equal(result, expected)


def peak_bytes(model, X, y):
    model.fit(X[:300], y[:300])  # compiling allocates too
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@each_model
def test_float32_is_not_widened_as_a_whole(model):
    X, y, _ = KINDS["hinge"].sample(0, rows=20_000, columns=100)
    X = X.astype(np.float32)
    assert peak_bytes(clone(model), X, y) < X.nbytes


@each_model
def test_a_million_sparse_columns_stay_sparse(model):
    X = sparse.random_array((2000, 10**6), density=2e-5, format="csr", rng=0)
    y = np.arange(2000) % 2
    model = clone(model)
    assert peak_bytes(model, X, y) < 10 * 8 * X.shape[1]
    assert np.mean(np.round(model.predict(X)) == y) > 0.99
