"""Everything that needs a cluster: two worker processes on loopback, shared by all the tests."""

import os
import socket
import sys
import tempfile
from functools import partial

import numpy as np
import psutil
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import riskbound
from riskbound import (
    SVC,
    LinearRegression,
    LinearSVC,
    LinearSVR,
    LogisticRegression,
    PathSearchCV,
    Ridge,
)
from riskbound._runtime import cluster, scattered
from riskbound._runtime.errors import InputError
from riskbound._workflow.sources.stream import sampler
from tests.streaming import assert_optimal, scored_table
from tests.synthetic import rings

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")

pytestmark = pytest.mark.filterwarnings("ignore::riskbound._runtime.errors.DataWarning")

rng = np.random.default_rng(0)
X = rng.normal(size=(2000, 5)) + np.array([0, 0, 0, 0, 2020])
quantity = X[:, :4] @ [1, -2, 0, 0.5] + rng.normal(size=2000)
labels = np.where(quantity > 0, "yes", "no")


@pytest.fixture(scope="module")
def workers(tmp_path_factory):
    with cluster.local_cluster(2, str(tmp_path_factory.mktemp("workers"))) as running:
        yield running


@pytest.fixture
def client(workers):
    with distributed.Client(workers) as connection:
        connection.wait_for_workers(2)
        yield connection


def watch_calls(monkeypatch, watcher):
    """Call `watcher(number, scattered, results)` after each round of calls to the workers."""
    run, rounds = scattered.ScatteredData.run, []

    def watched(self, plan):
        rounds.append(run(self, plan))
        watcher(len(rounds), self, rounds[-1])
        return rounds[-1]

    monkeypatch.setattr(scattered.ScatteredData, "run", watched)
    return rounds


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (LogisticRegression(), np.digitize(quantity, [-1, 1])),
        (LinearSVR(epsilon=0.1, loss="squared_epsilon_insensitive"), quantity),
        (Ridge(10), quantity),
        (LinearRegression(), quantity),
    ],
)
def test_dask_arrays_give_the_objective_of_arrays_in_memory(estimator, y, client):
    here = clone(estimator).fit(X, y)
    there = clone(estimator).fit(da.from_array(X, (300, 2)), da.from_array(y, 700))
    assert there.converged_
    gap = np.nanmax([here.duality_gap_, there.duality_gap_, 1e-9])
    assert there.objective_ == pytest.approx(here.objective_, rel=gap)
    assert there.score(da.from_array(X, 300), y) == pytest.approx(here.score(X, y), abs=0.005)


def test_partitions_stay_on_both_workers_and_only_sums_come_back(client, monkeypatch):
    homes = []
    rounds = watch_calls(monkeypatch, lambda n, kept, results: homes.append(kept._locate()))
    wide = sparse.random_array((4000, 40), density=0.1, rng=0, format="csr")
    blocks = da.from_array(sparse.csr_matrix(wide), (500, -1), asarray=False)
    y = np.tile(labels, 2)
    model = LogisticRegression().fit(blocks, y)
    assert model.objective_ == pytest.approx(LogisticRegression().fit(wide, y).objective_, rel=1e-4)
    assert all(each == homes[0] for each in homes)
    assert max(map(len, rounds)) <= 2
    assert (
        max(len(distributed.protocol.pickle.dumps(answer)) for each in rounds for answer in each)
        < 8 * 41 * 42 + 500
    )


def test_an_error_on_a_worker_names_the_partition(client):
    spoilt = X.copy()
    spoilt[1203, 2] = np.nan
    with pytest.raises(InputError, match=r"partition 2 .* NaN at row 203, column 2"):
        Ridge().fit(da.from_array(spoilt, (500, -1)), quantity)


def test_a_kernel_search_is_spread_and_unchanged(client, monkeypatch):
    rounds = watch_calls(monkeypatch, lambda *_: None)
    model = make_pipeline(StandardScaler(), SVC(tol=1e-8))
    search = partial(PathSearchCV, model, {"svc__C": [1, 10], "svc__gamma": [0.1, 1]}, cv=3)
    there = search(scheduler=client.scheduler.address).fit(X[:300], labels[:300])
    assert [len(answers) for answers in rounds] == [2]
    here = search().fit(X[:300], labels[:300])
    for fold in range(3):
        column = f"split{fold}_test_score"
        assert np.array_equal(there.cv_results_[column], here.cv_results_[column])


