import numpy as np
import pytest
from scipy.special import expit

from riskbound._solvers.platt import fit_sigmoid


def test_it_recovers_the_true_sigmoid_at_any_scale():
    generator = np.random.default_rng(0)
    scores = generator.normal(size=50_000)
    signs = np.where(generator.random(len(scores)) < expit(2 * scores - 0.5), 1.0, -1.0)
    for scale in (1e-8, 1.0, 1e8):
        slope, offset = fit_sigmoid(scale * scores, signs, np.ones(len(scores)))
        assert (slope * scale, offset) == pytest.approx((-2, 0.5), abs=0.05)


def test_separable_scores_reach_the_smoothed_targets():
    signs = np.repeat([1.0, -1.0], [8, 3])
    slope, offset = fit_sigmoid(signs, signs, np.ones(11))
    assert expit(-(slope * np.array([1, -1]) + offset)) == pytest.approx([9 / 10, 1 / 5])


@pytest.mark.parametrize("factor", [0.0, -1.0])
def test_useless_scores_give_the_classes_shares(factor):
    signs = np.repeat([1.0, -1.0], [30, 10])
    slope, offset = fit_sigmoid(factor * signs, signs, np.ones(40))
    assert slope == 0
    assert expit(-offset) == pytest.approx(0.75, abs=0.02)
