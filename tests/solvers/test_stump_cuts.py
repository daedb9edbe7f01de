import numpy as np
import pytest
from scipy import sparse

from riskbound._solvers.boosting.stump_cuts import CutMatrix, Cuts
from tests.stumps import all_sides, varied_table


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("seed", range(3))
def test_cuts_stand_for_the_explicit_matrix_of_all_stumps(seed, form):
    X, _ = varied_table(seed, rows=60)
    X = np.roll(X, seed, axis=1)
    H, cuts, random = 2.0 * all_sides(X) - 1, Cuts(form(X)), np.random.default_rng(seed)
    signed = random.normal(size=60)
    np.testing.assert_allclose(cuts.edges(signed), H @ signed, atol=1e-12)

    chosen = np.union1d([0], np.flatnonzero(random.random(len(H)) < 0.3))
    weights, part = random.normal(size=len(chosen)), CutMatrix(cuts, chosen)
    np.testing.assert_allclose(part.scores(weights), weights @ H[chosen], atol=1e-12)
    np.testing.assert_allclose(
        part.gram(signed**2), H[chosen] * signed**2 @ H[chosen].T, atol=1e-11
    )
    stumps = cuts.stumps(chosen, weights).tolist()
    assert [cuts.find(feature, threshold) for feature, threshold, _ in stumps] == chosen.tolist()


def test_fingerprints_agree_exactly_when_stumps_split_the_rows_alike():
    X = np.random.default_rng(0).normal(size=(6, 20))
    H, prints = 2 * all_sides(X) - 1, Cuts(X).fingerprints
    np.testing.assert_array_equal(prints[:, None] == prints, np.abs(H @ H.T) == 6)
