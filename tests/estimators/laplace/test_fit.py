import numpy as np
import pytest
from scipy import sparse
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit

from riskbound._estimators.laplace import fit as family
from riskbound._estimators.laplace.fit import fit_laplace
from riskbound._estimators.laplace.machine import Machine
from riskbound._estimators.laplace.parts import deal
from riskbound._estimators.laplace.plan import predict_and_fit
from riskbound._estimators.path import Fold
from riskbound._matrices.partitions import Partition
from riskbound._runtime.deadline import time_limit
from riskbound._runtime.threads import use_threads


def folds_of(splitter, n_rows, groups=None):
    return [Fold(*split) for split in splitter.split(np.zeros(n_rows), groups=groups)]


def fit(X, y, **options):
    return fit_laplace(X, y, None, folds_of(KFold(5), len(y)), **options)


def ridge_table(n_rows, n_features=10, seed=0):
    """A standardised target that varies along one oblique direction, with 1% of noise."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_features))
    return X, 1.4 * np.sin(X[:, 0] + X[:, 1] - X[:, 2]) + random.normal(0, 0.1, n_rows)


def error(function, X, y):
    return np.mean((function.scores(X)[:, 0] - y) ** 2)


def test_the_metric_finds_the_direction_that_matters():
    X, y = ridge_table(1500)
    found = fit(X[:500], y[:500])
    tested = error(found.function, X[500:], y[500:])
    assert tested < 0.03 < 0.3 < found.candidates[0][1]
    assert 0.8 * tested < np.mean((found.out_of_fold[:, 0] - y[:500]) ** 2) < 2 * tested
    assert found.gap <= 1e-4


@pytest.mark.parametrize("shape", [(40, 3), (60, 200), (100, 1000)])
def test_noise_is_not_predicted_out_of_fold(shape):
    """A metric learnt on the same rows would predict it well, where the table is wide."""
    random = np.random.default_rng(0)
    X, y = random.normal(size=shape), random.normal(size=shape[0])
    assert np.mean((fit(X, y).out_of_fold[:, 0] - y) ** 2) > 0.85 * y.var()


def test_a_subject_does_not_predict_its_own_rows():
    random = np.random.default_rng(0)
    groups = random.integers(60, size=400)
    X = random.normal(size=(60, 8))[groups] + random.normal(0, 0.01, (400, 8))
    y = random.normal(size=60)[groups]
    grouped = fit_laplace(X, y, None, folds_of(GroupKFold(5), 400, groups), groups.astype(str))
    assert np.mean((fit(X, y).out_of_fold[:, 0] - y) ** 2) < 0.1 * y.var()
    assert np.mean((grouped.out_of_fold[:, 0] - y) ** 2) > 0.85 * y.var()


@pytest.mark.parametrize("count", [1, 4])
def test_the_future_does_not_predict_the_past(count):
    X = np.linspace(-2, 2, 300)[:, None]
    y, folds = np.sin(20 * X[:, 0]), folds_of(TimeSeriesSplit(4), 300)[-count:]
    found = fit_laplace(X, y, None, folds)
    tested = np.concatenate([fold.test for fold in folds])
    assert np.isnan(np.delete(found.out_of_fold, tested)).all()
    assert np.mean((found.out_of_fold[tested, 0] - y[tested]) ** 2) > 0.8 * y.var()
    assert found.settings["rows"] == 300


@pytest.mark.parametrize(
    ("n_rows", "work", "vectors"),
    [
        (1600, 0.5, range(1600, 1601)),
        (1600, 0.25, range(1600, 1601)),
        (9000, 0.4, range(400, 1500)),
    ],
    ids=["a factor for each part", "one factor", "landmarks"],
)
def test_each_plan_is_accurate_and_the_same_on_any_threads(n_rows, work, vectors):
    X, y = ridge_table(n_rows, 4)
    y += np.random.default_rng(1).normal(0, 0.3, n_rows)
    with use_threads(1):
        one = fit(X, y, work=work)
    with use_threads(2):
        two = fit(X, y, work=work)
    np.testing.assert_array_equal(one.function.coef, two.function.coef)
    np.testing.assert_array_equal(one.out_of_fold, two.out_of_fold)
    assert one.settings["rows"] == n_rows
    assert one.settings["vectors"] in vectors
    assert one.gap <= 1e-4
    assert error(one.function, *ridge_table(500, 4, seed=2)) < 0.03
    assert 0.09 < np.mean((one.out_of_fold[:, 0] - y) ** 2) < 0.13


def test_clean_classes_keep_their_hardest_rows_when_not_all_are_affordable():
    X = np.random.default_rng(0).normal(size=(1400, 3))
    scores = X @ np.random.default_rng(1).normal(size=(3, 50))
    Y = np.eye(50)[scores.argmax(axis=1)]
    machine = Machine(Partition(X, Y, np.ones(1400)), *[np.arange(1400)] * 2, np.ones(3), 1e-3)
    parts = deal(folds_of(KFold(2), 1400), 1400)
    output, found = predict_and_fit(parts, [machine] * 2, machine, 0.0)
    assert found.n_rows == 1000
    assert np.mean(output.argmax(axis=1) == Y.argmax(axis=1)) < 0.95
    assert np.mean(found.function.scores(X).argmax(axis=1) == Y.argmax(axis=1)) > 0.998


def test_copies_are_fitted_by_their_weighted_mean():
    X = np.tile([[0.0], [1.0]], (100, 1))
    y, weights = X[:, 0] + np.repeat([0.0, 1.0], 100), np.repeat([1e3, 3e3], 100)
    found = fit_laplace(X, y, weights, folds_of(KFold(5, shuffle=True, random_state=0), 200))
    np.testing.assert_allclose(found.function.scores(X[:2])[:, 0], [0.75, 1.75], atol=0.03)


@pytest.mark.parametrize("n_rows", [5, 40])
def test_a_constant_target_is_its_own_fit(n_rows):
    X = ridge_table(n_rows)[0]
    found = fit(X, np.full(n_rows, 0.5))
    np.testing.assert_array_equal(found.function.scores(X), 0.5)
    np.testing.assert_array_equal(found.out_of_fold, 0.5)


def test_two_targets_share_one_fit():
    X, y = ridge_table(200, 4)
    both = fit(X, np.column_stack([y, -y]))
    np.testing.assert_allclose(both.output(1).function.scores(X), -both.function.scores(X)[:, :1])
    np.testing.assert_allclose(both.output(1).out_of_fold, -both.output(0).out_of_fold)


def test_sparse_rows_are_reduced_to_their_varied_features_or_declined(monkeypatch):
    monkeypatch.setattr(family, "_MOST_SPARSE_FEATURES", 20)
    X, y = ridge_table(400, 4)
    words = sparse.random_array((400, 3000), density=0.002, rng=0, format="csr")
    mixed = sparse.hstack([words / 3, X], format="csr")
    function = fit(mixed[:300], y[:300]).function
    assert function.vectors.shape[1] <= 20
    assert error(function, mixed[300:], y[300:]) < 0.3
    assert fit(words, y) is None
    assert fit(np.ones((400, 3)), y) is None


def test_without_time_it_fits_a_sample():
    X, y = ridge_table(3000, 3)
    with time_limit(0):
        found = fit(X, y)
    assert (found.settings["rows"], len(found.candidates)) == (1000, 1)
    assert np.mean((found.out_of_fold[:, 0] - y) ** 2) < 0.1
