import numpy as np
import pytest
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold

from riskbound import L1BoostClassifier, PathSearchCV
from riskbound._estimators.path import Fold
from riskbound._runtime.errors import DataWarning
from tests.stumps import all_sides, varied_table


def reference_optimum(X, y, costs, alpha):
    """L-BFGS-B on the explicit matrix of all stumps in both polarities."""
    M = (2.0 * all_sides(X) - 1) * (2 * y - 1)
    M = np.vstack([M, -M])

    def objective(a):
        u = costs * np.exp(-a @ M)
        return u.sum() + alpha * a.sum(), alpha - M @ u

    options = {"ftol": 1e-15, "gtol": 1e-9, "maxiter": 5000}
    bounds = [(0, 3)] * len(M)
    return minimize(objective, np.zeros(len(M)), jac=True, bounds=bounds, options=options).fun


@pytest.mark.parametrize(("seed", "alpha"), [(0, 4.0), (1, 1.5), (2, 0.5)])
def test_the_gap_bounds_the_true_suboptimality_at_every_iteration(seed, alpha):
    X, y = varied_table(seed, rows=50)
    costs = np.random.default_rng(seed).uniform(0.2, 2, 50)
    best = reference_optimum(X, y, costs, alpha)
    for steps in range(4):
        with pytest.warns(ConvergenceWarning, match="max_iter"):
            model = L1BoostClassifier(alpha, max_iter=steps, tol=1e-12).fit(X, y, costs)
        assert model.objective_ * (1 - model.duality_gap_) <= best <= model.objective_

    model = L1BoostClassifier(alpha, tol=1e-10).fit(X, y, costs)
    assert model.objective_ == pytest.approx(best, rel=1e-7)
    loss = costs @ np.exp(-(2 * y - 1) * model.decision_function(X))
    assert model.objective_ == pytest.approx(
        loss + alpha * np.abs(model.stumps_[0]["weight"]).sum()
    )


def test_a_tiny_penalty_on_separable_rows_still_converges():
    X, y = varied_table(0, rows=60)
    model = L1BoostClassifier(1e-6).fit(X, y)
    assert model.duality_gap_ <= 1e-4
    assert model.score(X, y) == 1


def test_a_tolerance_of_zero_ends():
    with pytest.warns(ConvergenceWarning, match="rounding"):
        model = L1BoostClassifier(1.0, tol=0).fit(*varied_table(0, classes=4))
    assert model.duality_gap_ < 1e-10


def test_a_penalty_above_every_edge_leaves_no_stump():
    X, y = varied_table(0)
    with pytest.warns(DataWarning, match="Nothing could be learned"):
        model = L1BoostClassifier(len(y)).fit(X, y)
    assert model.duality_gap_ == 0
    np.testing.assert_array_equal(model.predict_proba(X), 0.5)


def test_a_warm_start_ends_where_a_cold_one_does_even_from_other_rows():
    X, y = varied_table(1, classes=3)
    cold = L1BoostClassifier(2.0, tol=1e-10).fit(X, y)
    warm = L1BoostClassifier(5.0, tol=1e-10, warm_start=True).fit(*varied_table(2, classes=3))
    warm.set_params(alpha=2.0).fit(X, y)
    np.testing.assert_allclose(warm.decision_function(X), cold.decision_function(X), atol=1e-6)
    assert warm.fit(X, y).n_iter_ == 0


def test_the_path_equals_refits():
    X, y = varied_table(2, classes=3)
    folds = [Fold(train, train) for train, _ in KFold(2).split(X)]
    model = L1BoostClassifier(tol=1e-10, class_weight="balanced")
    path = clone(model)._path(X, y, None, folds)
    for alpha in (4.0, 1.0, 2.0):
        for (train, _), result in zip(folds, path.evaluate([{"alpha": alpha}])[0], strict=True):
            model.set_params(alpha=alpha).fit(X[train], y[train])
            np.testing.assert_allclose(result.scores, model.decision_function(X[train]), atol=1e-6)
            np.testing.assert_array_equal(result.probabilities.argmax(axis=1), result.predictions)


def test_a_search_needs_no_grid():
    X, y = varied_table(0, rows=400)
    assert PathSearchCV(L1BoostClassifier(), cv=3).fit(X, y).best_score_ > 0.7
