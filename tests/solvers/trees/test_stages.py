"""Each compiled stage against a naive twin."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from riskbound._losses.logistic import Logistic
from riskbound._losses.softmax import Softmax
from riskbound._losses.squared import Squared
from riskbound._solvers.trees import grower
from riskbound._solvers.trees.binning import bin_rows, find_thresholds, numeric_columns
from riskbound._solvers.trees.boosting import TreeBooster
from riskbound._solvers.trees.derivatives import add_moments, differentiate
from riskbound._solvers.trees.shard import Bins, Shard
from riskbound._solvers.trees.state import TreeSettings
from riskbound._solvers.trees.target_statistics import target_column


def sample(n_rows=300, seed=0):
    random = np.random.default_rng(seed)
    X = random.integers([30, 3, 12, 20, 9, 5], size=(n_rows, 6)).astype(float)
    y = np.sin(X[:, 0] / 4) * X[:, 2] / 4 + X[:, 1] + random.normal(size=n_rows)
    X[:, :2][random.random((n_rows, 2)) < 0.1] = np.nan
    return X, y, random.uniform(0.5, 2, n_rows) * (random.random(n_rows) < 0.9)


def boosted(X, y, weights, settings, rounds=1):
    columns = numeric_columns(X, range(X.shape[1]), 255, 0)
    shard = Shard(Bins.of(bin_rows(X, columns)), Squared(), y, weights, np.zeros((1, len(y))))
    booster = TreeBooster(shard, Squared(), columns, settings, 0)
    for _ in range(rounds):
        booster.add_round()
    return shard, booster


def test_few_distinct_values_are_cut_between_each_pair():
    values = np.array([3, 1, np.nan, 1, 7, np.inf, -np.inf, np.nextafter(7, 8)])
    thresholds = find_thresholds(values, 255)
    assert np.isfinite(thresholds).all()
    assert_array_equal(np.searchsorted(thresholds, values[[6, 1, 0, 4, 7, 5]]), range(6))


def test_a_common_value_wastes_no_bins():
    values = np.append(np.zeros(9000), np.arange(1, 1001))
    sizes = np.bincount(np.searchsorted(find_thresholds(values, 101), values))
    assert_array_equal(sizes, [9000] + [10] * 100)


def test_a_bin_counts_the_thresholds_below_and_missing_values_are_in_bin_zero():
    X = np.random.default_rng(0).normal(size=(1000, 2))
    X[::7] = np.nan
    columns = numeric_columns(X, [0, 1], 255, 0)
    expected = [(1 + np.searchsorted(c.thresholds, X[:, c.feature])) for c in columns]
    assert_array_equal(bin_rows(X, columns), np.where(np.isnan(X.T), 0, expected))
    assert np.max(bin_rows(X, columns)) == 255


@pytest.mark.parametrize("loss", [Logistic(), Softmax(5)])
def test_the_quick_derivatives_are_the_loss_s_own(loss):
    random = np.random.default_rng(0)
    scores = random.normal(0, 5, (*(loss.outputs or [1]), 600))
    scores[:, 0] *= 1e4
    targets = random.integers(5, size=600) if loss.outputs else random.choice([-1.0, 1.0], 600)
    found = np.zeros((2, *scores.shape))
    for rows in (slice(0, 37), slice(37, 600)):
        differentiate(loss, scores, targets, rows, *found)
    expected = loss.derivatives(scores if loss.outputs else scores[0], targets)[:2]
    assert_allclose(found.squeeze(), expected, rtol=1e-5, atol=1e-15)
    moments, weights, (dual, curvature) = np.zeros((len(scores), 3)), random.random(600), found
    add_moments(dual, curvature, weights, 0, 600, moments)
    assert_allclose(moments.T, [abs(dual) @ weights, dual**2 @ weights**2, curvature @ weights])


def test_every_kept_histogram_has_the_exact_sums_of_its_leaf():
    X, y, weights = sample(5000)
    shard, booster = boosted(X, y, weights, TreeSettings(max_leaves=8))
    rows, growth = shard.seats[0], booster._growers[0].growth
    sums = rows.row_sums.reshape(-1, 4).astype(int) * (weights > 0)[:, None]
    kept = np.flatnonzero(growth.leaves["open"])
    assert len(kept) == 6
    for leaf in kept:
        own = rows.leaf == leaf
        for column in growth.columns:
            left = rows.by_column[column["index"], own] <= np.arange(column["n_bins"])[:, None]
            found = growth.histograms[leaf, column["offset"] :][: 4 * column["n_bins"]]
            assert_array_equal(found.reshape(-1, 4), left @ sums[own])


def naive_tree(X, y, weights, settings):
    """Try every cut of every column in every leaf, and return each row's value."""

    def value(rows):
        return weights[rows] @ y[rows] / (weights[rows].sum() + settings.l2)

    def gain(rows, right):
        sides = rows & ~right, rows & right
        if min(np.count_nonzero(weights[side]) for side in sides) < settings.min_samples_leaf:
            return 0
        left, right, both = (value(one) * (weights[one] @ y[one]) for one in (*sides, rows))
        return left + right - both

    cuts = [
        np.where(np.isnan(column), missing_right, column > threshold)
        for column in X.T
        for threshold in np.unique(column[~np.isnan(column)])
        for missing_right in (False, True)
    ]
    leaves = [np.ones(len(y), bool)]
    while len(leaves) < settings.most_leaves(len(y)):
        groups = [range(len(leaves))] if settings.symmetric else [[i] for i in range(len(leaves))]
        options = [(group, cut) for group in groups for cut in cuts]
        group, cut = max(options, key=lambda one: sum(gain(leaves[i], one[1]) for i in one[0]))
        for i in group:
            leaves.append(leaves[i] & cut)
            leaves[i] = leaves[i] & ~cut
    return sum(rows * value(rows) for rows in leaves)


