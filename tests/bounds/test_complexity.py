from itertools import product

import numpy as np
import pytest
from scipy import sparse

from riskbound.bounds import (
    ball_complexity,
    ball_complexity_estimate,
    finite_class_complexity,
    stump_complexity_estimate,
    vc_complexity,
)

X = np.random.default_rng(0).integers(-2, 3, (10, 3)).astype(float)
ALL_SIGNS = np.array(list(product([-1, 1], repeat=len(X))))


def assert_agrees(estimate, suprema, draws):
    assert abs(estimate.value - suprema.mean()) < 4 * estimate.standard_error
    assert estimate.standard_error == pytest.approx(suprema.std() / draws**0.5, rel=0.1)


def test_reference_values():
    assert finite_class_complexity(hypotheses=1000, rows=500) == pytest.approx(0.166225814)
    assert vc_complexity(dimension=3, rows=1000) == pytest.approx(0.202125847)
    assert ball_complexity(radius=2, row_norms=[3, 4]) == 5


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix, sparse.coo_array])
def test_stump_estimate_agrees_with_enumeration(storage):
    stumps = np.array([np.where(x <= cut, 1, -1) for x in X.T for cut in np.unique(x)])
    suprema = np.abs(ALL_SIGNS @ stumps.T).max(axis=1) / len(X)
    assert_agrees(stump_complexity_estimate(X=storage(X), draws=4000), suprema, 4000)
    assert suprema.mean() <= finite_class_complexity(hypotheses=2 * len(stumps), rows=len(X))


@pytest.mark.parametrize("data", [{"X": X}, {"X": sparse.csr_array(X)}, {"gram": X @ X.T}])
def test_ball_estimate_agrees_with_enumeration(data):
    suprema = 2 * np.linalg.norm(ALL_SIGNS @ X, axis=1) / len(X)
    assert_agrees(ball_complexity_estimate(radius=2, draws=4000, **data), suprema, 4000)
    limit = ball_complexity(radius=2, row_norms=np.linalg.norm(X, axis=1))
    assert limit / 2**0.5 <= suprema.mean() <= limit


def test_half_lines_exceed_the_papers_figure_but_not_the_vc_limit():
    estimate = stump_complexity_estimate(X=np.arange(2000.0)[:, None], draws=500)
    assert estimate.value - 4 * estimate.standard_error > (2 / 2000) ** 0.5
    assert estimate.value < vc_complexity(dimension=2, rows=2000)
    assert estimate.value < finite_class_complexity(hypotheses=4000, rows=2000)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (vc_complexity, {"dimension": 11, "rows": 10}, "dimension cannot exceed rows"),
        (finite_class_complexity, {"hypotheses": 0, "rows": 10}, "hypotheses must be"),
        (ball_complexity, {"radius": -1, "row_norms": [1]}, "radius must be"),
        (ball_complexity, {"radius": 1, "row_norms": [np.inf]}, "must be finite"),
        (ball_complexity_estimate, {"radius": 1}, "either X or gram"),
        (ball_complexity_estimate, {"radius": 1, "gram": X}, "square"),
        (ball_complexity_estimate, {"radius": 1, "gram": [[1, 2], [2, 1]]}, "semidefinite"),
        (stump_complexity_estimate, {"X": [1, 2]}, "rows and columns"),
        (stump_complexity_estimate, {"X": [[np.nan]]}, "NaN"),
        (stump_complexity_estimate, {"X": X, "draws": 1}, "draws must be"),
    ],
)
def test_refusals(function, arguments, message):
    with pytest.raises(ValueError, match=message):
        function(**arguments)
