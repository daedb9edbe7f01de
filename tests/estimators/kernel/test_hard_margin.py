import pickle

import clarabel
import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_iris, make_moons
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels

from riskbound import HardMarginSVC
from riskbound._solvers.hard_margin import solve
from tests.awkward import AWKWARD, overlapping


def clarabel_plane(X, signs):
    """w and b. The variables are scaled by the columns, which leaves the problem unchanged."""
    centre, sizes = X.mean(axis=0), X.std(axis=0)
    A = -signs[:, None] * np.c_[(X - centre) / sizes, np.ones(len(X))]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    settings.tol_gap_abs = settings.tol_gap_rel = settings.tol_feas = 1e-11
    P = sparse.diags_array(np.append((sizes.min() / sizes) ** 2, 0.0)).tocsc()
    cones = [clarabel.NonnegativeConeT(len(X))]
    problem = P, np.zeros(A.shape[1]), sparse.csc_array(A), -np.ones(len(X)), cones
    result = clarabel.DefaultSolver(*problem, settings).solve()
    assert "Solved" in str(result.status)
    w = np.array(result.x[:-1]) / sizes
    return w, result.x[-1] - w @ centre


def slab(seed, margin, rows=300, columns=5):
    """Rotated rows, a fifth of which lie exactly `margin` from the best plane."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(rows, columns))
    signs = np.sign(X[:, 0])
    X[:, 0] = signs * margin + X[:, 0] * (random.random(rows) < 0.8)
    return X @ np.linalg.qr(random.normal(size=(columns, columns)))[0], signs


def by_a_plane(seed, rows=300, columns=5):
    X = np.random.default_rng(seed).normal(size=(rows, columns))
    return X, np.sign(X.sum(axis=1) - 0.5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("scales", "shifts"),
    [(1, 0), ([1e6, 1e3, 1, 1, 1], 0), ([1, 1, 1e-4, 1, 10], [2020, 0, 0, 0, 1e5])],
    ids=["plain", "mixed units", "small column and offsets"],
)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_plane_equals_clarabels(seed, scales, shifts, form):
    X, signs = by_a_plane(seed)
    X = X * scales + shifts
    model, (w, b) = HardMarginSVC().fit(form(X), signs), clarabel_plane(X, signs)
    assert model.margin_ == pytest.approx(1 / np.linalg.norm(w), rel=1e-7)
    np.testing.assert_allclose(model.decision_function(X), X @ w + b, rtol=1e-5, atol=1e-5)
    assert model.margin_bracket_ == pytest.approx([model.margin_] * 2, rel=1e-8)


def test_raw_breast_cancer_has_a_thin_margin_that_equals_clarabels():
    X, y = load_breast_cancer(return_X_y=True)
    model = HardMarginSVC().fit(X, y)
    w, _ = clarabel_plane(X, 2.0 * y - 1)
    assert model.margin_ == pytest.approx(1 / np.linalg.norm(w), rel=1e-7)
    assert model.duality_gap_ < 1e-9


@pytest.mark.parametrize("margin", [1e-2, 1e-5, 1e-9])
@pytest.mark.parametrize("seed", range(3))
def test_thin_margins_with_many_rows_on_them(seed, margin):
    model = HardMarginSVC().fit(*slab(seed, margin))
    assert model.margin_bracket_ == pytest.approx([margin, margin], abs=1e-14)


@pytest.mark.parametrize("seed", range(3))
def test_a_timestamp_column_is_used_like_any_other(seed):
    X, signs = by_a_plane(seed)
    model = HardMarginSVC().fit(X * [1e10, 1, 1, 1, 1] + [1.7e12, 0, 0, 0, 0], signs)
    nearly_free = HardMarginSVC().fit(X * [1e6, 1, 1, 1, 1], signs)
    assert model.margin_ == pytest.approx(nearly_free.margin_, rel=1e-6)


@pytest.mark.parametrize("settings", [{"kernel": "rbf"}, {"kernel": "poly", "coef0": 1.0}])
def test_a_kernel_margin_equals_clarabels_in_the_feature_space(settings):
    X, y = make_moons(60, noise=0.12, random_state=0)
    K = pairwise_kernels(X, metric=settings["kernel"], gamma=1.5)
    values, vectors = np.linalg.eigh(K - K.mean(axis=0) - K.mean(axis=1)[:, None] + K.mean())
    features = (vectors * np.sqrt(np.abs(values)))[:, values > 1e-9]
    # A rotation evens out the columns' scales, and changes no distance.
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(features.shape[1],) * 2))[0]
    w, _ = clarabel_plane(features @ turn, 2.0 * y - 1)
    model = HardMarginSVC(gamma=1.5, **settings).fit(X, y)
    assert model.margin_ == pytest.approx(1 / np.linalg.norm(w), rel=1e-6)
    assert HardMarginSVC(kernel="precomputed").fit(K, y).margin_ == pytest.approx(model.margin_)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_the_multipliers_meet_the_optimality_conditions(kernel):
    X, signs = by_a_plane(0, rows=700)
    model = HardMarginSVC(kernel=kernel, gamma=0.5).fit(X, signs)
    beta, margins = model.dual_coef_[0], signs * model.decision_function(X)
    assert np.all(beta * signs[model.support_] > 0)
    assert beta.sum() == pytest.approx(0, abs=1e-9)
    assert margins.min() == pytest.approx(1)
    np.testing.assert_allclose(margins[model.support_], 1)
    assert np.abs(beta).sum() == pytest.approx(model.margin_**-2) == 2 * model.objective_
    assert np.abs(model.distance(X)).min() == pytest.approx(model.margin_)
    if kernel == "linear":
        np.testing.assert_allclose(model.coef_[0], beta @ model.support_vectors_)


@pytest.mark.parametrize("steps", [1, 5, 15])
def test_the_bracket_holds_when_the_fit_is_cut_short(steps):
    X, signs = by_a_plane(1)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        lower, upper = HardMarginSVC(max_iter=steps).fit(X, signs).margin_bracket_
    assert lower <= HardMarginSVC().fit(X, signs).margin_ <= upper < np.inf


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_wide_rows_give_the_same_plane_through_inner_products(monkeypatch, form):
    X, signs = overlapping(0, rows=20, columns=60)
    X = np.where(X > 0.5, X, 0.0)
    direct = HardMarginSVC().fit(X, signs).decision_function(np.eye(60))
    monkeypatch.setattr(solve, "_MOST_COORDINATES", 0)
    monkeypatch.setattr(solve, "_MOST_VALUES", 0)
    through = HardMarginSVC().fit(form(X), signs).decision_function(np.eye(60))
    np.testing.assert_allclose(through, direct, atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("scales", [1, [1e6, 1e3, 1, 1e-3]])
def test_the_refusal_names_rows_whose_hulls_meet(seed, scales):
    X, signs = overlapping(seed, rows=600)
    weights = np.arange(600) % 3
    with pytest.raises(ValueError, match="convex hull of rows") as refusal:
        HardMarginSVC().fit(X * scales, signs, weights)
    error = pickle.loads(pickle.dumps(refusal.value))
    rows, shares = error.rows, error.weights
    assert len(rows) <= X.shape[1] + 2
    assert all(weights[row] and str(row) in str(error) for row in rows)
    assert shares.min() > 0
    assert [shares[signs[rows] == sign].sum() for sign in (-1, 1)] == pytest.approx([1, 1])
    np.testing.assert_allclose((shares * signs[rows]) @ X[rows], 0, atol=1e-12)


def test_no_kernel_separates_equal_rows_with_different_labels():
    X, y = make_moons(40, random_state=0)
    with pytest.raises(ValueError, match="rows 7 meets that of rows 40") as refusal:
        HardMarginSVC(kernel="rbf", gamma=20.0).fit(np.r_[X, X[[7]]], np.r_[y, 1 - y[7]])
    assert refusal.value.rows.tolist() == [7, 40]


def test_several_classes_get_a_plane_for_each_pair_or_a_refusal():
    X, y = load_iris(return_X_y=True)
    with pytest.raises(ValueError, match="cannot be separated") as refusal:
        HardMarginSVC().fit(X, y)
    assert set(y[refusal.value.rows]) == {1, 2}
    model = HardMarginSVC(kernel="rbf").fit(X, y)
    assert model.score(X, y) == 1
    assert model.margin_bracket_.shape == (3, 2)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "name",
    [
        "large_offset",
        "calendar_year_column",
        "constant_columns",
        "empty_rows_int64",
        "non_canonical_csr",
    ],
)
def test_awkward_columns_with_separable_labels_give_the_twins_plane(name, seed):
    case = AWKWARD[name](seed)
    scores = case.twin.X.sum(axis=1) - 0.5
    y, present = scores > 0, 1.0 * (np.abs(scores) > 0.4)
    model, twin = (HardMarginSVC().fit(X, y, present) for X in (case.X, case.twin.X))
    np.testing.assert_allclose(
        model.decision_function(case.X), twin.decision_function(case.twin.X), atol=1e-5
    )
