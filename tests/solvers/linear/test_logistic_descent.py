"""Dual descent on the logistic and softmax losses, far from the optimum and from warm starts."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.special import softmax, xlogy
from sklearn.linear_model import LogisticRegression as Reference
from sklearn.preprocessing import normalize

from riskbound import LinearSVC, LogisticRegression, PathSearchCV
from riskbound._losses.softmax import Softmax
from riskbound._matrices.design import as_matrix
from riskbound._matrices.shards import Shard
from riskbound._solvers.linear import augmented_lagrangian, dual_descent, momentum, newton, sweeps
from riskbound._solvers.linear.sweeps import DescentState, SoftmaxSweeper
from riskbound._solvers.solution import Stop
from tests.linear_cases import Case


def documents(classes, rows=1500, words=4000):
    """Unit rows of Zipf's words, with a topic's own words added."""
    random = np.random.default_rng(0)
    y = random.choice(classes, rows, p=softmax(np.arange(classes) / classes))
    columns = (words ** random.random((rows, 60))).astype(int) - 1
    columns[:, :4] = (columns[:, :4] + 500 * y[:, None]) % words
    entries = np.log(columns.ravel() + 2.0), (np.arange(rows).repeat(60), columns.ravel())
    return normalize(sparse.csr_matrix(entries, (rows, words))), y


@pytest.mark.parametrize("C", [0.01, 1, 1e4])
@pytest.mark.parametrize("classes", [2, 3, 4, 7])
def test_text_takes_few_sweeps_at_any_C(classes, C, spy):
    X, y = documents(classes)
    fallback = spy(newton, "solve")
    model = LogisticRegression(C=C).fit(X, y)
    assert model.duality_gap_ <= 1e-4
    assert model.n_iter_.max() <= (30 if C > 1 else 6)
    assert not fallback


@pytest.mark.parametrize("classes", [2, 5])
def test_descent_finds_scikit_learns_coefficients(classes, spy):
    X, y = documents(classes)
    weights, fallback = np.arange(len(y)) % 3, spy(newton, "solve")
    found = LogisticRegression(C=300, tol=1e-10).fit(X, y, weights)
    expected = Reference(C=300, solver="newton-cg", tol=1e-12).fit(X, y, weights)
    assert not fallback
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=2e-3)
    np.testing.assert_allclose(found.predict_proba(X), expected.predict_proba(X), atol=2e-4)


def test_the_intercept_does_not_hold_up_a_firm_hinge(spy):
    X, y = documents(2)
    fallback = spy(augmented_lagrangian, "solve")
    assert LinearSVC(C=0.003, loss="hinge").fit(X, y).n_iter_ <= 8
    assert not fallback


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_the_unit_of_the_weights_does_not_slow_descent(unit):
    X, y = documents(8)
    model = LogisticRegression(C=1e-3 / unit).fit(X, y == 0, np.full(len(y), unit))
    assert model.converged_
    assert model.n_iter_.max() <= 8


@pytest.mark.parametrize("intercept", [True, False])
def test_softmax_descent_on_dense_rows_and_from_a_start(intercept):
    case = Case("softmax", intercept=intercept, rows=40, columns=60)
    rough = dual_descent.solve(replace(case.problem, C=3.0), None, Stop(1e-2), 1e5)
    for start in (None, rough):
        case.check(found := dual_descent.solve(case.problem, start, Stop(1e-9), 1e5), 1e-9)
    assert dual_descent.solve(case.problem, found, Stop(1e-8), 1e5).iterations == 1


@pytest.mark.parametrize("classes", [3, 8, 21])
def test_a_visit_maximises_the_rows_part_of_the_dual(classes):
    random, loss = np.random.default_rng(0), Softmax(classes)
    shard = Shard(as_matrix(np.ones((1, 1)), False), np.array([0]), np.ones(1))
    for _ in range(1000):
        scores, logs = random.normal(size=(2, classes)) * 10 ** random.uniform(-1, 2.5, (2, 1))
        old, reach = softmax(logs), 10 ** random.uniform(-4, 7)
        state = DescentState(loss, reach, np.column_stack([scores, 0 * scores]), 0.0)
        sweeper = SoftmaxSweeper(state, shard, (np.eye(classes)[0] - old)[:, None])
        sweeper.sweep()
        new = (np.eye(classes)[0] - sweeper.shares()[:, 0]).clip(0)
        change = new - old
        gain = change @ (scores - reach * change / 2) - np.sum(xlogy(new, new) - xlogy(old, old))
        assert gain >= -1e-9
        np.testing.assert_allclose(state.point[:, 0], scores - reach * change, atol=1e-7)
        # At the maximum the chances are those of the new scores.
        if reach < 100:
            np.testing.assert_allclose(new, softmax(state.point[:, 0]), atol=0.02)


@pytest.mark.parametrize("classes", [2, 4])
def test_slow_descent_leaves_newton_enough_of_100_iterations(classes, monkeypatch):
    # Without its extra sweeps and its forecast, descent uses up whatever budget it is given.
    monkeypatch.setattr(sweeps, "_MOST_ROUNDS", 0)
    monkeypatch.setattr(momentum, "_LEAST_PASSES", np.inf)
    monkeypatch.setattr(dual_descent, "_FIRST_CHECK", np.inf)
    X, y = documents(classes)
    X, y = sparse.vstack([X, X[:50]]), np.append(y, (y[:50] + 1) % classes)
    assert LogisticRegression(C=1e4, max_iter=100).fit(X, y).converged_


def test_near_copies_with_other_labels_get_further_sweeps(monkeypatch):
    X, y = documents(4)
    X, y = sparse.vstack([X, X[:10]]), np.append(y, (y[:10] + 1) % 4)
    quick = LogisticRegression(C=1000).fit(X, y).n_iter_
    monkeypatch.setattr(sweeps, "_MOST_ROUNDS", 1)
    assert quick < 0.6 * LogisticRegression(C=1000).fit(X, y).n_iter_


@pytest.mark.parametrize("classes", [2, 4])
def test_a_search_on_text_stays_with_descent(classes, spy):
    X, y = documents(classes)
    fallback, grid = spy(newton, "solve"), {"C": [0.5, 4, 32, 256]}
    search = PathSearchCV(LogisticRegression(tol=1e-8), grid, cv=3, scoring="neg_log_loss").fit(
        X, y
    )
    assert not fallback
    alone = PathSearchCV(LogisticRegression(tol=1e-8), {"C": [256]}, cv=3, scoring="neg_log_loss")
    expected = alone.fit(X, y).cv_results_["mean_test_score"][0]
    assert search.cv_results_["mean_test_score"][-1] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("classes", [2, 4])
def test_a_warm_start_carries_descent_on(classes, spy):
    X, y = documents(classes)
    fallback = spy(newton, "solve")
    model = LogisticRegression(C=100, warm_start=True).fit(X, y)
    assert model.fit(X, y).n_iter_.max() <= 2
    # Duals that were found for other labels and weights are still a valid start.
    other, weights = y[::-1], 1 + np.arange(len(y)) % 5
    cold = LogisticRegression(C=100).fit(X, other, weights)
    assert model.fit(X, other, weights).objective_ == pytest.approx(cold.objective_, rel=1e-4)
    assert not fallback


@pytest.mark.parametrize("dense", [False, True])
def test_softmax_descent_reads_float32_rows_exactly(dense, spy):
    X, y = documents(5, rows=1200, words=2500)
    X, descents = X.astype(np.float32), spy(dual_descent, "solve")
    found = LogisticRegression(tol=1e-9).fit(X.toarray() if dense else X, y)
    expected = LogisticRegression(tol=1e-9).fit(X.astype(np.float64), y)
    assert [each.converged for each in descents] == [True, True]
    assert found.objective_ == pytest.approx(expected.objective_, rel=2e-9)
