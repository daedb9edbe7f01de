"""Dask input with no cluster, which is computed once and streamed from disk."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from riskbound import SVR, LinearSVC, LogisticRegression, Ridge
from riskbound._runtime.errors import DataWarning, InputError

da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

rng = np.random.default_rng(0)
X = rng.normal(size=(600, 3))
X = X[np.argsort(X[:, 0])] + np.array([0, 0, 1e9])
quantity = 1e6 + 3 * X[:, 0] + rng.normal(size=600)
labels = np.where(quantity > 1e6 + 1, "yes", "no")
weights = np.where(np.arange(600) < 100, 0, rng.integers(1, 4, 600)).astype(float)
blocks = da.from_array(X, (100, -1))


def assert_same(there, here):
    assert there.converged_
    gap = max(here.duality_gap_, there.duality_gap_, 1e-9)
    assert there.objective_ == pytest.approx(here.objective_, rel=gap)
    assert there.coef_.shape == here.coef_.shape
    assert np.shape(there.intercept_) == np.shape(here.intercept_)


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (LogisticRegression(class_weight="balanced", tol=1e-9), labels),
        (LogisticRegression(l1_ratio=1), labels),
        (LinearSVC(class_weight={0: 3}), np.digitize(quantity - 1e6, [-1, 2])),
        (Ridge(5), quantity),
    ],
)
def test_weights_and_raw_columns_mean_what_they_do_in_memory(estimator, y):
    there = clone(estimator).fit(blocks, y, da.from_array(weights, 250))
    here = clone(estimator).fit(X, y, weights)
    assert_same(there, here)
    if estimator.tol == 1e-9:
        assert there.margin_ == pytest.approx(here.margin_, rel=1e-3)


@pytest.mark.filterwarnings("ignore:Dask currently has limited support")
def test_frames_keep_their_names_and_may_have_empty_partitions():
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(y=labels)
    lazy = dd.from_pandas(frame, npartitions=6)
    frame, lazy = (each[each.a > -0.5] for each in (frame, lazy))
    here = LogisticRegression().fit(frame.drop(columns="y"), frame.y)
    for y in (lazy.y, frame.y, lazy.y.repartition(npartitions=2)):
        there = LogisticRegression().fit(lazy.drop(columns="y"), y)
        assert_same(there, here)
    assert list(there.feature_names_in_) == ["a", "b", "c"]
    assert np.array_equal(
        there.predict(lazy[["a", "b", "c"]]), there.predict(frame[["a", "b", "c"]])
    )
    with pytest.raises(ValueError, match="feature names"):
        there.predict(lazy[["b", "a", "c"]])


def test_a_warm_start_carries_on():
    model = LogisticRegression(warm_start=True).fit(blocks, labels)
    cold = model.n_iter_[0]
    assert model.fit(blocks, labels).n_iter_[0] < cold / 2


@pytest.mark.parametrize(
    ("estimator", "arguments", "message"),
    [
        (Ridge(), (blocks, quantity[1:]), "600 rows but y has 599"),
        (Ridge(), (blocks, np.ones((600, 2))), "y must be one column"),
        (Ridge(), (blocks, None), "requires y"),
        (Ridge(), (blocks[:, 0], quantity), "two dimensions"),
        (Ridge(), (blocks, quantity, np.zeros(600)), "zero for every"),
        (Ridge(), (blocks, quantity, -weights), r"partition \d .* negative"),
        (Ridge(positive=True), (blocks, quantity), "positive=True"),
        (LinearSVC(), (blocks, np.ones(600)), "only one class"),
        (LinearSVC(), (blocks, quantity), "Unknown label type"),
    ],
)
def test_refusals(estimator, arguments, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(*arguments)


def through_parquet(lazy, folder):
    lazy.to_parquet(folder)
    return dd.read_parquet(folder)


REORDERINGS = {
    "shuffle": lambda lazy, _: lazy.shuffle("key"),
    "sort": lambda lazy, _: lazy.sort_values("key"),
    "index": lambda lazy, _: lazy.set_index("key"),
    "merge": lambda lazy, _: lazy.merge(
        dd.from_pandas(pd.DataFrame({"key": range(9)}), 3), on="key", broadcast=False
    ),
    "parquet": through_parquet,
}


@pytest.fixture(scope="module")
def keyed():
    wide = np.random.default_rng(1).normal(size=(600, 10))
    return (
        pd.DataFrame(wide)
        .add_prefix("x")
        .assign(key=np.arange(600) % 9, w=weights, y=wide[:, 0] - wide[:, 1])
    )


@pytest.mark.parametrize("step", REORDERINGS)
def test_each_row_keeps_its_target_and_weight_when_a_frame_is_reordered(keyed, step, tmp_path):
    lazy = REORDERINGS[step](dd.from_pandas(keyed, 3), tmp_path)
    columns = ["x0", "x1", "x2"]
    there = Ridge().fit(lazy[columns], lazy.y, lazy.w)
    here = Ridge().fit(keyed[columns], keyed.y, keyed.w)
    np.testing.assert_allclose(there.coef_, here.coef_, atol=1e-6)
    assert there.score(lazy[columns], lazy.y, lazy.w) > 0.999


def test_labels_cut_into_other_partitions_follow_a_shuffle_too(keyed):
    lazy, columns = dd.from_pandas(keyed, 3).shuffle("key"), ["x0", "x1"]
    signs = (lazy.y > 0).repartition(npartitions=2)
    assert LogisticRegression().fit(lazy[columns], signs).score(lazy[columns], signs) > 0.98


def test_rows_that_would_be_shuffled_apart_are_refused_until_they_are_persisted(keyed):
    lazy = dd.from_pandas(keyed, 3).shuffle("key")
    features = lazy[["x0", "x1"]]
    for estimator, X, y in [
        (Ridge(), features, lazy.y.compute()),
        (Ridge(), features.compute(), lazy.y),
        (Ridge(), features.to_dask_array(True), lazy.y.to_dask_array(True)),
        (SVR(), features, lazy.y),
    ]:
        with pytest.raises(InputError, match="persist"):
            estimator.fit(X, y)
    fixed = lazy.persist()
    model = Ridge().fit(fixed[["x0", "x1"]], fixed.y.compute())
    np.testing.assert_allclose(model.coef_, [1, -1], atol=0.01)
    with pytest.warns(DataWarning, match="persist"):
        model.predict(features)
