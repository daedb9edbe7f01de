"""Votes, margins and probabilities."""

import numpy as np
import pytest
from sklearn import svm
from sklearn.metrics import log_loss

from riskbound import SVC, NuSVC
from riskbound._runtime.errors import DataWarning
from tests.awkward import AWKWARD
from tests.kernel_reference import sample


@pytest.mark.parametrize(
    "settings",
    [{"decision_function_shape": "ovo"}, {"break_ties": True}, {"class_weight": {1: 4, 2: 0.5}}],
    ids=str,
)
def test_options_act_as_in_libsvm(settings):
    X, y = sample(SVC, rows=150, classes=5)
    new = np.random.default_rng(1).normal(size=(300, 4))
    ours, theirs = SVC(tol=1e-10, **settings).fit(X, y), svm.SVC(tol=1e-8, **settings).fit(X, y)
    np.testing.assert_allclose(
        ours.decision_function(new), theirs.decision_function(new), atol=1e-4
    )
    np.testing.assert_array_equal(ours.predict(new), theirs.predict(new))
    np.testing.assert_array_equal(ours.class_weight_, theirs.class_weight_)


@pytest.mark.parametrize("C", [1e4, 1e12, np.inf])
@pytest.mark.parametrize("kernel", ["linear", "poly"])
def test_distance_and_margin_are_in_the_rows_units(C, kernel):
    X = np.array([[0.0, 0], [0, 5], [-3, 1], [4, 0], [4, 5], [9, 2]])
    model = SVC(C=C, kernel=kernel, degree=1, gamma=1, tol=1e-8).fit(X, [0, 0, 0, 1, 1, 1])
    np.testing.assert_allclose(model.distance(X), X[:, 0] - 2, atol=1e-3)
    assert model.margin_ == pytest.approx(2, abs=1e-3)


def test_the_margin_is_the_worst_rows_and_needs_two_classes():
    X, y = sample(SVC)
    model = SVC().fit(X, y)
    assert model.margin_ == pytest.approx(np.min((2 * y - 1) * model.distance(X)))
    assert model.margin_ < 0
    model.fit(*sample(SVC, classes=3))
    assert not hasattr(model, "margin_")
    with pytest.raises(ValueError, match="two classes"):
        model.distance(X)


@pytest.mark.parametrize("machine", [SVC, NuSVC])
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_probabilities_are_calibrated_and_agree_with_predict(machine, classes, kernel):
    X, y = sample(machine, rows=400, classes=classes)
    new, truth = sample(machine, rows=2000, classes=classes, seed=1)
    model = machine(kernel=kernel, nu=0.7) if machine is NuSVC else machine(kernel=kernel)
    chances = model.set_params(probability=True, random_state=0).fit(X, y).predict_proba(new)
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    np.testing.assert_array_equal(model.predict(new), chances.argmax(axis=1))
    np.testing.assert_allclose(np.exp(model.predict_log_proba(new)), chances)
    true_chances = np.exp(1.5 * new[:, :classes])
    best = log_loss(truth, true_chances / true_chances.sum(axis=1, keepdims=True))
    assert log_loss(truth, chances) < best + 0.08
    np.testing.assert_array_equal(model.fit(X, y).predict_proba(new), chances)


def test_two_class_sigmoids_have_libsvms_signs():
    X, y = sample(SVC, rows=90, classes=3)
    model = SVC(probability=True, random_state=0).fit(X, y > 0)
    first = 1 / (1 + np.exp(-model.probA_ * model.decision_function(X) + model.probB_))
    np.testing.assert_allclose(model.predict_proba(X)[:, 0], first)
    assert model.probA_ < 0


def test_a_class_of_one_row_is_named_and_keeps_its_column():
    case = AWKWARD["singleton_class"](0)
    with pytest.warns(DataWarning, match="Class 2 has fewer than 5 rows"):
        model = case.fit(SVC(probability=True, random_state=0))
    chances = model.predict_proba(case.X)
    assert chances.shape == (120, 3)
    assert chances[:, 2].argmax() == 0


def test_a_class_without_weight_has_next_to_no_probability():
    case = AWKWARD["weightless_class"](0)
    assert case.fit(SVC(probability=True)).predict_proba(case.X)[:, 0].max() < 1e-5


def test_probabilities_must_be_asked_for():
    model = SVC().fit(*sample(SVC))
    assert not hasattr(model, "predict_proba")
    with pytest.raises(ValueError, match="fitted with probability=False"):
        model.set_params(probability=True).predict_proba(np.zeros((1, 4)))


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("class_weight", ["balanced", {0: 12}])
def test_asking_for_probabilities_keeps_what_class_weights_do(classes, class_weight):
    random = np.random.default_rng(0)
    y = np.where(np.arange(300) % 10, 1 + np.arange(300) % (classes - 1), 0)
    X = random.normal(size=(300, 2)) + 0.7 * (y == 0)[:, None]
    plain = SVC(class_weight=class_weight).fit(X, y)
    model = SVC(class_weight=class_weight, probability=True, random_state=0).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), plain.predict(X))
    assert np.mean(model.predict(X)[y == 0] == 0) > 0.5
    assert model.predict_proba(X)[:, 0].mean() == pytest.approx(0.1, abs=0.03)
