import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel

import riskbound
from riskbound import SVC, SVR, LinearSVC, LinearSVR, Ridge
from riskbound._estimators.kernel.nystrom import NystromModel
from riskbound._estimators.path import Fold
from riskbound._kernels.kernel import Kernel
from riskbound._kernels.nystrom import NystromFeatures
from riskbound._workflow.families import kernel
from tests.synthetic import rings

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 4))
quantity = np.sin(X[:, 0]) * X[:, 1] + rng.normal(0, 0.1, 200)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_features_reproduce_the_kernel_and_drop_repeated_landmarks(form):
    features = NystromFeatures.of(Kernel("rbf", 0.5), form(np.vstack([X, X[:50]])))
    assert features.width == 200
    mapped = features.transform(form(X)).astype(float)
    np.testing.assert_allclose(mapped @ mapped.T, rbf_kernel(X, gamma=0.5), atol=1e-6)


@pytest.mark.parametrize(
    ("exact", "linear", "y"),
    [
        (SVC(C=3, gamma=0.5, tol=1e-9), LinearSVC(C=3, loss="hinge", tol=1e-9), quantity > 0),
        (SVR(C=3, gamma=0.5, tol=1e-9), LinearSVR(C=3, epsilon=0.1, tol=1e-9), quantity),
    ],
)
def test_with_every_row_a_landmark_it_is_the_exact_machine(exact, linear, y):
    model = NystromModel(linear, 0.5, 200).fit(X, y)
    assert model.linear_.objective_ == pytest.approx(exact.fit(X, y).objective_, rel=1e-5)
    np.testing.assert_allclose(model._function.scores(X), exact._function.scores(X), atol=1e-3)


def test_the_path_equals_a_refit():
    fold = Fold(np.arange(150), np.arange(150, 200))
    path = NystromModel(Ridge(), 1.0, 30)._path(X, quantity, None, [fold])
    candidates = [{"gamma": gamma, "alpha": 0.1} for gamma in (0.25, 1.0)]
    for candidate, (result,) in zip(candidates, path.evaluate(candidates), strict=True):
        refit = NystromModel(Ridge(0.1), candidate["gamma"], 30).fit(X[:150], quantity[:150])
        np.testing.assert_allclose(
            result.predictions, refit._function.scores(X[150:])[:, 0], atol=1e-5
        )


@pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")
def test_fit_approximates_a_kernel_that_is_too_dear(monkeypatch):
    for limit in ("_EXACT_WORK", "_ALWAYS_EXACT"):
        monkeypatch.setattr(kernel, limit, 100)
    monkeypatch.setattr(kernel, "_LANDMARKS", (60, 60))
    points = rings(400).drop("ring").to_numpy()
    model = riskbound.fit(points, 1000 + 50 * np.hypot(*points.T), model="svm")
    assert model.summary["params"]["landmarks"] == 60
    assert "gap refers to this approximation" in str(model)
    assert model.summary["scores"]["r2"] > 0.95
