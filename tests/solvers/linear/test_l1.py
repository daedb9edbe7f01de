"""The proximal Newton method, on a Hessian and by descent on the columns."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from riskbound import LinearSVC, LogisticRegression
from riskbound._losses.logistic import Logistic
from riskbound._matrices.design import as_matrix
from riskbound._matrices.shards import LocalShards, Shard
from riskbound._solvers.linear import (
    column_descent,
    hessian,
    newton,
    proximal_newton,
)
from riskbound._solvers.linear.problem import Penalty, Problem
from riskbound._solvers.linear.solve import solve
from riskbound._solvers.solution import Stop
from tests.linear_cases import L1, Case, one_hot_table
from tests.linear_reference import KINDS


@pytest.mark.parametrize("seed", range(20))
def test_the_length_of_a_combined_step_is_the_best_one(seed):
    generator = np.random.default_rng(seed)
    x, move = generator.normal(size=(2, 30)) * (generator.random((2, 30)) < 0.8)
    limits, slope, lengths = (
        generator.random(30),
        -generator.uniform(0, 20),
        np.linspace(0, 50, 5001),
    )

    def value(t):
        return t * slope + t**2 / 4 + limits @ np.abs(x + t * move)

    found = column_descent._best_length(x, move, limits, slope, 0.5)
    assert found >= 0
    assert value(found) <= min(map(value, lengths)) + 1e-12


@pytest.mark.parametrize("trouble", ["none", "copies", "offset", "huge", "tiny"])
@pytest.mark.parametrize("name", ["logistic-l1", "softmax-l1"])
def test_a_float32_hessian_leaves_the_l1_optimum_alone(name, trouble, monkeypatch):
    X, y, weights = KINDS[name].sample(3, rows=200, columns=12)
    X[:, 0] = {
        "none": X[:, 0],
        "copies": X[:, 1] + 1e-5 * X[:, 0],
        "offset": 1e3 * (X[:, 1] + 1e-4 * X[:, 0]),
        "huge": 1e25 * X[:, 0],
        "tiny": 1e-25 * X[:, 0],
    }[trouble]
    with warnings.catch_warnings(action="ignore"):
        exact = LogisticRegression(l1_ratio=1, tol=1e-9).fit(X, y, weights)
        monkeypatch.setattr(proximal_newton, "_WORTH_ROUGH", 0)
        rough = LogisticRegression(l1_ratio=1, tol=1e-9).fit(X, y, weights)
    assert rough.objective_ == pytest.approx(exact.objective_, rel=1e-8)
    assert rough.converged_ == exact.converged_


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [{"density": 0.1}, {}])
@pytest.mark.parametrize("name", L1)
def test_l1_by_descent_on_the_columns(name, shape, intercept, monkeypatch, spy):
    by_columns, dense = spy(column_descent, "solve"), spy(hessian, "whole")
    monkeypatch.setattr(proximal_newton, "_hessian_in_sweeps", lambda *_: np.inf)
    Case(name, intercept=intercept, rows=50, columns=150, **shape).solve_and_check(1e-6)
    assert by_columns
    assert not dense


@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_l1_descent_takes_units_beyond_float32(unit, monkeypatch):
    monkeypatch.setattr(proximal_newton, "_hessian_in_sweeps", lambda *_: np.inf)
    case = Case(next(n for n in L1 if KINDS[n].l1_ratio == 1), rows=50, columns=150, density=0.1)
    whole = replace(case.problem.shards.whole, matrix=as_matrix(sparse.csr_array(unit * case.X)))
    scaled = replace(case.problem, shards=LocalShards(whole), penalty=Penalty(0.0, unit))
    expected, found = (solve(each, None, Stop(1e-8)) for each in (case.problem, scaled))
    np.testing.assert_allclose(unit * found.coef, expected.coef, atol=1e-4)


def test_l1_takes_few_steps_on_one_hot_columns():
    rng = np.random.default_rng(0)
    X = np.eye(10)[(10 * rng.random((5000, 12)) ** 2).astype(int)].reshape(5000, -1)
    scores = X @ rng.normal(size=120) / 2
    y = np.where(scores - scores.mean() > rng.logistic(size=5000), 1.0, -1.0)
    shards = LocalShards(Shard(as_matrix(X), y, np.ones(5000)))
    found = solve(Problem(shards, Logistic(), 1000.0, Penalty(0.0, 1.0)), None, Stop(1e-6))
    assert found.converged
    assert found.iterations <= 12


def test_raw_word_counts_are_finished_by_descent(data_dir, spy):
    X, y = load_svmlight_file(data_dir / "libsvm" / "news20.counts.gz")
    X, y, fallback = X[::4], y[::4] % 2, spy(newton, "solve")
    assert LinearSVC(max_iter=300).fit(X, y).duality_gap_ <= 1e-4
    assert not fallback
    for C in (0.3, 0.5, 1, 2, 3):
        assert LogisticRegression(C=C, l1_ratio=1).fit(X, y).duality_gap_ <= 1e-4


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("l1_ratio", [1, 0.9])
def test_solving_slow_columns_together_saves_sweeps(l1_ratio, intercept, monkeypatch, spy):
    X, scores = one_hot_table()
    y = scores > np.random.default_rng(1).logistic(size=len(scores))
    model = LogisticRegression(C=4, l1_ratio=l1_ratio, fit_intercept=intercept, tol=1e-7)
    monkeypatch.setattr(proximal_newton, "_hessian_in_sweeps", lambda *_: np.inf)
    descents = spy(column_descent, "solve")

    def fit():
        descents.clear()
        assert model.fit(X, y).converged_
        return model.objective_, sum(sweeps for _, sweeps in descents)

    objective, sweeps = fit()
    monkeypatch.setattr(column_descent, "_CHOICES", ())
    expected, plain_sweeps = fit()
    assert objective == pytest.approx(expected, rel=1e-7)
    assert sweeps < 0.85 * plain_sweeps
