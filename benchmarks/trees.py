"""Boosted trees at equal settings beside their peers: python -m benchmarks.trees [ROW ...].

Everyone grows 100 rounds of 31 leaves with a step of 0.1 and 255 bins, and is timed from the array
in memory, binning included. riskbound's training loss may be 2% above scikit-learn's, which is the
only peer that holds every leaf to 20 rows.
"""

import argparse
import statistics
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from joblib import cpu_count
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from benchmarks.data import Dataset
from benchmarks.panel_tables import PANEL, TARGET

OURS = "riskbound"
_LOSS_ALLOWED = 1.02
# A fit that takes longer than this is timed once.
_SLOW_SECONDS = 5
_PREDICTED_ROWS = 100_000


class Problem(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    categorical: tuple[int, ...] = ()


def made_up(n_rows: int, n_columns: int = 28) -> Problem:
    """Two noisy classes, from a smooth function of normal columns with interactions."""
    random = np.random.default_rng(0)
    X = random.standard_normal((n_rows, n_columns), np.float32)
    logits = X @ random.normal(0, 0.3, n_columns).astype(np.float32)
    logits += X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) * X[:, 3] + np.abs(X[:, 4]) - 0.8
    return Problem(X, (logits > random.logistic(size=n_rows)).astype(int))


def _adult() -> Problem:
    frame = PANEL["adult"].load()
    y = frame.pop(TARGET).factorize()[0]
    names = list(frame.select_dtypes(exclude="number"))
    codes = {name: frame[name].astype("category").cat.codes.replace(-1, np.nan) for name in names}
    X = np.ascontiguousarray(frame.assign(**codes), float)
    return Problem(X, y, tuple(map(frame.columns.get_loc, names)))


def _public(name: str) -> Problem:
    return Problem(*Dataset(name).load())


#: Each row's data, and the multiple of the fastest peer's speed that is asked.
ROWS: dict[str, tuple[Callable[[], Problem], float]] = {
    "spambase": (partial(_public, "spambase"), 2),
    "cod-rna": (partial(_public, "cod-rna"), 3),
    "letter": (partial(_public, "letter"), 2),
    "adult": (_adult, 2),
    "million": (partial(made_up, 1_000_000), 1.5),
    "predict": (partial(made_up, _PREDICTED_ROWS), 3),
}


def _scikit_style(kind: Any, problem: Problem, **options: Any) -> Any:
    estimator = kind(
        early_stopping=False, categorical_features=problem.categorical or None, **options
    )
    return estimator.fit(problem.X, problem.y)


def _riskbound(problem: Problem, threads: int) -> Any:
    from riskbound import HistGradientBoostingClassifier

    return _scikit_style(HistGradientBoostingClassifier, problem, n_jobs=threads)


def _scikit_learn(problem: Problem, threads: int) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier

    return _scikit_style(HistGradientBoostingClassifier, problem)


def _lightgbm(problem: Problem, threads: int) -> Any:
    from lightgbm import LGBMClassifier

    estimator = LGBMClassifier(n_jobs=threads, verbose=-1)
    return estimator.fit(problem.X, problem.y, categorical_feature=list(problem.categorical))


def _xgboost(problem: Problem, threads: int) -> Any:
    from xgboost import XGBClassifier

    types = ["c" if one in problem.categorical else "q" for one in range(problem.X.shape[1])]
    return XGBClassifier(
        n_estimators=100,
        learning_rate=0.1,
        grow_policy="lossguide",
        max_leaves=31,
        max_depth=0,
        max_bin=255,
        reg_lambda=0,
        enable_categorical=True,
        feature_types=types,
        n_jobs=threads,
    ).fit(problem.X, problem.y)


FITS = {OURS: _riskbound, "LightGBM": _lightgbm, "XGBoost": _xgboost, "scikit-learn": _scikit_learn}


def _timed(work: Callable[[], Any], runs: int) -> tuple[float, Any]:
    """The median of the runs' seconds, and the last one's result."""
    seconds: list[float] = []
    while len(seconds) < runs and min(seconds, default=0) < _SLOW_SECONDS:
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def _measure(name: str, row: str, problem: Problem, threads: int, runs: int) -> tuple[float, float]:
    """The seconds, and the loss on the first training rows."""
    X, y = problem.X[:_PREDICTED_ROWS], problem.y[:_PREDICTED_ROWS]
    # A small fit first, so that neither importing nor compiling is timed.
    FITS[name](made_up(200), threads).predict(made_up(200).X)
    with threadpool_limits(threads):
        seconds, model = _timed(
            partial(FITS[name], problem, threads), 1 if row == "predict" else runs
        )
        if row == "predict":
            seconds, _ = _timed(partial(model.predict_proba, X), runs)
        return seconds, log_loss(y, model.predict_proba(X))


def verdict(results: dict[str, tuple[float, float]], target: float) -> str:
    """Compare riskbound's seconds and loss with each peer's."""
    peers = dict(results)
    seconds, loss = peers.pop(OURS)
    ratio = min(theirs for theirs, _ in peers.values()) / seconds
    excess = loss / peers.get("scikit-learn", min(peers.values()))[1]
    met = ratio >= target and excess <= _LOSS_ALLOWED
    return f"{ratio:.1f}x, loss x{excess:.3f}: {target:g}x is {'met' if met else 'MISSED'}"


def _scaling(threads: int, runs: int) -> None:
    small, large = made_up(100_000), made_up(1_000_000)
    times = [_measure(OURS, "scaling", one, threads, runs)[0] for one in (small, large)]
    tracemalloc.start()
    _riskbound(large, threads)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(
        f"scaling, {threads} threads: {times[0]:.2f} s for 100,000 rows and {times[1]:.2f} s for "
        f"ten times as many, x{times[1] / times[0]:.1f}; peak memory 2 bytes a cell and "
        f"{(peak - 2 * large.X.size) / len(large.y):.0f} a row"
    )


def main() -> None:
    every = [*ROWS, "scaling"]
    parser = argparse.ArgumentParser(
        "python -m benchmarks.trees", description=__doc__, epilog=f"Rows: {', '.join(every)}."
    )
    parser.add_argument("rows", nargs="*", help="the default is all")
    parser.add_argument("--threads", type=int, nargs="+", default=sorted({1, cpu_count()}))
    parser.add_argument("--peers", nargs="*", default=list(FITS)[1:], choices=list(FITS)[1:])
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.rows) - set(every):
        parser.error(f"no row is called {', '.join(sorted(unknown))}; --help lists them")
    for row in options.rows or every:
        for threads in options.threads:
            if row == "scaling":
                _scaling(threads, options.runs)
                continue
            load, target = ROWS[row]
            problem = load()
            results = {
                name: _measure(name, row, problem, threads, options.runs)
                for name in [OURS, *options.peers]
            }
            cells = [f"{name} {one[0]:.3f} s (loss {one[1]:.4g})" for name, one in results.items()]
            cells += [verdict(results, target)] if options.peers else []
            print(f"{row}, {threads} threads: {'; '.join(cells)}", flush=True)


if __name__ == "__main__":
    main()
