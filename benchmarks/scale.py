"""The figures of docs/scale.md: `python -m benchmarks.scale [SECTION ...]`.

Tables are generated in the temporary folder, which needs 6 GB. Each measurement has a process of
its own, so that its peak memory is its own too.
"""

import argparse
import math
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl
import psutil

import riskbound
from benchmarks.scale_tables import WRITERS, numbers

_RUNS = 5
_SIZES = (1_000_000, 10_000_000)
_TEST_ROWS = 1_000_000
_BATCH_ROWS = 65_536

Figures = dict[str, Any]


def _apart(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _table(folder: Path, kind: str, rows: int) -> Path:
    if not (path := folder / f"{rows} rows of {kind}").exists():
        _apart(WRITERS[kind], rows, path)
    return path


@contextmanager
def _timing(owner: Any, name: str) -> Iterator[list[float]]:
    """The seconds of each call of a function, while the block runs."""
    function, seconds = getattr(owner, name), []

    def timed(*arguments: Any) -> Any:
        start = time.perf_counter()
        result = function(*arguments)
        seconds.append(time.perf_counter() - start)
        return result

    with patch.object(owner, name, timed):
        yield seconds


def _batches(path: Path) -> Iterator[pl.DataFrame]:
    return iter(pl.scan_parquet(path).collect_batches(chunk_size=_BATCH_ROWS))


def _polars_pass(path: Path) -> float:
    start = time.perf_counter()
    sum(map(len, _batches(path)))
    return time.perf_counter() - start


def _error(predict: Callable[[pl.DataFrame], Any], curved: bool = False) -> str:
    test = numbers(_TEST_ROWS, seed=1, curved=curved)
    return f"{np.mean(predict(test.drop('label')) != test['label'].to_numpy()):.2%}"


def _timed_fit(path: Path, model: str) -> tuple[riskbound.Model, Figures]:
    from riskbound._matrices import partitions
    from riskbound._workflow.families import partitioned
    from riskbound._workflow.sources.stream import source

    with (
        _timing(source, "Scan") as first,
        _timing(source, "encode_all") as second,
        _timing(partitioned, "solve_partitioned") as solving,
        _timing(partitions.StreamedPartitions, "total") as dense_passes,
        _timing(partitions.StreamedShards, "total") as sparse_passes,
    ):
        start = time.perf_counter()
        fitted = riskbound.fit(path, model=model, stream=True)
        seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return fitted, {
        "whole fit, s": seconds,
        "peak memory, MB": round(peak / (1e6 if sys.platform == "darwin" else 1e3)),
        "first pass, s": first[0],
        "second pass, s": second[0],
        "solver, s": solving[0],
        "solver passes": len(dense_passes + sparse_passes),
        "gap": f"{fitted.summary['duality_gap']:.0e}",
    }


def _streamed_fits(path: Path, model: str) -> Figures:
    """Medians of runs that take turns with Polars' reading. The memory is the first run's."""
    riskbound.fit(numbers(2_000), model=model, stream=True)
    runs, reads = [], []
    for _ in range(_RUNS):
        fitted, figures = _timed_fit(path, model)
        runs.append(figures | {"solver pass, s": figures["solver, s"] / figures["solver passes"]})
        reads.append(_polars_pass(path))
    read = statistics.median(reads)
    row = {"whole fit, s": statistics.median(run["whole fit, s"] for run in runs)}
    row |= {name: runs[0][name] for name in ("peak memory, MB", "gap", "solver passes")}
    known = "8 float64" in path.name
    other: Figures = {"test error": _error(fitted.predict) if known else "", "Polars, s": read}
    for name in ("first pass", "second pass", "solver pass"):
        ratios = sorted(run[f"{name}, s"] / read for run in runs)
        other[f"{name} ÷ Polars (worst)"] = f"{statistics.median(ratios):.1f} ({ratios[-1]:.1f})"
    return row | other


def streaming(folder: Path) -> Iterator[Figures]:
    cases = [("8 float64", rows, model) for model in ("logistic", "linear-svm") for rows in _SIZES]
    cases += [("100 float32", 2_000_000, "logistic"), ("6 text categories", _SIZES[-1], "logistic")]
    for kind, rows, model in cases:
        path = _table(folder, kind, rows)
        yield {"columns": kind, "rows": rows, "model": model} | _apart(_streamed_fits, path, model)


def _sparse_fit(path: Path, model: str) -> Figures:
    fitted, figures = _timed_fit(path, model)
    shown = {
        name: figures[name] for name in ("whole fit, s", "solver, s", "peak memory, MB", "gap")
    }
    return shown | {"held-out error": f"{fitted.summary['certificate']['observed']:.1%}"}


def sparse(folder: Path) -> Iterator[Figures]:
    for model in ("logistic", "linear-svm"):
        for rows in (200_000, 2_000_000):
            path = _table(folder, "sparse", rows)
            yield {"model": model, "rows": rows} | _apart(_sparse_fit, path, model)


def _online_pass(path: Path, name: str, settings: dict[str, Any]) -> Figures:
    def learn(batches: Any) -> Any:
        learner = getattr(riskbound, name)(**settings)
        for batch in batches:
            learner.partial_fit(batch.drop("label"), batch["label"], classes=[0, 1])
        return learner

    learn([numbers(2_000)])
    start = time.perf_counter()
    learner = learn(_batches(path))
    return {"seconds": time.perf_counter() - start, "test error": _error(learner.predict)}


def online(folder: Path) -> Iterator[Figures]:
    learners = [
        ("SGDClassifier", {"loss": "log_loss"}),
        ("SGDClassifier", {"loss": "hinge", "average": True}),
        ("Perceptron", {}),
    ]
    for ordered in (False, True):
        path = _table(folder, "8 float64" + ", sorted" * ordered, _SIZES[-1])
        order = {"rows": "sorted by label" if ordered else "shuffled"}
        exact = _apart(_streamed_fits, path, "logistic")
        figures = {"seconds": exact["whole fit, s"], "test error": exact["test error"]}
        yield order | {"learner": "`fit --stream --model logistic`"} | figures
        for name, settings in learners:
            title = f"`{getattr(riskbound, name)(**settings)}`"
            yield order | {"learner": title} | _apart(_online_pass, path, name, settings)


def _loopback_bytes() -> int:
    counters = psutil.net_io_counters(pernic=True)
    return sum(counter.bytes_sent for name, counter in counters.items() if name.startswith("lo"))


def _three_ways(rows: int, features: int, scheduler: str) -> Iterator[Figures]:
    import dask.array as da
    from distributed import Client, wait

    from riskbound._matrices.distributed import ClusterPartitions

    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, features))
    y = X @ np.linspace(-1, 1, features) + rng.logistic(size=rows) > 0
    lazy = da.from_array(X, (rows // 8, -1)), da.from_array(y, rows // 8)
    traffic: list[int] = []
    total = ClusterPartitions.total

    def metered(*arguments: Any) -> Any:
        result = total(*arguments)
        traffic.append(_loopback_bytes())
        return result

    for way in ("in memory", "streamed", "two workers"):
        with ExitStack() as stack:
            data = (X, y) if way == "in memory" else lazy
            if way == "two workers":
                data = stack.enter_context(Client(scheduler)).persist(list(lazy))
                wait(data)
            riskbound.LogisticRegression().fit(*data)
            stack.enter_context(patch.object(ClusterPartitions, "total", metered))
            start = time.perf_counter()
            model = riskbound.LogisticRegression().fit(*data)
            seconds = time.perf_counter() - start
        moved = (traffic[-1] - traffic[0]) / model.n_iter_[0] / 1e3 if traffic else math.nan
        yield {
            "rows": rows,
            "features": features,
            "where": way,
            "objective": f"{model.objective_:.3f}",
            "gap": f"{model.duality_gap_:.0e}",
            "seconds": seconds,
            "iterations": int(model.n_iter_[0]),
            "kB an iteration": "" if math.isnan(moved) else round(moved),
        }


def cluster(folder: Path) -> Iterator[Figures]:
    import dask

    from riskbound._runtime.cluster import local_cluster

    quiet = {"distributed.admin.large-graph-warning-threshold": "1 TB"}
    with local_cluster(2, str(folder)) as workers, dask.config.set(quiet):
        for rows, features in ((100_000, 8), (2_000_000, 8), (100_000, 100)):
            yield from _three_ways(rows, features, workers.scheduler_address)


def _curved_fit(rows: int, model: str) -> Figures:
    table = numbers(rows, curved=True)
    start = time.perf_counter()
    fitted = riskbound.fit(table, model=model, stream=True)
    return {
        "model": model,
        "rows": rows,
        "landmarks": fitted.summary["params"].get("landmarks", ""),
        "seconds": time.perf_counter() - start,
        "gap": f"{fitted.summary['duality_gap']:.0e}",
        "test error": _error(fitted.predict, curved=True),
    }


def nystrom(folder: Path) -> Iterator[Figures]:
    for rows, model in ((20_000, "svm"), (1_000_000, "svm"), (1_000_000, "logistic")):
        yield _apart(_curved_fit, rows, model)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def main() -> None:
    sections = {
        section.__name__: section for section in (streaming, sparse, online, cluster, nystrom)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"{', '.join(sections)}; the default is all")
    parser.add_argument("--tables", type=Path, help="a folder that keeps the tables between runs")
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"there is no section {unknown.pop()!r}")
    if arguments.tables:
        arguments.tables.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as scratch:
        for name in arguments.sections or sections:
            for number, row in enumerate(sections[name](arguments.tables or Path(scratch))):
                if number == 0:
                    print(f"\n| {' | '.join(row)} |\n|{'---|' * len(row)}")
                print(f"| {' | '.join(map(_cell, row.values()))} |", flush=True)


if __name__ == "__main__":
    main()
