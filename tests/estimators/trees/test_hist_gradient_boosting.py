import inspect

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from riskbound import HistGradientBoostingClassifier as Classifier
from riskbound import HistGradientBoostingRegressor as Regressor
from riskbound import PathSearchCV
from riskbound._runtime.errors import InputError
from riskbound._solvers.trees import shard


def data(n_rows=600, seed=0):
    """Few distinct values, so that everybody bins alike. Column 3 suits a category."""
    random = np.random.default_rng(seed)
    X = random.integers([20, 7, 11, 6], size=(n_rows, 4)).astype(float)
    y = np.sin(X[:, 0] / 3) * X[:, 1] / 3 + X[:, 2] / 5 + np.cos(2 * X[:, 3])
    X[random.random(n_rows) < 0.15, 0] = np.nan
    return X, y + random.normal(0, 0.5, n_rows)


def theirs(ours):
    params = ours.get_params()
    kind = getattr(ensemble, type(ours).__name__)
    return kind(**{name: params[name] for name in inspect.signature(kind).parameters})


@parametrize_with_checks([Classifier(max_iter=10), Regressor(max_iter=20)])
def test_scikit_learn_s_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [Classifier, Regressor])
def test_the_defaults_are_scikit_learn_s(kind):
    assert getattr(ensemble, kind.__name__)().get_params() == theirs(kind()).get_params()


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"l2_regularization": 3, "max_leaf_nodes": None, "max_depth": 3, "learning_rate": 0.5},
        {"categorical_features": [3], "max_leaf_nodes": 5, "min_samples_leaf": 40},
        {"monotonic_cst": [0, -1, 1, 0], "max_leaf_nodes": 8},
        {"loss": "poisson"},
        {"loss": "gamma"},
    ],
)
@pytest.mark.parametrize("weighted", [False, True])
def test_the_regressor_s_trees_are_scikit_learn_s(params, weighted):
    X, y = data()
    y, weights = np.exp(y / 2), np.linspace(0.5, 2, len(y)) if weighted else None
    ours = Regressor(max_iter=5, **params)
    expected = theirs(ours).fit(X, y, weights).predict(X)
    assert_allclose(ours.fit(X, y, weights).predict(X), expected, rtol=1e-5)


@pytest.mark.parametrize("cuts", [[1], [0.5, 2]])
def test_the_classifier_s_trees_are_scikit_learn_s(cuts):
    X, y = data()
    y, weights = np.array(["c", "a", "b"])[np.digitize(y, cuts)], np.linspace(0.5, 2, len(y))
    ours = Classifier(max_iter=5, max_leaf_nodes=6, class_weight={"a": 3}).fit(X, y, weights)
    reference = theirs(ours).set_params(class_weight=None).fit(X, y, weights * (1 + 2 * (y == "a")))
    for method in ("decision_function", "predict_proba"):
        assert_allclose(getattr(ours, method)(X), getattr(reference, method)(X), atol=1e-5)
        stages = [list(getattr(one, f"staged_{method}")(X)) for one in (ours, reference)]
        assert_allclose(*stages, atol=1e-5)
    assert_array_equal(list(ours.staged_predict(X))[-1], reference.predict(X))


@pytest.mark.parametrize(("loss", "share"), [("quantile", 0.8), ("absolute_error", 0.5)])
@pytest.mark.parametrize("weights", [None, np.linspace(1, 2, 600)])
def test_a_quantile_has_its_share_of_the_rows_below(loss, share, weights):
    X, y = data()
    model = Regressor(loss, quantile=0.8, max_iter=40, max_leaf_nodes=6).fit(X, y, weights)
    assert np.mean(y <= model.predict(X)) == pytest.approx(share, abs=0.03)
    ours, reference = (
        mean_pinball_loss(y, one.predict(X), alpha=share)
        for one in (model, theirs(model).fit(X, y, weights))
    )
    assert ours == pytest.approx(reference, rel=0.02)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
def test_monotonic_constraints_hold(loss):
    X, y = data()
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = Regressor(loss, max_iter=20, monotonic_cst={"a": -1}).fit(frame, y)
    steps = np.diff([model.predict(frame.assign(a=value)) for value in range(20)], axis=0)
    assert steps.max() <= 0
    assert steps.min() < -0.05


def test_categories_come_from_a_frame_s_types_and_unknown_ones_are_missing():
    names, y = ["x", "b", None, "a"] * 30, [1, 9, 5, 2] * 30
    for frame in (
        lambda names: pd.DataFrame({"n": 1.5, "c": pd.Categorical(names)}),
        lambda names: pl.DataFrame({"n": 1.5, "c": pl.Series(names, dtype=pl.Categorical)}),
    ):
        model = Regressor().fit(frame(names), y)
        assert_array_equal(model.is_categorical_, [False, True])
        assert_allclose(model.predict(frame(["a", "new", "b", None])), [2, 5, 9, 5], atol=1e-3)


def test_thousands_of_categories_are_learnt():
    random = np.random.default_rng(0)
    codes, effects = random.integers(3000, size=(25_000, 1)), random.normal(size=3000)
    y = effects[codes[:, 0]] + random.normal(0, 0.3, len(codes))
    model = Regressor(max_iter=40, categorical_features=[0], random_state=0)
    assert model.fit(codes[:20_000], y[:20_000]).score(codes[20_000:], y[20_000:]) > 0.85


