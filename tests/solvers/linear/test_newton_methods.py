"""Newton's methods with an l2 penalty: their linear systems, starts and screening."""

import math

import numpy as np
import pytest

from riskbound import LogisticRegression
from riskbound._estimators.linear import path as linear_path
from riskbound._estimators.path import Fold
from riskbound._matrices.matrix import Matrix
from riskbound._matrices.shards import LocalShards
from riskbound._matrices.sparse import SparseMatrix
from riskbound._solvers.linear import (
    costs,
    factors,
    hessian,
    newton,
    newton_system,
    screening,
    surrogate,
)
from riskbound._solvers.linear import solve as choice
from riskbound._solvers.linear.solve import solve
from riskbound._solvers.solution import Stop
from tests.linear_cases import KINKED, L2, Case
from tests.linear_reference import KINDS


@pytest.mark.parametrize("name", L2)
def test_conjugate_gradients_alone(name, monkeypatch, spy):
    iterated, factorised = (
        spy(newton_system, "conjugate_gradients"),
        spy(factors, "cholesky_inverse"),
    )
    monkeypatch.setattr(costs, "factor", lambda size: math.inf)
    monkeypatch.setattr(costs, "newton_in_passes", lambda *_: 0)
    Case(name, rows=60, columns=30, density=0.3).solve_and_check()
    assert iterated
    assert not factorised


@pytest.mark.parametrize("columns", [8, 70])
@pytest.mark.parametrize("name", L2)
def test_factorisations_kept_as_preconditioners(name, columns, monkeypatch, spy):
    diagonals = spy(newton_system.NewtonSystem, "_diagonal")
    iterated = spy(newton_system, "conjugate_gradients")
    monkeypatch.setattr(newton_system, "_CHEAP", 0)
    Case(name, columns=columns).solve_and_check()
    # A run of conjugate gradients that asked for no diagonal had a factorisation.
    assert len(iterated) > len(diagonals)


def test_a_float32_preconditioner_costs_no_accuracy(monkeypatch):
    precisions, gram = set(), Matrix.gram
    monkeypatch.setattr(newton_system, "_WORTH_ROUGH", 0)
    monkeypatch.setattr(newton_system, "_WORTH_THREADS", 0)
    monkeypatch.setattr(costs, "factor", lambda size: math.inf if size > 41 else 0)
    monkeypatch.setattr(Matrix, "gram", lambda *given: precisions.add(given[2:]) or gram(*given))
    Case("softmax", rows=120, columns=40).solve_and_check(1e-10)
    assert precisions == {(np.float32,)}


@pytest.mark.parametrize("shape", [{}, {"density": 0.1}])
@pytest.mark.parametrize("name", L2)
def test_far_more_columns_than_rows(name, shape, spy):
    through_rows = spy(factors.RowSpace, "inverse")
    Case(name, rows=20, columns=200, **shape).solve_and_check()
    assert through_rows


def test_a_path_reuses_hessians_and_follows_its_trend(monkeypatch, spy):
    X, y, _ = KINDS["logistic"].sample(3, rows=6000, columns=20)
    folds = [Fold(np.arange(5000), np.arange(5000, 6000))]
    grid = [{"C": C} for C in 2.0 ** np.arange(-10, -2)]
    fits, read, gram = spy(newton, "solve"), [], Matrix.gram
    monkeypatch.setattr(Matrix, "gram", lambda X, w: read.append(np.count_nonzero(w)) or gram(X, w))
    found = LogisticRegression()._path(X, y, None, folds).evaluate(grid)
    steps, rows_read = sum(fit.iterations for fit in fits), sum(read)
    monkeypatch.setattr(linear_path, "_FARTHEST", 0)
    monkeypatch.setattr(LocalShards, "restore", lambda *_: None)
    LogisticRegression()._path(X, y, None, folds).evaluate(grid)
    assert steps < sum(fit.iterations for fit in fits) - steps
    assert rows_read < 0.8 * (sum(read) - rows_read)
    for candidate, (result,) in zip(grid, found, strict=True):
        refit = LogisticRegression(tol=1e-10, **candidate).fit(X[:5000], y[:5000])
        np.testing.assert_allclose(result.scores, refit.decision_function(X[5000:]), atol=0.05)


