"""What the boosting, online and textbook learners must all do."""

import _thread
import pickle
import threading
from contextvars import copy_context

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone, is_regressor
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from riskbound import (
    AdaBoostClassifier,
    HardMarginSVC,
    HingeERMClassifier,
    L1BoostClassifier,
    Perceptron,
    RectangleClassifier,
    SGDClassifier,
    SGDRegressor,
)
from riskbound._runtime.deadline import Cancelled, cancel_on
from tests.awkward import AWKWARD, overlapping

pytestmark = [
    pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning"),
    pytest.mark.filterwarnings("ignore:(SGD|Perceptron):sklearn.exceptions.ConvergenceWarning"),
]

BATCH = [
    AdaBoostClassifier(),
    AdaBoostClassifier(criterion="error"),
    L1BoostClassifier(),
    HingeERMClassifier(),
    HardMarginSVC(kernel="rbf", gamma=0.25),
    RectangleClassifier(),
]
ONLINE = [
    Perceptron(max_iter=20),
    SGDClassifier(random_state=0),
    SGDRegressor(random_state=0),
]
ALL = BATCH + ONLINE
TWINS = [name for name, build in AWKWARD.items() if build(0).twin and not build(0).regression]
# An online learner follows its rows' order and origin, so only storage leaves it unchanged.
STORAGE = ["empty_rows_int64", "non_canonical_csr"]

WEIGHTS_SCALE_STEPS = {
    f"check_sample_weight_equivalence_on_{storage}_data": "a weight scales one step"
    for storage in ("dense", "sparse")
}


