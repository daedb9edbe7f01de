"""What the solvers assume of every loss. A new file in the package is picked up by itself."""

import importlib
import inspect
import pkgutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from riskbound import _losses
from riskbound._losses.deviance import Gamma, Poisson
from riskbound._losses.logistic import Logistic
from riskbound._losses.loss import Loss, SmoothLoss

ROWS = 200
ARGUMENTS = {"epsilon": 0.4, "classes": 4, "quantile": 0.3}


def every_loss():
    for found in pkgutil.iter_modules(_losses.__path__):
        module = importlib.import_module(f"{_losses.__name__}.{found.name}")
        for _, kind in inspect.getmembers(module, inspect.isclass):
            defined_here = issubclass(kind, Loss) and kind.__module__ == module.__name__
            if defined_here and not inspect.isabstract(kind):
                yield kind(**{p: ARGUMENTS[p] for p in inspect.signature(kind).parameters})


LOSSES = {type(loss).__name__: loss for loss in every_loss()}
SMOOTH = [name for name, loss in LOSSES.items() if isinstance(loss, SmoothLoss)]


def draw(loss, seed, spread=2.0):
    generator = np.random.default_rng(seed)
    scores = generator.normal(scale=spread, size=(*loss.outputs, ROWS))
    count = np.arange(ROWS)
    if isinstance(loss, Poisson | Gamma):
        # These grow exponentially, so a large score would overflow.
        return scores.clip(-3, 3), count % 3 + (0.5 if isinstance(loss, Gamma) else 0)
    return scores, count % loss.outputs[0] if loss.outputs else np.where(count % 3, 1.0, -1.0)


def dual_at(loss, scores, targets):
    if isinstance(loss, SmoothLoss):
        return loss.derivatives(scores, targets).dual
    lower, upper = loss.limits(targets)
    residuals = targets - scores
    return np.where(residuals > 0, upper, lower) * (np.abs(residuals) > loss.epsilon)


def tangent(loss, dual, scores, targets):
    return loss.conjugate(dual, targets) - np.atleast_2d(dual * scores).sum(axis=0)


def test_the_search_finds_the_losses():
    assert {"Hinge", "Logistic", "Softmax", "EpsilonInsensitive"} <= set(LOSSES)


@pytest.mark.parametrize("name", LOSSES)
def test_the_dual_is_minus_the_slope(name):
    loss = LOSSES[name]
    (scores, targets), change = draw(loss, 0), 1e-6 * draw(loss, 1)[0]
    rise = loss.value(scores + change, targets) - loss.value(scores - change, targets)
    expected = -2 * np.atleast_2d(dual_at(loss, scores, targets) * change).sum(axis=0)
    assert_allclose(rise, expected, atol=1e-12)


@pytest.mark.parametrize("name", SMOOTH)
def test_the_curvature_is_the_slope_of_the_slope(name):
    loss = LOSSES[name]
    (scores, targets), change = draw(loss, 0), 1e-6 * draw(loss, 1)[0]
    _, curvature, coupling = loss.derivatives(scores, targets)
    expected = curvature * change
    if coupling is not None:
        expected -= coupling * ((coupling * change).sum(axis=0) - coupling * change)
    rise = dual_at(loss, scores - change, targets) - dual_at(loss, scores + change, targets)
    assert_allclose(rise, 2 * expected, atol=1e-12)


@pytest.mark.parametrize("spread", [0.1, 2, 2000])
@pytest.mark.parametrize("name", LOSSES)
def test_fenchel_young_is_tight_at_the_dual_and_holds_elsewhere(name, spread):
    loss = LOSSES[name]
    scores, targets = draw(loss, 0, spread)
    with np.errstate(over="raise", divide="raise", invalid="raise"):
        value = loss.value(scores, targets)
        tight = tangent(loss, dual_at(loss, scores, targets), scores, targets)
        loose = tangent(loss, 0.7 * dual_at(loss, draw(loss, 1)[0], targets), scores, targets)
    assert_allclose(tight, value, rtol=1e-11, atol=1e-12)
    assert np.all(loose <= value + 1e-12)
    assert_allclose(loss.conjugate(np.zeros_like(scores), targets), 0, atol=0)


@pytest.mark.parametrize("name", LOSSES)
def test_balancing_only_shrinks_and_leaves_a_sum_of_zero(name):
    loss = LOSSES[name]
    scores, targets = draw(loss, 2)
    dual, weights = dual_at(loss, scores, targets), np.linspace(0, 3, ROWS)
    balanced = loss.balance(dual, targets, loss.flows(dual, targets, weights))
    assert_allclose(balanced @ weights, 0, atol=1e-11)
    shares = balanced[dual != 0] / dual[dual != 0]
    assert shares.min() > 0
    assert shares.max() == pytest.approx(1)


def test_the_logistic_series_are_as_accurate_as_the_library():
    scores, targets = draw(LOSSES["Logistic"], 0, 30)
    assert_allclose(
        LOSSES["Logistic"].value(scores, targets), np.logaddexp(0, -scores * targets), 2e-15
    )


def test_tiny_log_losses_keep_their_digits():
    assert LOSSES["Logistic"].value(np.array([50.0]), np.ones(1)) / np.exp(-50) == pytest.approx(1)
    scores = np.array([[50.0], [0], [0], [0]])
    assert LOSSES["Softmax"].value(scores, np.zeros(1, int)) / np.exp(-50) == pytest.approx(3)


def test_the_logistic_conjugate_is_the_entropy_to_rounding():
    shares = np.concatenate(
        [[0, 1, 1 - 2.0**-53], np.geomspace(1e-290, 1, 999), np.linspace(0, 1, 999)]
    )
    expected = special.entr(shares) - special.xlog1py(1 - shares, -shares)
    for sign in (1.0, -1.0):
        found = Logistic().conjugate(sign * shares, np.full(len(shares), sign))
        assert_allclose(found, expected, rtol=2e-15)