def test_early_stopping_is_scikit_learn_s():
    (X, y), (X_val, y_val) = data(), data(seed=1)
    ours = Regressor(learning_rate=0.6, early_stopping=True, n_iter_no_change=3, max_leaf_nodes=8)
    reference = theirs(ours).fit(X, 9 * y, X_val=X_val, y_val=9 * y_val)
    assert ours.fit(X, 9 * y, X_val=X_val, y_val=9 * y_val).n_iter_ == reference.n_iter_ < 50
    assert_allclose(ours.train_score_, reference.train_score_, rtol=1e-5)
    assert_allclose(ours.validation_score_, reference.validation_score_, rtol=1e-2)


def test_a_class_with_one_row_is_never_set_aside():
    X, y = data(100)
    y = np.append(2, y[1:] > 1)
    model = Classifier(early_stopping=True, validation_fraction=0.5, max_iter=1).fit(X, y)
    assert model.predict_proba(X)[:, 2].min() > 1e-3


def test_a_fit_that_ran_out_of_time_carries_on_to_the_same_trees():
    X, y = data()
    params = {"max_iter": 8, "subsample": 0.7, "max_features": 0.5, "random_state": 0}
    with pytest.warns(ConvergenceWarning, match="time limit after 1 rounds"):
        warm = Regressor(warm_start=True, time_limit=1e-9, **params).fit(X, y)
    warm.set_params(time_limit=None).fit(X, y)
    cold = Regressor(**params).fit(X, y)
    assert_allclose(list(warm.staged_predict(X)), list(cold.staged_predict(X)), atol=1e-7)


@pytest.mark.parametrize("rows_a_part", [5000, 10**6])
@pytest.mark.parametrize("cuts", [[1], [0.5, 2]])
def test_threads_do_not_change_the_trees(cuts, rows_a_part, monkeypatch):
    monkeypatch.setattr(shard, "ROWS_A_PART", rows_a_part)
    X, y = data(30_000)
    X = np.hstack([X, X[:, ::-1] // 2, X])
    model = Classifier(
        max_iter=4, categorical_features=[3, 4, 11], subsample=0.8, max_features=0.7, random_state=0
    )
    fits = [
        model.set_params(n_jobs=n).fit(X, np.digitize(y, cuts)).predict_proba(X) for n in (1, 6)
    ]
    assert_array_equal(*fits)


def test_the_search_finds_what_a_grid_search_does():
    (X, y), grid = data(), {"max_leaf_nodes": [2, 8], "learning_rate": [0.1, 0.5, 1.9]}
    ours, reference = (
        kind(Regressor(max_iter=10), grid, cv=3).fit(X, y) for kind in (PathSearchCV, GridSearchCV)
    )
    assert ours.best_params_ == reference.best_params_
    assert ours.best_score_ == pytest.approx(reference.best_score_)


def test_awkward_input_gives_the_right_model():
    X, y = data()
    plain = Regressor(max_iter=5).fit(X, y).predict(X)

    def fitted(X, y, weights=None):
        return Regressor(max_iter=5).fit(X, y, weights).predict(X)

    assert_array_equal(fitted(X, np.full(600, 0.1)), 0.1)
    assert_allclose(fitted(np.column_stack([X * np.nan, X]), y), plain)
    assert_allclose(fitted(np.select([X == 0, X == 19], [-np.inf, np.inf], X), y), plain)
    assert_allclose(fitted(X, y * 2.0**1020) / 2.0**1020, plain)
    assert_allclose(fitted(X, y + 1e9) - 1e9, plain, atol=1e-5)
    assert_allclose(fitted(X, y, np.full(600, 1e200)), plain, atol=1e-6)
    with_junk = np.vstack([X, X + 0.5]), np.append(y, y * 1e300), np.repeat([1, 0], 600)
    assert_allclose(fitted(*with_junk)[:600], plain)


@pytest.mark.parametrize(
    ("model", "change", "message"),
    [
        (Classifier(), np.zeros_like, "only one class"),
        (Classifier(monotonic_cst=[1, 0, 0, 0]), np.round, "more than two classes"),
        (Regressor("poisson"), np.asarray, "at least 0"),
        (Regressor("poisson"), np.zeros_like, "some y above 0"),
        (Regressor("gamma"), np.zeros_like, "above 0"),
        (Regressor("quantile"), np.asarray, "quantile must be"),
        (Regressor(learning_rate=1e9), np.asarray, "Lower learning_rate"),
        (Regressor(interaction_cst="pairwise"), np.asarray, "interaction_cst is not offered"),
        (Regressor(scoring="r2"), np.asarray, "scoring"),
        (Regressor(max_bins=256), np.asarray, "max_bins"),
        (Regressor(categorical_features=[4]), np.asarray, "categorical_features"),
        (Regressor(categorical_features=["a"]), np.asarray, "no column names"),
        (Regressor(monotonic_cst=[2, 0, 0, 0]), np.asarray, "monotonic_cst"),
        (Regressor(monotonic_cst=[1] * 4, categorical_features=[3]), np.asarray, "no order"),
        (Regressor(early_stopping=True, validation_fraction=600), np.asarray, "too few"),
    ],
)
def test_bad_input_is_refused_by_name(model, change, message):
    X, y = data()
    with pytest.raises(InputError, match=message):
        model.fit(X, change(y))
