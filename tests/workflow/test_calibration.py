import numpy as np
import pytest
from scipy.special import expit, softmax

from riskbound._functions.decision import Calibration, class_scores
from riskbound._workflow.families.calibration import fit_calibration, fit_threshold
from riskbound._workflow.sources.training import Dataset


def fit_slopes(scores, codes, weights, n_classes, pairwise):
    return fit_calibration(
        scores, Dataset(scores, codes, n_classes, weights), pairwise=pairwise
    ).slopes


def test_slopes_recover_the_true_scale():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(20_000, 3))
    codes = (rng.random((20_000, 1)) > softmax(2 * scores, axis=1).cumsum(axis=1)).sum(axis=1)
    assert fit_slopes(scores, codes, np.ones(20_000), 3, False) == pytest.approx(2, rel=0.06)


@pytest.mark.parametrize(
    "scores", [np.zeros(40), np.resize([-1.0, 1.0], 40), np.resize([1.0, -1.0], 40)]
)
def test_useless_flawless_and_contrary_scores_give_finite_positive_slopes(scores):
    slopes = fit_slopes(scores[:, None], np.resize([0, 1], 40), np.ones(40), 2, False)
    assert np.all((slopes > 0) & (slopes < 20))


def test_threshold_finds_the_best_cut():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=20_000)
    codes = (rng.random(20_000) < expit(4 * (scores - 0.5))).astype(int)
    assert fit_threshold(scores, codes, np.ones(20_000)) == pytest.approx(0.5, abs=0.08)


def test_a_class_scores_its_least_one_vs_one_margin():
    pairs = np.array([[1.0, -0.5, -2.0]])  # 0 against 1, 0 against 2, 1 against 2
    assert class_scores(pairs, 3, True).tolist() == [[-0.5, -2.0, 0.5]]


def test_calibration_never_changes_the_prediction():
    scores = np.random.default_rng(0).normal(size=(500, 6))
    calibration = Calibration(True, np.array([0.1, 5, 1, 30]), np.zeros(4))
    leaders = class_scores(scores, 4, True).argmax(axis=1)
    assert np.array_equal(calibration.probabilities(scores).argmax(axis=1), leaders)


def test_each_of_two_classes_falls_behind_by_its_own_slope():
    calibration = Calibration(False, np.array([2.0, 5.0]), np.array([0.3, -0.1]))
    logits = np.array([[0.3, -15.1], [0.3, -0.1], [-39.7, -0.1]])
    expected = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    found = calibration.probabilities(np.array([[-3.0], [0.0], [20.0]]))
    np.testing.assert_allclose(found, expected, rtol=1e-12)
