"""The linear estimators find the optimum, and their gaps never understate the distance to it."""

import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import linear_model
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.exceptions import ConvergenceWarning

from riskbound import LinearSVC, LinearSVR, LogisticRegression
from riskbound._estimators.path import Fold
from tests.linear_reference import KINDS, outputs

pytestmark = pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")
each_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
seeds = st.integers(0, 10**6)
strengths = st.sampled_from([0.05, 1.0, 20.0])
widths = st.sampled_from([2, 6, 60])
few = settings(max_examples=5)
TIGHT = 1e-10


def objective(kind, model, X, y, weights):
    return kind.objective(model.coef_, model.intercept_, X, y, model.C * weights)


def assert_same_fit(kind, first, second, scores, other_scores):
    """The objective pins w down under l2; a kinked loss or l1 can leave a range of optima."""
    assert first.objective_ == pytest.approx(second.objective_, rel=3 * TIGHT)
    if kind.l1_ratio < 1:
        radius = np.sqrt(2 * TIGHT * first.objective_ / (1 - kind.l1_ratio))
        assert np.linalg.norm(first.coef_ - second.coef_) <= 2 * radius
    if kind.loss in ("logistic", "softmax") and kind.l1_ratio < 1:
        assert_allclose(scores, other_scores, atol=5e-3)


@pytest.mark.parametrize(
    ("model", "value", "w", "b"),
    [
        (LinearSVC(loss="hinge"), 3, 1, 0),
        (LinearSVC(), 136 / 43, 24 / 43, -3 / 43),
        (LogisticRegression(), 2.921386078, 0.8464202, -0.1682467),
    ],
)
def test_reference_values(model, value, w, b):
    model.set_params(tol=1e-14).fit([[-2], [-1], [0.5], [0], [1], [3]], [-1, -1, -1, 1, 1, 1])
    assert model.objective_ == pytest.approx(value, abs=1e-9)
    assert (model.coef_[0, 0], model.intercept_[0]) == pytest.approx((w, b), abs=2e-7)


@each_kind
@pytest.mark.parametrize(("C", "intercept"), [(0.02, True), (30, True), (1, False)])
def test_the_objective_agrees_with_clarabel(kind, C, intercept):
    X, y, weights = kind.sample(0)
    model = kind.estimator(C=C, fit_intercept=intercept, tol=TIGHT).fit(X, y, weights)
    assert model.converged_
    assert model.duality_gap_ <= TIGHT
    assert model.objective_ == pytest.approx(objective(kind, model, X, y, weights), rel=1e-12)
    assert model.objective_ == pytest.approx(kind.optimum(X, y, C * weights, intercept), rel=1e-7)


@each_kind
@few
@given(seed=seeds, C=strengths, columns=widths, intercept=st.booleans())
def test_the_gap_bounds_the_true_suboptimality(kind, seed, C, columns, intercept):
    X, y, weights = kind.sample(seed, 30, columns)
    optimum = kind.optimum(X, y, C * weights, intercept)
    for steps in (0, 1, 2, 4):
        for warm in (False, True):
            model = kind.estimator(C=C, fit_intercept=intercept, max_iter=steps, warm_start=warm)
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                if warm:  # from the solution of an unrelated problem
                    model.fit(X[::-1], y, weights)
                model.fit(X, y, weights)
            primal = objective(kind, model, X, y, weights)
            assert primal - optimum <= (model.duality_gap_ + 1e-12) * primal
            assert model.converged_ == (model.duality_gap_ <= model.tol)


@each_kind
@few
@given(seed=seeds, C=strengths, columns=widths)
def test_weights_equal_repeats(kind, seed, C, columns):
    X, y, _ = kind.sample(seed, columns=columns)
    copies = np.arange(len(y)) % 4
    rows = np.arange(len(y)).repeat(copies)
    extra = {} if kind.regression else {"class_weight": "balanced"}
    weighted = kind.estimator(C=C, tol=TIGHT, **extra).fit(X, y, copies)
    repeated = kind.estimator(C=C, tol=TIGHT, **extra).fit(X[rows], y[rows])
    assert_same_fit(kind, weighted, repeated, outputs(weighted, X), outputs(repeated, X))


