import numpy as np
import pytest
from scipy import sparse
from sklearn import ensemble
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, KFold, train_test_split
from sklearn.tree import DecisionTreeClassifier

from riskbound import AdaBoostClassifier, PathSearchCV
from riskbound._estimators.path import Fold
from riskbound._runtime.errors import DataWarning
from tests.stumps import varied_table


@pytest.mark.parametrize(
    ("load", "rate"), [(load_breast_cancer, 1.0), (load_breast_cancer, 0.3), (load_digits, 1.0)]
)
def test_gini_matches_scikit_learn(load, rate):
    X, y = load(return_X_y=True)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    settings = {"n_estimators": 40, "learning_rate": rate}
    ours = AdaBoostClassifier(**settings).fit(X, y, weights)
    theirs = ensemble.AdaBoostClassifier(**settings, random_state=0).fit(X, y, weights)
    for name in ("estimator_weights_", "estimator_errors_", "feature_importances_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-10)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-10)
    stages = [list(model.staged_decision_function(X)) for model in (ours, theirs)]
    np.testing.assert_allclose(*stages, atol=1e-10)
    for mine, tree in zip(ours.estimators_, theirs.estimators_, strict=True):
        np.testing.assert_array_equal(mine.predict(sparse.csr_array(X)), tree.predict(X))


@pytest.mark.parametrize("criterion", ["gini", "error"])
@pytest.mark.parametrize(("classes", "rate"), [(2, 1.0), (2, 0.4), (2, 1.5), (3, 1.0)])
def test_training_error_never_exceeds_the_product_of_the_normalisers(classes, rate, criterion):
    X, y = varied_table(classes, classes=classes)
    weights = np.random.default_rng(0).uniform(0, 2, len(y))
    model = AdaBoostClassifier(n_estimators=300, learning_rate=rate, criterion=criterion)
    errors = 1 - np.array(list(model.fit(X, y, weights).staged_score(X, y, weights)))
    assert len(errors) == 300
    assert np.all(errors <= np.cumprod(model.normalisers_))


def test_the_normalisers_multiply_to_the_exponential_loss():
    X, y = varied_table(0)
    model = AdaBoostClassifier(criterion="error").fit(X, y)
    errors = model.estimator_errors_
    np.testing.assert_allclose(model.normalisers_, 2 * np.sqrt(errors * (1 - errors)))
    f = model.decision_function(X) * model.estimator_weights_.sum() / 4
    assert np.exp(-(2 * y - 1) * f).mean() == pytest.approx(model.normalisers_.prod())


@pytest.mark.parametrize("n_estimators", [50, 500])
@pytest.mark.parametrize("load", [load_breast_cancer, load_iris])
def test_probabilities_are_neither_flat_nor_overconfident(load, n_estimators):
    X, X_test, y, y_test = train_test_split(*load(return_X_y=True), random_state=0)
    model = AdaBoostClassifier(n_estimators=n_estimators).fit(X, y)
    probabilities = model.predict_proba(X_test)
    assert log_loss(y_test, probabilities) < 0.25
    np.testing.assert_array_equal(probabilities.argmax(axis=1), model.predict(X_test))
    np.testing.assert_allclose(np.exp(model.predict_log_proba(X_test)), probabilities)
    np.testing.assert_allclose(list(model.staged_predict_proba(X_test))[-1], probabilities)


def test_probabilities_approach_the_true_ones():
    random = np.random.default_rng(0)
    X = random.integers(3, size=(20_000, 1))
    truth = np.array([0.1, 0.8, 0.4])
    model = AdaBoostClassifier().fit(X, random.random(len(X)) < truth[X[:, 0]])
    np.testing.assert_allclose(model.predict_proba([[0], [1], [2]])[:, 1], truth, atol=0.02)


def test_a_perfect_stump_ends_the_run():
    model = AdaBoostClassifier(n_estimators=3, warm_start=True)
    for _ in range(2):
        model.fit([[0], [1], [2], [3]], list("aabb"))
        assert model.estimator_weights_.tolist() == [1, 0, 0]
        assert model.estimator_errors_.tolist() == [0, 1, 1]
        assert model.predict([[1.4], [1.6]]).tolist() == ["a", "b"]
    assert model.predict_proba([[3]])[0, 1] == pytest.approx(11 / 12)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("classes", [2, 3])
def test_without_an_edge_it_says_so_and_gives_even_odds(classes, form):
    X, y = form(np.zeros((6, 2))), np.arange(6) % classes
    with pytest.warns(DataWarning, match="Nothing could be learned"):
        model = AdaBoostClassifier().fit(X, y)
    assert model.n_estimators_ == 0
    assert list(model.staged_predict_proba(X)) == []
    np.testing.assert_allclose(model.predict_proba(X), 1 / classes)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_warm_start_equals_one_longer_fit(classes):
    X, y = varied_table(1, classes=classes)
    warm = AdaBoostClassifier(n_estimators=25, warm_start=True).fit(X, y)
    for rounds in (80, 10):
        cold = AdaBoostClassifier(n_estimators=rounds).fit(X, y)
        warm.set_params(n_estimators=rounds).fit(X, y)
        np.testing.assert_allclose(warm.estimator_weights_, cold.estimator_weights_, atol=1e-10)
    with pytest.raises(ValueError, match="same classes"):
        warm.fit(X, y + 1)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_path_equals_refits_in_any_order(classes):
    X, y = varied_table(2, classes=classes)
    weights = np.random.default_rng(0).integers(3, size=len(y))
    folds = [Fold(*parts) for parts in KFold(3).split(X)]
    folds.append(Fold(np.flatnonzero(y != 2).repeat(2), np.arange(20)))
    model = AdaBoostClassifier(criterion="error", learning_rate=0.7)
    path = clone(model)._path(X, y, weights, folds)
    for rounds in (16, 64, 4):
        [results] = path.evaluate([{"n_estimators": rounds}])
        for (train, test), result in zip(folds, results, strict=True):
            model.set_params(n_estimators=rounds).fit(X[train], y[train], weights[train])
            np.testing.assert_allclose(result.scores, model.decision_function(X[test]), atol=1e-12)
            np.testing.assert_allclose(result.probabilities, model.predict_proba(X[test]))
            np.testing.assert_array_equal(result.predictions, model.predict(X[test]))
    assert [len(run.training.booster.rounds) for run in path._runs] == [64] * 4


@pytest.mark.parametrize("scoring", ["accuracy", "neg_log_loss"])
def test_the_search_agrees_with_a_grid_search(scoring):
    X, y = varied_table(3)
    grid = {"n_estimators": [3, 10, 30], "criterion": ["gini", "error"]}
    ours, plain = (
        search(AdaBoostClassifier(), grid, cv=KFold(3), scoring=scoring).fit(X, y).cv_results_
        for search in (PathSearchCV, GridSearchCV)
    )
    np.testing.assert_allclose(ours["mean_test_score"], plain["mean_test_score"])


@pytest.mark.parametrize("classes", [2, 3])
def test_early_stopping_keeps_the_round_with_the_least_pooled_error(classes):
    X, y = varied_table(5, classes=classes)
    model = AdaBoostClassifier(n_estimators=5000, early_stopping=True, cv=KFold(3))
    model.set_params(n_iter_no_change=20).fit(X, y)
    plain = AdaBoostClassifier(n_estimators=len(model.held_out_errors_))
    accuracy = [
        list(plain.fit(X[train], y[train]).staged_score(X[test], y[test]))
        for train, test in KFold(3).split(X)
    ]
    np.testing.assert_allclose(model.held_out_errors_, 1 - np.mean(accuracy, axis=0), atol=1e-12)
    assert model.n_estimators_ == model.held_out_errors_.argmin() + 1
    assert len(model.held_out_errors_) == model.n_estimators_ + 20
    plain.set_params(n_estimators=model.n_estimators_).fit(X, y)
    np.testing.assert_array_equal(model.decision_function(X), plain.decision_function(X))


def test_early_stopping_copes_with_a_class_of_one_row():
    X, y = varied_table(0, rows=12)
    y[0] = 2
    model = AdaBoostClassifier(early_stopping=True).fit(X, y)
    assert model.predict_proba(X).shape == (12, 3)


def test_a_time_limit_keeps_the_rounds_so_far():
    with pytest.warns(ConvergenceWarning, match="time limit"):
        model = AdaBoostClassifier(n_estimators=1000, time_limit=1e-9).fit(*varied_table(0))
    assert 0 < model.n_estimators_ < 1000


def test_a_wild_learning_rate_is_reported():
    X, y = varied_table(0)
    with pytest.warns(ConvergenceWarning, match="Lower learning_rate"):
        model = AdaBoostClassifier(learning_rate=30).fit(X, y)
    assert np.isfinite(model.predict_proba(X)).all()


@pytest.mark.parametrize(
    "estimator",
    [
        DecisionTreeClassifier(max_depth=2),
        DecisionTreeClassifier(max_depth=1, criterion="entropy"),
        LogisticRegression(),
    ],
)
def test_only_stumps_are_offered(estimator):
    X, y = varied_table(0)
    assert AdaBoostClassifier(DecisionTreeClassifier(max_depth=1)).fit(X, y).n_estimators_ == 50
    with pytest.raises(ValueError, match="only stumps"):
        AdaBoostClassifier(estimator).fit(X, y)
