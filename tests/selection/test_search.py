import pickle

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.compose import make_column_transformer
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.metrics import f1_score, make_scorer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, GroupKFold, LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from riskbound import (
    SVC,
    SVR,
    AdaBoostClassifier,
    LinearRegression,
    LinearSVC,
    LogisticRegression,
    PathSearchCV,
    Ridge,
)
from riskbound._runtime.errors import DataWarning, InputError
from riskbound._selection import gridless
from tests.awkward import AWKWARD, overlapping
from tests.least_squares import regression_problem

X, SIGNS = overlapping(0, rows=90)
NAMES = np.where(SIGNS > 0, "yes", "no")
THREE = np.digitize(X[:, 0] + SIGNS, [-1, 1])
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, 90)
TIGHT = {"tol": 1e-12}


@pytest.fixture
def no_refits(monkeypatch):
    """Makes a search fail if it leaves the path."""
    monkeypatch.setattr("riskbound._selection.cross_validation.refit_fold", None)


def assert_matches_grid_search(estimator, grid, X, y, arguments=None, **settings):
    ours, theirs = (
        search(estimator, grid, **{"cv": 3} | settings).fit(X, y, **arguments or {})
        for search in (PathSearchCV, GridSearchCV)
    )
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for name, expected in theirs.cv_results_.items():
        found = ours.cv_results_[name]
        if name == "params":
            assert found == expected
        elif name.startswith("param_"):
            assert (found.dtype, found.tolist()) == (expected.dtype, expected.tolist())
        elif "time" not in name:
            np.testing.assert_allclose(found, expected, atol=1e-5, err_msg=name, strict=True)
    for name in ("best_index_", "best_params_", "n_splits_", "multimetric_"):
        assert getattr(ours, name, None) == getattr(theirs, name, None)
    if hasattr(theirs, "best_score_"):
        assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=1e-5)
        assert ours.score(X, y) == pytest.approx(theirs.score(X, y), abs=1e-5)
    return ours


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks(
    [PathSearchCV(Ridge(), cv=2), PathSearchCV(LogisticRegression(), {"C": [1.0, 0.1]}, cv=2)]
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize("y", [NAMES, THREE])
@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (SVC(**TIGHT), {"C": [4.0, 0.25], "gamma": [0.5, "scale", 0.05]}),
        (SVC(**TIGHT), [{"kernel": ["linear"], "C": [1]}, {"gamma": [2.0]}, {"C": [3.0]}, {}]),
        (LinearSVC(**TIGHT), {"C": [1.0, 0.01], "class_weight": [None, "balanced"]}),
        (AdaBoostClassifier(), {"n_estimators": [8, 2]}),
    ],
)
def test_a_path_gives_grid_searchs_results(estimator, grid, y):
    weights = {"sample_weight": WEIGHTS}
    assert_matches_grid_search(estimator, grid, X, y, weights, return_train_score=True)


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize(
    ("y", "scoring"),
    [
        (NAMES, ["balanced_accuracy", "roc_auc", "neg_log_loss"]),
        (THREE, ["balanced_accuracy", "roc_auc_ovr", "f1_macro"]),
        (NAMES, {"balanced_accuracy": make_scorer(f1_score, pos_label="no")}),
    ],
)
def test_scikit_learns_scorers_read_the_paths_output(y, scoring):
    settings = {"scoring": scoring, "refit": "balanced_accuracy", "return_train_score": True}
    model, weights = LogisticRegression(**TIGHT), {"sample_weight": WEIGHTS}
    assert_matches_grid_search(model, {"C": [1.0, 0.01]}, X, y, weights, **settings)


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize("targets", [1, 3])
def test_the_quick_regression_scores_are_scikit_learns(targets):
    X, Y, weights = regression_problem(30, 3, targets)
    Y[:10, -1] = 0.0  # A fold whose target is constant.
    errors = ["mean_squared", "root_mean_squared", "mean_absolute", "median_absolute"]
    settings = {"scoring": ["r2", *(f"neg_{name}_error" for name in errors)], "refit": False}
    grid = {"alpha": [0.1, 10.0]}
    assert_matches_grid_search(Ridge(), grid, X, Y, {"sample_weight": weights}, **settings)


