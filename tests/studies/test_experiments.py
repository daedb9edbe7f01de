"""The experiments, against means of 20 other random splits fitted by independent solvers."""

from functools import partial

import numpy as np
import pytest

from riskbound._studies import experiments
from riskbound._studies.claims import four_rounds
from riskbound._studies.curves import Split, lower, measure, over_splits
from riskbound._studies.experiments import ARRHYTHMIA, COIL, COMMUNITIES, cleaned
from riskbound.datasets import load_arrhythmia, load_coil2000, load_communities

SPLITS = 20


@pytest.fixture(scope="module")
def communities(data_dir):
    data = load_communities(data_dir)
    return [experiments._split(data, COMMUNITIES, seed) for seed in range(SPLITS)]


def assert_agrees(values, reference, last_digit):
    """Two means of 20 splits differ by less than three standard errors, and the rounding."""
    noise = np.std(values, ddof=1) * (2 / SPLITS) ** 0.5
    assert abs(np.mean(values) - reference) < 3 * noise + last_digit / 2


@pytest.mark.parametrize(
    ("load", "spec", "cases"),
    [
        (load_arrhythmia, ARRHYTHMIA, [(58, 0, 0.43), (58, 16, 0.32), (352, 16, 0.25)]),
        (load_communities, COMMUNITIES, [(400, 6, 0.0200), (1800, 0, 0.0195), (1800, 6, 0.0187)]),
        (load_coil2000, COIL, [(400, 0, 0.0829), (400, 1000, 0.0540), (5500, 1000, 0.0526)]),
    ],
)
def test_test_errors(data_dir, load, spec, cases):
    data, classify = load(data_dir), spec.classify
    splits = [experiments._split(data, spec, seed) for seed in range(SPLITS)]
    for rows, penalty, reference in cases:
        model = experiments._model(penalty, classify)
        errors = [measure(model, cleaned(s.head(rows), classify))["test_error"] for s in splits]
        assert_agrees(errors, reference, 0.01 if classify else 0.0001)


@pytest.mark.parametrize(
    ("rows", "penalty", "reference", "last_digit"),
    [(400, 1e-4, 61, 1), (1800, 1e-4, 72, 1), (400, 6, 0.13, 0.01), (1800, 6, 0.22, 0.01)],
)
def test_squared_norms(communities, rows, penalty, reference, last_digit):
    model = experiments._model(penalty, classify=False)
    norms = [measure(model, cleaned(s.head(rows), False))["squared_norm"] for s in communities]
    assert_agrees(norms, reference, last_digit)


def test_boosting_by_round(data_dir):
    run = partial(experiments._boost, load_arrhythmia(data_dir))
    curve = over_splits(run, range(SPLITS))["adaboost"]
    for rounds, train, test in [
        (1, 0.32, 0.36),
        (4, 0.27, 0.34),
        (8, 0.23, 0.34),
        (50, 0.08, 0.30),
    ]:
        assert_agrees(curve["train_error"][:, rounds - 1], train, 0.01)
        assert_agrees(curve["test_error"][:, rounds - 1], test, 0.01)
    claim = four_rounds(curve)
    assert not claim.held
    assert "not a general result" in claim.evidence


def test_the_four_round_claim_would_hold_if_the_results_showed_it():
    noise = np.random.default_rng(0).normal(0, 1e-3, (SPLITS, 50))
    claim = four_rounds({"test_error": 0.2 + 0.01 * np.abs(np.arange(1, 51) - 4) + noise})
    assert claim.held
    assert "in 20 of 20 splits." in claim.evidence


def test_a_difference_within_the_noise_does_not_count():
    base = np.array([0.1, 0.5, 0.9, 0.3])
    assert lower(base, base + 0.01)
    assert not lower(base, base)
    # Three standard errors are too few when only two splits estimate them.
    assert not lower(np.zeros(2), np.array([1, 2]))
    assert not lower(base, base + np.array([0.2, -0.1, 0.1, -0.1]))


def test_cleaning_learns_from_the_training_rows_alone():
    X = np.array([[1, np.nan, 0.1], [np.nan, np.nan, 0.1], [5, np.nan, 0.1]])
    split = Split(X, np.zeros(3), np.array([[np.nan, np.nan, 0.1], [1e9, 7, 1.1]]), np.zeros(2))
    assert cleaned(split, standardise=False).X_test[0].tolist() == [3, 0, 0.1]
    standardised = cleaned(split, standardise=True)
    assert standardised.X[:, 0] == pytest.approx([-(1.5**0.5), 0, 1.5**0.5])
    assert standardised.X_test[1, 1:] == pytest.approx([7, 1])
