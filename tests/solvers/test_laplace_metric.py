import numpy as np
import pytest
from scipy.spatial.distance import cdist

from riskbound._matrices.partitions import Partition
from riskbound._solvers.laplace.sample_fit import Hyperparameters, SampleFit
from riskbound._solvers.laplace.score import score

RANDOM = np.random.default_rng(0)
X, WEIGHTS = RANDOM.normal(size=(120, 4)), RANDOM.uniform(0.5, 2, 120)
SIGNAL = X[:, :3] * X[:, 1:] + X[:, :3]
TARGETS = {
    "quantities": SIGNAL,
    "two classes": SIGNAL[:, :1] > 0,
    "three classes": np.eye(3, dtype=bool)[SIGNAL.argmax(axis=1)],
}
METRICS = {"diagonal": np.array([0.5, 0.3, 0.0, 0.2]), "full": RANDOM.normal(0, 0.3, (4, 3))}


def fitted(Y, metric):
    rows = Partition(X, Y, WEIGHTS)
    return SampleFit(rows.take(slice(70)), rows.take(slice(70, None)), Hyperparameters(metric, 0.1))


def naive(Y, metric, alpha, queries):
    M = np.diag(metric) if metric.ndim == 1 else metric
    mean, U = np.average(Y[:70], axis=0, weights=WEIGHTS[:70]), X[:70] @ M
    coef = np.linalg.solve(np.exp(-cdist(U, U)) + np.diag(alpha / WEIGHTS[:70]), Y[:70] - mean)
    return mean + np.exp(-cdist(queries @ M, U)) @ coef


def differences(function, at):
    steps = 1e-6 * np.eye(at.size).reshape(-1, *at.shape)
    return np.array([function(at + step) - function(at - step) for step in steps]) / 2e-6


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
@pytest.mark.parametrize("Y", TARGETS.values(), ids=TARGETS)
def test_the_errors_gradient_matches_finite_differences(metric, Y):
    def log_error(metric, alpha=0.1):
        return np.log(score(Y[70:], naive(Y, metric, alpha, X[70:]), WEIGHTS[70:])[0])

    in_metric, in_alpha = fitted(Y, metric).error_gradient()
    np.testing.assert_allclose(in_metric.ravel(), differences(log_error, metric), atol=2e-4)
    expected = differences(lambda log: log_error(metric, 0.1 * np.exp(log[0])), np.zeros(1))
    np.testing.assert_allclose(in_alpha, expected, atol=2e-4)


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
def test_the_fits_gradients_match_finite_differences(metric):
    expected = differences(lambda shift: naive(SIGNAL, metric, 0.1, X[:70] + shift), np.zeros(4))
    expected = (expected.T * np.sqrt(WEIGHTS[:70, None])).reshape(-1, 4)
    np.testing.assert_allclose(fitted(SIGNAL, metric).input_gradients(), expected, atol=1e-3)