@pytest.mark.usefixtures("no_refits")
def test_groups_precomputed_kernels_and_leave_one_out():
    groups = {"groups": np.arange(90) // 9}
    model, grid = SVC(kernel="precomputed", **TIGHT), {"C": [0.1, 3.0]}
    assert_matches_grid_search(model, grid, rbf_kernel(X), NAMES, groups, cv=GroupKFold(3))
    assert_matches_grid_search(SVC(**TIGHT), grid, X[:15], NAMES[:15], cv=LeaveOneOut())


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_a_pipelines_transformers_see_only_the_training_rows(frame):
    table = frame({"u": X[:, 0] ** 3, "v": X[:, 1], "site": THREE})
    columns = make_column_transformer((StandardScaler(), ["u", "v"]), (OneHotEncoder(), ["site"]))
    pipeline = make_pipeline(columns, LogisticRegression(**TIGHT))
    grid = {
        "logisticregression__C": [0.1, 1.0],
        "columntransformer__standardscaler": [StandardScaler(), MinMaxScaler()],
    }
    search = assert_matches_grid_search(pipeline, grid, table, NAMES, scoring="neg_log_loss")
    assert search.feature_names_in_.tolist() == ["u", "v", "site"]


def test_a_pipelines_weights_go_to_its_last_step():
    pipeline = make_pipeline(StandardScaler(), Ridge())
    search = PathSearchCV(pipeline).fit(X, SIGNS, sample_weight=WEIGHTS)
    expected = clone(search.best_estimator_).fit(X, SIGNS, ridge__sample_weight=WEIGHTS)
    np.testing.assert_allclose(search.predict(X), expected.predict(X))


def sparsity(model, X, y):
    return {"accuracy": model.score(X, y), "support": -len(model.support_)}


class Contrary(LinearSVC):
    def predict(self, X):
        return -super().predict(X)


@pytest.mark.parametrize(
    ("estimator", "grid", "X", "y", "settings"),
    [
        (DecisionTreeClassifier(random_state=0), {"max_depth": [1, None]}, X.tolist(), NAMES, {}),
        (KMeans(n_init=1, random_state=0), {"n_clusters": [2, 3]}, X, None, {}),
        (KNeighborsClassifier(), {"n_neighbors": [1, 9]}, sparse.coo_array(X), NAMES, {}),
        (KNeighborsClassifier(metric="precomputed"), {"p": [1]}, 1 - rbf_kernel(X), NAMES, {}),
        (SVC(), {"C": [0.1, 1.0]}, X, NAMES, {"scoring": sparsity, "refit": "support"}),
        (Contrary(), {"C": [0.1, 1.0]}, X, SIGNS, {"refit": lambda results: 1}),
    ],
)
def test_everything_else_is_refitted(estimator, grid, X, y, settings):
    assert_matches_grid_search(estimator, grid, X, y, return_train_score=True, **settings)


def test_foreign_estimators_run_in_parallel_through_joblib():
    tree, grid = DecisionTreeClassifier(random_state=0), {"max_depth": [1, 2, 3, 4]}
    with joblib.parallel_config(backend="threading"):
        assert_matches_grid_search(tree, grid, X, NAMES, n_jobs=2)


@pytest.mark.filterwarnings("ignore:One or more of the test scores")
@pytest.mark.parametrize("error_score", [np.nan, -1.0])
def test_a_failed_candidate_gets_the_error_score(error_score):
    grid = {"C": [-1.0, 1.0], "kernel": ["gauss", "rbf"]}
    with pytest.warns(FitFailedWarning) as caught:
        assert_matches_grid_search(SVC(**TIGHT), grid, X, NAMES, error_score=error_score)
    assert "9 of 12 fits failed" in str(caught[0].message)


@pytest.mark.parametrize("settings", [{"error_score": "raise"}, {}])
def test_the_first_error_is_raised_if_asked_or_if_all_fail(settings):
    with pytest.raises(InputError, match="C must be"):
        PathSearchCV(SVC(), {"C": [-1.0, 1.0][: len(settings) + 1]}, **settings).fit(X, NAMES)


@pytest.mark.parametrize("grid", [None, {"C": [1.0]}])
@pytest.mark.parametrize("name", ["non_finite", "one_class"])
def test_bad_data_is_refused_with_the_callers_row(name, grid):
    case = AWKWARD[name](0)
    with pytest.raises(InputError, match=case.refusal):
        PathSearchCV(SVC(), grid).fit(case.X, case.y)


@pytest.mark.parametrize("estimator", [SVC(), LogisticRegression()])
def test_a_class_of_one_row_is_named_and_kept(estimator):
    case = AWKWARD["singleton_class"](0)
    with pytest.warns(DataWarning, match=r"2 \(1 row\)"):
        search = PathSearchCV(estimator).fit(case.X, case.y)
    assert search.best_score_ > 0.8
    assert search.decision_function(case.X).shape == (120, 3)


@pytest.mark.usefixtures("no_refits")
@pytest.mark.filterwarnings("error", "ignore:.*Extend param_grid")
@pytest.mark.parametrize("estimator", [SVC(), SVR()])
def test_no_grid_is_as_good_as_a_wide_one_with_fewer_candidates(estimator):
    wavy = np.sin(2 * X[:, 0]) + X[:, 1] / 2
    y = wavy > 0 if isinstance(estimator, SVC) else wavy + X[:, 3] / 5
    grid = {"C": 4.0 ** np.arange(-2, 6), "gamma": 4.0 ** np.arange(-7, 1) / 100}
    free, wide = (
        PathSearchCV(estimator, each, cv=3).fit(10 * X[:, :2], y) for each in (None, grid)
    )
    assert free.best_score_ >= wide.best_score_ - 0.012
    assert len(free.cv_results_["params"]) < len(wide.cv_results_["params"])
    assert free.cv_results_["rank_test_score"][free.best_index_] == 1
    for name, value in free.best_params_.items():
        values = free.cv_results_[f"param_{name}"]
        assert values.min() < value < values.max()


def test_large_data_is_scouted_on_a_subsample(monkeypatch):
    X, y = overlapping(0, rows=400)
    thorough = PathSearchCV(SVC()).fit(X, y)
    monkeypatch.setattr(gridless, "_LEAST_SUBSAMPLE", 100)
    scouted = PathSearchCV(SVC()).fit(X, y)
    assert len(scouted.cv_results_["params"]) < len(thorough.cv_results_["params"])
    assert scouted.best_score_ >= thorough.best_score_ - 0.01


def test_a_winner_on_an_edge_is_warned_about():
    def flatness(model, X, y):
        return -np.log(np.abs(model.coef_).max())

    with pytest.warns(UserWarning, match=r"edge of the range searched \(alpha"):
        PathSearchCV(Ridge(), scoring=flatness, cv=2).fit(X, SIGNS)


def test_a_calibrated_svm_needs_no_grid():
    model = SVC(kernel="linear", probability=True, random_state=0)
    search = PathSearchCV(model, scoring="neg_log_loss", cv=2).fit(X, NAMES)
    assert search.best_score_ > -0.5
    assert search.predict_proba(X).shape == (90, 2)


def test_without_axes_there_is_one_candidate():
    search = PathSearchCV(LinearRegression()).fit(X, SIGNS)
    assert search.best_params_ == {}
    assert search.best_score_ == pytest.approx(cross_val_score(LinearRegression(), X, SIGNS).mean())


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [(SVC(), None), (SVC(), {"C": [1, 2, 3]}), (DecisionTreeClassifier(), {"max_depth": [1, 2]})],
)
def test_at_the_time_limit_the_best_so_far_is_refitted_in_full(estimator, grid):
    with pytest.warns(UserWarning, match="time limit after 1 candidate"):
        search = PathSearchCV(estimator, grid, time_limit=1e-9).fit(X, NAMES)
    assert search.score(X, NAMES) > 0.7