@each_kind
@few
@given(seed=seeds, C=strengths, density=st.sampled_from([0.1, 0.5]))
def test_dense_equals_sparse(kind, seed, C, density):
    X, y, weights = kind.sample(seed, columns=25, density=density)
    dense = kind.estimator(C=C, tol=TIGHT).fit(X, y, weights)
    stored = kind.estimator(C=C, tol=TIGHT).fit(sparse.csc_array(X), y, weights)
    assert_same_fit(kind, dense, stored, outputs(dense, X), outputs(stored, sparse.coo_array(X)))


@each_kind
@few
@given(seed=seeds, first=strengths, C=strengths, columns=widths)
def test_warm_equals_cold(kind, seed, first, C, columns):
    X, y, weights = kind.sample(seed, columns=columns)
    warm = kind.estimator(C=first, tol=TIGHT, warm_start=True).fit(X, y, weights)
    warm.set_params(C=C).fit(X, y, weights)
    cold = kind.estimator(C=C, tol=TIGHT).fit(X, y, weights)
    assert_same_fit(kind, warm, cold, outputs(warm, X), outputs(cold, X))
    assert np.max(warm.fit(X, y, weights).n_iter_) <= 3


@each_kind
@few
@given(seed=seeds, shift=st.sampled_from([-3.0, 2020.0, -1e4]), density=st.sampled_from([0.5, 1]))
def test_shifting_a_column_moves_only_the_intercept(kind, seed, shift, density):
    X, y, weights = kind.sample(seed, density=density)
    moved = X + shift * np.eye(5)[1]
    plain = kind.estimator(tol=TIGHT).fit(X, y, weights)
    shifted = kind.estimator(tol=TIGHT).fit(sparse.csr_array(moved), y, weights)
    assert_same_fit(kind, plain, shifted, outputs(plain, X), outputs(shifted, moved))


@each_kind
@settings(max_examples=3)
@given(seed=seeds)
def test_a_fold_equals_a_refit(kind, seed):
    X, y, weights = kind.sample(seed, rows=60)
    rows = np.random.default_rng(seed).permutation(60)
    folds = [Fold(rows[:45], rows[45:]), Fold(np.r_[rows[15:], rows[20:30]], rows[:20])]
    extra = {} if kind.regression else {"class_weight": "balanced"}
    path = kind.estimator(tol=TIGHT, **extra)._path(X, y, weights, folds)
    for C in (0.7, 9.0, 0.3):
        for fold, result in zip(folds, path.evaluate([{"C": C}])[0], strict=True):
            refit = kind.estimator(C=C, tol=TIGHT, **extra)
            refit.fit(X[fold.train], y[fold.train], weights[fold.train])
            expected = outputs(refit, X[fold.test])
            found = result.predictions if kind.regression else result.scores
            if kind.loss == "softmax":
                found, expected = result.probabilities, refit.predict_proba(X[fold.test])
            elif kind.loss in ("hinge", "epsilon_insensitive"):  # b may have a range of optima
                found, expected = found - found.mean(), expected - expected.mean()
            assert result.converged
            assert_allclose(found, expected, atol=2e-3)


@pytest.mark.parametrize("model", [LinearSVC(), LogisticRegression()])
def test_a_fold_that_lacks_a_class_equals_a_refit(model):
    X, y = load_iris(return_X_y=True)
    fold = Fold(np.flatnonzero(y > 0), np.arange(0, 150, 3))
    result = model.set_params(tol=TIGHT)._path(X, y, None, [fold]).evaluate([{"C": 1.0}])[0][0]
    model.fit(X[fold.train], y[fold.train])
    assert_allclose(result.scores, model.decision_function(X[fold.test]), atol=1e-4)
    assert np.array_equal(result.predictions, model.predict(X[fold.test]))


@pytest.mark.parametrize("name", ["hinge", "squared-hinge", "logistic", "logistic-l1"])
def test_raw_breast_cancer_columns(name):
    X, y = load_breast_cancer(return_X_y=True)
    model = KINDS[name].estimator().fit(X, y)
    optimum = KINDS[name].optimum(X, 2 * y - 1, np.ones(len(y)))
    assert model.objective_ == pytest.approx(optimum, rel=1e-4)


