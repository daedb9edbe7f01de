import copy

import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

import riskbound
from riskbound import HardMarginSVC, Perceptron, SGDClassifier, SGDRegressor
from riskbound._solvers.online import sgd
from tests.awkward import overlapping

IN_ORDER = {"shuffle": False, "tol": None, "max_iter": 4}
SETTINGS = [
    ("SGDClassifier", {}),
    ("SGDClassifier", {"loss": "log_loss", "alpha": 0.01, "average": True}),
    ("SGDClassifier", {"loss": "squared_error", "learning_rate": "constant", "penalty": None}),
    ("SGDClassifier", {"penalty": "l1", "alpha": 0.01, "fit_intercept": False}),
    ("SGDClassifier", {"penalty": "elasticnet", "learning_rate": "invscaling", "power_t": 0.3}),
    ("SGDRegressor", {"average": 150}),
    ("SGDRegressor", {"learning_rate": "constant", "alpha": 20.0, "power_t": 0.5}),
    ("Perceptron", {"eta0": 0.5}),
    ("Perceptron", {"penalty": "l2", "alpha": 0.01}),
]


def separable(seed, margin, rows=200):
    X = np.random.default_rng(seed).normal(size=(rows, 3))
    scores = X @ [0.6, 0.8, 0] + 0.3
    return X[np.abs(scores) > margin], scores[np.abs(scores) > margin] > 0


@pytest.mark.parametrize(("name", "settings"), SETTINGS)
def test_the_steps_are_scikit_learns(name, settings):
    X, y = overlapping(0)
    weights = np.random.default_rng(0).uniform(0.5, 1.5, len(y))
    ours, theirs = (
        getattr(library, name)(**IN_ORDER, **settings).fit(X, y, sample_weight=weights)
        for library in (riskbound, linear_model)
    )
    for attribute in ("coef_", "intercept_", "t_"):
        expected = getattr(theirs, attribute)
        np.testing.assert_allclose(getattr(ours, attribute), expected, atol=1e-9, strict=True)


def test_on_sparse_rows_the_intercept_is_damped_as_scikit_learns_is():
    X = sparse.random_array((100, 30), density=0.1, format="csr", rng=0)
    y = np.arange(100) % 3
    ours, theirs = Perceptron(**IN_ORDER).fit(X, y), linear_model.Perceptron(**IN_ORDER).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-9)


@pytest.mark.parametrize(("name", "settings"), SETTINGS)
def test_dense_equals_sparse_and_partial_fits_equal_one_pass(name, settings):
    X, y = overlapping(1, columns=8)
    X[np.abs(X) < 0.8] = 0
    model = getattr(riskbound, name)(**IN_ORDER | {"max_iter": 1}, **settings)
    whole = clone(model).fit(X, y)
    np.testing.assert_allclose(
        clone(model).fit(sparse.csr_array(X), y).coef_, whole.coef_, atol=1e-9
    )
    # Every call settles the L1 penalty that is owing, so the cuts between calls then matter.
    if settings.get("penalty") not in ("l1", "elasticnet"):
        classes = {} if name == "SGDRegressor" else {"classes": [-1, 1]}
        for rows in np.split(np.arange(len(y)), [30, 31, 90]):
            model.partial_fit(X[rows], y[rows], **classes)
        np.testing.assert_allclose(model.coef_, whole.coef_, atol=1e-9)


@pytest.mark.parametrize("penalty", ["l2", "elasticnet"])
def test_the_average_is_the_mean_of_the_iterates(penalty):
    X, y = overlapping(2)
    settings = {"penalty": penalty, "alpha": 3.0, "learning_rate": "constant", "eta0": 0.05}
    plain = SGDRegressor(**settings)
    iterates = [plain.partial_fit(X[[i]], y[[i]]).coef_ for i in range(len(y))]
    averaged = SGDRegressor(**settings, average=11, shuffle=False).partial_fit(X, y)
    np.testing.assert_allclose(averaged.coef_, np.mean(iterates[10:], axis=0), atol=1e-9)


def test_averaged_descent_approaches_the_exact_optimum():
    X, y = overlapping(0, rows=2000)
    model = SGDClassifier("log_loss", alpha=0.01, average=True, tol=None, max_iter=30)
    exact = linear_model.LogisticRegression(C=1 / (0.01 * len(y))).fit(X, y)
    model.set_params(random_state=0).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), exact.predict_proba(X), atol=0.01)


