"""Bounds from the training rows, tried where the true risk has a closed form."""

import numpy as np
import pytest
from scipy import optimize, stats

from riskbound import bounds

MEAN = np.array([2.0, 0.0, 0.0])
# No miss is allowed, and a bound that missed a tenth of the time would pass 60 seeds once in 500.
SEEDS = [*range(3), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(3, 60))]


def two_gaussians(seed, rows):
    random = np.random.default_rng(seed)
    y = random.choice([-1, 1], rows)
    return y[:, None] * MEAN + random.normal(size=(rows, len(MEAN))), y


def true_error(w, b=0.0):
    return stats.norm.cdf((np.array([b, -b]) - w @ MEAN) / np.linalg.norm(w)).mean()


def margins_of(X, y, w, b=0.0):
    return bounds.normalised_margins(
        scores=y * (X @ w + b),
        row_norms=np.linalg.norm(X, axis=1),
        coef_norm=np.linalg.norm(w),
        intercept=b,
    )


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("finite_class_bound", {"error": 0, "rows": 1000, "hypotheses": 2**20}, 0.016858676),
        ("finite_class_bound", {"error": 0.1, "rows": 1000, "hypotheses": 2**20}, 0.191811426),
        ("finite_class_bound", {"error": 0, "rows": 10**5, "hypotheses": 2**2000}, 0.013892901),
        ("vc_bound", {"error": 0.1, "rows": 10_000, "dimension": 11}, 0.243339380),
        ("rademacher_bound", {"error": 0.1, "rows": 1000, "complexity": 0.05}, 0.278840823),
        (
            "rademacher_bound",
            {"error": 0.1, "rows": 1000, "complexity": 0.05, "empirical": False},
            0.188702276,
        ),
        (
            "regression_rademacher_bound",
            {"mse": 0.02, "rows": 10_000, "complexity": 0.01, "residual_limit": 2},
            0.262972182,
        ),
        ("margin_bound", {"margins": [0.5] * 10_000}, 0.057974243),
        ("boosting_margin_bound", {"margins": [0.5] * 10_000, "complexity": 0.03}, 0.176741316),
        ("gibbs_bound", {"error": 0.1, "divergence": 10, "rows": 1000}, 0.164476178),
        ("compression_bound", {"support": 0, "rows": 100}, 0.043864778),
        ("compression_bound", {"support": 10, "rows": 100}, 0.205132332),
        ("compression_bound", {"support": 50, "rows": 1000}, 0.073231962),
        ("compression_bound", {"support": 9, "rows": 9}, 1),
    ],
)
def test_reference_values(name, arguments, expected):
    assert getattr(bounds, name)(**arguments) == pytest.approx(expected, abs=1e-9)


def test_pac_bayes_is_twice_the_best_gibbs_bound():
    def gibbs(distance):
        error = stats.norm.cdf(-0.5 * distance)
        return bounds.gibbs_bound(error=error, divergence=distance**2 / 2, rows=1000)

    best = 2 * optimize.minimize_scalar(gibbs, bounds=(1, 20)).fun
    assert best <= bounds.pac_bayes_bound(margins=[0.5] * 1000) <= 1.01 * best


@pytest.mark.parametrize("seed", SEEDS)
def test_bounds_on_a_fitted_half_space(seed):
    X, y = two_gaussians(seed, 3000)
    *w, b = np.linalg.lstsq(np.column_stack([X, np.ones(len(y))]), y)[0]
    margins = margins_of(X, y, w := np.array(w), b)
    for bound in (
        bounds.vc_bound(error=np.mean(margins <= 0), rows=len(y), dimension=4),
        bounds.margin_bound(margins=margins),
        bounds.pac_bayes_bound(margins=margins),
    ):
        assert true_error(w, b) < bound < 0.3


@pytest.mark.parametrize("seed", SEEDS)
def test_gibbs_bound_holds_for_a_gaussian_posterior(seed):
    X, y = two_gaussians(seed, 300)
    centre = 3 * X.T @ y / len(y)

    def gibbs_error(X, y):
        return stats.norm.cdf(-y * (X @ centre) / np.linalg.norm(X, axis=1)).mean()

    bound = bounds.gibbs_bound(error=gibbs_error(X, y), divergence=centre @ centre / 2, rows=300)
    assert gibbs_error(*two_gaussians(99, 20_000)) < bound < 0.25


def test_bounds_pay_for_picking_the_luckiest_of_many_useless_stumps():
    random = np.random.default_rng(0)
    X, labellings = random.choice([-1.0, 1.0], (300, 100)), random.choice([-1, 1], (500, 300))
    complexity = bounds.stump_complexity_estimate(X=X).value
    errors = (1 - np.abs(labellings @ X).max(axis=1) / 300) / 2
    finite = np.array(
        [bounds.finite_class_bound(error=e, rows=300, hypotheses=200) for e in errors]
    )
    rademacher = [bounds.rademacher_bound(error=e, rows=300, complexity=complexity) for e in errors]
    naive = np.array([bounds.binomial_bound(errors=round(300 * e), rows=300) for e in errors])
    # Every stump's true error is one half.
    assert np.mean(finite < 0.5) <= 0.05
    assert finite.mean() < 0.56
    assert 0.5 < min(rademacher) < max(rademacher) < 0.9
    assert np.mean(naive < 0.5) > 0.9


