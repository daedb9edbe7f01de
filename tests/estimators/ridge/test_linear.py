import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from riskbound import LinearRegression, Ridge
from riskbound._runtime.errors import InputError
from riskbound._solvers.ridge import iterative, mixed_precision
from riskbound._solvers.ridge.problem import LeastSquares
from tests.awkward import AWKWARD
from tests.least_squares import reference_ridge, regression_problem, sparse_problem
from tests.linear_cases import one_hot_table

SHAPES = [(60, 7), (12, 40), (9, 9), (10, 9), (700, 3)]


@parametrize_with_checks([Ridge(), LinearRegression()])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("alpha", [0.0, 1e-3, 5.0])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csc_array])
def test_matches_a_stacked_least_squares_solve(shape, alpha, intercept, form):
    X, Y, weights = regression_problem(*shape, targets=2)
    model = Ridge(alpha, fit_intercept=intercept).fit(form(X), Y, weights)
    coef, offset = reference_ridge(X, Y, weights, alpha, intercept)
    np.testing.assert_allclose(model.coef_, coef.T, atol=1e-8)
    np.testing.assert_allclose(model.intercept_, offset, atol=1e-8)
    residuals = Y - X @ coef - offset
    objective = weights @ (residuals**2).sum(axis=1) + alpha * (coef**2).sum()
    assert model.objective_ == pytest.approx(objective, rel=1e-8, abs=1e-12)
    assert model.converged_
    assert np.isnan(model.duality_gap_) if alpha == 0 else model.duality_gap_ < 1e-12


@pytest.mark.parametrize("name", ["Ridge", "LinearRegression"])
@pytest.mark.parametrize("targets", [(), (1,), (3,)])
@pytest.mark.parametrize("intercept", [True, False])
def test_shapes_are_scikit_learns(name, targets, intercept):
    X, Y, _ = regression_problem(30, 4, targets=3)
    y = Y[:, : np.prod(targets, dtype=int)].reshape(30, *targets)
    ours = {"Ridge": Ridge, "LinearRegression": LinearRegression}[name](fit_intercept=intercept)
    theirs = getattr(linear_model, name)(fit_intercept=intercept).fit(X, y)
    ours.fit(X, y)
    for mine, expected in [
        (ours.coef_, theirs.coef_),
        (ours.intercept_, theirs.intercept_),
        (ours.predict(X), theirs.predict(X)),
    ]:
        np.testing.assert_allclose(mine, expected, strict=True)


def test_each_target_may_have_its_own_penalty():
    X, Y, _ = regression_problem(30, 4, targets=3)
    alphas = np.array([0.1, 30.0, 0.1])
    expected = linear_model.Ridge(alphas).fit(X, Y)
    np.testing.assert_allclose(Ridge(alphas).fit(X, Y).coef_, expected.coef_)


@pytest.mark.parametrize("shape", [(40, 6), (6, 40)])
@pytest.mark.parametrize("repeated", [False, True])
def test_rank_and_singular_values(shape, repeated):
    X, Y, _ = regression_problem(*shape)
    if repeated:
        X[:, 1], X[1] = X[:, 0], X[0]
        X[:, 1] = X[:, 0]
    X[:, 2] = 3.3
    model = LinearRegression().fit(X, Y)
    centred = X - X.mean(axis=0)
    assert model.rank_ == np.linalg.matrix_rank(centred, tol=1e-9)
    np.testing.assert_allclose(model.singular_, linalg.svdvals(centred), atol=1e-7)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_dummy_columns_get_the_least_norm_beside_a_nanosecond_clock(form):
    generator = np.random.default_rng(0)
    dummies = np.eye(3)[generator.integers(3, size=200)]
    ticks = np.rint(1e15 * generator.normal(size=200))
    y = dummies @ [1.0, 2.0, 6.0] + 1e-15 * ticks
    model = LinearRegression().fit(form(np.column_stack([dummies, 1.7e18 + ticks])), y)
    np.testing.assert_allclose(model.coef_ * [1, 1, 1, 1e15], [-2, -1, 3, 1], atol=1e-7)


def test_a_sum_of_offset_columns_counts_as_dependent():
    X = np.random.default_rng(0).normal(size=(50, 2)) + 1e6
    X = np.column_stack([X, X.sum(axis=1)])
    noise = np.random.default_rng(1).normal(size=50)
    model = LinearRegression().fit(X, X[:, 2] + noise)
    assert model.rank_ == 2
    assert np.abs(model.coef_).max() < 2


