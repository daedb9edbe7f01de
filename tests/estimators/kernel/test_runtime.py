"""Threads, forks, limits and interruption."""

import multiprocessing
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.exceptions import ConvergenceWarning

from riskbound import SVC, SVR
from riskbound._solvers.dual import descent
from tests.kernel_reference import objectives, sample


def scores(classes, n_jobs=None):
    X, y = sample(SVC, rows=3000, classes=classes)
    return SVC(n_jobs=n_jobs).fit(X, y).decision_function(X[:50])


@pytest.mark.parametrize("classes", [2, 3, 12])
def test_the_model_does_not_depend_on_threads_or_on_other_callers(classes):
    alone = scores(classes, n_jobs=1)
    with ThreadPoolExecutor(3) as pool:
        for found in pool.map(scores, [classes] * 3, [2, 3, None]):
            np.testing.assert_array_equal(found, alone)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_gives_the_same_model():
    expected = scores(2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(scores, [2]).get(300), expected)


@pytest.mark.parametrize("machine", [SVC, SVR])
@pytest.mark.parametrize("rows", [100, 1000])
def test_a_time_limit_leaves_a_model_that_a_warm_start_finishes(machine, rows):
    X, y = sample(machine, rows=rows)
    with pytest.warns(ConvergenceWarning, match="time limit.*warm_start"):
        model = machine(time_limit=1e-9).fit(X, y)
    assert (model.converged_, model.fit_status_) == (False, 1)
    assert model.predict(X).shape == y.shape
    primal, dual = objectives(model.set_params(time_limit=None, warm_start=True).fit(X, y), X, y)
    assert primal - dual <= 1e-4 * primal


def test_an_interrupt_stops_the_other_pairs(monkeypatch):
    calls, optimise = [], descent.optimise

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return optimise(*arguments)

    monkeypatch.setattr(descent, "optimise", interrupted)
    model = SVC(n_jobs=2)
    with pytest.raises(KeyboardInterrupt):
        model.fit(*sample(SVC, rows=7200, classes=8))
    # There are 28 pairs, each of several iterations.
    assert len(calls) < 10
    assert not hasattr(model, "support_")


@pytest.mark.parametrize("columns", [8, 150])
def test_memory_stays_within_the_cache_and_three_copies(columns):
    X, y = sample(SVC, rows=5000, columns=columns)
    model = SVC(cache_size=20, C=5).fit(X, y)
    tracemalloc.start()
    try:
        model.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak <= 20 * 2**20 + 3 * X.nbytes
