"""Small linear problems with their optima from Clarabel, on which a route can be forced."""

import numpy as np
import pytest
from scipy import sparse

from riskbound._estimators.validation import check_labels
from riskbound._matrices.design import as_matrix
from riskbound._matrices.shards import LocalShards, Shard
from riskbound._solvers.linear.problem import Problem
from riskbound._solvers.linear.solve import solve
from riskbound._solvers.solution import Reason, Stop
from tests.linear_reference import KINDS

L2 = [name for name, kind in KINDS.items() if not kind.l1_ratio]
L1 = [name for name in KINDS if name not in L2]
KINKED = ["hinge", "absolute", "tube"]
PIECEWISE = [*KINKED, "squared-hinge", "squared-tube"]


def assert_handed_over(first, second):
    assert [solution.reason for solution in first] == [Reason.STALLED]
    assert [solution.reason for solution in second] == [Reason.CONVERGED]


class Case:
    def __init__(self, name, shards=LocalShards, intercept=True, **shape):
        self.kind = KINDS[name]
        self.X, self.y, self.weights = self.kind.sample(3, **shape)
        self.weights[::7] = 0
        estimator = self.kind.estimator()
        settings = estimator._linear_settings()
        y = self.y if self.kind.regression else check_labels(self.y, len(self.y))
        task = estimator._task(y, self.weights, settings)
        X = sparse.csr_array(self.X) if "density" in shape else self.X
        whole = Shard(as_matrix(X, intercept), task.targets(0), self.weights)
        self.problem = Problem(shards(whole), task.loss, 0.7, settings.penalty)
        self.optimum = self.kind.optimum(self.X, self.y, 0.7 * self.weights, intercept)

    def check(self, solution, tol):
        costs = 0.7 * self.weights
        primal = self.kind.objective(solution.coef, solution.intercept, self.X, self.y, costs)
        assert solution.objective == pytest.approx(primal, rel=1e-12)
        assert primal - self.optimum <= (solution.gap + 1e-12) * primal
        assert solution.gap <= tol
        assert primal >= self.optimum * (1 - 1e-6)

    def solve_and_check(self, tol=1e-7):
        self.check(solve(self.problem, None, Stop(tol)), tol)


def one_hot_table(rows=12_000, levels=(3, 4, 6, 10, 20, 50, 200, 3000)):
    """Sparse indicators of skewed categories, and a linear score of them."""
    random, levels = np.random.default_rng(0), np.array(levels)
    codes = ((levels + 1) ** random.random((rows, len(levels)))).astype(int) - 1
    columns = (codes + np.cumsum(levels) - levels).ravel()
    X = sparse.csr_array((np.ones(codes.size), (np.arange(rows).repeat(len(levels)), columns)))
    scores = X @ random.normal(size=X.shape[1])
    return X, scores - scores.mean()
