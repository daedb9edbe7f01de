import math

import numpy as np
import pytest

from riskbound._estimators.path import Axis
from riskbound._runtime.deadline import time_limit
from riskbound._selection.explorer import explore
from riskbound._selection.trial import Trial

C = Axis("C", 1.0, 4, (4.0**-10, 4.0**10))
GAMMA = Axis("gamma", 1.0, 4, C.limits)


def run(axes, landscape, starts=None, converges=lambda **steps: True):
    """Explore a score that is a function of each parameter's logarithm to base 4."""

    def evaluate(batch):
        steps = [{name: math.log(value, 4) for name, value in each.items()} for each in batch]
        return [
            Trial(params, landscape(**at) + np.array([-0.01, 0.01]), converges(**at))
            for params, at in zip(batch, steps, strict=True)
        ]

    return explore(axes, evaluate, starts)


def tried(found, name="C"):
    return [math.log(trial.params[name], 4) for trial in found.trials]


@pytest.mark.parametrize("peak", [-7.5, 0, 0.5, 8])
@pytest.mark.parametrize("step", [4, 1 / 4])
def test_it_reaches_a_distant_peak_and_tries_nothing_twice(peak, step):
    found = run([Axis("C", 1.0, step, C.limits)], lambda C: -abs(C - peak))
    assert found.best.params["C"] == pytest.approx(4.0**peak)
    assert not found.edges
    assert len(set(tried(found))) == len(found.trials) <= abs(peak) + 6


def test_it_follows_a_slanting_ridge_with_far_fewer_trials_than_a_grid():
    found = run([GAMMA, C], lambda gamma, C: -0.05 * (gamma + C) ** 2 - 0.01 * (gamma + 4) ** 2)
    assert found.best.params == pytest.approx({"gamma": 4.0**-4, "C": 4.0**4})
    assert len(found.trials) < 50


def test_it_crosses_the_plateau_where_a_model_only_guesses():
    found = run([C], lambda C: 0.6 if C < 3.5 else 0.9 - 0.01 * abs(C - 5))
    assert found.best.params["C"] == pytest.approx(4.0**5)


def test_it_survives_one_dip():
    found = run([C], lambda C: {0: 0.8, 1: 0.79, 2: 0.9}.get(C, 0.7))
    assert found.best.params["C"] == 16


def test_once_scores_level_off_it_stops_and_takes_the_simplest():
    found = run([C], lambda C: min(C, 2) / 10)
    assert found.best.params["C"] == 16
    assert max(tried(found)) == pytest.approx(4)


def test_equal_scores_everywhere_are_not_an_edge():
    assert run([GAMMA, C], lambda gamma, C: 1.0).edges == []


@pytest.mark.parametrize("slope", [1, -1, 1e-6])
def test_a_winner_at_a_limit_is_reported(slope):
    found = run([C], lambda C: slope * C)
    assert found.best.params["C"] == C.limits[slope > 0]
    assert found.edges == ["C"]


def test_it_does_not_go_beyond_a_fit_that_failed_to_converge():
    found = run([C], lambda C: C, converges=lambda C: C < 2.9)
    assert max(tried(found)) < 4
    assert found.edges == ["C"]


def test_failures_come_last():
    found = run([C], lambda C: math.nan if C > 1.2 else C)
    assert found.best.params["C"] == 4


def test_an_integer_axis_gets_distinct_whole_numbers_within_its_limits():
    found = run([Axis("C", 3, 2, (1, 100), integer=True)], lambda C: -C)
    values = [trial.params["C"] for trial in found.trials]
    assert found.best.params == {"C": 1}
    assert all(type(value) is int for value in values)
    assert len(set(values)) == len(values)


def test_good_starts_make_it_local():
    starts = {"gamma": 4.0**5, "C": 4.0**-3}
    found = run([GAMMA, C], lambda gamma, C: -abs(gamma - 5) - abs(C + 3), starts)
    assert found.best.params == starts
    assert len(found.trials) == 9


def test_out_of_time_it_returns_the_best_of_its_first_batch():
    with time_limit(0):
        found = run([GAMMA, C], lambda gamma, C: C)
    assert found.timed_out
    assert found.best.params == {"gamma": 1, "C": 4}