@pytest.mark.parametrize("degree", [5, 8, 12])
def test_powers_of_one_column_are_recovered(degree):
    X = np.linspace(0, 1, 200)[:, None] ** np.arange(1, degree + 1)
    model = LinearRegression().fit(X, X.sum(axis=1) + 2)
    np.testing.assert_allclose(model.coef_, 1, atol=1e-14 * np.linalg.cond(X))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("columns", [0, 300])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_timestamp_column_matches_qr(seed, columns, form):
    case = AWKWARD["ridge_timestamp_column"](seed)
    X = np.hstack([case.X, np.random.default_rng(seed).normal(size=(80, columns)) / 10])
    model = Ridge().fit(form(X), case.y)
    coef, _ = reference_ridge(X, case.y[:, None], np.ones(80), 1.0, True)
    np.testing.assert_allclose(model.coef_, coef[:, 0], rtol=1e-6)
    assert model.score(X, case.y) > 0.99
    assert model.duality_gap_ < 1e-10


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("estimator", [Ridge, LinearRegression])
@pytest.mark.parametrize("name", sorted(AWKWARD))
def test_awkward_inputs(name, estimator, seed):
    case = AWKWARD[name](seed)
    if name in ("non_finite", "huge_sparse_index"):
        with pytest.raises(InputError, match=case.refusal or "GiB of memory"):
            case.fit(estimator())
        return
    model = case.fit(estimator())
    predictions = model.predict(case.X)
    assert model.converged_
    assert np.isfinite(predictions).all()
    if case.twin is not None:
        expected = case.twin.fit(estimator()).predict(case.twin.X)
        np.testing.assert_allclose(predictions[case.twin_rows], expected, atol=1e-6)
    if name == "constant_columns":
        assert not model.coef_[-3:].any()


@given(st.integers(0, 10**6), st.sampled_from(SHAPES), st.sampled_from([0.0, 0.01, 10.0]))
def test_weights_equal_repeats_and_a_shift_moves_only_the_intercept(seed, shape, alpha):
    X, Y, _ = regression_problem(*shape, seed=seed)
    copies = np.random.default_rng(seed).integers(3, size=len(X))
    copies[0] = 1
    rows = np.arange(len(X)).repeat(copies)
    weighted = Ridge(alpha).fit(X + 1000, Y, copies)
    repeated = Ridge(alpha).fit(X[rows], Y[rows])
    np.testing.assert_allclose(weighted.coef_, repeated.coef_, atol=1e-6)
    np.testing.assert_allclose(weighted.predict(X + 1000), repeated.predict(X), atol=1e-5)


def test_the_result_does_not_depend_on_threads_or_other_callers():
    X, Y, weights = regression_problem(30_000, 60)
    expected = Ridge(n_jobs=1).fit(X, Y, weights).coef_
    found = []
    callers = [
        threading.Thread(target=lambda: found.append(Ridge(n_jobs=3).fit(X, Y, weights).coef_))
        for _ in range(2)
    ]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    np.testing.assert_array_equal(found, [expected, expected])


@pytest.fixture(scope="module")
def text():
    X, Y, weights = sparse_problem()
    return X, Y, weights, Ridge(0.5).fit(X.toarray(), Y, weights)


def test_large_sparse_problems_iterate_to_the_direct_solution(text):
    X, Y, weights, exact = text
    model = Ridge(0.5, tol=1e-14).fit(X, Y, weights)
    assert (model.solver_, exact.solver_) == ("sparse_cg", "cholesky")
    assert model.duality_gap_ <= 1e-14
    np.testing.assert_allclose(model.coef_, exact.coef_, atol=1e-6)
    np.testing.assert_allclose(model.intercept_, exact.intercept_, atol=1e-6)


@pytest.mark.parametrize("limit", [{"max_iter": 0}, {"max_iter": 3}, {"time_limit": 1e-9}])
def test_a_fit_cut_short_has_an_honest_gap_and_can_carry_on(text, limit):
    X, Y, weights, exact = text
    with pytest.warns(ConvergenceWarning, match="duality gap"):
        model = Ridge(0.5, warm_start=True, **limit).fit(X, Y, weights)
    assert not model.converged_
    assert model.duality_gap_ >= 1 - exact.objective_ / model.objective_ > 0
    model.set_params(max_iter=None, time_limit=None).fit(X, Y, weights)
    assert model.objective_ == pytest.approx(exact.objective_, rel=1e-8)
    assert not model.fit(X, Y, weights).n_iter_.any()


def test_an_unreachable_tolerance_ends_with_a_warning(text):
    X, Y, weights, _ = text
    with pytest.warns(ConvergenceWarning, match="rounding error"):
        assert Ridge(0.5, tol=0).fit(X, Y[:, 0], weights).duality_gap_ < 1e-20


def test_large_sparse_least_squares_has_the_least_norm(text):
    X, Y, *_ = text
    expected = LinearRegression().fit(X.toarray(), Y[:, 0])
    model = LinearRegression().fit(X, Y[:, 0])
    np.testing.assert_allclose(model.coef_, expected.coef_, atol=1e-5)