@pytest.mark.parametrize("name", KINKED)
def test_a_gradient_is_brought_up_to_date_from_the_rows_that_changed(name, monkeypatch):
    case, expand = Case(name, rows=600, columns=10), surrogate.expand
    rmatvec, read, shares = Matrix.rmatvec, [], []
    monkeypatch.setattr(Matrix, "rmatvec", lambda X, v: read.append(v) or rmatvec(X, v))

    def checked(shard, envelope, at):
        sums, duals = expand(shard, envelope, at), envelope.terms(shard, at).weighted_dual
        np.testing.assert_allclose(sums.negative_gradient, rmatvec(shard.matrix, duals), atol=1e-10)
        shares.append(np.count_nonzero(read[-1]) / max(1, np.count_nonzero(duals)))
        return sums

    monkeypatch.setattr(newton_system, "expand", checked)
    case.solve_and_check(1e-10)
    assert np.median(shares) < 0.5


@pytest.mark.parametrize("name", KINKED)
def test_the_duals_are_feasible_sparse_and_give_the_coefficients(name):
    case = Case(name)
    solution = solve(case.problem, None, Stop(1e-12))
    assert np.all(np.abs(solution.dual) <= 0.7 * case.weights * (1 + 1e-15))
    assert solution.dual.sum() == pytest.approx(0, abs=1e-12)
    assert solution.dual @ case.X == pytest.approx(solution.coef, abs=1e-5)
    residuals = case.y - case.X @ solution.coef - solution.intercept
    depth = case.y * residuals if name == "hinge" else abs(residuals) - case.kind.epsilon
    assert not solution.dual[depth < -1e-3].any()


@pytest.mark.parametrize("near", [0.2, 1.0])
@pytest.mark.parametrize("shape", [{}, {"density": 0.5}])
@pytest.mark.parametrize("name", KINKED)
def test_screening_with_enough_near_rows_and_with_too_few(name, shape, near, monkeypatch, spy):
    screened, reduced = spy(screening, "solve"), spy(screening, "_ReducedProblem")
    monkeypatch.setattr(choice, "_TALL", 0)
    monkeypatch.setattr(choice, "_NEAR", near)
    case = Case(name, rows=1000, columns=3, **shape)
    solution = solve(case.problem, None, Stop(1e-8))
    case.check(solution, 1e-8)
    assert len(screened) == 1
    assert reduced
    assert name == "hinge" or screened[0].converged == (near == 1)
    assert solution.dual @ case.X == pytest.approx(solution.coef, abs=1e-2)
    for steps in (0, 2, 5):
        case.check(solve(case.problem, None, Stop(0, steps)), 1)


@pytest.mark.parametrize("shape", [{}, {"density": 0.1}])
@pytest.mark.parametrize("name", L2)
def test_a_start_from_a_sample_and_updated_hessians(name, shape, monkeypatch, spy):
    starts = spy(choice, "_solve_sample")
    storage = SparseMatrix if shape else Matrix
    least, signed_gram = [], storage.signed_gram
    monkeypatch.setattr(
        storage, "signed_gram", lambda X, w: least.append(w.min()) or signed_gram(X, w)
    )
    monkeypatch.setattr(choice, "_NEAR", 0.5)
    monkeypatch.setattr(choice, "_TALL", 0)
    monkeypatch.setattr(choice, "_ROWS_A_COLUMN", 1)
    monkeypatch.setattr(hessian, "_WORTH_UPDATING", 0)
    Case(name, rows=600, columns=10, **shape).solve_and_check(1e-10)
    assert [start is not None for start in starts] == [True]
    # Only an update takes a row's term out again. The softmax's Hessian is always summed afresh.
    assert name == "softmax" or min(least) < 0
