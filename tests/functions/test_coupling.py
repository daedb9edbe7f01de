import numpy as np
import pytest

from riskbound._functions.coupling import one_vs_rest_scores, pair_probabilities, votes


def test_a_zero_score_votes_for_the_second_class():
    assert votes(np.array([[1.0, -2.0, 0.0]]), 3).tolist() == [[1, 0, 2]]


def test_confidence_breaks_ties_but_never_outweighs_a_vote():
    scores = np.array([[1.0, -3.0, 2.0], [1e-9, 1e-9, 1e9]])
    assert one_vs_rest_scores(scores, 3).argmax(axis=1).tolist() == [1, 0]


@pytest.mark.parametrize("n_classes", [2, 3, 7])
def test_consistent_pairs_give_back_their_probabilities(n_classes):
    truth = np.random.default_rng(0).dirichlet(np.ones(n_classes), size=20)
    first, second = np.triu_indices(n_classes, 1)
    odds = np.log(truth[:, first] / truth[:, second])
    found = pair_probabilities(odds, -np.ones(len(first)), np.zeros(len(first)), n_classes)
    np.testing.assert_allclose(found, truth, atol=1e-10)