@pytest.mark.parametrize("estimator", [Ridge, LinearRegression])
def test_large_sparse_problems_cope_with_a_timestamp(text, estimator):
    X, Y, *_ = text
    clock = 1.7e12 + np.rint(3e10 * Y[:, :1])
    X = sparse.hstack([X, clock], format="csr")
    y = Y.sum(axis=1)
    # In these units the clock's coefficient is still too small for the penalty to matter.
    tame = X.toarray() * np.append(np.ones(X.shape[1] - 1), 1e-9)
    model, exact = estimator().fit(X, y), estimator().fit(tame, y)
    np.testing.assert_allclose(model.predict(X), exact.predict(tame), atol=2e-3)


def test_millions_of_unused_columns_cost_only_their_coefficients():
    X, Y, _ = regression_problem(50, 3)
    stored = sparse.csr_array(X)
    spread = sparse.csr_array((stored.data, stored.indices * 10**6, stored.indptr), (50, 3 * 10**6))
    np.testing.assert_allclose(Ridge().fit(spread, Y).coef_[:: 10**6], Ridge().fit(X, Y).coef_)


@pytest.mark.parametrize("X", [np.ones((5, 2)), np.ones((1, 3)), sparse.csr_array((4, 3))])
@pytest.mark.parametrize("estimator", [Ridge, LinearRegression])
def test_with_nothing_that_varies_it_predicts_the_mean(X, estimator):
    y = np.arange(X.shape[0]) + 2.0
    model = estimator().fit(X, y)
    assert not model.coef_.any()
    assert model.intercept_ == pytest.approx(y.mean())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"alpha": -1}, "alpha"),
        ({"alpha": "big"}, "alpha"),
        ({"alpha": np.nan}, "alpha"),
        ({"alpha": [1, 2]}, "2 penalties, but y has 1"),
        ({"positive": True}, "positive=True"),
        ({"fit_intercept": "no"}, "fit_intercept"),
        ({"tol": -1}, "tol"),
    ],
)
def test_bad_parameters_are_refused_by_name(settings, message):
    with pytest.raises(InputError, match=message):
        Ridge(**settings).fit(*regression_problem(10, 2)[:2])


@pytest.mark.parametrize("shape", [(10, 2), (2, 10)])
def test_values_too_large_to_square_are_refused(shape):
    X, Y, _ = regression_problem(*shape)
    with pytest.raises(InputError, match="Rescale"):
        Ridge().fit(1e200 * X, Y)


@pytest.mark.parametrize(
    ("intercept", "scale", "collinear"),
    [(True, 1, 0), (False, 1, 0), (True, 1, 1e3), (True, 1e25, 0)],
)
def test_a_float32_preconditioner_costs_no_accuracy(monkeypatch, intercept, scale, collinear):
    monkeypatch.setattr(mixed_precision, "_LEAST_COLUMNS", 1)
    X, Y, weights = regression_problem(600, 50, targets=2)
    X = scale * (X + collinear * X[:, :1] + 1e6 * intercept)
    problem = LeastSquares(X, Y, weights, intercept)
    assert mixed_precision.suits(problem)
    too_coarse = mixed_precision.solve(problem, 0.1, 1e-8) is None
    assert too_coarse == (scale > 1 or collinear > 0)
    model = Ridge(0.1, fit_intercept=intercept).fit(X, Y, weights)
    coef, offset = reference_ridge(X, Y, weights, 0.1, intercept)
    np.testing.assert_allclose(scale * model.coef_, scale * coef.T, atol=1e-8)
    np.testing.assert_allclose(model.predict(X), X @ coef + offset, atol=1e-5)
    objective = weights @ ((Y - model.predict(X)) ** 2).sum(axis=1) + 0.1 * (model.coef_**2).sum()
    assert model.objective_ == pytest.approx(objective, rel=1e-6)
    assert model.duality_gap_ <= 1e-8


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float32])
@pytest.mark.parametrize("targets", [1, 2])
def test_refinement_allows_for_the_shift_of_columns_near_zero(targets, form):
    X, Y, weights = regression_problem(600, 50, targets=targets)
    X, weights[3] = form(X + 20), 0
    fit = mixed_precision.solve(LeastSquares(X, Y.reshape(600, -1), weights, True), 0.1, 1e-8)
    coef, offset = reference_ridge(X.astype(float), Y.reshape(600, -1), weights, 0.1, True)
    np.testing.assert_allclose(fit.coef, coef, atol=1e-8)
    np.testing.assert_allclose(X @ fit.coef + fit.intercept, X @ coef + offset, atol=1e-8)


