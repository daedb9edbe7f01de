import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.svm import SVC

import riskbound
from benchmarks import referee, tasks
from benchmarks.data import Data


def problem(n_classes):
    return Data(*make_classification(90, 6, n_informative=4, n_classes=n_classes, random_state=0))


def objective(task, model, data):
    return task.objective(task.answer(model.fit(*data), data), data)


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    ("loss", "summed"),
    [
        ("hinge", 0 + 1.5),
        ("squared_hinge", 0 + 1.5**2),
        ("logistic", np.log1p(np.exp(-2.5)) + np.log1p(np.exp(0.5))),
    ],
)
def test_linear_objectives_by_hand(loss, summed, storage):
    planes = referee.Hyperplanes(np.array([[2.0]]), np.array([0.5]))
    value = referee.linear_objective(planes, storage([[1.0], [0.0]]), np.array([1, 0]), loss, C=3)
    assert value == pytest.approx(2 + 3 * summed)


@pytest.mark.parametrize(
    ("task", "name", "params", "n_classes"),
    [
        (tasks.LinearFit("softmax", 2), "LogisticRegression", {"C": 2}, 3),
        (tasks.KernelFit(2, 0.3), "SVC", {"C": 2, "gamma": 0.3}, 2),
        (tasks.KernelFit(2, 0.3), "SVC", {"C": 2, "gamma": 0.3}, 4),
        (tasks.KernelFit(2, 0.3, 0.1), "SVR", {"C": 2, "gamma": 0.3, "epsilon": 0.1}, 4),
    ],
)
def test_the_referee_and_the_estimators_compute_one_objective(task, name, params, n_classes):
    model = getattr(riskbound, name)(**params)
    assert objective(task, model, problem(n_classes)) == pytest.approx(model.objective_, rel=1e-8)


def test_a_loose_fit_scores_worse():
    task, data = tasks.KernelFit(2, 0.3), problem(3)
    loose, tight = (objective(task, SVC(C=2, gamma=0.3, tol=tol), data) for tol in (0.5, 1e-7))
    assert loose > 1.01 * tight


@pytest.mark.parametrize("n_classes", [2, 4])
def test_libsvms_own_class_order_is_followed(n_classes):
    pytest.importorskip("libsvm", reason="needs the bench extra")
    from benchmarks.adapters import Libsvm

    task, data = tasks.KernelFit(2, 0.3), problem(n_classes)
    data = data.take(np.argsort(-data.y))
    values = [objective(task, kind(C=2, gamma=0.3, tol=1e-7), data) for kind in (Libsvm, SVC)]
    assert values[0] == pytest.approx(values[1], rel=1e-5)


def test_searches_agree_only_if_most_of_the_grid_does():
    search, scores = tasks.Search({}), np.full(16, 0.85)
    few, many = (np.where(np.arange(16) < count, 0.8, scores) for count in (3, 6))
    assert search.difference(few, scores) <= search.allowance < search.difference(many, scores)
