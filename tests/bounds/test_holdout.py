import numpy as np
import pytest
from scipy import stats

from riskbound.bounds import balanced_error_bound, binomial_bound, mean_loss_bound, tolerance_bound
from riskbound.bounds._holdout import betting
from riskbound.bounds._inversion import kl_inverse

LOSSES = np.array([0, 0.1, 0.2, 0.05, 0.4] * 40)
METHODS = ["betting", "kl", "bernstein", "hoeffding"]


def reference(value):
    return pytest.approx(value, abs=1e-9)


def allowed_misses(runs):
    """A valid 95% bound misses more often than this in one trial of a thousand."""
    return stats.binom.isf(1e-3, runs, 0.05)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"errors": 3, "rows": 100}, 0.075710794),
        ({"errors": 3, "rows": 100, "confidence": 0.995}, 0.105481254),
        ({"errors": 3, "rows": 100, "models": 10}, 0.105481254),
        ({"errors": 0, "rows": 100}, 0.029513050),
        ({"errors": 50, "rows": 1000}, 0.062863404),
        ({"errors": 5000, "rows": 50000}, 0.102233996),
        ({"errors": 7, "rows": 7}, 1),
    ],
)
def test_binomial_reference_values(arguments, expected):
    assert binomial_bound(**arguments) == reference(expected)


@pytest.mark.parametrize("rows", [1, 2, 5, 29, 100, 750])
@pytest.mark.parametrize("delta", [0.2, 0.05, 0.001])
def test_binomial_bound_misses_with_probability_delta_at_worst(rows, delta):
    counts = np.arange(rows + 1)
    bounds = np.array([binomial_bound(errors=k, rows=rows, confidence=1 - delta) for k in counts])
    # The chance of a miss peaks just above each possible bound.
    risks = np.append(np.linspace(0, 1, 201), np.minimum(bounds + 1e-11, 1))[:, None]
    misses = np.sum(stats.binom.pmf(counts, rows, risks) * (bounds < risks), axis=1)
    assert 0.999 * delta <= misses.max() <= delta


def test_other_reference_values():
    assert kl_inverse(0.1, 0.05) == reference(0.220078601)
    assert kl_inverse(0, 0.05) == reference(0.048770575)
    assert betting(LOSSES, 0.05) == reference(0.175300568)
    assert mean_loss_bound(losses=LOSSES, method="kl") == reference(0.218458235)
    assert mean_loss_bound(losses=LOSSES, method="bernstein") == reference(0.220483384)
    assert mean_loss_bound(losses=LOSSES, method="hoeffding") == reference(0.236540919)
    assert balanced_error_bound(errors=[3, 8], rows=[20, 180]) == reference(0.232309702)


@pytest.mark.parametrize("runs", [50, pytest.param(1500, marks=pytest.mark.slow)])
@pytest.mark.parametrize("method", METHODS)
def test_mean_loss_bound_holds_even_on_sorted_losses(method, runs):
    samples = np.sort(np.random.default_rng(0).beta(1, 4, (runs, 150)))
    bounds = np.array([mean_loss_bound(losses=losses, method=method) for losses in samples])
    assert np.sum(bounds < 0.2) <= allowed_misses(runs)
    assert bounds.mean() < 0.31


@pytest.mark.parametrize("method", ["kl", "bernstein", "hoeffding"])
@pytest.mark.parametrize("rows", [2, 10, 150])
def test_mean_loss_bound_holds_exactly_on_losses_of_zero_and_one(method, rows):
    counts = np.arange(rows + 1)
    bounds = np.array(
        [mean_loss_bound(losses=1.0 * (counts[1:] <= k), method=method) for k in counts]
    )
    risks = np.minimum(bounds + 1e-9, 1)[:, None]
    misses = np.sum(stats.binom.pmf(counts, rows, risks) * (bounds < risks), axis=1)
    assert misses.max() <= 0.05
    # With no loss seen the KL bound is exact, so here any slip in its confidence would show.
    assert method != "kl" or misses.max() > 0.0499


def test_betting_on_sorted_losses_would_fail_without_the_shuffle():
    losses = np.sort(np.random.default_rng(0).beta(1, 4, 150))
    assert betting(losses, 0.05) < 0.15


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("losses", [[1.0], [1.0] * 50, [0.0]])
def test_mean_loss_bound_knows_when_it_knows_nothing(method, losses):
    assert 0.95 <= mean_loss_bound(losses=losses, method=method) <= 1


def test_balanced_error_bound_holds_with_a_rare_class():
    random, risks = np.random.default_rng(0), np.array([0.4, 0.05, 0.1])
    rows = random.multinomial(200, [0.04, 0.8, 0.16], 1000)
    bounds = [balanced_error_bound(errors=random.binomial(m, risks), rows=m) for m in rows]
    assert np.sum(bounds < risks.mean()) <= allowed_misses(1000)
    assert np.mean(bounds) < 0.42


@pytest.mark.parametrize(("rows", "rank"), [(29, 29), (100, 96), (1000, 916)])
def test_tolerance_rank(rows, rank):
    assert tolerance_bound(residuals=-np.arange(1, rows + 1)) == rank


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
@pytest.mark.parametrize("rows", [299, 300, 1234])
def test_tolerance_rank_is_the_least_that_covers(rows, coverage):
    rank = tolerance_bound(residuals=np.arange(1, rows + 1), coverage=coverage)
    # The share of a continuous distribution below its r-th order statistic is Beta(r, n + 1 - r).
    short, shorter = (stats.beta.cdf(coverage, r, rows + 1 - r) for r in (rank, rank - 1))
    assert short <= 0.05 < shorter


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (binomial_bound, {"errors": 5, "rows": 4}, "errors cannot exceed rows"),
        (binomial_bound, {"errors": 0.03, "rows": 100}, "errors must be a whole number"),
        (binomial_bound, {"errors": -1, "rows": 100}, "errors must be a whole number"),
        (binomial_bound, {"errors": 0, "rows": 0}, "rows must be"),
        (binomial_bound, {"errors": 0, "rows": np.nan}, "rows must be"),
        (binomial_bound, {"errors": 0, "rows": 9, "confidence": 95}, "confidence must be"),
        (balanced_error_bound, {"errors": [1], "rows": [3, 4]}, "1 classes but rows has 2"),
        (balanced_error_bound, {"errors": [1, 5], "rows": [3, 4]}, "cannot exceed"),
        (mean_loss_bound, {"losses": [0.5, 1.5]}, "entry 1 is 1.5"),
        (mean_loss_bound, {"losses": [np.nan]}, "entry 0 is nan"),
        (mean_loss_bound, {"losses": []}, "non-empty"),
        (mean_loss_bound, {"losses": ["a"]}, "numbers"),
        (mean_loss_bound, {"losses": [0], "method": "normal"}, "method must be one of"),
        (tolerance_bound, {"residuals": np.ones(28)}, "needs 29 held-out rows, and there are 28"),
    ],
)
def test_refusals(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(**arguments)
