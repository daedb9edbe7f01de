"""Dual coordinate descent: when it is chosen, what speeds it up, and its hand-over."""

import math
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy import sparse

from riskbound._matrices.design import as_matrix
from riskbound._matrices.shards import LocalShards
from riskbound._solvers.linear import (
    augmented_lagrangian,
    costs,
    dual_descent,
    momentum,
    newton,
    slow_rows,
    sweep_loops,
)
from riskbound._solvers.linear import solve as choice
from riskbound._solvers.linear.solve import solve
from riskbound._solvers.linear.sweeps import DescentState
from riskbound._solvers.solution import Stop
from tests.linear_cases import KINKED, PIECEWISE, Case, assert_handed_over


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("name", [*PIECEWISE, "logistic", "softmax"])
def test_dual_coordinate_descent(name, intercept):
    case = Case(name, intercept=intercept, rows=50, columns=80, density=0.1)
    case.check(dual_descent.solve(case.problem, None, Stop(1e-7), 1e5), 1e-7)
    for sweeps in range(4):
        case.check(dual_descent.solve(case.problem, None, Stop(0, sweeps), 1e5), 1)


@pytest.mark.parametrize("passes", [1, 5, 1e5])
def test_the_logistic_loss_converges_however_long_descent_runs(passes, monkeypatch, spy):
    descents = spy(dual_descent, "solve")
    monkeypatch.setattr(choice, "_passes_for_descent", lambda _: passes)
    case = Case("logistic", rows=50, columns=80, density=0.1)
    assert choice._descent_suits(case.problem, None, Stop())
    assert solve(case.problem, None, Stop(1e-9, max_iter=6)).converged
    rough = solve(replace(case.problem, C=0.2), None, Stop(1e-3))
    for start in (None, rough):
        case.check(solve(case.problem, start, Stop(1e-9)), 1e-9)
    assert [solution.converged for solution in descents[-2:]] == 2 * [passes == 1e5]


@pytest.mark.parametrize("name", PIECEWISE)
def test_newton_takes_over_from_coordinate_descent(name, monkeypatch, spy):
    first = spy(dual_descent, "solve")
    second = spy(augmented_lagrangian if name in KINKED else newton, "solve")
    monkeypatch.setattr(costs, "newton_in_passes", lambda *_: 300)
    monkeypatch.setattr(choice, "_TALL_REACH", np.inf)
    Case(name, rows=80, columns=20).solve_and_check(1e-11)
    assert_handed_over(first, second)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(("name", "shape"), list(product(PIECEWISE, [{"density": 0.3}, {}])))
def test_momentum_saves_sweeps_and_keeps_the_optimum(name, shape, intercept, monkeypatch):
    case = Case(name, intercept=intercept, rows=120, columns=100, **shape)
    quick = dual_descent.solve(case.problem, None, Stop(1e-9), 20_000)
    case.check(quick, 1e-9)
    monkeypatch.setattr(momentum, "_LEAST_PASSES", math.inf)
    plain = dual_descent.solve(case.problem, None, Stop(1e-9), 20_000)
    assert plain.converged
    assert quick.iterations < 0.8 * plain.iterations


@pytest.mark.parametrize("intercept", [True, False])
def test_momentum_saves_logistic_sweeps_over_many_shuffles(intercept, monkeypatch):
    """One fit takes about twenty sweeps, and its shuffle alone moves that by two."""
    case = Case("logistic", intercept=intercept, rows=120, columns=100, density=0.3)

    def fit(seed):
        state = partial(DescentState, shuffler=np.random.default_rng(seed))
        monkeypatch.setattr(dual_descent, "DescentState", state)
        return dual_descent.solve(case.problem, None, Stop(1e-9), 20_000)

    quick = [fit(seed) for seed in range(30)]
    case.check(quick[0], 1e-9)
    monkeypatch.setattr(momentum, "_LEAST_PASSES", math.inf)
    plain = [fit(seed) for seed in range(30)]
    assert all(each.converged for each in quick + plain)
    assert sum(each.iterations for each in quick) < 0.8 * sum(each.iterations for each in plain)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("name", PIECEWISE)
def test_long_parallel_rows_are_solved_for_together(name, intercept, monkeypatch):
    """As in word counts: a tenth of the rows repeat one word hundreds of times."""
    case = Case(name, intercept=intercept, rows=150, columns=400, density=0.05)
    case.X[5::15, 0] = np.geomspace(100, 300, 10)
    case.y[5::15] = case.problem.shards.whole.targets[5::15] = [1, -1] * 5
    whole = replace(
        case.problem.shards.whole, matrix=as_matrix(sparse.csr_array(case.X), intercept)
    )
    problem = replace(case.problem, shards=LocalShards(whole))
    case.optimum = case.kind.optimum(case.X, case.y, 0.7 * case.weights, intercept)
    quick = dual_descent.solve(problem, None, Stop(1e-7), 1e6)
    case.check(quick, 1e-7)
    monkeypatch.setattr(slow_rows, "_MOST_ROWS", 0)
    assert not dual_descent.solve(problem, None, Stop(1e-7, 2 * quick.iterations), 1e6).converged


@pytest.mark.parametrize(("C", "descends"), [(0.02, True), (20, False)])
@pytest.mark.parametrize("name", ["logistic", "squared-hinge"])
def test_descent_on_tall_data_needs_a_firm_penalty(name, C, descends):
    problem = Case(name, rows=200, columns=20, density=0.1).problem
    assert choice._descent_suits(replace(problem, C=C), None, Stop()) == descends


def test_a_firm_hinge_on_wide_rows_gets_all_its_passes(monkeypatch, spy):
    fallback = spy(augmented_lagrangian, "solve")
    monkeypatch.setattr(choice, "_is_quick_hinge", lambda _: True)
    monkeypatch.setattr(costs, "newton_in_passes", lambda *_: math.inf)
    Case("hinge", rows=50, columns=80, density=0.1).solve_and_check(1e-9)
    assert not fallback


def test_the_shuffle_gives_every_order_equally_often():
    random, orders = np.random.default_rng(0), np.tile(np.arange(3), (6000, 1))
    for order in orders:
        sweep_loops.shuffle(order, random.random(3))
    counts = np.unique(orders, axis=0, return_counts=True)[1]
    assert len(counts) == 6
    assert np.abs(counts - 1000).max() < 100


def test_momentum_keeps_the_logistic_optimum_on_dense_rows(spy):
    steps, case = spy(momentum.Momentum, "_best_shares"), Case("logistic", rows=120, columns=100)
    case.check(dual_descent.solve(case.problem, None, Stop(1e-9), 20_000), 1e-9)
    assert steps


def test_slow_descent_leaves_a_small_max_iter_to_newton(monkeypatch, spy):
    first, second = spy(dual_descent, "solve"), spy(newton, "solve")
    monkeypatch.setattr(costs, "newton_in_passes", lambda *_: math.inf)
    case = Case("squared-tube", rows=100, columns=100)
    solve(replace(case.problem, C=1000.0), None, Stop(1e-8, max_iter=50))
    assert_handed_over(first, second)
