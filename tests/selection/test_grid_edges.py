import warnings

import numpy as np
import pytest
from sklearn.model_selection import ParameterGrid

from riskbound import PathSearchCV, Ridge
from riskbound._selection.grid_edges import grid_edges
from riskbound._selection.trial import Trial


@pytest.mark.parametrize(
    ("grid", "scores", "edges"),
    [
        ({"C": [1, 10, 100]}, [1, 2, 3], ["C"]),
        ({"svc__C": [10, 1, 100]}, [2, 3, 1], ["svc__C"]),
        ({"C": np.array([1.0, 10, 100])}, [1, 3, 2], []),
        ({"C": [1, 10, 100]}, [3, 3, 1], []),
        ({"C": [1]}, [1], []),
        ({"C": [1, 2, 3], "gamma": [0.1, 1]}, [0, 0, 0, 5, 0, 0], ["gamma"]),
        ([{"C": [1, 2], "kernel": ["a"]}, {"C": [9], "kernel": ["b"]}], [1, 3, 2], ["C"]),
        ({"alpha": [0, 1]}, [2, 1], []),
        ({"l1_ratio": [0.5, 1]}, [1, 2], []),
        ({"degree": [1, 2]}, [2, 1], []),
        ({"max_depth": [2, 4, None]}, [1, 3, 2], []),
        ({"random_state": [1, 2], "shuffle": [False, True]}, [1, 2, 3, 4], []),
    ],
)
def test_an_edge_is_where_a_longer_grid_might_do_better(grid, scores, edges):
    pairs = zip(ParameterGrid(grid), scores, strict=True)
    trials = [Trial(params, np.array([score])) for params, score in pairs]
    assert grid_edges(trials, max(trials, key=lambda trial: trial.mean)) == edges


def test_the_search_warns_until_the_grid_reaches_past_the_peak():
    random = np.random.default_rng(0)
    X = random.normal(size=(50, 20))
    y = X[:, :5].sum(axis=1) + 2 * random.normal(size=50)
    with pytest.warns(UserWarning, match=r"edge .*alpha = 0\.1\).*Extend param_grid"):
        PathSearchCV(Ridge(), {"alpha": [0.001, 0.01, 0.1]}).fit(X, y)
    with warnings.catch_warnings(action="error"):
        PathSearchCV(Ridge(), {"alpha": [0.1, 10, 1e5]}).fit(X, y)
