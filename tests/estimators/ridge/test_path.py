import numpy as np
import pytest
from scipy import sparse
from sklearn import model_selection as splitters
from sklearn.model_selection import GridSearchCV, LeaveOneOut

from riskbound import KernelRidge, LinearRegression, PathSearchCV, Ridge
from tests.awkward import AWKWARD
from tests.least_squares import reference_ridge, regression_problem, sparse_problem

SQUARED = "neg_mean_squared_error"


@pytest.fixture
def no_refits(monkeypatch):
    """Makes a search fail if it leaves the path."""
    monkeypatch.setattr("riskbound._selection.cross_validation.refit_fold", None)


def fold_scores(search):
    return np.array([search.cv_results_[f"split{i}_test_score"] for i in range(search.n_splits_)])


def assert_equals_refits(estimator, grid, X, y, weights, rtol=1e-7, **settings):
    ours, theirs = (
        search(estimator, grid, refit=False, error_score="raise", **settings).fit(
            X, y, sample_weight=weights
        )
        for search in (PathSearchCV, GridSearchCV)
    )
    np.testing.assert_allclose(fold_scores(ours), fold_scores(theirs), rtol=rtol, atol=1e-10)


BOOTSTRAP = [(np.random.default_rng(i).integers(20, size=20), np.arange(20, 30)) for i in range(3)]


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize("columns", [5, 27, 70])
@pytest.mark.parametrize(
    "cv",
    [
        2,
        4,
        splitters.TimeSeriesSplit(3),
        splitters.PredefinedSplit(np.arange(30) % 4 - 1),
        splitters.ShuffleSplit(3, test_size=0.3, random_state=0),
        BOOTSTRAP,
    ],
)
@pytest.mark.parametrize("estimator", [Ridge(), Ridge(fit_intercept=False), KernelRidge()])
def test_a_fold_equals_a_refit(estimator, cv, columns):
    X, Y, weights = regression_problem(30, columns, targets=2)
    weights[7] = 0
    assert_equals_refits(estimator, {"alpha": [3.0, 0.01]}, X, Y, weights, cv=cv)


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize("columns", [5, 70])
@pytest.mark.parametrize("estimator", [Ridge(), KernelRidge(kernel="rbf")])
def test_many_penalties_from_one_spectrum_equal_refits(estimator, columns):
    X, Y, weights = regression_problem(30, columns)
    assert_equals_refits(estimator, {"alpha": np.logspace(-3, 3, 17)}, X, Y[:, 0], weights, cv=3)


def test_an_outlier_in_one_fold_leaves_no_trace_in_its_training_sums():
    X, Y, weights = regression_problem(40, 3)
    X[0, 0] = 1e9
    assert_equals_refits(Ridge(), {"alpha": [1.0]}, X, Y, weights, rtol=1e-5, cv=4)


@pytest.mark.usefixtures("no_refits")
def test_large_sparse_folds_equal_refits():
    X, Y, weights = sparse_problem()
    folds = [(np.arange(10, 1520), np.arange(10))]
    assert_equals_refits(Ridge(tol=1e-14), {"alpha": [1, 10]}, X, Y, weights, rtol=1e-5, cv=folds)


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize("columns", [4, 13, 14, 40])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (Ridge(), {"alpha": [1e-9, 2.0, [0.1, 5.0]]}),
        (Ridge(fit_intercept=False), {"alpha": [0.1, 0]}),
        (LinearRegression(), {}),
        (KernelRidge(kernel="rbf"), {"alpha": [0.01, 1.0], "gamma": [0.05]}),
    ],
)
def test_leave_one_out_equals_refits(estimator, grid, form, columns):
    X, Y, weights = regression_problem(14, columns, targets=2)
    X[:, 0] = np.arange(14) == 5  # The only row with this feature has a leverage near one.
    settings = {"cv": LeaveOneOut(), "scoring": SQUARED, "rtol": 1e-4}
    assert_equals_refits(estimator, grid, form(X), Y, weights, **settings)


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", ["ridge_timestamp_column", "ridge_float32_collinear"])
def test_leave_one_out_on_awkward_columns_matches_qr_refits(name, seed):
    case, alphas = AWKWARD[name](seed), [1e-4, 0.01, 100.0]
    search = PathSearchCV(Ridge(), {"alpha": alphas}, cv=LeaveOneOut(), scoring=SQUARED)
    search.fit(case.X, case.y)
    X, Y = case.X.astype(np.float64), case.y.astype(np.float64)[:, None]
    for row in range(0, len(X), 9):
        for alpha, score in zip(alphas, search.cv_results_[f"split{row}_test_score"], strict=True):
            coef, intercept = reference_ridge(X, Y, np.arange(len(X)) != row, alpha, True)
            residual = (Y[row] - X[row] @ coef - intercept).item()
            assert np.sqrt(-score) == pytest.approx(abs(residual), abs=1e-7)


@pytest.mark.usefixtures("no_refits")
@pytest.mark.parametrize("estimator", [Ridge(), KernelRidge()])
def test_leave_one_out_skips_weightless_rows_and_pools_r2(estimator):
    X, Y, _ = regression_problem(40, 3)
    y, kept = Y[:, 0], np.arange(40) % 5 > 0
    search = PathSearchCV(estimator, {"alpha": [1.0]}, cv=LeaveOneOut())
    search.fit(X, y, sample_weight=kept)
    predicted = splitters.cross_val_predict(estimator, X[kept], y[kept], cv=LeaveOneOut())
    assert search.n_splits_ == 32
    assert search.best_score_ == pytest.approx(
        1 - np.mean((y[kept] - predicted) ** 2) / y[kept].var()
    )


@pytest.mark.usefixtures("no_refits")
@pytest.mark.filterwarnings("error", "ignore:.*Extend param_grid")
@pytest.mark.parametrize("cv", [5, LeaveOneOut()])
@pytest.mark.parametrize("scale", [1e-5, 1.0, 1e5])
def test_no_grid_is_as_good_as_a_wide_one(cv, scale):
    X, Y, _ = regression_problem(80, 30)
    y = np.sin(X[:, 0]) + Y[:, 0] / 20 + np.random.default_rng(1).normal(0, 0.3, 80)
    X, y = scale * X, y - y.mean()
    alphas, gammas = 4.0 ** np.arange(-9, 8), 4.0 ** np.arange(-8, 2)
    for estimator, grid in [
        (Ridge(), {"alpha": alphas * scale**2}),
        (KernelRidge(kernel="rbf"), {"alpha": alphas, "gamma": gammas / scale**2}),
    ]:
        free, wide = (PathSearchCV(estimator, each, cv=cv).fit(X, y) for each in (None, grid))
        assert free.best_score_ >= wide.best_score_ - 0.005


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("name", ["ridge_timestamp_column", "ridge_float32_collinear"])
def test_no_grid_finds_a_signal_far_below_the_columns_scale(name, seed):
    case = AWKWARD[name](seed)
    assert PathSearchCV(Ridge()).fit(case.X, case.y).best_score_ > 0.99


def test_no_grid_copes_with_hashed_columns():
    case = AWKWARD["huge_sparse_index"](0)
    hashed, plain = (
        PathSearchCV(KernelRidge(kernel="rbf")).fit(c.X, c.y) for c in (case, case.twin)
    )
    assert hashed.best_score_ == pytest.approx(plain.best_score_)