@pytest.mark.parametrize("columns", [35, 200])
@pytest.mark.parametrize("heavy", [2, 12])
@pytest.mark.parametrize("intercept", [True, False])
def test_wide_uneven_columns_need_no_singular_values(columns, heavy, intercept):
    X, Y, weights = regression_problem(30, columns, targets=2)
    scales = np.ones(columns)
    scales[:heavy], weights[3] = np.geomspace(1e6, 1e10, heavy), 0
    model = Ridge(0.5, fit_intercept=intercept).fit(X * scales, Y, weights)
    assert model.solver_ == "cholesky"
    assert model.duality_gap_ < 1e-12
    # The same problem in even columns, each with its own penalty.
    roots = np.sqrt(weights)[:, None]
    rows = roots * np.column_stack([X, np.full(30, float(intercept))])
    penalty = np.diag(np.append(np.sqrt(0.5) / scales, 0))
    targets = np.vstack([roots * Y, np.zeros((columns + 1, 2))])
    expected = np.linalg.lstsq(np.vstack([rows, penalty]), targets)[0]
    np.testing.assert_allclose(model.coef_ * scales, expected[:-1].T, atol=1e-8)


@pytest.mark.parametrize("passes", [1, 60])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_firm_penalty_on_sparse_rows_begins_with_descent(text, passes, intercept, monkeypatch):
    X, Y, weights, _ = text
    found, descend = [], iterative._by_dual_descent
    monkeypatch.setattr(iterative, "_MOST_PASSES", passes)
    monkeypatch.setattr(iterative, "_LONG_ROW", 0)
    monkeypatch.setattr(iterative, "_CORRELATED", 0)
    monkeypatch.setattr(
        iterative, "_by_dual_descent", lambda *given: found.append(descend(*given)) or found[-1]
    )
    model = Ridge(10, fit_intercept=intercept).fit(X, Y[:, 0], weights)
    assert [solution.converged for solution in found] == [passes == 60]
    residuals = Y[:, 0] - model.predict(X)
    objective = weights @ residuals**2 + 10 * model.coef_ @ model.coef_
    best = Ridge(10, fit_intercept=intercept).fit(X.toarray(), Y[:, 0], weights).objective_
    assert model.objective_ == pytest.approx(objective, rel=1e-12)
    assert 1 - best / objective <= model.duality_gap_ + 1e-14 <= 1e-8


@pytest.mark.parametrize("topics", [1, 8])
def test_descent_is_kept_for_correlated_columns(topics, monkeypatch):
    """Without topics, scaling the frequent words is all that conjugate gradients need."""
    rng, found, descend = np.random.default_rng(0), [], iterative._by_dual_descent
    words = (6000 ** rng.random((4000, 60))).astype(int)
    if topics > 1:
        words[:, :30] = 100 * rng.integers(1, topics, (4000, 1)) + rng.integers(
            100, size=(4000, 30)
        )
    X = sparse.csr_array((np.log(words.ravel() + 1), (np.arange(4000).repeat(60), words.ravel())))
    X, y = X / 35, rng.normal(size=4000)
    monkeypatch.setattr(
        iterative, "_by_dual_descent", lambda *given: found.append(descend(*given)) or found[-1]
    )
    model = Ridge().fit(X, y)
    peer = linear_model.Ridge(solver="lsqr", tol=1e-12).fit(X, y)
    best = np.sum((y - peer.predict(X)) ** 2) + peer.coef_ @ peer.coef_
    assert model.objective_ == pytest.approx(best, rel=1e-8)
    assert (len(found), model.n_iter_[0] <= 15) == (topics > 1, True)


def test_a_weak_penalty_on_wide_text_takes_few_passes(monkeypatch):
    rng = np.random.default_rng(0)
    words = (9000 ** rng.random((1600, 60))).astype(int)
    X = sparse.csr_array((np.ones(words.size), (np.arange(1600).repeat(60), words.ravel())))
    X, y = sparse.csr_array(X.sign()), rng.normal(size=1600)
    model = Ridge(1e-3).fit(X, y)
    np.testing.assert_allclose(model.coef_, Ridge(1e-3).fit(X.toarray(), y).coef_, atol=1e-5)
    monkeypatch.setattr(iterative, "_WIDE", np.inf)
    assert 3 * model.n_iter_[0] < Ridge(1e-3).fit(X, y).n_iter_[0]


def test_a_tall_one_hot_table_takes_few_steps():
    X, scores = one_hot_table()
    y = scores + np.random.default_rng(0).normal(size=len(scores))
    model = Ridge(0.1).fit(X, y)
    assert model.solver_ == "sparse_cg"
    assert model.duality_gap_ <= 1e-8
    assert model.n_iter_.max() <= 75
