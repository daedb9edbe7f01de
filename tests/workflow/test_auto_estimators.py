import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import riskbound
from riskbound import AutoClassifier, AutoRegressor
from riskbound._workflow.sources.split import split_rows
from tests.synthetic import clinic, houses

pytestmark = pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")


def frame_and_target(table):
    frame = pd.DataFrame(table.to_dict(as_series=False))
    return frame.iloc[:, :-1], frame.iloc[:, -1]


def blobs(rows=120):
    rng = np.random.default_rng(0)
    codes = rng.integers(3, size=rows)
    return 8 * np.eye(3)[codes] + rng.normal(size=(rows, 3)), codes


@pytest.mark.slow
@parametrize_with_checks(
    [AutoClassifier(model="logistic"), AutoRegressor(model="ridge")],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": "repeating rows changes the folds"
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_frame_gives_the_model_that_fit_does_and_it_pickles():
    X, y = frame_and_target(clinic())
    fitted = clone(AutoClassifier(model="logistic", random_state=3, holdout=0.3)).fit(X, y)
    model = riskbound.fit(X, y, model="logistic", seed=3, holdout=0.3)
    assert fitted.certificate_ == model.certificate
    assert fitted.model_.summary["target"] == "outcome"
    assert fitted.predict(X).tolist() == model.predict(X).tolist()
    restored = pickle.loads(pickle.dumps(fitted))
    assert np.array_equal(restored.predict_proba(X), model.predict_proba(X))


def test_every_option_of_a_guarantee_reaches_the_model():
    X, y = frame_and_target(clinic())
    fitted = AutoClassifier(model="logistic", threshold=0.8).fit(X, y)
    assert ((fitted.predict(X) == "well") == (fitted.predict_proba(X)[:, 1] > 0.8)).all()


def test_cross_validation_pipelines_and_searches():
    X, y = frame_and_target(houses(320))
    assert cross_val_score(AutoRegressor(model="ridge"), X, y, cv=2).min() > 0.95
    pipeline = make_pipeline(StandardScaler(), AutoRegressor(model="ridge"))
    search = GridSearchCV(pipeline, {"autoregressor__drop": [1, None]}, cv=2, refit=False)
    assert search.fit(X[["area", "year"]], y).best_params_ == {"autoregressor__drop": None}


@pytest.mark.parametrize(
    "labels",
    [["10", "9", "09"], ["NA", "", "na"], ["a", "a ", "A"], [-1.0, 7.0, 2.0], [True, False, True]],
    ids=str,
)
def test_labels_come_back_as_given_in_scikit_learns_order(labels):
    X, codes = blobs()
    y = np.array(labels)[codes]
    fitted = AutoClassifier(model="logistic").fit(X, y)
    assert fitted.classes_.tolist() == sorted(set(labels))
    assert fitted.predict(X).dtype == y.dtype
    assert (fitted.predict(X) == y).all()
    assert (fitted.classes_[fitted.predict_proba(X).argmax(axis=1)] == y).all()


def test_a_class_that_was_all_held_out_keeps_its_column():
    X, codes = blobs()
    y, lone = np.array(["a", "c", "d"])[codes], split_rows(120, 30, 0, None, None).held_out[0]
    y[lone] = "b"
    fitted = AutoClassifier(model="logistic").fit(X, y)
    assert fitted.model_.classes == ["a", "c", "d"]
    chances = fitted.predict_proba(X)
    assert not chances[:, 1].any()
    assert np.flatnonzero(fitted.classes_[chances.argmax(axis=1)] != y).tolist() == [lone]
    assert np.flatnonzero(fitted.predict(X) != y).tolist() == [lone]
    assert fitted.predict_set(X).shape == (120, 4)


@pytest.mark.parametrize(
    "wrap",
    [np.asarray, sparse.csr_array, lambda X: pd.DataFrame(X, columns=["target", "sample_weight"])],
    ids=["array", "sparse", "clashing names"],
)
def test_weights_decide_which_rows_count(wrap):
    rng = np.random.default_rng(0)
    X, counted = rng.normal(size=(160, 2)), np.arange(160) % 2
    y = np.where(counted, X[:, 0], -X[:, 0])
    fitted = AutoRegressor(model="ridge").fit(wrap(X), y, sample_weight=counted + 1e-6)
    assert fitted.predict(wrap(X)) == pytest.approx(X[:, 0], abs=0.05)
    assert fitted.model_.explain(wrap(X[:2])).shape == (2, 3)