@pytest.mark.parametrize("name", ["hinge", "squared-hinge", "logistic"])
def test_wide_data_with_a_few_huge_columns(name):
    X, y, weights = KINDS[name].sample(1, 25, 400)
    X[:, [3, 90]] *= [1e7, 1e4]
    assert KINDS[name].estimator(tol=1e-8).fit(X, y, weights).converged_


@pytest.mark.parametrize("columns", [20, 300])
def test_a_huge_C_on_separable_classes_gives_the_hard_margin(columns):
    X, y, _ = KINDS["hinge"].sample(0, 25, columns)
    model = LinearSVC(loss="hinge", C=1e10).fit(X, y)
    assert model.objective_ == pytest.approx(KINDS["hinge"].optimum(X, y, np.full(25, 1e3)), 2e-4)
    assert model.margin_ == pytest.approx(1 / np.linalg.norm(model.coef_), rel=1e-3)


def test_targets_far_from_zero_move_only_the_intercept():
    X, y, _ = KINDS["tube"].sample(0)
    far = LinearSVR(epsilon=0.3, tol=1e-6).fit(X, y + 1e9)
    near = LinearSVR(epsilon=0.3, tol=1e-6).fit(X, (y + 1e9) - 1e9)
    assert_allclose(far.coef_, near.coef_, atol=1e-3)
    assert far.objective_ == pytest.approx(near.objective_, rel=3e-6)
    stored = KINDS["tube"].objective(far.coef_, far.intercept_ - 1e9, X, (y + 1e9) - 1e9, 1)
    assert far.objective_ == pytest.approx(stored, rel=1e-12)


def test_one_against_the_rest_is_a_binary_fit_for_each_class():
    X, y = load_iris(return_X_y=True)
    model = LinearSVC(loss="hinge", tol=TIGHT).fit(X, y)
    each = [LinearSVC(loss="hinge", tol=TIGHT).fit(X, y == label) for label in range(3)]
    assert_allclose(model.coef_, np.vstack([one.coef_ for one in each]))
    assert model.objective_ == pytest.approx(sum(one.objective_ for one in each))


@pytest.mark.parametrize("name", ["logistic", "softmax"])
@pytest.mark.parametrize("C", [0.5, np.inf])
def test_probabilities_agree_with_scikit_learn(name, C):
    X, y, weights = KINDS[name].sample(0, rows=200)
    ours = LogisticRegression(C=C, tol=1e-9).fit(X, y, weights)
    with warnings.catch_warnings(action="ignore"):
        theirs = linear_model.LogisticRegression(C=C, tol=1e-10, solver="newton-cholesky")
        theirs.fit(X, y, weights)
    assert np.isnan(ours.duality_gap_) == np.isinf(C)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)
    assert_allclose(np.exp(ours.predict_log_proba(X)), ours.predict_proba(X))


def test_no_penalty_copes_with_collinear_columns():
    X, y, _ = KINDS["logistic"].sample(0, rows=200)
    doubled = np.column_stack([X, X[:, 0], 3 - X[:, 1]])
    scores = LogisticRegression(C=np.inf).fit(doubled, y).decision_function(doubled)
    assert_allclose(scores, LogisticRegression(None).fit(X, y).decision_function(X), atol=1e-5)


@pytest.mark.parametrize("case", ["complete", "one rare category", "one class of three", "wide"])
def test_no_penalty_warns_when_no_minimum_exists(case):
    X, y, _ = KINDS["logistic"].sample(0, rows=100, columns=300 if case == "wide" else 4)
    if case == "complete":
        y = X[:, 0] > 0
    elif case == "one rare category":
        X[:, 0] = (y > 0) & (np.arange(100) < 6)
    elif case == "one class of three":
        X, y = load_iris(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="separable"):
        model = LogisticRegression(C=np.inf).fit(X, y)
    assert not model.converged_
    assert np.isfinite(model.coef_).all()
    assert model.score(X, y) > 0.8