@pytest.mark.parametrize(
    "settings",
    [
        TreeSettings(learning_rate=1, max_leaves=7, min_samples_leaf=15, l2=2),
        TreeSettings(learning_rate=1, symmetric=True, max_depth=4, min_samples_leaf=1, l2=2),
    ],
)
def test_a_tree_is_the_one_that_brute_force_finds(settings):
    X, y, weights = sample()
    found = boosted(X, y, weights, settings)[0].scores[0]
    assert_allclose(found[weights > 0], naive_tree(X, y, weights, settings)[weights > 0], 1e-6)


def test_keeping_fewer_histograms_changes_nothing(monkeypatch):
    settings = TreeSettings(max_leaves=40, min_samples_leaf=2)
    expected = boosted(*sample(), settings, 3)[0].scores
    monkeypatch.setattr(grower, "HISTOGRAM_BYTES", 30_000)
    shard, booster = boosted(*sample(), settings, 3)
    assert 2 < booster._growers[0].growth.rules["kept_slots"] < 10
    assert_array_equal(shard.scores, expected)


def test_rows_and_columns_are_sampled_at_their_rates():
    X, y, _ = sample(4000)
    settings = TreeSettings(subsample=0.3, columns_per_tree=0.3)
    booster = boosted(X, y, np.ones(4000), settings, 30)[1]
    assert booster._growers[0].growth.leaves["sums"][:, 1].sum() == pytest.approx(1200, abs=100)
    used = [set(tree.splits[:, 1]) for tree in booster.trees]
    assert max(map(len, used)) == 2
    assert len(set.union(*used)) == 6


def test_a_training_row_s_statistic_does_not_know_its_own_target():
    random = np.random.default_rng(0)
    codes, weights = np.arange(4000, dtype=np.uint16) % 1000, np.ones(4000)
    noise, effects = random.normal(size=4000), random.normal(size=1000)
    _, bins = target_column(0, codes, noise, weights, 32, random)
    assert abs(np.corrcoef(bins, noise)[0, 1]) < 0.05
    column, _ = target_column(0, codes, effects[codes], weights, 32, random)
    assert np.all(np.diff(column.code_bins[np.argsort(effects)].astype(int)) >= 0)
