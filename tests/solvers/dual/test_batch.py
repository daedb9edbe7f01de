"""Small problems that are solved in compiled code, with kernel rows made as they are needed."""

import numpy as np
import pytest
from sklearn import svm

from riskbound import SVC
from riskbound._estimators.kernel.trainers import DualTrainer
from riskbound._solvers.dual import batch
from tests.kernel_reference import objectives, sample


@pytest.fixture
def batch_only(monkeypatch):
    monkeypatch.setattr(DualTrainer, "train", lambda *_: pytest.fail("The batch did not finish."))


@pytest.mark.parametrize("rows", [17, 301, 1100])
def test_the_gap_of_a_batch_is_the_true_one(rows, batch_only):
    X, y = sample(SVC, rows)
    model = SVC(C=2, gamma=0.3).fit(X + 1e6, y)
    primal, dual = objectives(model, X + 1e6, y)
    assert model.objective_ == pytest.approx(primal, rel=1e-10)
    assert (primal - dual) / primal == pytest.approx(model.duality_gap_, abs=1e-10)
    assert model.duality_gap_ <= 1e-4


@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_pairs_of_classes_agree_with_libsvm(kernel, batch_only):
    X, y = sample(SVC, rows=900, classes=4)
    settings = {"kernel": kernel, "gamma": 0.2, "degree": 2, "decision_function_shape": "ovo"}
    ours, theirs = SVC(tol=1e-7, **settings).fit(X, y), svm.SVC(tol=1e-8, **settings).fit(X, y)
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-3)


def test_a_hard_problem_is_handed_to_the_general_solver(monkeypatch):
    X, y = sample(SVC, rows=1200)
    handed, train = [], DualTrainer.train
    monkeypatch.setattr(DualTrainer, "train", lambda *job: handed.append(job[3]) or train(*job))
    model = SVC(C=3000, gamma=0.5).fit(X, y)
    primal, dual = objectives(model, X, y)
    assert primal - dual <= 1e-4 * primal
    assert len(y) <= batch.LARGEST
    assert [warm.start.beta.any() for warm in handed] == [True]
