from dataclasses import fields

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from riskbound._runtime.cluster import connected, current_client
from riskbound._runtime.deadline import time_limit
from riskbound._runtime.errors import InputError
from riskbound._runtime.threads import use_threads
from riskbound._solvers.trees import cluster
from riskbound._solvers.trees.recipe import Block, fit_blocks, fit_ensemble

CATEGORIES = [0, 0, 6, 300]
LITTLE_WORK = 1e8


def table(n_rows, n_classes=0, seed=0):
    """An interaction, missing values, and categories with few and with many levels."""
    random = np.random.default_rng(seed)
    X = np.column_stack(
        [random.normal(size=(n_rows, 2)), random.integers([6, 300], size=(n_rows, 2))]
    )
    X[::9, 1] = np.nan
    signal = np.sign(X[:, 0] * np.nan_to_num(X[:, 1], nan=1)) + X[:, 2] % 2 + np.sin(X[:, 3])
    y = signal + random.normal(0, 0.2, n_rows)
    return X, np.digitize(y, [0.5, 1.5][: n_classes - 1]) if n_classes else y


def folds(n_rows, count=3):
    fold = np.arange(n_rows) % count
    return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(count)]


def fitted(X, y, n_classes=0, weights=None, splits=None, work=LITTLE_WORK, **options):
    weights = np.ones(len(y)) if weights is None else weights
    splits = splits or folds(len(y))
    return fit_ensemble(X, y, weights, CATEGORIES, n_classes, splits, 0, work, **options)


def assert_same(one, other):
    for field in fields(one):
        assert_array_equal(getattr(one, field.name), getattr(other, field.name))


@pytest.mark.parametrize(("n_classes", "worst"), [(0, 0.3), (2, 0.15), (3, 0.25)])
def test_it_learns_and_its_out_of_fold_scores_are_honest(n_classes, worst):
    (X, y), (new_X, new_y) = table(2400, n_classes), table(2400, n_classes, seed=1)
    fit = fitted(X, y, n_classes, work=3e8)
    fit.function.validate(4, 3 if n_classes == 3 else 1)

    def error(scores, y):
        if n_classes == 0:
            return np.mean((scores[:, 0] - y) ** 2)
        return np.mean((scores[:, 0] > 0 if n_classes == 2 else scores.argmax(axis=1)) != y)

    found = error(fit.function.scores(new_X), new_y)
    assert found < worst
    guessing = 1 - np.bincount(y).max() / len(y) if n_classes else y.var()
    assert found < error(fit.out_of_fold, y) < guessing


@pytest.mark.parametrize("n_classes", [0, 3])
def test_with_one_fold_the_function_gives_the_out_of_fold_scores(n_classes):
    X, y = table(900, n_classes)
    fit = fitted(X, y, n_classes, splits=[(np.arange(600), np.arange(600, 800))])
    assert_allclose(fit.function.scores(X[600:800]), fit.out_of_fold[600:800], atol=1e-6)
    assert np.isnan(np.delete(fit.out_of_fold, range(600, 800), axis=0)).all()


@pytest.mark.parametrize(("n_rows", "count"), [(300, 3), (17_000, 1)])
def test_threads_do_not_change_the_trees(n_rows, count):
    X, y = table(n_rows, 3)
    with use_threads(1):
        alone = fitted(X, y, 3, splits=folds(n_rows)[:count])
    with use_threads(3):
        assert_same(fitted(X, y, 3, splits=folds(n_rows)[:count]).function, alone.function)


def test_a_refit_learns_from_rows_that_no_fold_trains_on():
    X, y = table(900)
    X[:, 0], y = np.arange(900), y + 10 * (np.arange(900) >= 800)
    past = [(np.arange(600), np.arange(600, 800))]
    averaged, refitted = (fitted(X, y, splits=past, refit=one).function for one in (False, True))
    assert averaged.scores(X[800:]).mean() < 2 < 8 < refitted.scores(X[800:]).mean()