def test_margin_bounds_are_not_fooled_by_interpolating_noise_with_a_tiny_w():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(100, 200)), random.choice([-1, 1], 100)
    margins = margins_of(X, y, 1e-9 * np.linalg.lstsq(X, y)[0])
    assert margins.min() > 0
    assert bounds.margin_bound(margins=margins) > 0.5
    assert bounds.pac_bayes_bound(margins=margins) > 0.5


def test_boosting_margin_bound_holds_for_a_vote_of_noisy_copies_of_the_label():
    random = np.random.default_rng(0)
    agreements = random.choice([-1.0, 1.0], (4000, 5), p=[0.1, 0.9])
    X = agreements * random.choice([-1, 1], (4000, 1))
    complexity = bounds.stump_complexity_estimate(X=X).value
    bound = bounds.boosting_margin_bound(margins=agreements.mean(axis=1), complexity=complexity)
    assert stats.binom.sf(2, 5, 0.1) < bound < 0.3


@pytest.mark.parametrize("seed", SEEDS)
def test_regression_bound_holds_for_a_clipped_slope(seed):
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, 5000)
    y = x / 2 + random.uniform(-0.5, 0.5, 5000)
    slope = np.clip(x @ y / (x @ x), -1, 1)
    bound = bounds.regression_rademacher_bound(
        mse=np.mean((slope * x - y) ** 2),
        rows=5000,
        complexity=bounds.ball_complexity(radius=1, row_norms=np.abs(x)),
        residual_limit=2,
    )
    assert (slope - 0.5) ** 2 / 3 + 1 / 12 < bound < 0.5


@pytest.mark.parametrize("support", [1, 2, 10, 50])
def test_compression_bound_holds_for_a_box_around_uniform_rows(support):
    # A region that k extreme rows determine leaves out a share that is Beta(k, n + 1 - k).
    bound = bounds.compression_bound(support=support, rows=200)
    assert 1e-5 < stats.beta.sf(bound, support, 201 - support) <= 0.05


def test_the_zero_function_has_no_margin():
    margins = bounds.normalised_margins(scores=[0, 0], row_norms=[1, 2], coef_norm=0)
    assert bounds.margin_bound(margins=margins) == bounds.pac_bayes_bound(margins=margins) == 1


@pytest.mark.parametrize(
    ("name", "size"), [("finite_class_bound", {"hypotheses": 999}), ("vc_bound", {"dimension": 7})]
)
@pytest.mark.parametrize("error", [0, 0.05])
def test_rows_needed_inverts_the_training_bounds(name, size, error):
    rows = bounds.rows_needed(bound=0.1, error=error, **size)
    enough, short = (getattr(bounds, name)(error=error, rows=n, **size) for n in (rows, rows - 1))
    assert enough <= 0.1 < short


def test_rows_needed_for_a_hold_out():
    assert bounds.rows_needed(bound=0.1) == 29
    rows = bounds.rows_needed(bound=0.05, error=0.02)
    assert all(bounds.binomial_bound(errors=n // 50, rows=n) <= 0.05 for n in range(rows, 2 * rows))
    assert bounds.binomial_bound(errors=(rows - 1) // 50, rows=(rows - 1) // 50 * 50) > 0.05


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("finite_class_bound", {"error": 3, "rows": 9, "hypotheses": 2}, "error must be between"),
        ("vc_bound", {"error": 0, "rows": 9, "dimension": 10}, "cannot exceed rows"),
        ("rademacher_bound", {"error": 0, "rows": 9, "complexity": 2}, "complexity must be"),
        (
            "regression_rademacher_bound",
            {"mse": 5, "rows": 9, "complexity": 0, "residual_limit": 2},
            "mse must be between 0 and 4",
        ),
        ("margin_bound", {"margins": [0.1, 3]}, "entry 1 is 3"),
        ("pac_bayes_bound", {"margins": [0.1], "confidence": 0}, "confidence must be"),
        ("gibbs_bound", {"error": 0, "rows": 9, "divergence": -1}, "divergence must be"),
        ("normalised_margins", {"scores": [9], "row_norms": [1], "coef_norm": 1}, "larger than"),
        ("normalised_margins", {"scores": [0], "row_norms": [1, 1], "coef_norm": 1}, "has 2"),
        ("compression_bound", {"support": 10, "rows": 9}, "cannot exceed rows"),
        ("rows_needed", {"bound": 0.1, "error": 0.1}, "No number of rows"),
        ("rows_needed", {"bound": 1e-20}, "needs more than"),
        ("rows_needed", {"bound": 0.1, "hypotheses": 2, "dimension": 2}, "not both"),
    ],
)
def test_refusals(name, arguments, message):
    with pytest.raises(ValueError, match=message):
        getattr(bounds, name)(**arguments)
