import time
from dataclasses import replace

import pytest
from sklearn.datasets import make_classification
from sklearn.svm import SVC

from benchmarks import peers, race, tasks
from benchmarks.data import Data
from benchmarks.race import Race
from benchmarks.tasks import OURS, Setting
from benchmarks.worker import Failed, Worker
from benchmarks.workloads import Workload

PARAMS = {"C": 2, "gamma": 0.3}


class Generated:
    def load(self, factor):
        return Data(*make_classification(200, 6, random_state=0))


class Troubled:
    """Warms up, and then hangs or raises."""

    fits = 0

    def __init__(self, hang):
        self.hang = hang

    def fit(self, X, y):
        Troubled.fits += 1
        if Troubled.fits > 1:
            time.sleep(600 * self.hang)
            raise ValueError("no good")


def stand_in(n_jobs=None, tol=1e-5, **params):
    """Takes riskbound's place, and has nothing to compile."""
    return SVC(tol=tol, **params)


def workload(**our_params):
    ladder = [{"tol": tol} for tol in (0.1, 1e-4, 1e-6)]
    rivals = [
        Setting("scikit-learn", "sklearn.svm:SVC", "dense64", PARAMS, ladder),
        Setting("Snap ML", "snapml:SupportVectorMachine", "dense32"),
    ]
    ours = Setting(OURS, f"{__name__}:stand_in", "dense64", PARAMS | our_params)
    return Workload(
        "row", "kernel", "A row", Generated(), tasks.KernelFit(**PARAMS), ours, rivals, 1
    )


@pytest.fixture(autouse=True)
def _quick_and_with_one_peer(monkeypatch):
    monkeypatch.setattr(peers, "installed", lambda name: name == "scikit-learn")
    monkeypatch.setattr(race, "_MOST_RUNS", 3)


def test_a_peer_is_timed_at_the_loosest_tolerance_that_counts():
    row = Race(workload()).run()
    assert row.ours.counts
    assert row.rival == "scikit-learn"
    assert (row.peers[row.rival].setting, row.peers[row.rival].runs) == ("dense64, tol 0.0001", 3)
    assert row.peers["Snap ML"].note == "not installed"


def test_solving_another_problem_fails_the_row():
    assert Race(workload(C=0.5)).run().verdict == "failed"


def test_a_hanging_peer_is_cut_off_and_a_failing_one_reported():
    worker = Worker(tasks.Boosting(), Generated(), 1)
    setting = Setting("scikit-learn", f"{__name__}:Troubled", "dense64", {"hang": True})
    assert worker.run(setting, limit=0.01) is None
    with pytest.raises(Failed, match="ValueError: no good"):
        worker.run(replace(setting, params={"hang": False}))