def test_nystrom_features_are_made_on_the_workers(workers, monkeypatch):
    monkeypatch.setattr(sampler, "SAMPLE_ROWS", 200)
    monkeypatch.setattr("riskbound._workflow.families.kernel._LANDMARKS", (30, 30))
    table = rings(1000).with_columns(ring=rings(1000)["ring"] == "middle")
    model = riskbound.fit(table, model="svm", stream=True, scheduler=workers.scheduler_address)
    assert model.summary["params"]["landmarks"] == 30
    assert model.summary["converged"]
    assert model.certificate.observed < 0.03


@pytest.mark.parametrize("source", ["streamed", "dask"])
@pytest.mark.slow
def test_killing_a_worker_mid_fit_still_ends_in_the_right_model(source, client, monkeypatch):
    killed = []

    def kill(number, kept, results):
        if number == 2:
            killed.append(
                psutil.Process(client.run(lambda: psutil.Process().pid)[kept._holders[0]])
            )
            killed[0].kill()

    rounds = watch_calls(monkeypatch, kill)
    if source == "streamed":
        monkeypatch.setattr(sampler, "SAMPLE_ROWS", 200)
        options = {"stream": True, "refit": True, "scheduler": client.scheduler.address}
        assert_optimal(riskbound.fit(scored_table(), model="logistic", **options), scored_table())
    else:
        model = LinearSVC(loss="hinge").fit(da.from_array(X, (250, -1)), labels)
        assert model.converged_
        here = LinearSVC(loss="hinge", tol=1e-9).fit(X, labels)
        assert model.objective_ == pytest.approx(here.objective_, rel=model.duality_gap_ + 1e-9)
    assert len(rounds) > 3
    killed[0].wait(10)


@pytest.mark.slow
def test_an_embedded_cluster_listens_on_loopback_and_is_cleared_away(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    me, hosts, started = psutil.Process(), set(), set()
    before = set(me.children(recursive=True))

    def look(*_):
        started.update(each for each in set(me.children()) - before if each.net_connections())
        sockets = [one for process in (me, *started) for one in process.net_connections()]
        hosts.update(one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN)

    watch_calls(monkeypatch, look)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setenv("MKL_NUM_THREADS", "7")
    table, environment = scored_table(classes=0), dict(os.environ)
    assert_optimal(
        riskbound.fit(table, model="ridge", refit=True, scheduler="local", jobs=1), table
    )
    assert dict(os.environ) == environment
    assert hosts == {"127.0.0.1"}
    assert started
    assert not psutil.wait_procs(started, 10)[1]
    assert not list(tmp_path.iterdir())


def test_an_unreachable_scheduler_is_explained(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
    with pytest.raises(InputError, match=f"No Dask scheduler answered at {address}"):
        riskbound.fit(scored_table(), scheduler=address)


def test_a_scheduler_without_workers_is_explained(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "_FIRST_WORKER_SECONDS", 0.2)
    with (
        cluster.local_cluster(0, str(tmp_path)) as empty,
        pytest.raises(InputError, match="no workers"),
    ):
        riskbound.fit(scored_table(), scheduler=empty.scheduler_address)


def test_workers_with_another_version_are_refused(workers, monkeypatch):
    monkeypatch.setattr("riskbound._runtime.cluster.__version__", "99.0")
    with pytest.raises(InputError, match=r"Every worker needs riskbound 99\.0"):
        riskbound.fit(scored_table(), scheduler=workers.scheduler_address)


def test_a_missing_extra_is_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"pip install 'riskbound\[dask\]'"):
        riskbound.fit(scored_table(), scheduler="local")


@pytest.mark.parametrize("scheduler", ["", "Local", "tcp://", 8786])
def test_what_is_no_address_is_refused(scheduler):
    with pytest.raises(InputError, match="must be local or an address"):
        riskbound.fit(scored_table(), scheduler=scheduler)