def test_the_absolute_error_gives_the_median():
    X, _ = table(3000)
    noise = np.random.default_rng(0).lognormal(size=3000)
    scores = fitted(X, 5 * (X[:, 0] > 0) + noise, absolute=True).function.scores(X)[:, 0]
    # The noise has a median of 1 and a mean of 1.65.
    assert np.median(np.abs(scores - 5 * (X[:, 0] > 0) - 1)) < 0.2


def test_noise_stops_early_and_a_deadline_leaves_a_model():
    X, y = table(300)
    noise = np.random.default_rng(5).normal(size=300)
    assert fitted(X, noise, work=None).settings["trees"] < 300
    with time_limit(0):
        fit = fitted(X, y, work=None)
    assert 3 <= fit.settings["trees"] <= 9
    assert np.isfinite(fit.out_of_fold).all()


@pytest.mark.parametrize("unit", [1e-200, 1e300])
def test_the_target_s_unit_does_not_matter(unit):
    X, y = table(300)
    unit = 2.0 ** np.round(np.log2(unit))
    assert_allclose(fitted(X, y * unit).function.scores(X) / unit, fitted(X, y).function.scores(X))


def test_a_constant_target_and_empty_columns_give_the_constant_at_once():
    fit = fitted(np.full((40, 4), np.nan), np.full(40, 0.1), work=None)
    assert_array_equal(fit.function.scores(table(5)[0]), 0.1)
    assert fit.settings["trees"] < 300


def test_rows_without_weight_teach_nothing():
    X, y = table(300)
    weights = np.arange(300) % 5 * 1.0
    wild = np.where(weights, y, 1e300)
    assert_same(fitted(X, wild, weights=weights).function, fitted(X, y, weights=weights).function)
    with pytest.raises(InputError, match="weight"):
        fitted(X, y, weights=0 * weights)


def in_blocks(size, n_classes=0, **options):
    X, y = table(1200, n_classes)
    whole = Block(X, y, np.ones(1200), np.arange(1200) % 7 == 0)
    blocks = (Block(*(one[at : at + size] for one in whole)) for at in range(0, 1200, size))
    return fit_blocks(X[:500], blocks, 1200, CATEGORIES, n_classes, work=1, **options)


def test_blocks_of_any_size_give_the_same_trees_and_are_thinned_to_fit():
    function, settings = in_blocks(1200)
    assert settings["rows"] == 1200
    assert_same(in_blocks(77)[0], function)
    assert 300 < in_blocks(77, most_bytes=60_000)[1]["rows"] < 500


class Unreliable:
    """Stands in for three workers, which now and then repeat a call or lose their rows."""

    def __init__(self, client, placers):
        self.placers, self.values, self.count = placers, [load() for load in placers], 0

    def __len__(self):
        return len(self.placers)

    @staticmethod
    def nthreads():
        return {"one": 2, "other": 1}

    def run(self, plan):
        self.count += 1
        if self.count % 50 == 0:
            self.values[1] = self.placers[1]()
        for _ in range(1 + (self.count % 7 == 0)):
            answers = [call.function(self.values[call.values[0]]) for call in plan({})]
        return answers


@pytest.mark.parametrize("n_classes", [0, 3])
def test_shards_give_the_same_trees_though_calls_repeat_and_rows_are_lost(n_classes, monkeypatch):
    monkeypatch.setattr(cluster, "ScatteredData", Unreliable)
    monkeypatch.setattr(cluster, "sending", lambda client, load: load)
    assert_same(in_blocks(500, n_classes, client=Unreliable)[0], in_blocks(500, n_classes)[0])


@pytest.mark.slow
def test_dask_workers_give_the_same_trees():
    with use_threads(2), connected("local"):
        function, _ = in_blocks(500, 2, client=current_client())
    assert_same(function, in_blocks(500, 2)[0])