@pytest.mark.parametrize("seed", range(4))
def test_the_perceptron_separates_within_the_mistake_bound(seed):
    X, y = separable(seed, 0.02)
    model = Perceptron(random_state=seed).fit(X, y)
    assert model.separated_
    assert model.score(X, y) == 1
    assert model.margin_ == pytest.approx(np.abs(model.distance(X)).min())
    # Reflecting the rows through the origin forces the best plane to pass through it.
    signed = np.c_[X, np.ones(len(X))] * (2 * y - 1)[:, None]
    best = HardMarginSVC().fit(np.r_[signed, -signed], np.repeat([1, 0], len(X))).margin_
    assert (
        model.mistakes_ <= (signed**2).sum(axis=1).max() / best**2 <= model.mistake_bound_ < np.inf
    )


def test_the_perceptron_claims_no_bound_where_the_theorem_is_silent():
    X, y = separable(0, 0.3)
    assert Perceptron(penalty="l2").fit(X, y).mistake_bound_ == np.inf
    assert Perceptron().fit(X, y, coef_init=[[1, 1, 0]]).mistake_bound_ == np.inf
    with pytest.warns(ConvergenceWarning, match="may not be separable"):
        model = Perceptron(max_iter=20).fit(*overlapping(0))
    assert not model.separated_
    assert model.mistake_bound_ == np.inf


def test_the_perceptron_gives_up_once_its_mistakes_rule_out_a_margin():
    model = Perceptron().fit(*overlapping(0, rows=20_000))
    assert model.n_iter_ < 50
    assert not model.separated_


def test_steps_that_would_diverge_are_shortened_and_reported():
    X, _ = overlapping(0)
    with pytest.warns(ConvergenceWarning) as caught:
        model = SGDRegressor(random_state=0).fit(100 * X, X @ [1.0, 2, 3, 4])
    assert "would have diverged" in str(caught[0].message)
    np.testing.assert_allclose(100 * model.coef_, [1, 2, 3, 4], atol=0.01)


def test_overflow_is_an_error_that_leaves_the_model_as_it_was():
    X, y = overlapping(0)
    model = SGDClassifier().partial_fit(X, y, classes=[-1, 1])
    before = copy.deepcopy(model)
    with pytest.raises(ValueError, match=r"diverged.*Standardise"):
        model.partial_fit(X * 1e200, y)
    for each in (model, before):
        each.set_params(shuffle=False).partial_fit(X, y)
    np.testing.assert_array_equal(model.coef_, before.coef_)


def test_a_fit_worse_than_a_constant_is_reported():
    X, _ = overlapping(0)
    with pytest.warns(ConvergenceWarning, match="worse .* than a constant"):
        SGDClassifier(**IN_ORDER).fit(X + 2000, np.arange(120) >= 110)


@pytest.mark.parametrize("model", [SGDClassifier(), SGDRegressor(), Perceptron()])
def test_early_stopping_never_trains_on_the_held_out_rows(model):
    X, y = overlapping(0, rows=400)
    model = clone(model).set_params(early_stopping=True, validation_fraction=0.25, random_state=0)
    assert model.fit(X, y).t_ == 1 + 300 * model.n_iter_
    assert model.n_iter_ < 50


def test_the_adaptive_rate_goes_on_past_the_first_plateau_to_a_better_fit():
    X, y = overlapping(0)
    constant, adaptive = (
        SGDRegressor(learning_rate=name, eta0=0.05, random_state=0).fit(X, y)
        for name in ("constant", "adaptive")
    )
    best = linear_model.LinearRegression().fit(X, y).score(X, y)
    assert constant.score(X, y) < adaptive.score(X, y) == pytest.approx(best, abs=1e-3)


def test_a_warm_start_and_edited_coefficients_are_carried_on_from():
    X, y = overlapping(0)
    settings = IN_ORDER | {"learning_rate": "constant"}
    twice = SGDClassifier(**settings, warm_start=True).fit(X, y).fit(X, y)
    np.testing.assert_allclose(
        twice.coef_, SGDClassifier(**settings | {"max_iter": 8}).fit(X, y).coef_
    )
    twice.coef_ = np.full((1, 4), 50.0)
    assert twice.partial_fit(X[:2], y[:2]).coef_.min() > 49


def test_a_time_limit_can_end_a_pass(monkeypatch):
    monkeypatch.setattr(sgd, "_ENTRIES_A_CALL", 300)
    with pytest.warns(ConvergenceWarning, match="time limit"):
        model = SGDClassifier(time_limit=1e-9, random_state=0).fit(*overlapping(0))
    assert model.t_ == 61


def test_partial_fit_refuses_what_it_cannot_know():
    X, y = overlapping(0)
    with pytest.raises(ValueError, match="classes must be passed"):
        Perceptron().partial_fit(X, y)
    with pytest.raises(ValueError, match="y has -1, but the classes are 1, 2"):
        Perceptron().partial_fit(X, y, classes=[1, 2])
    with pytest.raises(ValueError, match="never sees all the rows"):
        Perceptron(class_weight="balanced").partial_fit(X, y, classes=[-1, 1])
