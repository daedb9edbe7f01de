"""Linear solvers on rows that are on disk or on other machines."""

import pickle
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import pytest
from scipy import sparse

from riskbound._losses.hinge import Hinge
from riskbound._matrices.design import as_matrix
from riskbound._matrices.partitions import Partition, StreamedPartitions
from riskbound._matrices.shards import Shard, Shards, add
from riskbound._runtime.threads import blocks
from riskbound._solvers.linear import (
    augmented_lagrangian,
    line_search,
    streamed_descent,
)
from riskbound._solvers.linear import solve as choice
from riskbound._solvers.linear.problem import Problem
from riskbound._solvers.linear.solve import solve
from riskbound._solvers.solution import Stop
from tests.linear_cases import KINKED, Case, assert_handed_over
from tests.linear_reference import KINDS


class Distant(Shards):
    """Three shards that get copies of their arguments, and lose their state every few passes."""

    def __init__(self, whole, lifetime):
        self.whole, self.lifetime, self.passes = whole, lifetime, 0
        self.layout, self.keeps_state = whole.matrix.layout, lifetime > 1

    def total(self, step, *arguments):
        if self.passes % self.lifetime == 0:
            cuts = blocks(self.layout.rows, self.layout.rows // 3 + 1)
            self.parts = [self.whole.take(rows) for rows in cuts]
        self.passes += 1
        step, arguments = pickle.loads(pickle.dumps((step, arguments)))
        return reduce(add, (step(shard, *arguments) for shard in self.parts))


def view(part, intercept=True):
    return Shard(as_matrix(part.X, intercept), np.array(part.y), np.array(part.weights))


def on_disk(whole):
    """Five shards, of which one is empty and one has no weight."""
    X, y, weights = whole.matrix.features(), whole.targets, whole.weights
    cuts = [slice(0, 1), slice(1, 20), slice(20, 20), slice(20, 35), slice(35, None)]
    loaders = [partial(Partition, X[rows], y[rows], weights[rows]) for rows in cuts]
    layout = whole.matrix.layout
    return StreamedPartitions(loaders).shards(partial(view, intercept=layout.intercept), layout)


@pytest.mark.parametrize("kept", [100, 10**6])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("name", KINKED)
def test_descent_over_shards_on_disk(name, intercept, kept, monkeypatch):
    monkeypatch.setattr(streamed_descent, "_KEPT_VALUES", kept)
    case = Case(name, on_disk, intercept, rows=50, columns=80, density=0.1)
    case.check(streamed_descent.solve(case.problem, Stop(1e-7), 1e5), 1e-7)
    case.check(streamed_descent.solve(case.problem, Stop(0, 2), 1e5), 1)


def test_rows_sorted_by_label_are_mixed_so_that_descent_is_as_quick(monkeypatch):
    monkeypatch.setattr(streamed_descent, "_KEPT_VALUES", 1000)
    rng = np.random.default_rng(0)
    X = sparse.random_array((2000, 200), density=0.03, rng=rng, format="csr")
    y = np.sign(X @ rng.normal(size=200) + rng.normal(size=2000))
    # Like the commonest words, which every shard of one class drags its own way.
    X = sparse.hstack([X, rng.random((2000, 3))], format="csr")

    def solution(order):
        loaders = [
            partial(Partition, X[rows], y[rows], np.ones(500)) for rows in np.split(order, 4)
        ]
        shards = StreamedPartitions(loaders).shards(view, as_matrix(X).layout)
        return streamed_descent.solve(Problem(shards, Hinge(), 0.1), Stop(1e-4), 1e5)

    shuffled, ordered = solution(np.arange(2000)), solution(np.argsort(y))
    assert ordered.converged
    assert ordered.objective == pytest.approx(shuffled.objective, rel=1e-4)
    assert ordered.iterations <= 1.5 * shuffled.iterations


def test_newton_takes_over_from_descent_on_disk(monkeypatch, spy):
    first, second = spy(streamed_descent, "solve"), spy(augmented_lagrangian, "solve")
    monkeypatch.setattr(choice, "_passes_for_descent", lambda _: 2)
    Case("hinge", on_disk, rows=80, columns=20, density=0.3).solve_and_check(1e-10)
    assert_handed_over(first, second)


@pytest.mark.parametrize("name", ["logistic", "softmax"])
def test_a_good_start_on_distant_shards_spares_the_line_search(name, monkeypatch):
    case = Case(name, lambda whole: Distant(whole, 1), rows=90)
    start = solve(case.problem, None, Stop(1e-3))
    monkeypatch.delattr(line_search, "step_length")
    case.check(solve(case.problem, start, Stop(1e-8)), 1e-8)


@pytest.mark.parametrize("name", ["logistic", "squared-hinge"])
def test_a_bad_start_on_distant_shards_still_converges(name):
    case = Case(name, lambda whole: Distant(whole, 1), rows=90)
    start = solve(case.problem, None, Stop(1e-3))
    case.check(solve(case.problem, replace(start, coef=-50 * start.coef), Stop(1e-8)), 1e-8)


@pytest.mark.parametrize("lifetime", [1, 37, 10**9])
@pytest.mark.parametrize("name", KINDS)
def test_distant_shards_that_lose_their_state(name, lifetime):
    Case(name, lambda whole: Distant(whole, lifetime), rows=90).solve_and_check(1e-6)
