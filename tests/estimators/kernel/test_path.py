"""A path's results are those of plain refits."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV

from riskbound import SVC, SVR, NuSVC, NuSVR, PathSearchCV
from riskbound._estimators.path import Fold
from riskbound._runtime.deadline import time_limit
from tests.kernel_reference import outputs, sample


def assert_refits(model, X, y, weights, folds, batches, atol):
    path = clone(model)._path(X, y, weights, folds)
    for candidates in batches:
        for candidate, results in zip(candidates, path.evaluate(candidates), strict=True):
            for (train, test), result in zip(folds, results, strict=True):
                refit = clone(model).set_params(**candidate).fit(X[train], y[train], weights[train])
                found = result.predictions if result.scores is None else result.scores
                np.testing.assert_allclose(found, outputs(refit, X[test]), atol=atol)
                assert result.converged


@given(
    st.sampled_from([SVC, NuSVC, SVR, NuSVR]),
    st.sampled_from(["rbf", "poly", "linear"]),
    st.integers(0, 10_000),
)
@example(SVC, "rbf", 101)  # Every dual is at a limit, one of them but for rounding.
def test_a_fold_is_a_refit(machine, kernel, seed):
    X, y = sample(machine, rows=60, classes=2 + seed % 2, seed=seed)
    generator = np.random.default_rng(seed)
    order, weights = generator.permutation(60), generator.uniform(0.5, 2, 60)
    folds = [Fold(order[:45], order[45:]), Fold(np.append(order[15:], order[20:25]), order[:10])]
    model = machine(kernel=kernel, coef0=1, tol=1e-12)
    if machine in (SVC, NuSVC):
        model.set_params(class_weight="balanced", decision_function_shape="ovo")
    name, values = ("nu", (0.8, 0.6, 0.7)) if machine is NuSVC else ("C", (0.2, 5, 1))
    batches = [[{name: value} for value in values[:2]], [{name: values[2], "gamma": 0.1}]]
    assert_refits(model, X, y, weights, folds, batches, atol=1e-5)


@pytest.mark.parametrize("columns", [4, 40, 200])
def test_large_folds_are_refits_to_within_the_tolerance(columns):
    X, y = sample(SVC, rows=1500, columns=columns)
    rows = np.arange(1500)
    folds = [Fold(rows[300:], rows[:300]), Fold(rows[:1200], rows[1200:])]
    candidates = [{"gamma": 0.5 / columns, "C": C} for C in (0.25, 1, 16)]
    assert_refits(SVC(), X, y, np.ones(1500), folds, [candidates], atol=0.02)


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_a_search_matches_grid_search(kernel):
    X, y = sample(SVC, rows=150, classes=3)
    X = rbf_kernel(X) if kernel == "precomputed" else X
    model, grid = SVC(kernel=kernel, tol=1e-9), {"C": [0.1, 1, 30], "gamma": [0.05, 0.5]}
    ours, theirs = (kind(model, grid, cv=3).fit(X, y) for kind in (PathSearchCV, GridSearchCV))
    np.testing.assert_allclose(*(each.cv_results_["mean_test_score"] for each in (ours, theirs)))


def test_a_fold_that_lacks_a_class_keeps_every_column():
    X, y = sample(SVC, classes=3)
    train = np.flatnonzero(y != 1)
    path = SVC(decision_function_shape="ovo")._path(X, y, None, [Fold(train, np.arange(80))])
    ((result,),) = path.evaluate([{}])
    assert result.scores.shape == (80, 3)
    np.testing.assert_array_equal(result.predictions, SVC().fit(X[train], y[train]).predict(X))


def test_the_axes_follow_the_datas_scale():
    X, y = sample(SVR)
    gamma, C = SVR()._path(X, y, None, []).axes
    far_gamma, far_C = SVR()._path(1e6 + 10 * X, 1000 * y, None, []).axes
    assert (gamma.name, C.name) == ("gamma", "C")
    assert (far_gamma.start, far_C.start) == pytest.approx((gamma.start / 100, C.start * 1000))


def test_when_time_is_up_one_candidate_remains():
    X, y = sample(SVC)
    path = SVC()._path(X, y, None, [Fold(np.arange(60), np.arange(60, 80))] * 2)
    with time_limit(0):
        results = path.evaluate([{"gamma": gamma, "C": C} for gamma in (1, 2) for C in (1, 2)])
    assert [[result.converged for result in row] for row in results] == [[False, False]]