def scores(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def is_inseparable(error):
    return error is not None and (
        "cannot be separated" in str(error) or is_inseparable(error.__cause__ or error.__context__)
    )


@pytest.mark.parametrize(
    "estimator",
    [
        AdaBoostClassifier(),
        L1BoostClassifier(),
        HingeERMClassifier(),
        HardMarginSVC(),
        HardMarginSVC(kernel="rbf"),
        RectangleClassifier(),
        Perceptron(max_iter=100),
        SGDClassifier(),
        SGDRegressor(),
    ],
    ids=repr,
)
def test_scikit_learns_checks(estimator):
    """A check cannot apply to the hard margin if it fits classes that overlap."""
    excused = WEIGHTS_SCALE_STEPS if hasattr(estimator, "partial_fit") else {}
    results = check_estimator(estimator, expected_failed_checks=excused, on_fail=None, on_skip=None)
    failed = [each for each in results if each["status"] == "failed"]
    assert [each for each in failed if not is_inseparable(each["exception"])] == []
    assert sum(each["status"] == "passed" for each in results) >= 35


@pytest.mark.parametrize("estimator", ALL, ids=repr)
@pytest.mark.parametrize("name", TWINS)
def test_an_awkward_input_gives_the_model_of_its_harmless_twin(name, estimator):
    if estimator in ONLINE and name not in STORAGE:
        assert_finite_fit(name, estimator)
        return
    for seed in range(3):
        case = AWKWARD[name](seed)
        try:
            model = case.fit(clone(estimator))
        except ValueError as error:
            assert_right_refusal(error, name, estimator)
            continue
        twin = case.twin.fit(clone(estimator))
        X = case.X[case.twin_rows] if isinstance(case.twin_rows, np.ndarray) else case.X
        if name == "weightless_class":
            assert 0 not in model.predict(case.X)
            assert model.decision_function(X).shape[1] == 3
            np.testing.assert_array_equal(model.predict(X), twin.predict(case.twin.X))
        else:
            np.testing.assert_allclose(scores(model, X), scores(twin, case.twin.X), atol=1e-5)


def assert_right_refusal(error, name, estimator):
    reasons = {
        "columns|memory": name == "huge_sparse_index" and "Boost" not in repr(estimator),
        "Only binary": name.endswith("_class") and isinstance(estimator, RectangleClassifier),
        "cannot be separated": name == "conflicting_duplicates" and "Hard" in repr(estimator),
    }
    words = [word for key, applies in reasons.items() if applies for word in key.split("|")]
    assert any(word in str(error) for word in words), error


def assert_finite_fit(name, estimator):
    for seed in range(3):
        case = AWKWARD[name](seed)
        try:
            model = case.fit(clone(estimator))
        except ValueError as error:
            assert_right_refusal(error, name, estimator)
            continue
        assert np.isfinite(scores(model, case.X)).all()
        if name == "weightless_class" and not is_regressor(model):
            assert 0 not in model.predict(case.X)
        if name == "singleton_class" and not is_regressor(model):
            assert model.decision_function(case.X).shape[1] == 3


@pytest.mark.parametrize("estimator", ALL, ids=repr)
@pytest.mark.parametrize(
    "name", ["mixed_units", "conflicting_duplicates", "singleton_class", "wide"]
)
def test_other_awkward_inputs_give_a_finite_model(name, estimator):
    assert_finite_fit(name, estimator)


@pytest.mark.parametrize("estimator", ALL, ids=repr)
def test_bad_input_is_refused_by_name(estimator):
    for name in ("non_finite",) if is_regressor(estimator) else ("non_finite", "one_class"):
        case = AWKWARD[name](0)
        with pytest.raises(ValueError, match=case.refusal):
            case.fit(clone(estimator))
    X, y = overlapping(0)
    with pytest.raises(ValueError, match="sample_weight is negative at row 0"):
        clone(estimator).fit(X, y, sample_weight=y)


@pytest.mark.parametrize(
    ("estimator", "name", "value"),
    [
        (AdaBoostClassifier, "n_estimators", 0),
        (AdaBoostClassifier, "learning_rate", 0),
        (AdaBoostClassifier, "criterion", "entropy"),
        (L1BoostClassifier, "alpha", 0),
        (L1BoostClassifier, "alpha", "auto"),
        (HingeERMClassifier, "tol", -1),
        (HardMarginSVC, "kernel", "sigmoid"),
        (RectangleClassifier, "positive", 5),
        (Perceptron, "eta0", 0),
        (Perceptron, "penalty", "l3"),
        (SGDClassifier, "loss", "modified_huber"),
        (SGDClassifier, "learning_rate", "pa1"),
        (SGDClassifier, "alpha", 0),
        (SGDClassifier, "average", -1),
        (SGDRegressor, "loss", "huber"),
        (SGDRegressor, "max_iter", 0),
    ],
)
def test_bad_parameters_are_refused_by_name(estimator, name, value):
    with pytest.raises(ValueError, match=name):
        estimator(**{name: value}).fit(*overlapping(0))


@pytest.mark.parametrize("estimator", ALL, ids=repr)
def test_pipelines_pickles_float32_and_untouched_input(estimator):
    X, y = overlapping(0, separation=4)
    pipeline = make_pipeline(StandardScaler(), estimator)
    assert cross_validate(pipeline, X, y, cv=2)["test_score"].mean() > 0.85
    X = X.astype(np.float32)
    stored = sparse.csr_array(X)
    stored.data.flags.writeable = X.flags.writeable = False
    model = pickle.loads(pickle.dumps(clone(estimator).fit(stored, y)))
    wide = clone(estimator).fit(X.astype(np.float64), y)
    np.testing.assert_allclose(scores(model, X), scores(wide, stored), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    "estimator", [each for each in ALL if hasattr(each, "time_limit")], ids=repr
)
def test_a_fit_on_a_worker_thread_can_be_cancelled(estimator):
    def fit():
        cancel_on(event := threading.Event())
        event.set()
        clone(estimator).fit(*overlapping(0))

    with pytest.raises(Cancelled):
        copy_context().run(fit)


@pytest.mark.parametrize(
    "endless", [AdaBoostClassifier(n_estimators=10**9), SGDClassifier(max_iter=10**9, tol=None)]
)
def test_ctrl_c_stops_a_fit(endless, ctrl_c):
    X, y = overlapping(0)
    type(endless)().fit(X, y)
    threading.Timer(0.1, _thread.interrupt_main).start()
    with pytest.raises(KeyboardInterrupt):
        endless.fit(X, y)
