"""The command line from start to finish, beside what its users would otherwise wait for."""

import csv
import gzip
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.data import locate
from benchmarks.results import Row, Timing
from benchmarks.tasks import on_all_cores
from benchmarks.worker import Failed

_RISKBOUND = ["-m", "riskbound"]
_DEMO = [*_RISKBOUND, "fit", "--example", "breast-cancer", "--out", "model.riskbound"]
_IMPORT = ["-c", "import sklearn.svm, numba"]

_ADULT_TRAINING_ROWS = 24_420
_ADULT_NUMBERS = [0, 2, 4, 10, 11, 12]
_ADULT_WORST_ERROR = 0.137


def _seconds(arguments: list[str], folder: str, **environment: str) -> float:
    # An installed package has its bytecode, which a checkout gets only by being allowed to write.
    environment["PYTHONDONTWRITEBYTECODE"] = ""
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=os.environ | environment, capture_output=True
    )
    if done.returncode:
        raise Failed(f"{' '.join(arguments)} failed: {done.stderr.decode()[-2000:]}")
    return time.perf_counter() - start


def _warm(arguments: list[str], folder: str, runs: int) -> float:
    """The first of the runs may have to compile, which the median sets aside."""
    return statistics.median(_seconds(arguments, folder) for _ in range(runs))


def _timing(seconds: float, runs: int, note: str = "", counts: bool = True) -> Timing:
    return Timing(seconds, runs, excess=0, counts=counts, note=note)


def _adult_rows(name: str) -> np.ndarray:
    """The test file opens with a remark, and its labels end in a full stop."""
    lines = gzip.decompress(locate(name).read_bytes()).decode().splitlines()
    return np.array([line.strip().rstrip(".").split(", ") for line in lines if ", " in line])


def _default_svc(training: np.ndarray, test: np.ndarray) -> Timing:
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import OneHotEncoder, StandardScaler
    from sklearn.svm import SVC

    rows = np.random.default_rng(0).permutation(training)[:_ADULT_TRAINING_ROWS]
    encoder = make_column_transformer(
        (StandardScaler(), _ADULT_NUMBERS),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    X = encoder.fit_transform(rows[:, :-1].astype(object))
    start = time.perf_counter()
    model = SVC().fit(X, rows[:, -1])
    seconds = time.perf_counter() - start
    predicted = on_all_cores(model.predict, encoder.transform(test[:, :-1].astype(object)))
    return _timing(seconds, 1, f"{np.mean(predicted != test[:, -1]):.2%} test error")


def _adult(folder: str, runs: int, alone: bool) -> Row:
    test = _adult_rows("tables/adult.test.gz")
    fit = [*_RISKBOUND, "fit", str(locate("tables/adult.data.gz").resolve()), "--out", "adult"]
    seconds = _warm(fit, folder, runs)
    Path(folder, "test.csv").write_text("".join(", ".join(row) + "\n" for row in test))
    _seconds([*_RISKBOUND, "predict", "adult", "test.csv", "--out", "predicted.csv"], folder)
    with Path(folder, "predicted.csv").open(newline="") as file:
        error = np.mean(
            np.array([row["prediction"] for row in csv.DictReader(file)]) != test[:, -1]
        )
    note = f"{error:.2%} test error (at most {_ADULT_WORST_ERROR:.1%} is asked)"
    ours = _timing(seconds, runs, note, counts=bool(error <= _ADULT_WORST_ERROR))
    reference = "one default scikit-learn `SVC` fit"
    rivals = {} if alone else {reference: _default_svc(_adult_rows("tables/adult.data.gz"), test)}
    return Row("job", "`riskbound fit adult.data.gz`, the whole search", 1, ours, rivals)


def _beside_import(title: str, seconds: float, multiple: float, folder: str, runs: int) -> Row:
    reference = {f"`{_IMPORT[1]}`": _timing(_warm(_IMPORT, folder, runs), runs)}
    return Row("job", title, 1 / multiple, _timing(seconds, runs), reference)


def _second_run(folder: str, runs: int, alone: bool) -> Row:
    title = "`riskbound fit --example breast-cancer`, second run"
    return _beside_import(title, _warm(_DEMO, folder, runs), 3, folder, runs)


def _first_run(folder: str, runs: int, alone: bool) -> Row:
    warm = _warm(_DEMO, folder, runs)
    cold = [_seconds(_DEMO, folder, NUMBA_CACHE_DIR=f"{folder}/{run}") for run in range(runs)]
    title = "the same, time that compiling adds to the first run"
    return _beside_import(title, statistics.median(cold) - warm, 15, folder, runs)


JOBS: dict[str, Callable[[str, int, bool], Row]] = {
    "job-adult": _adult,
    "job-second-run": _second_run,
    "job-first-run": _first_run,
}


def run_job(name: str, runs: int, alone: bool) -> Row:
    with TemporaryDirectory() as folder:
        return JOBS[name](folder, runs, alone)
