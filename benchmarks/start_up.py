"""Start-up, beside the imports that any such program needs; and the latency of one row."""

import os
import statistics
import subprocess
import sys
import time
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory

from benchmarks.results import Row, Timing
from benchmarks.worker import Failed

_RISKBOUND = ["-m", "riskbound"]
_DEMO = [*_RISKBOUND, "fit", "--example", "breast-cancer", "--out", "model.riskbound"]
_IMPORT = ["-c", "import sklearn.svm, numba"]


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


def _timing(seconds: float, runs: int) -> Timing:
    return Timing(seconds, runs, excess=0, counts=True)


def _beside_import(title: str, seconds: float, multiple: float, folder: str, runs: int) -> Row:
    reference = {f"`{_IMPORT[1]}`": _timing(_warm(_IMPORT, folder, runs), runs)}
    return Row("job", title, 1 / multiple, _timing(seconds, runs), reference)


def _second_run(folder: str, runs: int) -> Row:
    title = "`riskbound fit --example breast-cancer`, second run"
    return _beside_import(title, _warm(_DEMO, folder, runs), 3, folder, runs)


def _first_run(folder: str, runs: int) -> Row:
    warm = _warm(_DEMO, folder, runs)
    cold = [_seconds(_DEMO, folder, NUMBA_CACHE_DIR=f"{folder}/{run}") for run in range(runs)]
    title = "the same, time that compiling adds to the first run"
    return _beside_import(title, statistics.median(cold) - warm, 12, folder, runs)


def _one_row(_: str, runs: int) -> Row:
    from benchmarks import panel

    data, runs, times = panel.split(panel.PANEL["telco"], 0), 100 * runs, []
    for method in (panel.OURS[panel.DEFAULT], panel.PEERS[panel.REFERENCE]):
        with warnings.catch_warnings(action="ignore"):
            predict = method(data)
        row = predict.args[0].iloc[:1]
        seconds = statistics.median(
            timeit.repeat(partial(predict.func, row), repeat=runs, number=1)
        )
        times.append(_timing(seconds, runs))
    return Row("job", "one row of telco, from pandas", 1, times[0], {panel.REFERENCE: times[1]})


JOBS: dict[str, Callable[[str, int], Row]] = {
    "job-second-run": _second_run,
    "job-first-run": _first_run,
    "job-one-row": _one_row,
}


def run_job(name: str, runs: int) -> Row:
    with TemporaryDirectory() as folder:
        return JOBS[name](folder, runs)