def test_it_offers_only_what_the_best_estimator_has():
    search = PathSearchCV(LinearSVC(), {"C": [1.0]})
    assert not hasattr(search, "predict_proba")
    with pytest.raises(NotFittedError):
        search.predict(X)
    copy = pickle.loads(pickle.dumps(search.fit(X, NAMES)))
    np.testing.assert_array_equal(copy.predict(X), search.best_estimator_.predict(X))
    search.set_params(refit=False).fit(X, NAMES)
    assert not hasattr(search, "predict")
    assert not hasattr(search, "best_estimator_")
    assert search.best_params_ == {"C": 1.0}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"estimator": DecisionTreeClassifier()}, "Pass param_grid"),
        ({"estimator": SVC}, "estimator must be"),
        ({"param_grid": {"c": [1]}}, "Invalid parameter 'c'"),
        ({"param_grid": []}, "no candidates"),
        ({"scoring": ["accuracy", "roc_auc"]}, "refit must be"),
        ({"scoring": 3}, "scoring must be"),
        ({"scoring": "precise"}, "scoring"),
        ({"scoring": lambda model, X, y: "good", "param_grid": {}}, "must return a number"),
        ({"error_score": "ignore"}, "error_score"),
        ({"time_limit": -1}, "time_limit"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"estimator": SVC(kernel="precomputed")}, "square"),
    ],
)
def test_bad_arguments_are_refused_by_name(settings, message):
    with pytest.raises(ValueError, match=message):
        PathSearchCV(**{"estimator": SVC()} | settings).fit(X, NAMES)
