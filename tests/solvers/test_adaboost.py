"""The incremental rounds against weights that are recomputed in the textbook way."""

import numpy as np
import pytest
from scipy import sparse

from riskbound._runtime.threads import use_threads
from riskbound._solvers.boosting import stump_columns
from riskbound._solvers.boosting.adaboost import Booster, BoostingSettings, EndReason
from tests.stumps import all_sides, side_costs, varied_table


def boosted(X, y, weights, criterion, n_rounds, rate=1.0):
    booster = Booster(X, y, weights, y.max() + 1, BoostingSettings(criterion == "gini", rate))
    assert booster.run_to(n_rounds)
    return booster


def assert_every_round_is_the_best(rounds, X, y, weights, criterion):
    sides = all_sides(X)
    for feature, threshold, below, above, error, vote in rounds.tolist():
        weights = weights / weights.sum()
        is_above = (X[:, feature] > threshold) | (feature < 0)
        found = side_costs(is_above[None], y, weights, criterion)[0]
        assert found == pytest.approx(side_costs(sides, y, weights, criterion).min(), abs=1e-10)
        wrong = np.where(is_above, above, below) != y
        assert error == pytest.approx(weights[wrong].sum(), rel=1e-9)
        assert error == pytest.approx(side_costs(is_above[None], y, weights, "error")[0], abs=1e-10)
        weights = weights * np.exp(vote * wrong)


@pytest.mark.parametrize("criterion", ["gini", "error"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("seed", "classes"), [(0, 2), (1, 2), (2, 3), (3, 6)])
def test_each_stump_equals_a_brute_force_search(seed, classes, form, criterion):
    X, y = varied_table(seed, classes=classes)
    weights = np.random.default_rng(seed).lognormal(sigma=seed, size=len(y))
    rounds = boosted(form(X), y, weights, criterion, 150).rounds
    assert len(rounds) == 150
    assert_every_round_is_the_best(rounds, X, y, weights, criterion)


@pytest.mark.parametrize("criterion", ["gini", "error"])
def test_tall_data_whose_changed_rows_are_put_in_order(criterion):
    X, y = varied_table(0, rows=9000, classes=3)
    X = X.round(1)
    rounds = boosted(X, y, np.ones(len(y)), criterion, 10).rounds
    assert_every_round_is_the_best(rounds, X, y, np.ones(len(y)), criterion)


def test_long_runs_on_separable_rows_neither_drift_nor_underflow():
    X = np.random.default_rng(0).normal(size=(40, 3))
    y = (X.sum(axis=1) > 0).astype(int)
    rounds = boosted(X, y, np.ones(40), "error", 20_000).rounds
    assert len(rounds) == 20_000
    assert np.all((rounds["error"] > 0.1) & (rounds["error"] < 0.5))
    assert_every_round_is_the_best(rounds[:600], X, y, np.ones(40), "error")


def test_a_tiny_error_keeps_its_digits():
    X, y = np.arange(5.0)[:, None], np.array([0, 0, 1, 1, 0])
    rounds = boosted(X, y, np.array([1, 1, 1, 1, 4e-20]), "error", 2).rounds
    assert rounds["error"] == pytest.approx([1e-20, 0.25], rel=1e-12, abs=0)


@pytest.mark.parametrize("criterion", ["gini", "error"])
def test_threads_and_pauses_change_nothing(monkeypatch, criterion):
    X, y = varied_table(4, classes=3)
    whole = boosted(X, y, np.ones(len(y)), criterion, 200).rounds
    monkeypatch.setattr(stump_columns, "_THREADED_ENTRIES", 0)
    with use_threads(3):
        shared = boosted(X, y, np.ones(len(y)), criterion, 70)
        shared.run_to(200)
    assert len(shared._columns.row_starts) == 3
    assert shared.rounds.tolist() == whole.tolist()


@pytest.mark.parametrize("pair", [(1.0, np.nextafter(1.0, 2)), (-1.7e308, 1.7e308), (0.0, 5e-324)])
def test_a_threshold_parts_any_two_numbers(pair):
    booster = boosted(np.array(pair)[:, None], np.array([0, 1]), np.ones(2), "gini", 5)
    assert booster.ending is EndReason.PERFECT
    assert pair[0] <= booster.rounds["threshold"][0] < pair[1]


def test_ties_go_to_the_first_column_and_the_lowest_threshold():
    column = np.arange(4.0)
    rounds = boosted(np.c_[column, column], np.array([0, 1, 1, 0]), np.ones(4), "gini", 1).rounds
    assert rounds[["feature", "threshold"]].tolist() == [(0, 0.5)]
