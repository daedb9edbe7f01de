"""With metadata routing enabled, the search does what GridSearchCV does."""

import numpy as np
import pytest
from sklearn import config_context
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from riskbound import PathSearchCV, Ridge

pytestmark = pytest.mark.filterwarnings("ignore:The best candidate lies on the edge")

random = np.random.default_rng(0)
X = random.normal(size=(60, 4))
y = X[:, 0] + random.normal(size=60)
WEIGHTS, OTHER_WEIGHTS = random.exponential(size=(2, 60))
GROUPS = random.integers(0, 12, 60)
GRID = {"alpha": [0.1, 10, 1000]}


@pytest.fixture(autouse=True)
def _routing():
    with config_context(enable_metadata_routing=True):
        yield


def ridge(fit, score):
    return Ridge().set_fit_request(sample_weight=fit).set_score_request(sample_weight=score)


def assert_as_grid_search(estimator, grid, metadata, **settings):
    ours, theirs = (
        search(estimator, grid, **settings).fit(X, y, **metadata)
        for search in (PathSearchCV, GridSearchCV)
    )
    for name in (name for name in theirs.cv_results_ if name.startswith("mean_test")):
        np.testing.assert_allclose(ours.cv_results_[name], theirs.cv_results_[name], rtol=1e-6)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-6)
    return ours, theirs


def test_a_nested_search_gets_its_groups():
    scores = [
        cross_validate(
            search(Ridge(), GRID, cv=GroupKFold(3)),
            X,
            y,
            cv=GroupKFold(2),
            params={"groups": GROUPS},
            error_score="raise",
        )["test_score"]
        for search in (PathSearchCV, GridSearchCV)
    ]
    np.testing.assert_allclose(*scores, rtol=1e-6)


@pytest.mark.parametrize(("fit", "score"), [(True, True), (True, False), (False, True)])
def test_weights_go_only_where_they_are_requested(fit, score):
    assert_as_grid_search(ridge(fit, score), GRID, {"sample_weight": WEIGHTS})


def test_aliases_reach_the_fit_and_each_metric():
    scoring = {
        "r2": get_scorer("r2").set_score_request(sample_weight="judge"),
        "mae": get_scorer("neg_mean_absolute_error").set_score_request(sample_weight="train"),
    }
    metadata = {"train": WEIGHTS, "judge": OTHER_WEIGHTS}
    ours, _ = assert_as_grid_search(
        ridge("train", False), GRID, metadata, scoring=scoring, refit="r2"
    )
    assert ours.score(X, y, judge=WEIGHTS) == ours.best_estimator_.score(X, y, WEIGHTS)


def test_a_pipelines_transformer_gets_the_weights_that_it_asks_for():
    pipeline = make_pipeline(
        StandardScaler().set_fit_request(sample_weight=True), ridge(True, True)
    )
    assert_as_grid_search(pipeline, {"ridge__alpha": [10, 100]}, {"sample_weight": WEIGHTS})


def test_metadata_that_nobody_has_decided_on_is_refused():
    with pytest.raises(UnsetMetadataPassedError):
        PathSearchCV(Ridge(), GRID).fit(X, y, sample_weight=WEIGHTS)
