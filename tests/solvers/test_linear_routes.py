"""Each route through the linear solvers, forced on a small problem and checked by Clarabel."""

import math
import pickle
import warnings
from dataclasses import replace
from functools import partial, reduce
from itertools import product

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from riskbound import LinearSVC, LogisticRegression
from riskbound._estimators.linear import path as linear_path
from riskbound._estimators.path import Fold
from riskbound._estimators.validation import check_labels
from riskbound._losses.hinge import Hinge
from riskbound._losses.logistic import Logistic
from riskbound._matrices.design import as_matrix
from riskbound._matrices.matrix import Matrix
from riskbound._matrices.partitions import Partition, StreamedPartitions
from riskbound._matrices.shards import LocalShards, Shard, Shards, add
from riskbound._matrices.sparse import SparseMatrix
from riskbound._runtime.threads import blocks, use_threads
from riskbound._solvers.linear import (
    augmented_lagrangian,
    column_descent,
    costs,
    dual_descent,
    factors,
    hessian,
    lasso,
    line_search,
    momentum,
    newton,
    newton_system,
    proximal_newton,
    screening,
    slow_rows,
    streamed_descent,
    surrogate,
    sweep_loops,
)
from riskbound._solvers.linear import solve as choice
from riskbound._solvers.linear.problem import Penalty, Problem
from riskbound._solvers.linear.solve import solve
from riskbound._solvers.linear.sweeps import DescentState
from riskbound._solvers.solution import Reason, Stop
from tests.linear_reference import KINDS

L2 = [name for name, kind in KINDS.items() if not kind.l1_ratio]
L1 = [name for name in KINDS if name not in L2]
KINKED = ["hinge", "absolute", "tube"]
PIECEWISE = [*KINKED, "squared-hinge", "squared-tube"]


@pytest.fixture(autouse=True)
def _one_thread():
    with use_threads(1):
        yield


@pytest.fixture
def spy(monkeypatch):
    """Wrap a function, and return the list to which each of its results is added."""

    def spy(owner, name):
        function, results = getattr(owner, name), []

        def recording(*arguments, **options):
            results.append(function(*arguments, **options))
            return results[-1]

        monkeypatch.setattr(owner, name, recording)
        return results

    return spy


def assert_handed_over(first, second):
    assert [solution.reason for solution in first] == [Reason.STALLED]
    assert [solution.reason for solution in second] == [Reason.CONVERGED]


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


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("name", [*PIECEWISE, "logistic"])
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


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("shape", [{"density": 0.1}, {}])
@pytest.mark.parametrize("name", L1)
def test_l1_by_descent_on_the_columns(name, shape, intercept, monkeypatch, spy):
    by_columns, dense = spy(column_descent, "solve"), spy(lasso, "solve_with_hessian")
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


@pytest.mark.parametrize("lifetime", [1, 37, 10**9])
@pytest.mark.parametrize("name", KINDS)
def test_distant_shards_that_lose_their_state(name, lifetime):
    Case(name, lambda whole: Distant(whole, lifetime), rows=90).solve_and_check(1e-6)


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
