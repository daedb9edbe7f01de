"""The dual solver's objectives and gaps, against Clarabel and against plain formulas."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from riskbound import SVC, SVR
from riskbound._kernels.kernel import Kernel
from riskbound._solvers.dual.newton import newton_steps
from riskbound._solvers.dual.problem import Box
from tests.kernel_reference import MACHINES, objectives, optimum, plain_kernel, sample

KERNELS = [Kernel("rbf", 0.4), Kernel("poly", 0.3, 1.0, 2), Kernel("linear")]
UNCONVERGED = "ignore::sklearn.exceptions.ConvergenceWarning"


def posed(machine, kernel, **settings):
    X, y = sample(machine, rows=50)
    X, weights = X + 1, np.random.default_rng(1).uniform(0.2, 3, len(y))
    parameters = {"gamma": kernel.gamma, "coef0": kernel.coef0, "degree": kernel.degree}
    model = machine(kernel=kernel.name, **parameters, **settings)
    return model, (X, y, weights), optimum(model, plain_kernel(kernel, X, X), y, weights)


@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel.name)
def test_the_objective_is_clarabels(machine, kernel):
    model, data, best = posed(machine, kernel, tol=1e-10)
    assert model.fit(*data).objective_ == pytest.approx(best, rel=1e-8)
    assert model.duality_gap_ <= 1e-10


@pytest.mark.filterwarnings(UNCONVERGED)
@pytest.mark.parametrize("machine", MACHINES)
@pytest.mark.parametrize("kernel", KERNELS[:2], ids=lambda kernel: kernel.name)
def test_an_early_gap_covers_the_true_suboptimality(machine, kernel):
    model, data, best = posed(machine, kernel)
    for steps in (0, 1, 3, 10, 30, 100):
        model.set_params(max_iter=steps).fit(*data)
        slack = 1e-8 * abs(best)
        assert (
            -slack <= model.objective_ - best <= model.duality_gap_ * abs(model.objective_) + slack
        )
        assert np.max(model.n_iter_) <= steps
        assert model.converged_ == (model.duality_gap_ <= 1e-4)


def sparse_rows(X):
    return sparse.csr_array(np.hstack([X, np.eye(40)[np.arange(len(X)) % 40]]))


def wide_rows(X):
    return X @ np.random.default_rng(0).normal(scale=0.07, size=(X.shape[1], 200))


@pytest.mark.parametrize("machine", [SVC, SVR])
@pytest.mark.parametrize(
    ("recode", "settings"),
    [
        pytest.param(np.asarray, {"C": 3}, id="float32 rounds"),
        pytest.param(np.asarray, {"C": 3, "tol": 1e-11}, id="beyond float32"),
        pytest.param(np.asarray, {"C": 1e5, "gamma": 0.02}, id="large C"),
        pytest.param(np.asarray, {"C": 5, "gamma": 8}, id="nearly all free"),
        pytest.param(np.round, {"C": 3}, id="copies"),
        pytest.param(sparse_rows, {"C": 3}, id="sparse"),
        pytest.param(wide_rows, {"C": 3}, id="cached"),
        pytest.param(wide_rows, {"C": 3, "cache_size": 1}, id="cache overflows"),
    ],
)
def test_each_route_reports_the_gap_of_its_stored_coefficients(machine, recode, settings):
    X, y = sample(machine, rows=1300)
    X = recode(X)
    model = machine(**settings).fit(X, y)
    primal, dual = objectives(model, X, y)
    assert model.objective_ == pytest.approx(primal, rel=1e-9)
    assert model.duality_gap_ == pytest.approx((primal - dual) / primal, abs=1e-9)
    assert model.duality_gap_ <= model.tol


def test_an_impossible_tolerance_ends_with_the_gap_reached():
    X, y = sample(SVR, rows=150)
    with pytest.warns(ConvergenceWarning, match="duality gap of .* rounding error"):
        model = SVR(C=100, tol=0).fit(X, y)
    assert 0 < model.duality_gap_ < 1e-11


@pytest.mark.parametrize("groups", [1, 2])
def test_newton_steps_stay_feasible_and_level_the_gradient(groups):
    generator = np.random.default_rng(0)
    X, noise = generator.normal(size=(60, 3)), generator.normal(size=60)
    K, start = plain_kernel(KERNELS[0], X, X), generator.uniform(0.2, 0.8, 60)
    targets = K @ start + noise / 100
    box = Box(np.zeros(60), np.ones(60), (np.arange(60) % groups).astype(np.int8))
    beta = newton_steps(K.copy(), box, start, targets - K @ start, 1e12)
    free = (beta > 0) & (beta < 1)
    assert beta.min() >= 0
    assert beta.max() <= 1
    assert 5 < free.sum() < 55
    for group in range(groups):
        members = box.groups == group
        assert beta[members].sum() == pytest.approx(start[members].sum(), rel=1e-13)
        assert np.ptp((targets - K @ beta)[members & free]) < 1e-9
